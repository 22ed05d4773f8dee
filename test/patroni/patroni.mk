# Failovers under real Patroni, with its default timeouts, so this takes minutes.

test-patroni: ## fail over under Patroni and etcd, recover to a point in time, and restore with pgBackRest
	@test/tools/need patroni python3-etcd etcd-server socat pgbackrest
	@TEST_TIMEOUT=1200 $(MAKE) -s test T='$(or $(T),$(wildcard test/patroni/*.pl))'

.PHONY: test-patroni
