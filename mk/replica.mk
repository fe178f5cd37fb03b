# As SOURCE:TARGET, beside two servers of the version that PG_CONFIG names.
REPLICA_VERSIONS ?= 14:18

test-replica: test-packages
	@scripts/test-replica.sh $(PYTHON) $(REPLICA_VERSIONS)

.PHONY: test-replica
