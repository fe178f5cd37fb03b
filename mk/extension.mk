# The server extension, through PGXS. Its sources are all of src/ but src/cli; CMakeLists.txt reads the same folders.
# Objects are kept apart by minor release, since newer headers can call functions that an older server lacks.
PG_RELEASE := $(word 2,$(shell $(PG_CONFIG) --version))
BUILD ?= build
SERVER_OBJECTS := $(BUILD)/pg$(PG_RELEASE)
SOURCES := $(filter-out src/cli/%,$(wildcard src/*/*.cpp src/*/*/*.cpp))

MODULE_big = copilot_guard
EXTENSION = copilot_guard
# src/text has no server headers, so one build of it serves every server version.
OBJS = $(patsubst src/%.cpp,$(SERVER_OBJECTS)/%.o,$(filter-out src/text/%,$(SOURCES))) \
       $(patsubst src/%.cpp,$(BUILD)/plain/%.o,$(filter src/text/%,$(SOURCES)))
DATA = $(wildcard extension/*.sql)
DATA_built = $(BUILD)/copilot_guard--$(GUARD_VERSION).sql
REGRESS = $(sort $(basename $(notdir $(wildcard sql/*.sql))))
REGRESS_OPTS = --load-extension=copilot_guard --outputdir=$(BUILD)/regress --encoding=UTF8
REGRESS_PREP = $(BUILD)/regress
EXTRA_CLEAN = $(BUILD)
override with_llvm = no

include $(PGXS)

# PGXS records the compiler and flags of the machine that built the server, which may not exist here.
CXX = c++
OPTIMIZE ?= -O2 -g
GUARD_CXXFLAGS = -std=c++20 $(OPTIMIZE) -Wall -Wextra $(if $(CI)$(WERROR),-Werror) -fPIC -fvisibility=hidden \
    -fvisibility-inlines-hidden -fno-strict-aliasing -fwrapv -fno-plt -fstack-protector-strong -Isrc -MMD -MP $(SANITIZE)
SERVER_CXXFLAGS = -Wno-register -D_GNU_SOURCE -isystem $(includedir_server) -idirafter src/pg/shims \
    -idirafter $(includedir)
override LINK.shared = $(CXX) -shared $(SANITIZE)
override LDFLAGS = -Wl,-z,relro -Wl,-z,now -Wl,--as-needed
override LDFLAGS_SL =
override SHLIB_LINK = -licui18n -licuuc -lre2

$(SERVER_OBJECTS)/%.o: src/%.cpp
	@mkdir -p $(@D)
	$(CXX) $(GUARD_CXXFLAGS) $(SERVER_CXXFLAGS) -c -o $@ $<

$(BUILD)/plain/%.o: src/%.cpp
	@mkdir -p $(@D)
	$(CXX) $(GUARD_CXXFLAGS) -c -o $@ $<

# Relinks when PG_CONFIG or BUILD changes, as every build shares the one library file.
$(shlib): build/linked-objects
build/linked-objects: FORCE
	@mkdir -p $(@D)
	@echo $(OBJS) | cmp -s - $@ || echo $(OBJS) > $@

$(DATA_built): extension/$(GUARD_VERSION) $(sort $(wildcard extension/$(GUARD_VERSION)/*.sql))
	@mkdir -p $(@D)
	cat $(filter %.sql,$^) > $@

$(BUILD)/regress:
	mkdir -p $@

.PHONY: FORCE
-include $(OBJS:.o=.d)
