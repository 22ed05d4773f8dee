# Asynchronous failovers. This file must sort after torture.mk, whose variables it uses.

PG_TESTS += test/torture/failover.pl
test/torture/failover.pl: $(TORTURE_PROGRAMS)

torture: torture-failover
torture-failover: ## draw under asynchronous failovers, split brains and rewinds, with each policy
	+@for policy in wait warn; do \
		TORTURE_POLICY=$$policy $(call torture,10000000,600,test/torture/failover.pl) || exit; \
	done

.PHONY: torture-failover
