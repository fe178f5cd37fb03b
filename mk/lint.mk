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

# From version 22 it skips the system's headers, which took nine tenths of its time.
CLANG_TIDY ?= $(shell scripts/conda-environment.sh clang-22 clang-22 clang-tools=22)/bin/clang-tidy
CLANG_FLAGS = -std=c++20 -Wall -Wextra -Isrc $(SERVER_CXXFLAGS) $(CLI_CXXFLAGS)

# `make tidy/src/pg/boundary.cpp` checks one file. It has no precompiled header, so it also notices a missing include.
lint-tidy:
	@$(MAKE) --no-print-directory CLANG_TIDY='$(CLANG_TIDY)' $(addprefix tidy/,$(call project_files,'*.cpp'))

tidy/%.cpp:
	@$(CLANG_TIDY) --quiet $*.cpp -- $(CLANG_FLAGS) -fno-caret-diagnostics

# For clangd.
compile_flags.txt: FORCE
	printf '%s\n' $(CLANG_FLAGS) > $@

.PHONY: lint lint-format lint-shell lint-python lint-workflows lint-tidy
