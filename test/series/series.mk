# Tests of series on running servers. Those that need only one session are in test/pgtap.

PG_TESTS += $(patsubst %,test/series/%.pl,calendar gapless recovery carrying)
OTHER_TESTS += test/series/fleet.pl test/series/repack.pl
TEST_PACKAGES += postgresql-PGMAJOR-repack
UPGRADE_TESTS += test/series/upgrade.pl

test-scopes: ## dump and restore a gapless series with a million scopes, and compare a draw's work
	@$(MAKE) -s test T=test/series/scopes.pl

bench-mysql-series: MYSQL_VERSIONS = 8.4
bench-mysql-series: ## compare series with a counter table, on MariaDB and MySQL
	@test/tools/need $(SERVER_PACKAGES) $(MARIADB_PACKAGES)
	@$(MAKE) -s -j$(JOBS) all mariadb mysql
	@for prefix in '' $(foreach version,$(MYSQL_VERSIONS),"$(call mysql_prefix,$(version))"); do \
		IDGEN_MYSQL=$$prefix $(SANDBOX) perl test/series/mysql_bench.pl && cat build/output/series-speed.txt || exit; \
	done

.PHONY: test-scopes bench-mysql-series
