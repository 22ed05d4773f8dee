# One suite for MariaDB and MySQL. IDGEN_MYSQL, the prefix of a MySQL, tells the tests which.

MYSQL_TESTS = $(filter-out $(addprefix test/mysql/,bench.pl demo.pl update.pl),$(wildcard test/mysql/*.pl))
MYSQL_VERSIONS ?= 8.0.33 8.4 9
MARIADB_PACKAGES = mariadb-server mariadb-backup libmariadbd-dev libdbd-mariadb-perl

# These are about what only MySQL has.
OTHER_TESTS += $(filter-out test/mysql/group.pl test/mysql/group_%.pl test/mysql/workers.pl,$(MYSQL_TESTS))
TEST_PACKAGES += $(MARIADB_PACKAGES)

mysql_prefix = $$(test/tools/conda-env mysql$(1) mysql-server=$(1) mysql-client=$(1))

$(MYSQL_TESTS) test/mysql/update.pl $(wildcard test/mysql/*/*.pl): $(if $(IDGEN_MYSQL),mysql,mariadb)

test-mysql: ## run test/mysql on MySQL 8.0.33, 8.4 and 9; MYSQL_VERSIONS=8.4 picks one
	@for version in $(MYSQL_VERSIONS); do \
		echo "MySQL $$version"; \
		prefix=$(call mysql_prefix,$$version) && \
		IDGEN_MYSQL=$$prefix $(MAKE) -s test T='$(or $(T),$(MYSQL_TESTS))' || exit; \
	done

# $(call on_each_mysql,TESTS): runs them on MariaDB, and then on MYSQL_VERSIONS.
on_each_mysql = $(MAKE) -s test T='$(1)' && $(MAKE) -s test-mysql T='$(1)'

test-mysql-update: MYSQL_VERSIONS = 8.4
test-mysql-update: ## build each release, and move MariaDB and MySQL from it to this one; RELEASED_VERSIONS=0.2.0 picks one
	@test/tools/need $(TEST_PACKAGES) git
	@$(MAKE) -s -j$(JOBS) $(RELEASED_VERSIONS:%=build/released/%/mysql/complete)
	+@export MYSQL_VERSIONS='$(MYSQL_VERSIONS)' RELEASED_VERSIONS='$(RELEASED_VERSIONS)'; \
	$(call on_each_mysql,test/mysql/update.pl)

build/released/%/mysql/complete:
	rm -rf $(@D)
	mkdir -p $(@D)
	git archive $(commit_of_$*) | tar -xC $(@D)
	$(MAKE) -s -C $(@D) PG= PG_CONFIG=false ENGINE_CFLAGS=-O0 build/mariadb/idgen_mariadb.so build/mysql/component_idgen.so
	touch $@

test-mysql-clients: MYSQL_VERSIONS = 8.4
test-mysql-clients: ## run WordPress, JDBC, Hibernate, Node's ORMs, PDO, Percona's tools and Prometheus on MariaDB and MySQL
	@test/tools/need npm=npm default-jdk-headless=javac libmariadb-java libhibernate3-java php-cli php-mysql \
		percona-toolkit libdbd-mysql-perl prometheus prometheus-sql-exporter
	+@IDGEN_NODE_MODULES=$$(test/tools/node-modules test/mysql/clients/package.json) && \
	IDGEN_WORDPRESS=$$(test/mysql/clients/wordpress) && \
	export IDGEN_NODE_MODULES IDGEN_WORDPRESS MYSQL_VERSIONS='$(MYSQL_VERSIONS)' && \
	$(call on_each_mysql,$(or $(T),$(wildcard test/mysql/clients/*.pl)))

test/mysql/torture/torture.pl: build/torture/check

torture-mysql: MYSQL_VERSIONS = 8.4
torture-mysql: ## torture MariaDB and MySQL with 120 faults each; SEED=, IDS= and FAULTS= as for torture
	+@export TORTURE_SEED=$(torture_seed) TORTURE_IDS=$(or $(IDS),10000000) TORTURE_FAULTS=$(or $(FAULTS),120) \
		TEST_TIMEOUT=3600 MYSQL_VERSIONS='$(MYSQL_VERSIONS)' && $(call on_each_mysql,test/mysql/torture/torture.pl)

demo-mysql: ## take order numbers on two MariaDB shards from one counter on a third, and kill a shard
	@test/tools/need $(SERVER_PACKAGES) $(MARIADB_PACKAGES)
	@$(MAKE) -s -j$(JOBS) all mariadb
	@IDGEN_MYSQL= $(SANDBOX) perl test/mysql/demo.pl

bench-mysql: ## compare every function and way to insert with MariaDB's and MySQL's own, and update docs/performance.md
	@test/tools/need $(SERVER_PACKAGES) $(MARIADB_PACKAGES) redis-server libhiredis-dev galera-4 rsync lsof
	@$(MAKE) -s -j$(JOBS) all mariadb mysql
	@$(SANDBOX) perl test/mysql/bench.pl '' $(foreach version,$(MYSQL_VERSIONS),"$(call mysql_prefix,$(version))")
	@cp build/output/performance.md docs/performance.md

.PHONY: test-mysql test-mysql-update test-mysql-clients torture-mysql demo-mysql bench-mysql
