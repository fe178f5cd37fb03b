# Each benchmark prints its tables for docs/performance.md. BENCH_OPTIONS is for running one of them alone.
SERVER_BENCHMARKS = bench-overhead bench-ratios bench-scaling bench-memory bench-event-store

# One at a time, even under -j, as they would disturb each other.
bench:
	@scripts/install-packages.sh bench
	@$(MAKE) --no-print-directory -j1 $(SERVER_BENCHMARKS) bench-gate bench-prompt

$(SERVER_BENCHMARKS): bench-%:
	@PYTHONPATH=test scripts/with-private-server.sh $(PYTHON) bench/$(subst -,_,$*).py $(BENCH_OPTIONS)

.PHONY: bench $(SERVER_BENCHMARKS)
