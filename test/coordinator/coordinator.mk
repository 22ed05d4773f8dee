# Tests against real coordinators.

FLEET_PACKAGES = libpq-dev libhiredis-dev libzookeeper-mt-dev redis-server zookeeper socat
TEST_PACKAGES += $(FLEET_PACKAGES)

OTHER_TESTS += test/coordinator/conformance.pl
test/coordinator/conformance.pl: $(BUILD)/conformance

$(BUILD)/test/coordinator/%.o: override CPPFLAGS += -Itest
$(BUILD)/conformance: $(call objects,test/coordinator/conformance.c $(wildcard src/core/*.c src/coordinator/*.c))
	$(CC) $(CFLAGS) -o $@ $^ $(LDFLAGS) -lcrypto -ldl -pthread

PG_TESTS += test/coordinator/shards_redis.pl
OTHER_TESTS += test/coordinator/shards_postgresql.pl test/coordinator/shards_zookeeper.pl
