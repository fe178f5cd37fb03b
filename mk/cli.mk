# The copilot-guard command. It is a client, so one build serves every server version, and `make cli` needs no server
# headers. WITH_CLI=no leaves it out of `make` and `make install`.
BUILD ?= build
# The command mostly waits for the server, so unless OPTIMIZE is given it takes the level that builds in half the time.
CLI_OPTIMIZE := $(if $(filter file undefined,$(origin OPTIMIZE)),-O1,$(OPTIMIZE))
CLI_BINDIR ?= /usr/local/bin
WITH_CLI ?= yes

CLI_PROGRAM := $(BUILD)/copilot-guard
CLI_SOURCES := $(wildcard src/cli/*.cpp) $(addprefix src/text/,canary.cpp pattern.cpp redact.cpp unicode.cpp)
CLI_OBJECTS := $(patsubst src/%.cpp,$(BUILD)/command/%.o,$(CLI_SOURCES))
CLI_LIBRARIES := libpq libcurl libcrypto yaml-cpp fmt icu-uc re2
CLI_HEADERS := CLI/CLI.hpp boost/math/distributions/binomial.hpp nlohmann/json.hpp

CLI_INCLUDES := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I $(CLI_LIBRARIES) 2>/dev/null))
CLI_CXXFLAGS = -std=c++20 $(CLI_OPTIMIZE) -Wall -Wextra $(if $(CI)$(WERROR),-Werror) -pthread -fstack-protector-strong \
    -Isrc $(CLI_INCLUDES) -DGUARD_VERSION='"$(GUARD_VERSION)"' -MMD -MP $(SANITIZE)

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
	rm -f '$(DESTDIR)$(CLI_BINDIR)/copilot-guard'

$(CLI_PROGRAM): $(CLI_OBJECTS)
	$(CXX) -pthread $(SANITIZE) -Wl,-z,relro -Wl,-z,now -Wl,--as-needed -o $@ $^ $$(pkg-config --libs $(CLI_LIBRARIES))

$(BUILD)/command/%.o: src/%.cpp copilot_guard.control
	@mkdir -p $(@D)
	$(CXX) $(CLI_CXXFLAGS) -c -o $@ $<

bench-gate:
	@scripts/with-private-server.sh scripts/with-cluster.sh bench/gate.py

.PHONY: cli install-cli skip-cli uninstall-cli bench-gate
-include $(CLI_OBJECTS:.o=.d)
