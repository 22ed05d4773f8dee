# Tests of series on running servers. Those that need only one session are in test/pgtap.

PG_TESTS += $(patsubst %,test/series/%.pl,calendar gapless recovery carrying)
OTHER_TESTS += test/series/fleet.pl test/series/repack.pl
TEST_PACKAGES += postgresql-PGMAJOR-repack
UPGRADE_TESTS += test/series/upgrade.pl

test-scopes: ## dump and restore a gapless series with a million scopes, and compare a draw's work
	@$(MAKE) -s test T=test/series/scopes.pl

.PHONY: test-scopes
