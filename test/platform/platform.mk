# Tests of what only some servers have, and runs on other builds and systems than this machine's.

# $(call from_postgres,MAJOR,TESTS). PGXS knows the version, once PostgreSQL is installed.
from_postgres = $(if $(shell test '$(or $(MAJORVERSION),0)' -ge $(1) && echo yes),$(2))

PG_TESTS += $(call from_postgres,17,test/platform/createsubscriber.pl) \
	$(call from_postgres,18,test/platform/extension_path.pl) \
	$(call from_postgres,19,test/platform/subscribed_sequences.pl)

test-asserts: ## run test-postgres on a server built with assertions, then a short run with no caches
	@test/tools/need $(TEST_PACKAGES)
	@pg_config=$$(JOBS=$(JOBS) test/tools/assert-postgres) && \
		$(MAKE) -s test PG_CONFIG=$$pg_config \
			T='$(or $(T),$(postgres_tests) test/platform/discarded_caches.pl)'

# 15.13 changed how the server records that it has synchronous standbys.
test-minors: ## build on PostgreSQL 15.10 and run on the latest 15, and the reverse
	@old=$$(test/tools/conda-env pg15.10 postgresql=15.10)/bin/pg_config && \
	new=$$(test/tools/conda-env pg15 postgresql=15)/bin/pg_config && \
	$(MAKE) -s -j$(JOBS) all PG_CONFIG=$$new && \
	IDGEN_OTHER_MINOR=$$new $(MAKE) -s test PG_CONFIG=$$old T=test/platform/minor_releases.pl

test-platforms: ## as root: the README's commands in clean roots of Debian 12 and 13, and test-postgres on 19
	@test/tools/need git
	test/tools/clean-root bookworm demo test
	test/tools/clean-root trixie demo test
	test/tools/in-root sid -s strict test-postgres

.PHONY: test-asserts test-minors test-platforms
