# The copilot-guard command. It is a client, so one build serves every server version, and `make cli` needs no server
# headers. WITH_CLI=no leaves it out of `make` and `make install`.
CLI_BINDIR ?= /usr/local/bin
CLI_DATADIR ?= $(dir $(CLI_BINDIR:/=))share/copilot-guard
WITH_CLI ?= yes
CLI_UNITY ?= $(UNITY)

CLI_PROGRAM := $(BUILD)/copilot-guard
CLI_FOLDER := $(call folder_for,$(CLI_OPTIMIZE))/command
CLI_MAIN := $(CLI_FOLDER)/src/cli/main.o
CLI_SOURCES := $(filter-out src/cli/main.cpp,$(call sources_in,src/cli))
# The sources use the same heavy templates, so as one unit they compile in a third of the time.
CLI_OBJECTS := $(patsubst %.cpp,$(CLI_FOLDER)/%.o,$(if $(filter yes,$(CLI_UNITY)),$(BUILD)/command.cpp,$(CLI_SOURCES)))
CLI_LIBRARIES := libpq libcurl libcrypto yaml-cpp fmt icu-i18n icu-uc re2 libctemplate libgvc
CLI_HEADERS := CLI/CLI.hpp boost/math/distributions/binomial.hpp nlohmann/json.hpp

# Graphviz's own folder stays off the path, as it has headers with names such as types.h.
CLI_INCLUDES := $(patsubst -I%,-isystem %,$(filter-out -I/usr/include/graphviz, \
    $(shell pkg-config --cflags-only-I $(CLI_LIBRARIES) 2>/dev/null)))
CLI_CXXFLAGS = $(CLI_INCLUDES) -DGUARD_VERSION='"$(GUARD_VERSION)"'

# \043 is the number sign, which versions of make disagree about.
CLI_MISSING := $(strip $(shell \
    command -v pkg-config >/dev/null || { echo pkg-config; exit; }; \
    for library in $(CLI_LIBRARIES); do pkg-config --exists $$library || echo $$library; done; \
    printf '\043if !__has_include(<%s>)\n"%s"\n\043endif\n' $(foreach header,$(CLI_HEADERS),$(header) $(header)) | \
        $(CXX) -E -P -x c++ $(CLI_INCLUDES) - 2>/dev/null | tr -d '"'))
CLI_ADVICE = it needs $(CLI_MISSING). On Debian or Ubuntu: scripts/install-packages.sh cli

ifeq ($(CLI_MISSING),)
cli: $(CLI_PROGRAM)

install-cli: $(CLI_PROGRAM)
	install -d '$(DESTDIR)$(CLI_BINDIR)'
	install -m 755 $< '$(DESTDIR)$(CLI_BINDIR)/copilot-guard'
	install -D -m 644 docs/guard.schema.json '$(DESTDIR)$(CLI_DATADIR)/guard.schema.json'
else
cli install-cli:
	@echo "Cannot build the copilot-guard command: $(CLI_ADVICE)" >&2; exit 1
endif

ifeq ($(WITH_CLI),yes)
all: $(if $(CLI_MISSING),skip-cli,cli)
install: $(if $(CLI_MISSING),skip-cli,install-cli)
uninstall: uninstall-cli
endif

skip-cli:
	@echo "Skipping the copilot-guard command: $(CLI_ADVICE)" >&2

uninstall-cli:
	rm -f '$(DESTDIR)$(CLI_BINDIR)/copilot-guard' '$(DESTDIR)$(CLI_DATADIR)/guard.schema.json'

$(CLI_PROGRAM).members: MEMBERS = $(CLI_OBJECTS) $(PLAIN_FOLDER)
$(CLI_PROGRAM): $(CLI_OBJECTS) $(CLI_MAIN) $(PLAIN_FOLDER)/text.a $(CLI_PROGRAM).members
	$(CXX) $(GUARD_LDFLAGS) -o $@ $(filter %.o %.a,$^) $$(pkg-config --libs $(CLI_LIBRARIES))

$(eval $(call object_rule,$(CLI_FOLDER),$(CLI_OPTIMIZE) $(CLI_CXXFLAGS),mk/precompiled.hpp))
$(CLI_FOLDER)/precompiled.hpp.gch: copilot_guard.control

$(BUILD)/command.cpp.members: MEMBERS = $(CLI_SOURCES)
$(BUILD)/command.cpp: $(BUILD)/command.cpp.members
	@xargs printf '#include "%s"\n' < $< > $@

objects: $(CLI_OBJECTS) $(CLI_MAIN)

.PHONY: cli install-cli skip-cli uninstall-cli
