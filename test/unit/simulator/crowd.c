/*
 * crowd.c
 *		A full pool: 1,024 servers with the default lease, coming and going.
 *
 * These servers draw no IDs.  The check is that no two hold one node id at
 * once, and the figures are what they ask of the coordinator.
 */
#include "simulator/coordinator.h"
#include "simulator/member.h"
#include "simulator/scenarios.h"

#define SERVERS 1024
#define TTL_MS 60000
#define CHURN_SECONDS 120

static Server servers[SERVERS];
static Member members[SERVERS];

static void
create(int i)
{
	server_create(&servers[i], i, layout_of("twitter"));
	servers[i].caller_count = 0;
	servers[i].membership = &members[i].membership;
	members[i].membership = (Membership){.wanted = IDGEN_NODE_UNSET, .ttl_ms = TTL_MS};
}

static void
boot(Server *server)
{
	idgen_snowflake_init(&server->snowflake, server_wall_ms(server), server_monotonic_us(server));
	member_start(server);
}

static int
count_holders(void)
{
	bool taken[SERVERS] = {0};
	int holders = 0;

	for (int i = 0; i < SERVERS; i++)
	{
		const IdgenLease *lease = &servers[i].rules.lease;

		if (!members[i].membership.held || server_monotonic_us(&servers[i]) >= lease->deadline_us)
			continue;
		if (taken[lease->node])
			violation("two servers hold node %d", lease->node);
		taken[lease->node] = true;
		holders++;
	}
	return holders;
}

/* In turn: a crash and a restart; a clean stop and a new server; a crash and a new server. */
static void
churn(int second)
{
	int i = (int) below(SERVERS);

	if (second % 3 == 1)
	{
		member_stop(&servers[i]);
		while (members[i].membership.process != NULL)
			sleep_us(10 * MS);
	}
	kill_machine(&servers[i]);
	if (second % 3 != 0)
		create(i);
	boot(&servers[i]);
}

/* Runs for that many seconds, and then until every server has a lease. */
static void
measure(const char *phase, int seconds, void (*each_second)(int second))
{
	int64_t reads = coordinator.reads;
	int64_t writes = coordinator.writes;
	int64_t peak = 0;
	int second = 0;

	do
	{
		int64_t before = coordinator.reads + coordinator.writes;

		if (second > seconds + 2 * TTL_MS / 1000)
			violation("%s: only %d servers get a lease", phase, count_holders());
		if (each_second != NULL && second < seconds)
			each_second(second);
		sleep_us(SECOND - world.now_us % SECOND);
		peak = idgen_max(peak, coordinator.reads + coordinator.writes - before);
		second++;
	} while (count_holders() < SERVERS || second < seconds);
	printf("# %-28s %4d s: %5" PRId64 " reads and %4" PRId64 " writes a second, peak %" PRId64 "\n",
		   phase, second, (coordinator.reads - reads) / second,
		   (coordinator.writes - writes) / second, peak);
}

void
simulate_crowd(void)
{
	coordinator_create(false);
	for (int i = 0; i < SERVERS; i++)
	{
		create(i);
		boot(&servers[i]);
	}
	measure("all start at once", 1, NULL);
	measure("steady", 30, NULL);
	measure("one a second is replaced", CHURN_SECONDS, churn);
	coordinator_wipe();
	measure("the records are lost", 10, NULL);
	printf("# the coordinator holds %d records\n", coordinator.records);
}
