# The test targets. Other .mk files add to these lists; docs/development.md explains them.

PG_TESTS += $(wildcard test/cluster/*.pl test/pgtap/*.sql) test/tools/harness.pl $(REGRESS:%=sql/%.sql)
UPGRADE_TESTS += $(wildcard test/cluster/upgrade*.pl)
OTHER_TESTS += $(if $(shell command -v apt-get),test/tools/need.pl)

SERVER_PACKAGES = gcc libc6-dev libssl-dev libkrb5-dev postgresql-PGMAJOR postgresql-server-dev-PGMAJOR \
	perl libipc-run-perl libdbd-pg-perl
TEST_PACKAGES += $(SERVER_PACKAGES) postgresql-PGMAJOR-pgtap libfaketime pgbouncer procps rsync

PG_VERSIONS = 14 15 16 17 18 19
JOBS ?= $(shell nproc)
SANDBOX = PG= PG_CONFIG='$(PG_CONFIG)' ALSO='$(ALSO)' test/tools/sandbox

postgres_tests = $(filter-out $(UPGRADE_TESTS),$(PG_TESTS))

# Packages come first and the rest runs in a second make, because they change what can be built.
test: ## run the tests on throwaway servers; T=FILE runs one, V=1 shows each check, PG=18 picks a version
	@test/tools/need $(TEST_PACKAGES)
	@$(MAKE) -s -j$(JOBS) run-tests T='$(or $(T),$(OTHER_TESTS) $(postgres_tests))'

test-postgres: ## run only the tests that depend on the version of PostgreSQL
	@$(MAKE) -s test T='$(postgres_tests)'

# Both come from conda-forge: pg_upgrade can fail from a minor release that is newer than its target.
test-upgrade: ## test pg_upgrade from 15 to 18
	@old=$$(test/tools/conda-env pg15 postgresql=15) && \
		$(MAKE) -s test T='$(UPGRADE_TESTS)' PG_CONFIG=$$old/bin/pg_config ALSO=18

# conda-forge has no 19 yet, so that comes from Debian's sid unless it is installed.
test-versions: ## build without warnings and test on PostgreSQL 14 to 19
	@for version in $(PG_VERSIONS); do \
		echo "PostgreSQL $$version"; \
		make='$(MAKE)'; \
		test $$version != 19 || test -d /usr/include/postgresql/19 || make='test/tools/in-root sid'; \
		$$make -s strict test-postgres PG=$$version || exit; \
	done
	@$(MAKE) -s test-upgrade

run-tests: all $(T)
	@JOBS=$(JOBS) REGRESS_OPTS='$(REGRESS_OPTS)' $(SANDBOX) test/tools/run-tests $(T)

# PGXS makes every file secondary, so an existing script would not have its prerequisites built.
.PHONY: $(filter %.pl %.sql,$(T))
.PHONY: test test-postgres test-upgrade test-versions run-tests
