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
OTHER_TESTS += $(patsubst %,test/coordinator/%.pl,galera lease_ttl losses moves mysql mysql_recovery outage pooler postgresql redis replicas \
	settings tls zookeeper)

test-valkey: ## run the tests of the Redis coordinator on Valkey
	@prefix=$$(test/tools/conda-env valkey valkey-server) && IDGEN_VALKEY=$$prefix \
		$(MAKE) -s test T='$(patsubst %,test/coordinator/%.pl,conformance losses redis replicas)'

# For galera.pl and test/mysql/cluster.pl.
TEST_PACKAGES += galera-4 rsync lsof

test/torture/fleet_cluster.pl: build/torture/check $(if $(IDGEN_MYSQL),mysql,mariadb)

torture-cluster: MYSQL_VERSIONS = 8.4
torture-cluster: ## torture three members of Galera, and then of Group Replication, with 100 faults each
	+@export TORTURE_SEED=$(torture_seed) TORTURE_IDS=$(or $(IDS),10000000) TORTURE_FAULTS=$(or $(FAULTS),100) \
		TEST_TIMEOUT=3600 MYSQL_VERSIONS='$(MYSQL_VERSIONS)' && $(call on_each_mysql,test/torture/fleet_cluster.pl)

.PHONY: test-valkey torture-cluster
