/*
 * fleet.c
 *		Four servers that lease node ids from a small pool, and share a counter.
 *
 * While the coordinator keeps its records, the clocks may do anything.  In the runs where it
 * loses them, or fails over to a replica that lags or is away, clocks are right, and no operator
 * helps.  Servers ask for leases of any length.  These are the limits that the manual states:
 *
 * - a loss that the coordinator does not show needs servers that remember what was lost;
 * - if both sides of a split take writes, the pool has ids to spare, and none is set by hand.
 */
#include "simulator/coordinator.h"
#include "simulator/member.h"
#include "simulator/scenarios.h"

#define SERVERS 4
#define FAULTS 30
#define MAX_TENURES 512
#define MAX_TTL_MS 6000

/* The IDs that one server issued under one lease. */
typedef struct Tenure
{
	int server;
	int boot;
	int64_t term;
	int32_t node;
	int64_t first_tick;
	int64_t last_tick;
} Tenure;

static const char *const layouts[] = {
	"epoch=2020-01-01, tick=1ms, time=41, node=1, sequence=3",
	"epoch=2020-01-01, tick=1ms, time=41, node=2, sequence=3",
	"epoch=2020-01-01, tick=10ms, time=39, sequence=3, node=2",
	"epoch=2020-01-01, tick=1s, time=32, node=2, sequence=8",
};

static const char roomy_layout[] = "epoch=2020-01-01, tick=1ms, time=41, node=7, sequence=3";

static Server servers[SERVERS];
static Member members[SERVERS];
static int servers_made;
static Tenure tenures[MAX_TENURES];
static int tenure_count;
static Ledger snowflakes;
static Ledger segments;
static IdgenTagRules tag;
static IdgenLayout layout;
static bool may_lose_records;
static bool may_split;
static bool both_sides_write;
static int64_t backed_up;         /* the number of the record "health" in the last backup */
static int64_t highest_offset_ms; /* of the coordinator's clock */

static Tenure *
find_tenure(const Server *server, const IdgenLease *lease, int64_t tick)
{
	for (int i = tenure_count - 1; i >= 0; i--)
		if (tenures[i].server == server->number && tenures[i].boot == server->boots &&
			tenures[i].term == lease->term)
			return &tenures[i];
	if (tenure_count == MAX_TENURES)
		violation("leases change hands without end");
	tenures[tenure_count] =
		(Tenure){server->number, server->boots, lease->term, lease->node, tick, tick};
	return &tenures[tenure_count++];
}

/* With right clocks, an id passes on only once its holder must have stopped, loss or no loss. */
static void
check_sole_holder(const Server *server, const IdgenLease *lease)
{
	if (!may_lose_records || server_monotonic_us(server) >= lease->deadline_us ||
		!member_of(server)->keeper.lessee.held ||
		member_of(server)->keeper.lessee.lease.term != lease->term)
		return;
	for (const Server *other = servers; other < servers + SERVERS; other++)
	{
		const IdgenLessee *lessee = &member_of(other)->keeper.lessee;

		if (other != server && other->is_up && lessee->held && lessee->lease.node == lease->node &&
			server_monotonic_us(other) + MS < lessee->lease.deadline_us)
			violation("servers %d and %d both hold node %d", server->number, other->number,
					  lease->node);
	}
}

/* Two servers seldom draw in the very same tick, so their whole spans of time must not meet. */
void
fleet_record_snowflake(const Server *server, const IdgenLease *lease, int64_t id)
{
	int64_t tick = idgen_layout_tick_of(&layout, id);
	Tenure *ours = find_tenure(server, lease, tick);

	ledger_add_unordered(&snowflakes, id);
	check_sole_holder(server, lease);
	ours->first_tick = idgen_min(ours->first_tick, tick);
	ours->last_tick = idgen_max(ours->last_tick, tick);
	for (const Tenure *other = tenures; other < tenures + tenure_count; other++)
		if (other->node == ours->node && other->server != ours->server &&
			other->first_tick <= ours->last_tick && ours->first_tick <= other->last_tick)
			violation("servers %d and %d both issue as node %d at %" PRId64 " ms", ours->server,
					  other->server, ours->node, idgen_layout_time_of(&layout, tick) - START_MS);
}

int64_t
fleet_highest_segment(void)
{
	return segments.highest;
}

/* Batches of one that are never prefetched are ordered across servers too, until a loss. */
void
fleet_record_segment(int64_t before, int64_t id)
{
	ledger_add(&segments,
			   tag.max_step == 1 && tag.prefetch == 1 && !may_lose_records ? before : IDGEN_NONE,
			   id);
}

static bool
call_counter(IdgenCounterAction action, int64_t past)
{
	const Server *server = this_machine();
	IdgenCounterCall call = {action, .reserved = server->tag_disk.written.limit, .past = past};

	return member_call(&call) == IDGEN_FLEET_OK;
}

static bool
operate(Caller *caller)
{
	if (!one_in(20))
		return false;
	counts[COUNT_CHANGES]++;

	/* A tag joins when it has had nothing from the counter, and so proves no loss. */
	if (!may_lose_records && one_in(2))
		call_counter(IDGEN_COUNTER_JOIN, 0);
	else
		call_counter(one_in(2) ? IDGEN_COUNTER_ADVANCE : IDGEN_COUNTER_RAISE,
					 caller->server->segments.highest + below(100));
	return true;
}

static void
make_counter(void *argument)
{
	(void) argument;
	while (!call_counter(IDGEN_COUNTER_JOIN, 0))
		sleep_us(100 * MS);
}

static void
skew_clock(Server *server)
{
	int64_t skew_us = one_in(8) ? any_scale(3600 * SECOND) : below(8 * SECOND);

	if (may_lose_records)
		return;
	counts[COUNT_CLOCK_FAULTS]++;
	server->wall_offset_us = one_in(2) ? skew_us : -skew_us;
	TRACE("server %d's clock is off by %" PRId64 " us", server->number, server->wall_offset_us);
}

static void
create(Server *server)
{
	Membership *membership = &members[server - servers].membership;

	server_create(server, servers_made++, layout);
	server->tag = tag;
	server->caller_count = 2;
	server->operate = operate;
	server->time_is_disturbed = true;
	server->membership = membership;
	*membership =
		(Membership){.wanted = IDGEN_NODE_UNSET, .ttl_ms = ANY_OF(2000, 3000, MAX_TTL_MS)};
	if (!both_sides_write && one_in(8))
		membership->wanted = (int32_t) below(idgen_layout_max_node(&layout) + 1);
	skew_clock(server);
}

static int64_t
any_outage_us(void)
{
	return below(2 * MAX_TTL_MS * MS);
}

static void
crash_or_boot(Server *server)
{
	if (server->is_up)
		server_crash(server, one_in(2));
	if (one_in(2))
		server_boot(server);
}

/* The callers go on meanwhile, and must not outlast the lease. */
static void
give_back(Server *server)
{
	if (server->is_up)
		member_stop(server);
}

static void
freeze(Server *server)
{
	int64_t for_us = any_outage_us();

	if (!server->is_up || server->membership->process == NULL)
		return;
	TRACE("server %d freezes, or its keeper does, for %" PRId64 " us", server->number, for_us);
	counts[COUNT_FREEZES]++;
	if (one_in(2))
		freeze_process(server->membership->process, for_us);
	else
	{
		/* Both clocks of a paused virtual machine can stand still with it. */
		if (!may_lose_records && one_in(2) && server->monotonic_offset_us > 0)
		{
			server->monotonic_offset_us -= for_us;
			server->wall_offset_us -= for_us;
		}
		freeze_machine(server, for_us);
	}
}

/* A copy of another server's disks starts in this one's place, beside its origin. */
static void
clone_into(Server *server, const Server *origin)
{
	Membership *membership = server->membership;

	if (origin == server)
		return;
	if (server->is_up)
		server_crash(server, true);
	create(server);
	TRACE("server %d is a clone of %d", server->number, origin->number);
	counts[COUNT_CLONES]++;
	server->tag_disk = origin->tag_disk;
	disk_crash(&server->tag_disk, true);
	for (int i = 0; i <= FILE_MARK; i++)
	{
		server->mark_disks[i] = origin->mark_disks[i];
		disk_crash(&server->mark_disks[i], true);
	}
	membership->saved = origin->membership->saved;
	membership->wanted = origin->membership->wanted;
	server_boot(server);
}

static void
replace_with_clone(Server *server)
{
	clone_into(server, &servers[below(SERVERS)]);
}

/* A server that comes back with a slow clock and leaves at once knows least of its own IDs. */
static void
restart_briefly(Server *server)
{
	if (!server->is_up)
		return;
	server_crash(server, false);
	skew_clock(server);
	server_boot(server);
	sleep_us(any_scale(20 * coordinator.latency_us));
	give_back(server);
	sleep_us(10 * coordinator.latency_us);
	clone_into(&servers[below(SERVERS)], server);
}

static void
cut_off(Server *server)
{
	TRACE("server %d is cut off", server->number);
	counts[COUNT_OUTAGES]++;
	server->membership->cut_off_until_us = world.now_us + any_outage_us();
}

static void
upset_pair(Server *server)
{
	(void) server;
	switch (below(8))
	{
		case 0:
		case 1:
			coordinator_fail_over(may_split);
			break;
		case 2:
			coordinator_restart_old_primary();
			break;
		case 3:
		case 4:
			coordinator_rejoin();
			break;
		default:
			coordinator_disturb_replica();
	}
}

/* Would each server, and so each copy of one, notice that "health" is back at this number? */
static bool
all_remember_more_than(int64_t number)
{
	for (int i = 0; i < SERVERS; i++)
		if (members[i].membership.saved.health_number <= number)
			return false;
	return true;
}

/* Returns whether it has. */
static bool
lose_records(void)
{
	bool shows_it = !coordinator.compares_versions && one_in(2);

	if (one_in(3))
	{
		if (!all_remember_more_than(0))
			return false;
		TRACE("and has lost its records");
		coordinator_wipe();
		return true;
	}
	if (!shows_it && !all_remember_more_than(backed_up))
		return false;
	TRACE("from a backup, %s", shows_it ? "and is not durable" : "and does not say so");
	coordinator.down_until_us += SECOND / 4;
	coordinator_restore(!shows_it);
	if (one_in(2))
		backed_up = coordinator_back_up();
	return true;
}

static void
upset_coordinator(Server *server)
{
	if (!may_lose_records && one_in(2))
	{
		counts[COUNT_CLOCK_FAULTS]++;
		coordinator.clock_offset_ms = below(20000) - 10000;
		highest_offset_ms = idgen_max(highest_offset_ms, coordinator.clock_offset_ms);
		TRACE("the coordinator's clock is off by %" PRId64 " ms", coordinator.clock_offset_ms);
		return;
	}
	TRACE("the coordinator restarts");
	counts[COUNT_OUTAGES]++;
	coordinator.down_until_us = world.now_us + (one_in(4) ? any_outage_us() : below(SECOND));
	if (!may_lose_records || coordinator.has_replica || !lose_records())
		return;
	counts[COUNT_WIPES]++;

	/* At worst a holder cannot tell of its lease, and a clone asks for just that id. */
	if (one_in(2))
	{
		cut_off(server);
		clone_into(&servers[below(SERVERS)], server);
	}
}

/* Leaves as many servers running as the pool has ids for, none of them asking for one. */
static int
heal(void)
{
	int running = (int) idgen_min(SERVERS, idgen_layout_max_node(&layout) + 1);

	TRACE("the faults heal");
	world.healed = true;
	if (coordinator.has_replica)
		coordinator_rejoin();
	coordinator.clock_offset_ms = highest_offset_ms;
	for (int i = 0; i < SERVERS; i++)
	{
		if (servers[i].is_up && (i >= running || members[i].membership.stopping ||
								 members[i].membership.wanted != IDGEN_NODE_UNSET))
			server_crash(&servers[i], false);
		members[i].membership.wanted = IDGEN_NODE_UNSET;
		if (i < running && !servers[i].is_up)
			server_boot(&servers[i]);
	}
	return running;
}

static void
found_fleet(void)
{
	ledger_forget_all();
	snowflakes = ledger_open("the fleet's snowflakes");
	segments = ledger_open("the shared counter");
	servers_made = tenure_count = 0;
	highest_offset_ms = 0;
	world.tempo_us = SECOND;
	coordinator_create(one_in(3));
	may_lose_records = coordinator.has_replica || one_in(3);
	may_split = coordinator.has_replica && one_in(2);
	both_sides_write = may_split && coordinator.required == ALL_ATTACHED;
	layout = layout_of(layouts[may_lose_records ? 1 + below(2) : below(LENGTH(layouts))]);
	if (both_sides_write)
		layout = layout_of(roomy_layout);
	tag = (IdgenTagRules){.max_value = INT64_MAX, .counter = 1};
	tag.start = below(3);
	tag.increment = (int32_t) ANY_OF(1, 3);
	tag.step = tag.max_step = (int32_t) ANY_OF(1, 8, 30);
	tag.prefetch = tag.step == 1 || one_in(4) ? 1 : 0.2F;
	for (int i = 0; i < SERVERS; i++)
		create(&servers[i]);

	/* The founder's lease is the fleet's, and a backup or a replica has at least that. */
	idgen_snowflake_init(&servers[0].snowflake, server_wall_ms(&servers[0]),
						 server_monotonic_us(&servers[0]));
	member_start(&servers[0]);
	spawn(make_counter, NULL, &servers[0]);
	sleep_us(SECOND / 2);
	kill_machine(&servers[0]);
	backed_up = coordinator_back_up();
	coordinator.lose_one_in = (int) ANY_OF(0, 30, 200);
	coordinator.latency_us = ANY_OF(MS, MS, 100 * MS);
	world.freeze_one_in = (int) ANY_OF(0, 300, 3000);
	for (int i = 0; i < SERVERS; i++)
		server_boot(&servers[i]);
}

void
simulate_fleet(void)
{
	static void (*const faults[])(Server *) = {
		crash_or_boot, crash_or_boot,      restart_briefly, give_back,        freeze,
		skew_clock,    replace_with_clone, cut_off,         upset_coordinator};
	int64_t deadline_us;
	int running;

	found_fleet();
	sleep_us(below(6 * SECOND));
	for (int i = 0; i < FAULTS; i++)
	{
		Server *server = &servers[below(SERVERS)];

		pause_about(world.tempo_us);
		sleep_us(any_scale(2 * coordinator.latency_us));
		faults[below(LENGTH(faults))](server);
		if (coordinator.has_replica && one_in(2))
			upset_pair(server);
	}

	running = heal();
	deadline_us = world.now_us + 60 * SECOND;
	for (int i = 0; i < running; i++)
		if (!server_await_progress(&servers[i], deadline_us))
			violation("server %d gets no IDs although the faults have healed", servers[i].number);
}
