# Tracked and new files alike, so that lint sees what the next commit will hold.
project_files = $(wildcard $(shell git ls-files --cached --others --exclude-standard $(1)))

lint:
	@scripts/install-packages.sh lint
	@$(MAKE) --no-print-directory --keep-going --output-sync -j$(JOBS) \
	    lint-format lint-shell lint-python lint-workflows lint-tidy

lint-format:
	@clang-format --dry-run --Werror $(call project_files,'*.cpp' '*.hpp' '*.h')

lint-shell:
	@shellcheck --external-sources $(call project_files,'*.sh' .ci/run)

# One run of mypy for each folder, as scripts in different folders may share a name.
lint-python:
	@flake8 $(call project_files,'*.py')
	@for folder in $(sort $(dir $(call project_files,'*.py' ':!test'))); do mypy --no-error-summary $$folder*.py || exit; done

lint-workflows:
	@PATH="$$PATH:$$(command -v actionlint >/dev/null || scripts/conda-environment.sh actionlint actionlint)/bin" actionlint

# `make tidy/src/pg/boundary.cpp` checks one file.
lint-tidy:
	@$(MAKE) --no-print-directory $(addprefix tidy/,$(call project_files,'*.cpp'))

tidy/%.cpp:
	@clang-tidy --quiet $*.cpp -- -std=c++20 -Wall -Wextra -fno-caret-diagnostics -Isrc $(SERVER_CXXFLAGS) \
	    -DGUARD_VERSION='"$(GUARD_VERSION)"'

.PHONY: lint lint-format lint-shell lint-python lint-workflows lint-tidy
