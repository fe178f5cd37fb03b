# Each benchmark prints its tables for docs/performance.md. BENCH_OPTIONS is for running one of them alone.
SERVER_BENCHMARKS = bench-overhead bench-ratios bench-masking bench-scaling bench-memory \
    bench-html-report bench-event-store bench-event-reading bench-reads bench-policy-file bench-replica bench-migrations

# One at a time, even under -j, as they would disturb each other.
bench:
	@scripts/install-packages.sh bench
	@$(MAKE) --no-print-directory -j1 $(SERVER_BENCHMARKS) bench-gate bench-prompt

$(SERVER_BENCHMARKS): bench-%:
	@PYTHONPATH=test scripts/with-private-server.sh $(PYTHON) bench/$(subst -,_,$*).py $(BENCH_OPTIONS)

bench-gate:
	@scripts/with-private-server.sh scripts/with-cluster.sh bench/gate.py

bench-prompt:
	@PYTHONPATH=test scripts/with-private-server.sh $(PYTHON) bench/schema_prompt.py

bench-screening:
	@PYTHONPATH=test scripts/with-private-server.sh $(PYTHON) bench/screening.py '$(or $(QUESTIONS),$(error set QUESTIONS to a folder of JSON Lines files))'

bench-suggestions:
	@PYTHONPATH=test scripts/with-private-server.sh $(PYTHON) bench/suggestions.py '$(or $(SCHEMAS),$(error set SCHEMAS to a folder of .sql files))'

bench-grounding:
	@PYTHONPATH=test scripts/with-private-server.sh $(PYTHON) bench/grounding.py '$(or $(CORPUS),$(error set CORPUS to a folder of public queries))' $(BENCH_OPTIONS)

bench-scan:
	@PYTHONPATH=test scripts/with-private-server.sh $(PYTHON) bench/scanning.py '$(or $(TEXTS),$(error set TEXTS to the folder of a public set))'

bench-mutants:
	@scripts/with-private-server.sh scripts/with-cluster.sh $(PYTHON) bench/mutants.py '$(or $(CORPUS),$(error set CORPUS to a folder of databases and queries))' $(BENCH_OPTIONS)

.PHONY: bench bench-mutants bench-suggestions bench-grounding bench-scan bench-gate bench-prompt bench-screening $(SERVER_BENCHMARKS)
