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
