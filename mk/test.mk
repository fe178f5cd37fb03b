# Debian's drivers are installed for the system's Python.
PYTHON ?= /usr/bin/python3
PG_VERSIONS ?= 14 15 16 17 18
JOBS := $(shell nproc)

# A new make for each step, since the packages may bring the first pg_config.
test:
	@scripts/install-packages.sh test
	@$(MAKE) --no-print-directory -j$(JOBS) unit-test
	@scripts/with-private-server.sh scripts/test-server.sh $(PYTHON)

test-matrix:
	@scripts/install-packages.sh test
	@scripts/test-matrix.sh $(PYTHON) $(PG_VERSIONS)

.PHONY: test test-matrix
