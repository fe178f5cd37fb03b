# How every C++ file is compiled. Each set of optimization flags has its own folder of objects, so going back and forth
# between a quick build and a fast one compiles nothing twice.
BUILD ?= build
# Unless OPTIMIZE is given, what is seldom waited for takes -O1, which builds in little over half the time: the command,
# and the sources that are mostly the JSON library's templates.
CLI_OPTIMIZE := $(or $(OPTIMIZE),-O1)
COLD_SOURCES := $(if $(OPTIMIZE),,src/api/check_query.cpp src/api/text.cpp src/events/event.cpp \
    src/analysis/reading.cpp src/api/events_rows.cpp src/policy/difference.cpp \
    src/events/store/files.cpp src/events/store/drain.cpp src/policy/policy.cpp src/text/samples.cpp)
OPTIMIZE ?= -O2 -g1
# UNITY=no compiles each file alone, which is quicker after an edit to one.
UNITY ?= yes
# For the sources that include the server's headers, which each server version compiles again.
SERVER_OPTIMIZE ?= $(OPTIMIZE)

GUARD_CXXFLAGS = -std=c++20 -Wall -Wextra $(if $(WERROR),-Werror) -pthread -fPIC -fvisibility=hidden \
    -fvisibility-inlines-hidden -fno-strict-aliasing -fwrapv -fno-plt -fstack-protector-strong -pipe -Isrc -iquote . $(SANITIZE)
GUARD_LDFLAGS = -pthread -Wl,-z,relro -Wl,-z,now -Wl,--as-needed $(SANITIZE)

sources_in = $(sort $(shell find $(1) -name '*.cpp'))
# Usage: $(call folder_for,FLAGS)
folder_for = $(BUILD)/objects$(shell echo ' $(1)' | tr -cd 'A-Za-z0-9-')

# Usage: $(eval $(call object_rule,OBJECT_FOLDER,FLAGS,HEADERS)). HEADERS are compiled once, and read before each source.
define object_rule
$(1)/precompiled.hpp.gch: $(3) mk/compile.mk
	@mkdir -p $$(@D)
	@printf '#include "%s"\n' $(3) > $(1)/precompiled.hpp
	$$(CXX) $$(GUARD_CXXFLAGS) $(2) -MD -MP -x c++-header -o $$@ $(1)/precompiled.hpp
$(1)/%.o: %.cpp $(1)/precompiled.hpp.gch
	@mkdir -p $$(@D)
	$$(CXX) $$(GUARD_CXXFLAGS) $$(if $$(filter $$<,$$(COLD_SOURCES)),$(2:-O2=-O1),$(2)) \
	    -include $(1)/precompiled.hpp -MMD -MP -c -o $$@ $$<
-include $$(shell find $(1) -name '*.d' 2>/dev/null)
endef

# What depends on NAME.members is made again when a source is removed, too.
%.members: FORCE
	@mkdir -p $(@D)
	@echo $(MEMBERS) | cmp -s - $@ || echo $(MEMBERS) > $@

%.a: %.members
	@rm -f $@
	$(AR) qcs $@ $(filter %.o,$^)

# Usage: $(eval $(call archive_rule,NAME.a,OBJECTS))
define archive_rule
$(1): $(2) $(1:.a=.members)
$(1:.a=.members): MEMBERS = $(2)
endef

# The code that needs no server, shared by the extension for every version, the command and the tests.
PLAIN_SOURCES := $(shell scripts/plain-sources.sh)
PLAIN_FOLDER := $(call folder_for,$(OPTIMIZE))/plain
PLAIN_OBJECTS := $(PLAIN_SOURCES:%.cpp=$(PLAIN_FOLDER)/%.o)
PLAIN_LIBRARIES := -licui18n -licuuc -lre2
$(eval $(call object_rule,$(PLAIN_FOLDER),$(OPTIMIZE),mk/precompiled.hpp))
$(eval $(call archive_rule,$(PLAIN_FOLDER)/plain.a,$(PLAIN_OBJECTS)))
$(eval $(call archive_rule,$(PLAIN_FOLDER)/text.a,$(filter $(PLAIN_FOLDER)/src/text/%,$(PLAIN_OBJECTS))))

.PHONY: FORCE
