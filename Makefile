# `make`, `make install` and `make installcheck` act on the server that PG_CONFIG names.
# The targets in mk/ (demo, test, bench and so on) work on a private copy of it.
PG_CONFIG ?= pg_config
GUARD_VERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" copilot_guard.control)
PGXS := $(wildcard $(shell $(PG_CONFIG) --pgxs 2>/dev/null))

.DEFAULT_GOAL := all
include mk/compile.mk
ifneq ($(PGXS),)
include mk/extension.mk
else
all install installcheck:
	@echo "$(PG_CONFIG) names no server headers: run scripts/install-packages.sh build, or set PG_CONFIG" >&2; exit 1
endif
include $(filter-out mk/compile.mk mk/extension.mk,$(sort $(wildcard mk/*.mk)))
