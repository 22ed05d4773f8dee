demo: ## fill a table on a throwaway server, kill the server, and show that IDs go on rising
	@test/tools/need $(SERVER_PACKAGES)
	@$(MAKE) -s -j$(JOBS) run-demo

run-demo: all
	@$(SANDBOX) perl test/demo/demo.pl

.PHONY: demo run-demo
