# Tests against real coordinators.

FLEET_PACKAGES = libpq-dev libhiredis-dev libzookeeper-mt-dev libmariadb-dev zlib1g-dev \
	mariadb-server redis-server redis-sentinel zookeeper pgbouncer socat openssl
TEST_PACKAGES += $(FLEET_PACKAGES)

OTHER_TESTS += test/coordinator/conformance.pl
test/coordinator/conformance.pl: $(BUILD)/conformance

$(BUILD)/test/coordinator/%.o: override CPPFLAGS += -Itest
$(BUILD)/conformance: $(call objects,test/coordinator/conformance.c $(wildcard src/core/*.c src/coordinator/*.c))
	$(CC) $(CFLAGS) -o $@ $^ $(LDFLAGS) -lcrypto -ldl -pthread

PG_TESTS += test/coordinator/leases.pl
OTHER_TESTS += $(patsubst %,test/coordinator/%.pl,lease_ttl losses moves mysql mysql_recovery outage pooler postgresql redis replicas \
	settings tls zookeeper)

test-valkey: ## run the tests of the Redis coordinator on Valkey
	@prefix=$$(test/tools/conda-env valkey valkey-server) && IDGEN_VALKEY=$$prefix \
		$(MAKE) -s test T='$(patsubst %,test/coordinator/%.pl,conformance losses redis replicas)'

test-galera-coordinator: ## run the test of Galera as a coordinator
	@test/tools/need galera-4 rsync lsof
	@$(MAKE) -s test T=test/coordinator/galera.pl

.PHONY: test-valkey test-galera-coordinator
