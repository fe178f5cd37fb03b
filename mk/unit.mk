# The unit tests and the fuzzers, which link the same objects as the extension and the command.
# UNIT=text runs test/unit/text_*_test.cpp alone.
UNIT ?=
UNIT_FOLDER := $(call folder_for,-O0)/unit
UNIT_SOURCES := $(filter-out $(if $(filter no,$(WITH_CLI)),test/unit/cli_%),$(sort $(wildcard test/unit/$(UNIT)*_test.cpp)))
UNIT_PROGRAM := $(BUILD)/unit-tests

# Usage: $(call code_under,SOURCES) and $(call libraries_under,SOURCES)
uses_cli = $(shell grep -l '^.include "cli/' $(1) </dev/null)
code_under = $(if $(call uses_cli,$(1)),$(CLI_OBJECTS)) $(PLAIN_FOLDER)/plain.a
libraries_under = $(PLAIN_LIBRARIES) $(if $(call uses_cli,$(1)),$$(pkg-config --libs $(CLI_LIBRARIES)))

$(eval $(call object_rule,$(UNIT_FOLDER),-O0 $(CLI_INCLUDES),mk/precompiled.hpp test/unit/precompiled.hpp))

UNIT_PARTS := $(UNIT_SOURCES:%.cpp=$(UNIT_FOLDER)/%.o) $(call code_under,$(UNIT_SOURCES))
$(UNIT_PROGRAM).members: MEMBERS = $(UNIT_PARTS)
$(UNIT_PROGRAM): $(UNIT_PARTS) $(UNIT_PROGRAM).members
	$(CXX) $(GUARD_LDFLAGS) -o $@ $(UNIT_PARTS) $(call libraries_under,$(UNIT_SOURCES)) -lgmock -lgtest_main -lgtest

unit-test: $(UNIT_PROGRAM)
	$(if $(UNIT_SOURCES),$< --gtest_brief=1,$(error no unit test matches test/unit/$(UNIT)*_test.cpp))

FUZZERS ?= $(patsubst test/fuzz/%_fuzzer.cpp,%,$(wildcard test/fuzz/*_fuzzer.cpp))
FUZZ_CXX ?= clang++
FUZZ_OPTIMIZE ?= -O1 -g
FUZZ_SECONDS ?= 30
FUZZ_OPTIONS ?= -max_total_time=$(FUZZ_SECONDS) -timeout=10

fuzz:
	@scripts/install-packages.sh fuzz
	@$(MAKE) --no-print-directory -s --output-sync -j$(JOBS) $(FUZZERS:%=run-%-fuzzer) BUILD=$(BUILD)/fuzz CXX=$(FUZZ_CXX) \
	    OPTIMIZE='$(FUZZ_OPTIMIZE)' SANITIZE='-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all'

# Usage: $(eval $(call fuzzer_rule,NAME,SOURCE)). The corpus, and any input that failed, stay beside the program.
define fuzzer_rule
run-$(1)-fuzzer: $(PLAIN_FOLDER)/$(2:.cpp=.o) $(call code_under,$(2))
	$$(CXX) $$(GUARD_LDFLAGS) -fsanitize=fuzzer -o $(BUILD)/$(1)_fuzzer $$^ $$(call libraries_under,$(2))
	@mkdir -p $(BUILD)/corpus/$(1) && echo "fuzzing $(1)"
	$(BUILD)/$(1)_fuzzer -dict=test/fuzz/words.dict -verbosity=0 -print_funcs=0 -print_final_stats=1 $$(FUZZ_OPTIONS) \
	    -artifact_prefix=$(BUILD)/$(1)- $(BUILD)/corpus/$(1)
endef
$(foreach name,$(FUZZERS),$(eval $(call fuzzer_rule,$(name),test/fuzz/$(name)_fuzzer.cpp)))

.PHONY: unit-test fuzz $(FUZZERS:%=run-%-fuzzer)
