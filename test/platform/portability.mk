# Other C libraries, compilers and releases of OpenSSL, and releases of MariaDB and MySQL that are not listed.

test-compilers: ## build without warnings for musl, glibc 2.28 with OpenSSL 1.1, and macOS
	@test/tools/need $(SERVER_PACKAGES) $(MARIADB_PACKAGES) clang
	@JOBS=$(JOBS) test/platform/compilers

# out_of_memory.pl hooks glibc's allocator.
test-musl: ## run test-postgres on a server built against musl, as Alpine's is
	@test/tools/need $(TEST_PACKAGES)
	@pg_config=$$(JOBS=$(JOBS) test/tools/musl-postgres) && \
		IDGEN_FAKETIME=$$($$pg_config --libdir)/libfaketime.so test/tools/in-copy musl -s test PG_CONFIG=$$pg_config \
			T='$(or $(T),$(filter-out test/cluster/out_of_memory.pl,$(postgres_tests)))'

OPENSSL_TESTS = test/pgtap/masking.sql test/pgtap/tags.sql test/mysql/reading.pl test/mysql/privileges.pl

test-el8: ## run what uses OpenSSL on libraries built for glibc 2.28 and OpenSSL 1.1, as on Enterprise Linux 8
	@test/tools/need $(TEST_PACKAGES)
	@test/platform/compilers el8-gcc test T='$(or $(T),$(OPENSSL_TESTS))'
	@test/platform/compilers el8-gcc test-mysql MYSQL_VERSIONS=8.4 T='$(filter test/mysql/%,$(or $(T),$(OPENSSL_TESTS)))'

# releases.pl plays an unlisted release on a listed one.
test-unlisted: ## run test/mysql on this machine's MariaDB, or the MySQL under IDGEN_MYSQL, of the series UNLISTED=11.4
	$(if $(UNLISTED),,$(error name the server's series, as in UNLISTED=11.4))
	@$(MAKE) -s test T='$(or $(T),$(filter-out test/mysql/releases.pl,$(MYSQL_TESTS)))'

.PHONY: test-compilers test-musl test-el8 test-unlisted
