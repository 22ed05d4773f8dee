/*
 * copies.c
 *		Copies of every age, made from any server, while their origins run on.
 *
 * Nobody watches or waits, and a copy may be of a copy that has not drawn yet.
 * A store holds a limit and the incarnation that wrote it.  No ID may come
 * twice, and none may leave the room.
 */
#include <string.h>

#include "core/jump.h"
#include "simulator/ledger.h"
#include "simulator/scenarios.h"

#define SERVERS 5
#define CALLERS 2
#define FAULTS 25
#define KEPT_WRITES 16

typedef struct Write
{
	int64_t limit;
	int writer;
} Write;

typedef struct Host
{
	IdgenSegment segment;
	Write writes[KEPT_WRITES]; /* the newest first; backups have the older ones */
	const Process *holder;
	int incarnation; /* 0 until it first runs */
} Host;

static Host hosts[SERVERS];
static int incarnations;
static IdgenTagRules tag;
static IdgenJumpRules rules;
static Ledger ledger;

static int64_t
now_us(void)
{
	return world.now_us + SECOND;
}

static const IdgenHost clocks = {.monotonic_us = now_us};

static void
append(Host *host, int64_t limit)
{
	memmove(host->writes + 1, host->writes, (KEPT_WRITES - 1) * sizeof(Write));
	host->writes[0] = (Write){limit, host->incarnation};
}

static bool
store_lock(void *context)
{
	Host *host = context;

	while (host->holder != NULL)
		await(host, 100 * SECOND);
	host->holder = this_process();
	return true;
}

static void
store_unlock(void *context)
{
	((Host *) context)->holder = NULL;
	announce(context);
}

static bool
store_read(void *context, IdgenStored *stored)
{
	Host *host = context;

	if (host->writes[0].writer != host->incarnation)
		append(host, idgen_jump(&rules, host->writes[0].limit, random_bits()));
	*stored = (IdgenStored){.limit = host->writes[0].limit};
	return true;
}

static bool
store_write(void *context, IdgenStored *stored)
{
	append(context, stored->limit);
	return true;
}

static bool
store_sync(void *context)
{
	(void) context;
	pause_about(world.tempo_us);
	return true;
}

static void
run_caller(void *argument)
{
	Host *host = argument;
	IdgenStore store = {host,       store_lock,   store_read,      store_write,
						store_sync, store_unlock, .allocate = NULL};
	IdgenBatch range;
	bool prefetch_due;

	for (;; pause_about(world.tempo_us))
	{
		int32_t count = (int32_t) ANY_OF(1, 1, 3);

		if (!idgen_segment_take(&host->segment, count, &range, &prefetch_due) &&
			idgen_segment_stall_for(&host->segment, &store, &tag, &clocks, count, &range,
									&prefetch_due) != IDGEN_OK)
			violation("a copy has no IDs");
		if (range.last > rules.room_end || (range.first - tag.start) % tag.increment != 0 ||
			range.last != range.first + (int64_t) (count - 1) * tag.increment)
			violation("%" PRId64 " to %" PRId64 " are not %d of the tag's IDs", range.first,
					  range.last, count);
		for (int64_t id = range.first; id <= range.last; id += tag.increment)
			ledger_add_unordered(&ledger, id);
		counts[COUNT_SEGMENTS] += count;
		if (prefetch_due)
			(void) idgen_segment_prefetch(&host->segment, &store, &tag, &clocks);
	}
}

static void
boot(Host *host)
{
	kill_machine(host);
	idgen_segment_init(&host->segment);
	host->holder = NULL;
	for (int i = 0; i < CALLERS; i++)
		spawn(run_caller, host, host);
}

/* The origin may be the host itself, restored in place.  A subscriber gets no counter at all. */
static void
copy(Host *host, const Host *origin)
{
	Write found = one_in(8) ? (Write){IDGEN_NONE, 1} : origin->writes[below(KEPT_WRITES)];

	TRACE("host %d becomes a copy at %" PRId64, (int) (host - hosts), found.limit);
	counts[COUNT_CLONES]++;
	for (int i = 0; i < KEPT_WRITES; i++)
		host->writes[i] = found;
	host->incarnation = ++incarnations;
	boot(host);
}

void
simulate_copies(void)
{
	world.tempo_us = MS;
	tag = (IdgenTagRules){.start = below(5), .max_value = INT64_MAX, .prefetch = 0.2F};
	tag.increment = (int32_t) ANY_OF(1, 1, 3);
	tag.step = (int32_t) any_scale(8);
	tag.max_step = tag.step * (int32_t) ANY_OF(1, 4);
	rules = idgen_jump_rules(&tag, IDGEN_MARGIN_UNSET);
	idgen_jump_narrow(&rules, IDGEN_NONE, ANY_OF(INT64_MAX, INT64_C(1) << 52));
	ledger_forget_all();
	ledger = ledger_open("the tag");

	memset(hosts, 0, sizeof(hosts));
	for (int i = 0; i < KEPT_WRITES; i++)
		hosts[0].writes[i] = (Write){IDGEN_NONE, 1};
	hosts[0].incarnation = incarnations = 1;
	boot(hosts);
	for (int i = 0; i < FAULTS; i++)
	{
		Host *host = &hosts[below(SERVERS)];
		const Host *origin = &hosts[below(SERVERS)];

		sleep_us(any_scale(16) * world.tempo_us);
		if (origin->incarnation != 0 && !one_in(4))
			copy(host, origin);
		else if (host->incarnation != 0)
		{
			counts[COUNT_CRASHES]++;
			boot(host);
		}
	}
}
