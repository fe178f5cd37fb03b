# The server extension, through PGXS. Its sources are all of src/ but src/cli.
# Objects are kept apart by minor release, since newer headers can call functions that an older server lacks.
PG_RELEASE := $(word 2,$(shell $(PG_CONFIG) --version))
SERVER_FOLDER := $(call folder_for,$(SERVER_OPTIMIZE))/pg$(PG_RELEASE)
SERVER_SOURCES := $(filter-out src/cli/% $(PLAIN_SOURCES),$(call sources_in,src))
# Each folder is one unit, which compiles in a third of the time and lets its functions be inlined into each other.
UNITED_SOURCES := $(if $(filter yes,$(UNITY)),$(filter-out $(COLD_SOURCES),$(SERVER_SOURCES)))
UNITS := $(sort $(foreach source,$(UNITED_SOURCES),$(BUILD)/units/$(word 2,$(subst /, ,$(source))).cpp))
LIBRARY_OBJECTS := $(PLAIN_OBJECTS) \
    $(patsubst %.cpp,$(SERVER_FOLDER)/%.o,$(UNITS) $(filter-out $(UNITED_SOURCES),$(SERVER_SOURCES)))
# Of a template that several objects hold, the linker keeps the first copy.
COLD_OBJECTS := $(filter $(addprefix %/,$(COLD_SOURCES:.cpp=.o)),$(LIBRARY_OBJECTS))
LIBRARY_OBJECTS := $(filter-out $(COLD_OBJECTS),$(LIBRARY_OBJECTS)) $(COLD_OBJECTS)
LIBRARY := $(SERVER_FOLDER)/copilot_guard.so

EXTENSION = copilot_guard
DATA = $(wildcard extension/*.sql)
FRESH_SCRIPT := $(BUILD)/copilot_guard--$(GUARD_VERSION).sql
DATA_built = $(FRESH_SCRIPT) \
    $(patsubst extension/from/%.sql,$(BUILD)/copilot_guard--%--$(GUARD_VERSION).sql,$(wildcard extension/from/[0-9]*.sql))
REGRESS = $(sort $(basename $(notdir $(wildcard sql/*.sql))))
REGRESS_OPTS = --load-extension=copilot_guard --outputdir=$(BUILD)/regress --encoding=UTF8
REGRESS_PREP = $(BUILD)/regress
EXTRA_CLEAN = $(BUILD) copilot_guard.so
override with_llvm = no

include $(PGXS)

# PGXS records the compiler and flags of the machine that built the server, which may not exist here.
CXX = c++
AR = ar
SERVER_CXXFLAGS = -Wno-register -isystem $(includedir_server) -idirafter src/pg/shims -idirafter $(includedir)

$(eval $(call object_rule,$(SERVER_FOLDER),$(SERVER_OPTIMIZE) $(SERVER_CXXFLAGS),mk/precompiled.hpp src/pg/server.hpp))

$(UNITS:=.members): MEMBERS = $(filter src/$(basename $(basename $(@F)))/%,$(UNITED_SOURCES))
$(UNITS): %: %.members
	@xargs printf '#include "%s"\n' < $< > $@

# PGXS would link every build to one file at the top, so two could not be installed side by side.
$(LIBRARY).members: MEMBERS = $(LIBRARY_OBJECTS)
$(LIBRARY): $(LIBRARY_OBJECTS) $(LIBRARY).members
	$(CXX) -shared $(SERVER_OPTIMIZE) $(GUARD_LDFLAGS) -o $@ $(LIBRARY_OBJECTS) $(PLAIN_LIBRARIES) -lsodium

all: copilot_guard.so
copilot_guard.so: $(LIBRARY) FORCE
	@cmp -s $< $@ || cp $< $@

install: install-lib
install-lib: $(LIBRARY)
	$(MKDIR_P) '$(DESTDIR)$(pkglibdir)'
	$(INSTALL_SHLIB) $< '$(DESTDIR)$(pkglibdir)/copilot_guard.so'

uninstall: uninstall-lib
uninstall-lib:
	rm -f '$(DESTDIR)$(pkglibdir)/copilot_guard.so'

# Each script is what its starting point needs first, and then all the definitions. The folder notices a removed file.
DEFINITIONS := extension/definitions $(sort $(wildcard extension/definitions/*.sql))
assemble_script = mkdir -p $(@D) && cat $(filter %.sql,$^) > $@

$(FRESH_SCRIPT): extension/from/nothing.sql $(DEFINITIONS)
	$(assemble_script)

$(BUILD)/copilot_guard--%--$(GUARD_VERSION).sql: extension/from/%.sql $(DEFINITIONS)
	$(assemble_script)

$(BUILD)/regress:
	mkdir -p $@

objects: $(LIBRARY_OBJECTS)

.PHONY: objects install-lib uninstall-lib
