# Citus is in neither Debian nor conda-forge, so these tests take a PostgreSQL that has it.

test-citus: ## test on a Citus cluster; needs PG_CONFIG=... of a PostgreSQL that has Citus
	@test -e "$$($(PG_CONFIG) --sharedir)/extension/citus.control" || { \
		echo "The PostgreSQL of $(PG_CONFIG) has no Citus, so nothing was tested." >&2; \
		echo "Install Citus 13.2 or later, and run: make test-citus PG_CONFIG=/its/bin/pg_config" >&2; \
		exit 1; }
	@$(MAKE) -s -j$(JOBS) released
	@TEST_TIMEOUT=1800 $(MAKE) -s test T='$(or $(T),$(wildcard test/citus/*.pl))'

bench-citus: ## compare draws on a Citus worker with those outside a cluster; needs the same
	@$(MAKE) -s test-citus T=test/citus/bench/draws.pl V=1

.PHONY: test-citus bench-citus
