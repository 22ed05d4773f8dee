# Failovers under real Patroni, with its default timeouts, so this takes minutes.

test-patroni: ## fail over under Patroni and etcd, and recover to a point in time
	@test/tools/need patroni python3-etcd etcd-server socat
	@TEST_TIMEOUT=1200 $(MAKE) -s test T='$(or $(T),$(wildcard test/patroni/*.pl))'

.PHONY: test-patroni
