# One suite for MariaDB and MySQL. IDGEN_MYSQL, the prefix of a MySQL, tells the tests which.

MYSQL_TESTS = $(filter-out test/mysql/bench.pl,$(wildcard test/mysql/*.pl))
MYSQL_VERSIONS = 8.0.33 8.4 9
MARIADB_PACKAGES = mariadb-server libmariadbd-dev libdbd-mariadb-perl

OTHER_TESTS += $(MYSQL_TESTS)
TEST_PACKAGES += $(MARIADB_PACKAGES)

mysql_prefix = $$(test/tools/conda-env mysql$(1) mysql-server=$(1) mysql-client=$(1))

$(MYSQL_TESTS): $(if $(IDGEN_MYSQL),mysql,mariadb)

test-mysql: ## run test/mysql on MySQL 8.0.33, 8.4 and 9; MYSQL_VERSIONS=8.4 picks one
	@for version in $(MYSQL_VERSIONS); do \
		echo "MySQL $$version"; \
		prefix=$(call mysql_prefix,$$version) && \
		IDGEN_MYSQL=$$prefix $(MAKE) -s test T='$(or $(T),$(MYSQL_TESTS))' || exit; \
	done

bench-mysql: ## compare the generators with MariaDB's and MySQL's own, and update docs/mysql.md
	@test/tools/need $(SERVER_PACKAGES) $(MARIADB_PACKAGES)
	@$(MAKE) -s -j$(JOBS) mariadb mysql
	@$(SANDBOX) perl test/mysql/bench.pl '' $(foreach version,$(MYSQL_VERSIONS),"$(call mysql_prefix,$(version))")
	@cp build/output/mysql.md docs/mysql.md

.PHONY: test-mysql bench-mysql
