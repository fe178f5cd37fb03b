# Debian's drivers are installed for the system's Python.
PYTHON ?= /usr/bin/python3
PG_VERSIONS ?= 14 15 16 17 18
UPGRADE ?= 15 18
SOAK_STATEMENTS ?= 1000000
SOAK_SEED ?= 1000
MASKED_STATEMENTS ?= 50000
SQLSMITH_STATEMENTS ?= 100000
export JOBS ?= $(shell nproc)
NEWER_GCC ?= 15

# A new make for each step, since the packages may bring the first pg_config.
test: test-packages
	@$(MAKE) --no-print-directory -j$(JOBS) all unit-test
	@scripts/with-private-server.sh scripts/test-server.sh $(PYTHON)

test-matrix: test-packages
	@scripts/test-matrix.sh $(PYTHON) $(PG_VERSIONS)

test-upgrade: test-packages
	@scripts/test-upgrade.sh $(PYTHON) $(UPGRADE)

test-release: test-packages
	@$(PYTHON) -m pytest -q test/release/test_packages.py

test-mutations: test-packages
	@PYTHONPATH=test scripts/with-private-server.sh $(PYTHON) -m property.mutations

test-sanitize: export BUILD = build/sanitize
test-sanitize: export OPTIMIZE = -O0 -g1
test-sanitize: export SANITIZE = -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
test-sanitize: export PYTEST_ADDOPTS = -m "not fills_memory"
test-sanitize: test-packages
	@$(MAKE) --no-print-directory -j$(JOBS) all unit-test
	@scripts/with-private-server.sh scripts/with-sanitizers.sh scripts/test-server.sh $(PYTHON)

# It only compiles: that compiler's C++ library is not the one that the system's server and libraries load.
test-newer-gcc: test-packages
	@gcc=$$(scripts/conda-environment.sh gcc-$(NEWER_GCC) gxx_impl_linux-64=$(NEWER_GCC)) && \
	    $(MAKE) --no-print-directory -s -k -j$(JOBS) objects BUILD=$(BUILD)/gcc-$(NEWER_GCC) WERROR=1 \
	        CXX="$$gcc/bin/x86_64-conda-linux-gnu-c++ -idirafter /usr/include -idirafter /usr/include/x86_64-linux-gnu"

soak:
	@scripts/install-packages.sh soak
	@PYTHONPATH=test scripts/with-private-server.sh $(PYTHON) -m property.soak \
	    --statements $(SOAK_STATEMENTS) --masked-statements $(MASKED_STATEMENTS) \
	    --sqlsmith-statements $(SQLSMITH_STATEMENTS) --seed $(SOAK_SEED) --jobs $(JOBS)

test-packages:
	@scripts/install-packages.sh test

.PHONY: test test-matrix test-upgrade test-release test-mutations test-sanitize test-newer-gcc soak test-packages
