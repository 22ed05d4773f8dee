/*
 * failover.c
 *		A replicated cluster: lagging standbys, promotions in a row and from one origin,
 *		old primaries that run on, and rewinds.
 *
 * The log is a tree of records, and each member has the path up to its head.
 * Under "wait" no ID may come twice.  Under "warn" only one may that a primary
 * had reported as beyond the margin.
 */
#include <string.h>

#include "core/margin.h"
#include "simulator/scenarios.h"
#include "simulator/scheduler.h"

#define MEMBERS 4
#define CALLERS 2
#define FAULTS 60
#define MAX_RECORDS 8192
#define MAX_ID 60000

/* A record's index is its position, since the log only grows. */
typedef struct Record
{
	int parent;
	int timeline;
	int64_t limit;
} Record;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): grouped by what a crash loses */
typedef struct Member
{
	int head;
	int timeline;            /* 0 for a standby */
	struct Member *upstream; /* of a standby */
	bool has_slot[MEMBERS];  /* a primary's, for each other member */
	int reported[MEMBERS];   /* the position that each last reported to it */

	IdgenSegment segment;
	IdgenTrail trail;
	const Process *holder;
	int found;         /* the record that the reservation under way has read */
	int64_t published; /* the limit of the last reservation that was used */
} Member;

static Record records[MAX_RECORDS];
static int record_count;
static Member members[MEMBERS];
static Member *newest;
static IdgenTagRules tag;
static IdgenJumpRules margin;
static bool waits;
static bool is_issued[MAX_ID + 1];
static bool is_reported[MAX_ID + 1];

static int64_t
now_us(void)
{
	return world.now_us + SECOND;
}

static const IdgenHost host = {.monotonic_us = now_us};

static void
append(Member *member, int64_t limit)
{
	if (record_count == MAX_RECORDS)
		violation("the log is full");
	records[record_count] = (Record){member->head, member->timeline, limit};
	member->head = record_count++;
}

static int
fork_of(int a, int b)
{
	while (a != b)
		if (a > b)
			a = records[a].parent;
		else
			b = records[b].parent;
	return a;
}

static bool
store_lock(void *context)
{
	Member *member = context;

	while (member->holder != NULL)
		await(member, 100 * SECOND);
	member->holder = this_process();
	return true;
}

static void
store_unlock(void *context)
{
	((Member *) context)->holder = NULL;
	announce(context);
}

static bool
store_read(void *context, IdgenStored *stored)
{
	Member *member = context;
	const Record *last = &records[member->head];

	if (last->timeline < member->timeline)
	{
		int64_t limit = last->limit;

		for (int timeline = last->timeline; timeline < member->timeline; timeline++)
			limit = idgen_least_jump(&margin, limit);
		append(member, limit);
	}
	member->found = member->head;
	*stored = (IdgenStored){.limit = records[member->head].limit, .version = member->head};
	return true;
}

static bool
store_write(void *context, IdgenStored *stored)
{
	Member *member = context;

	append(member, stored->limit);
	stored->version = member->head;
	return true;
}

static bool
is_covered(const Member *member)
{
	for (int i = 0; i < MEMBERS; i++)
		if (member->has_slot[i] &&
			!idgen_trail_is_covered(&member->trail, (uint64_t) member->reported[i]))
			return false;
	return true;
}

static bool
store_sync(void *context)
{
	Member *member = context;
	int64_t found = records[member->found].limit;
	int64_t limit = records[member->head].limit;

	pause_about(world.tempo_us);
	if (!idgen_trail_holds(&member->trail, &margin, found))
		idgen_trail_begin(&member->trail, &margin, (uint64_t) member->found, found);
	idgen_trail_add(&member->trail, &margin, (uint64_t) member->head, limit);
	while (waits && !is_covered(member))
	{
		if (!world.healed && one_in(20))
			return false;
		sleep_us(4 * world.tempo_us);
	}
	if (!is_covered(member))
	{
		counts[COUNT_OVERRUNS]++;
		for (int64_t id = idgen_min(found, member->published) + 1; id <= limit; id++)
			is_reported[id] = true;
	}
	member->published = limit;
	return true;
}

static void
run_caller(void *argument)
{
	Member *member = argument;
	IdgenStore store = {member,     store_lock,   store_read,      store_write,
						store_sync, store_unlock, .allocate = NULL};
	IdgenWindow window = {0};
	IdgenSegmentDraw draw;

	for (;; pause_about(world.tempo_us))
	{
		if (!idgen_segment_draw(&member->segment, &window, &draw) &&
			idgen_segment_stall(&member->segment, &store, &tag, &host, &draw) != IDGEN_OK)
			continue;
		if (is_issued[draw.id] && !is_reported[draw.id])
			violation("timeline %d repeats %" PRId64 ", of which no primary had warned",
					  member->timeline, draw.id);
		counts[is_issued[draw.id] ? COUNT_FORETOLD_REPEATS : COUNT_SEGMENTS]++;
		is_issued[draw.id] = true;
		if (draw.prefetch_due)
			(void) idgen_segment_prefetch(&member->segment, &store, &tag, &host);
	}
}

static void
boot(Member *member)
{
	kill_machine(member);
	idgen_segment_init(&member->segment);
	member->trail.count = 0;
	member->holder = NULL;
	member->published = INT64_MAX;
	for (int i = 0; i < CALLERS; i++)
		spawn(run_caller, member, member);
}

/* Receives the upstream's log, up to `behind` records before its end. */
static void
stream(Member *standby, int64_t behind)
{
	int head = standby->upstream->head;

	while (behind-- > 0 && head != standby->head)
		head = records[head].parent;
	standby->head = standby->upstream->reported[standby - members] = head;
}

/* A member that the primary has no slot for is no candidate until it has caught up. */
static void
follow_newest(Member *member)
{
	TRACE("member %d follows timeline %d", (int) (member - members), newest->timeline);
	counts[COUNT_REWINDS] += fork_of(member->head, newest->head) != member->head;
	kill_machine(member);
	member->timeline = 0;
	member->upstream = newest;
	member->head = fork_of(member->head, newest->head);
	if (!newest->has_slot[member - members])
		stream(member, 0);
	newest->has_slot[member - members] = true;
}

/*
 * The old primaries run on.  An operator may drop their slots, so as not to wait for them.
 * Nobody watches such a member's lag, so it gets no slot again until it has caught up.
 */
static void
promote(Member *standby)
{
	TRACE("member %d is promoted at %" PRId64, (int) (standby - members),
		  records[standby->head].limit);
	counts[COUNT_PROMOTIONS]++;
	standby->timeline = newest->timeline + 1;
	for (int i = 0; i < MEMBERS; i++)
	{
		standby->has_slot[i] = &members[i] != standby && (members[i].timeline == 0 || one_in(3)) &&
							   (&members[i] == newest || newest->has_slot[i]);
		standby->reported[i] = fork_of(standby->head, members[i].head);
	}
	newest = standby;
	boot(standby);
}

static void
inflict_fault(Member *member)
{
	bool is_cut_off = member->timeline == 0 && member->upstream->timeline == 0;

	if (member->timeline == 0 && newest->has_slot[member - members] && one_in(6))
		promote(member);
	else if (member != newest && (is_cut_off || one_in(3)))
		follow_newest(member);
	else if (member->timeline != 0 && one_in(4))
	{
		counts[COUNT_CRASHES]++;
		boot(member);
	}
}

static void
let_time_pass(int rounds, int64_t most_behind)
{
	while (rounds-- > 0)
	{
		sleep_us(world.tempo_us);
		for (Member *member = members; member < members + MEMBERS; member++)
			if (member->timeline == 0 && member->upstream->timeline != 0 &&
				fork_of(member->head, member->upstream->head) == member->head &&
				(world.healed || !one_in(3)))
				stream(member, below(most_behind + 1));
	}
}

void
simulate_failover(void)
{
	int64_t issued;

	world.tempo_us = MS;
	waits = one_in(2);
	tag = (IdgenTagRules){.start = below(5), .max_value = MAX_ID, .prefetch = 0.2F};
	tag.increment = (int32_t) ANY_OF(1, 1, 3);
	tag.step = (int32_t) any_scale(8);
	tag.max_step = tag.step * (int32_t) ANY_OF(1, 4);
	margin = idgen_jump_rules(&tag, ANY_OF(3, 20, 60, 1000));
	memset(is_issued, 0, sizeof(is_issued));
	memset(is_reported, 0, sizeof(is_reported));
	memset(members, 0, sizeof(members));
	records[0] = (Record){0, 1, IDGEN_NONE};
	record_count = 1;

	newest = members;
	newest->timeline = 1;
	for (int i = 1; i < MEMBERS; i++)
		follow_newest(&members[i]);
	boot(newest);
	for (int i = 0; i < FAULTS; i++)
	{
		let_time_pass((int) any_scale(16), ANY_OF(0, 3, 100));
		inflict_fault(&members[below(MEMBERS)]);
	}

	world.healed = true;
	for (Member *member = members; member < members + MEMBERS; member++)
		if (member != newest)
			follow_newest(member);
	issued = counts[COUNT_SEGMENTS] + counts[COUNT_FORETOLD_REPEATS];
	let_time_pass(50, 0);
	if (counts[COUNT_SEGMENTS] + counts[COUNT_FORETOLD_REPEATS] == issued)
		violation("no ID comes once every standby follows the newest primary");
}
