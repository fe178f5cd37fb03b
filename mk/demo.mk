# The scripts start make afresh, since the packages may bring the first pg_config.
DEMO = scripts/with-private-server.sh scripts/with-cluster.sh scripts/demo.sh

demo demo-psql:
	@scripts/install-packages.sh demo
	@echo "Building, which takes a few minutes the first time."
	@$(DEMO) $(if $(filter demo-psql,$@),--psql)

.PHONY: demo demo-psql
