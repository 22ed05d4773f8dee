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

$(TORTURE_TESTS) test/torture/checker.pl: $(TORTURE_PROGRAMS)

torture: ## 100 million IDs under 300 faults, and nextval as a control; SEED=, IDS=, FAULTS=
	@TORTURE_SEED=$(torture_seed) TORTURE_IDS=$(or $(IDS),100000000) \
		TORTURE_FAULTS=$(or $(FAULTS),300) TEST_TIMEOUT=3600 $(MAKE) -s test T='$(TORTURE_TESTS)'

.PHONY: torture $(TORTURE_TESTS) test/torture/checker.pl
