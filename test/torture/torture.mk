# Real servers under a seeded schedule of faults. "make test" makes a short run of it.

TORTURE_PROGRAMS = build/torture/client build/torture/check
TORTURE_TESTS = test/torture/server.pl test/torture/control.pl
PG_TESTS += $(TORTURE_TESTS) test/torture/checker.pl test/torture/failover.pl
OTHER_TESTS += test/torture/copies.pl

# A new seed each time, unless SEED is given.
torture_seed := $(or $(SEED),$(shell date +%s))

build/torture/client: LIBPQ = -I$(includedir) -L$(libdir) -lpq
build/torture/%: test/torture/%.c test/torture/ledger.h
	@mkdir -p $(@D)
	$(CC) -O2 -Wall -Wextra -o $@ $< $(LIBPQ)

$(wildcard test/torture/*.pl): $(TORTURE_PROGRAMS)

# $(call torture,IDS,FAULTS,TESTS)
torture = TORTURE_SEED=$(torture_seed) TORTURE_IDS=$(or $(IDS),$(1)) TORTURE_FAULTS=$(or $(FAULTS),$(2)) \
	TEST_TIMEOUT=7200 $(MAKE) -s test T='$(3)'

torture: $(addprefix torture-,$(or $(PARTS),server failover copies fleet)) ## real servers under faults; PARTS="server failover copies fleet" picks some, SEED=N repeats a run, IDS= and FAULTS= size it

torture-server:
	+@$(call torture,100000000,2700,$(TORTURE_TESTS))

torture-failover:
	+@for policy in wait warn; do \
		TORTURE_POLICY=$$policy $(call torture,10000000,600,test/torture/failover.pl) || exit; \
	done

torture-copies:
	+@$(call torture,10000000,1300,test/torture/copies.pl)

# COORDINATORS=redis picks some.
torture-fleet:
	+@for kind in $(or $(COORDINATORS),postgresql redis zookeeper mysql sentinel pgbouncer forgetful); do \
		case $$kind in postgresql | redis | zookeeper | forgetful) ids=10000000 faults=36 ;; *) ids=100000000 faults=100 ;; esac; \
		TORTURE_COORDINATOR=$$kind $(call torture,$$ids,$$faults,test/torture/fleet.pl) || exit; \
	done

# PGXS makes every target secondary, so a test that counted as a file would not get its programs.
.PHONY: torture torture-server torture-failover torture-copies torture-fleet $(wildcard test/torture/*.pl)
