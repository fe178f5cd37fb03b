# What CMake builds (unit tests, fuzzers), and the prompt side's benchmark.
BUILD ?= build
# UNIT=text runs test/unit/text_*_test.cpp alone.
UNIT ?= unit

.PHONY: cmake-configure unit-test

# Also writes $(BUILD)/cmake/compile_commands.json, for clang-tidy and editors.
cmake-configure:
	cmake -S . -B $(BUILD)/cmake --log-level=WARNING -DPG_CONFIG=$(PG_CONFIG) -DCMAKE_CXX_FLAGS='$(SANITIZE)'

unit-test: cmake-configure
	+cmake --build $(BUILD)/cmake --target $(UNIT)_tests -- --no-print-directory
	cd $(BUILD)/cmake && ctest --output-on-failure --no-tests=error -R '$(filter-out unit,$(UNIT))_tests$$'

FUZZ_SECONDS ?= 30
FUZZERS ?= $(patsubst test/fuzz/%_fuzzer.cpp,%,$(wildcard test/fuzz/*_fuzzer.cpp))
FUZZ_CXX ?= clang++

.PHONY: fuzz bench-prompt bench-screening

# Each fuzzer keeps its corpus, and any input that failed, under $(BUILD)/fuzz.
fuzz:
	cmake -S . -B $(BUILD)/fuzz --log-level=WARNING -DFUZZ=ON -DCMAKE_CXX_COMPILER=$(FUZZ_CXX) -DCMAKE_CXX_FLAGS='-O1 -g'
	+cmake --build $(BUILD)/fuzz --target $(FUZZERS:%=%_fuzzer) -- --no-print-directory
	set -e; cd $(BUILD)/fuzz; for name in $(FUZZERS); do mkdir -p corpus/$$name; echo "fuzzing $$name"; \
	    ./$${name}_fuzzer -dict=$(CURDIR)/test/fuzz/words.dict -max_total_time=$(FUZZ_SECONDS) -timeout=10 \
	        -verbosity=0 -print_funcs=0 -print_final_stats=1 -artifact_prefix=$$name- corpus/$$name; done

bench-prompt:
	@PYTHONPATH=test scripts/with-private-server.sh $(PYTHON) bench/schema_prompt.py

bench-screening:
	@PYTHONPATH=test scripts/with-private-server.sh $(PYTHON) bench/screening.py '$(or $(QUESTIONS),$(error set QUESTIONS to a folder of JSON Lines files))'
