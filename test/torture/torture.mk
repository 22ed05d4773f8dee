# Real servers under a seeded schedule of faults. "make test" makes a short run of it.

TORTURE_PROGRAMS = build/torture/client build/torture/check
TORTURE_TESTS = test/torture/server.pl test/torture/control.pl
PG_TESTS += $(TORTURE_TESTS) test/torture/checker.pl

# A new seed each time, unless SEED is given.
torture_seed := $(or $(SEED),$(shell date +%s))

build/torture/client: LIBPQ = -I$(includedir) -L$(libdir) -lpq
build/torture/%: test/torture/%.c test/torture/ledger.h
	@mkdir -p $(@D)
	$(CC) -O2 -Wall -Wextra -o $@ $< $(LIBPQ)

$(TORTURE_TESTS) test/torture/checker.pl test/torture/fleet.pl: $(TORTURE_PROGRAMS)

# $(call torture,IDS,FAULTS,TESTS)
torture = TORTURE_SEED=$(torture_seed) TORTURE_IDS=$(or $(IDS),$(1)) TORTURE_FAULTS=$(or $(FAULTS),$(2)) \
	TEST_TIMEOUT=3600 $(MAKE) -s test T='$(3)'

torture: ## torture-failover, torture-server and torture-fleet; SEED=N repeats a schedule, IDS= and FAULTS= size it
	@$(MAKE) -s torture-server SEED=$(torture_seed)
	@$(MAKE) -s torture-fleet SEED=$(torture_seed)

torture-server: ## draw at least 100 million IDs under 1,400 faults, with nextval as a control
	+@$(call torture,100000000,1400,$(TORTURE_TESTS))

torture-fleet: ## torture four servers on each coordinator; COORDINATORS=redis picks some
	+@for kind in $(or $(COORDINATORS),postgresql redis zookeeper mysql sentinel pgbouncer); do \
		case $$kind in postgresql | redis | zookeeper) ids=10000000 faults=36 ;; *) ids=100000000 faults=100 ;; esac; \
		TORTURE_COORDINATOR=$$kind $(call torture,$$ids,$$faults,test/torture/fleet.pl) || exit; \
	done

# PGXS makes every target secondary, so a test that counted as a file would not get its programs.
.PHONY: torture torture-server torture-fleet $(wildcard test/torture/*.pl)
