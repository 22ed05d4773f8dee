/*
 * main.c
 *		The simulator: the shipped core and coordinator logic under faults that a seed decides.
 *
 *		simulator                      a short run of every scenario
 *		simulator SCENARIO FIRST COUNT that many seeds
 *		simulator SCENARIO SEED        one seed, telling all that happens
 */
#include <string.h>

#include "simulator/scenarios.h"
#include "simulator/scheduler.h"
#include "tap.h"

typedef struct Scenario
{
	const char *name;
	void (*run)(void);
	uint64_t seeds; /* in a short run */
} Scenario;

static const Scenario scenarios[] = {
	{"single", simulate_single, 2000},    {"failover", simulate_failover, 300},
	{"sequence", simulate_sequence, 300}, {"fleet", simulate_fleet, 300},
	{"copies", simulate_copies, 300},     {"crowd", simulate_crowd, 1},
};

static const char *const count_names[COUNTS] = {
	[COUNT_SNOWFLAKES] = "snowflakes",
	[COUNT_SEGMENTS] = "IDs of a tag",
	[COUNT_SEQUENCE_VALUES] = "values of a sequence",
	[COUNT_CLEAN_STOPS] = "clean stops",
	[COUNT_REWINDS] = "rewinds",
	[COUNT_OVERRUNS] = "reservations reported as beyond the margin",
	[COUNT_FORETOLD_REPEATS] = "repeats among those",
	[COUNT_UUIDS] = "UUIDs",
	[COUNT_CRASHES] = "crashes",
	[COUNT_POWER_LOSSES] = "losses of power",
	[COUNT_PROMOTIONS] = "promotions",
	[COUNT_KILLS] = "killed processes",
	[COUNT_FREEZES] = "frozen processes",
	[COUNT_CLOCK_FAULTS] = "clock faults",
	[COUNT_SLOW_OPERATIONS] = "slow disk operations",
	[COUNT_FAILED_OPERATIONS] = "failed disk operations",
	[COUNT_ABANDONED_OPERATIONS] = "abandoned disk operations",
	[COUNT_CHANGES] = "actions of an operator",
	[COUNT_CLONES] = "clones",
	[COUNT_OUTAGES] = "outages of the coordinator or the network",
	[COUNT_WIPES] = "losses of all records",
	[COUNT_LOST_MESSAGES] = "lost messages",
	[COUNT_LEASES] = "leases granted",
	[COUNT_GAP_CHECKS] = "restarts whose gap was checked",
	[COUNT_TIME_CHECKS] = "IDs whose time was checked",
};

static void
run_seeds(const Scenario *scenario, uint64_t first, uint64_t count)
{
	int failures = 0;

	memset(counts, 0, sizeof(counts));
	for (uint64_t seed = first; seed - first < count && failures < 5; seed++)
	{
		const char *failure = simulate(scenario->run, seed);

		if (failure != NULL)
		{
			tap_diag("%s; to see how: build/unit/simulator %s %" PRIu64, failure, scenario->name,
					 seed);
			failures++;
		}
	}
	for (int i = 0; i < COUNTS; i++)
		if (counts[i] > 0)
			printf("# %12" PRId64 " %s\n", counts[i], count_names[i]);
	TAP_OK(failures == 0, "%s: seeds %" PRIu64 " to %" PRIu64 " keep every promise", scenario->name,
		   first, first + count - 1);
}

/* The same state of chance at the end means that the same things happened. */
static void
a_seed_decides_everything(const Scenario *scenario)
{
	uint64_t random;

	simulate(scenario->run, 1);
	random = world.random;
	simulate(scenario->run, 2);
	simulate(scenario->run, 1);
	TAP_OK(world.random == random, "%s: a seed runs the same way twice", scenario->name);
}

int
main(int argc, char **argv)
{
	for (const Scenario *scenario = scenarios; scenario < scenarios + LENGTH(scenarios); scenario++)
		if (argc == 1)
		{
			run_seeds(scenario, 1, scenario->seeds);
			if (scenario->seeds > 1)
				a_seed_decides_everything(scenario);
		}
		else if ((argc == 3 || argc == 4) && strcmp(argv[1], scenario->name) == 0)
		{
			uint64_t count = argc == 4 ? strtoull(argv[3], NULL, 10) : 1;

			tracing = argc == 3;
			if (count > 0)
				run_seeds(scenario, strtoull(argv[2], NULL, 10), count);
		}

	/* A rare order: a draw looks at the two batches while a clean stop's record is put back. */
	if (argc == 1)
		run_seeds(&(Scenario){"sequence", simulate_sequence, 1}, 57183, 1);
	if (tap_count > 0)
		return tap_done();
	fprintf(stderr, "usage: %s [single|failover|copies|sequence|fleet|crowd SEED [COUNT]]\n",
			argv[0]);
	return 2;
}
