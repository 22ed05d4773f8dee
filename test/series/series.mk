# Tests of series on running servers. Those that need only one session are in test/pgtap.
# scopes.pl is slow, and runs only by name: make test T=test/series/scopes.pl

PG_TESTS += $(patsubst %,test/series/%.pl,calendar gapless recovery carrying unstored)
OTHER_TESTS += test/series/fleet.pl test/series/repack.pl
TEST_PACKAGES += postgresql-PGMAJOR-repack
UPGRADE_TESTS += test/series/upgrade.pl
