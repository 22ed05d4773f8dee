demo: ## fill a table on a throwaway server, kill the server, and show that IDs go on rising
	@test/tools/need $(SERVER_PACKAGES)
	@$(MAKE) -s -j$(JOBS) run-demo

run-demo: all
	@$(SANDBOX) perl test/demo/demo.pl

.PHONY: demo run-demo

demo-fleet: ## take orders on three shards behind postgres_fdw, with no node id set
	@test/tools/need $(SERVER_PACKAGES) libpq-dev
	@$(MAKE) -s -j$(JOBS) run-demo-fleet

run-demo-fleet: all
	@$(SANDBOX) perl test/demo/fleet.pl

.PHONY: demo-fleet run-demo-fleet
