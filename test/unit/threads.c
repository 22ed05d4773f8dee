/*
 * Real threads draw from the core's real atomics, under ThreadSanitizer.
 *
 * The ledger is kept with relaxed atomics, so that it orders nothing for the
 * sanitizer that the core does not order itself.
 */
#include <pthread.h>
#include <sched.h>

#include "rig.h"

#include "core/segment.h"
#include "core/uuid.h"

#define THREADS 4
#define DRAWS 20000

enum
{
	SNOWFLAKE,
	SEGMENT,
	UUID,
	KINDS
};

typedef struct Caller
{
	pthread_t thread;
	IdgenSnowflakeSession snowflakes;
	IdgenWindow window;
	IdgenUuidSession uuids;
	int64_t *ids[KINDS];
	int inversions[KINDS];
} Caller;

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static Disk disks[2]; /* by kind */
static IdgenSnowflake snowflake;
static IdgenSnowflakeRules snowflake_rules;
static IdgenMark mark;
static IdgenSegment segment;
static const IdgenTagRules tag_rules = {1, INT64_MAX, 1, 2, 32, 0.2F, 0};
static IdgenWord uuid_word;

static IdgenAtomic clock_offset_ms;
static IdgenAtomic highest[KINDS];
static atomic_bool done;
static int64_t ids[KINDS][THREADS * DRAWS];

static int64_t
wall_ms(void)
{
	return idgen_system_monotonic_us() / 1000 +
		   atomic_load_explicit(&clock_offset_ms, memory_order_relaxed);
}

static bool
fill(void *bytes, size_t size)
{
	memset(bytes, 0x5a, size);
	return true;
}

static void
ignore(IdgenClockEvent event, int64_t by_ms)
{
	(void) event;
	(void) by_ms;
}

static const IdgenHost host = {wall_ms, idgen_system_monotonic_us, fill, ignore};

static bool
lock(void *context)
{
	return pthread_mutex_lock(&locks[(Disk *) context - disks]) == 0;
}

static bool
sync_at_once(void *context)
{
	return context != NULL;
}

static void
unlock(void *context)
{
	pthread_mutex_unlock(&locks[(Disk *) context - disks]);
}

static int64_t
draw_snowflake(Caller *caller)
{
	IdgenSnowflakeCall call = {.stamp = wall_ms(), .shards = 1};
	IdgenMark *marks[] = {&mark};
	IdgenStatus status;

	if (idgen_snowflake_try(&snowflake, &caller->snowflakes, call.stamp, &call.id))
		return call.id;
	while ((status = idgen_snowflake_draw(&snowflake, &caller->snowflakes, &snowflake_rules, marks,
										  1, &call)) != IDGEN_OK)
		if (status == IDGEN_WAIT)
			sched_yield();
		else if (status != IDGEN_NEED_MARK ||
				 idgen_mark_extend(&mark, &disks[SNOWFLAKE].store, &snowflake, &snowflake_rules))
			return IDGEN_NONE;
	return call.id;
}

static int64_t
draw_segment(Caller *caller)
{
	IdgenSegmentDraw draw = {.id = IDGEN_NONE};

	if (!idgen_segment_try(&segment, &caller->window, &draw.id) &&
		!idgen_segment_draw(&segment, &caller->window, &draw) &&
		idgen_segment_stall(&segment, &disks[SEGMENT].store, &tag_rules, &host, &draw) != IDGEN_OK)
		return IDGEN_NONE;
	return draw.id;
}

static int64_t
draw_uuid(Caller *caller)
{
	IdgenUuidSource source = {&uuid_word, &snowflake.clock, &host, DAY_MS};
	unsigned char uuid[IDGEN_UUID_SIZE];

	return idgen_uuid_draw_v7(&caller->uuids, &source, wall_ms(), uuid) ? uuid_rank(uuid)
																		: IDGEN_NONE;
}

static void *
run_caller(void *argument)
{
	static int64_t (*const draws[])(Caller *) = {draw_snowflake, draw_segment, draw_uuid};
	Caller *caller = argument;

	for (int kind = 0; kind < KINDS; kind++)
		for (int i = 0; i < DRAWS; i++)
		{
			int64_t before = atomic_load_explicit(&highest[kind], memory_order_relaxed);
			int64_t id = draws[kind](caller);

			caller->inversions[kind] += id <= before;
			caller->ids[kind][i] = id;
			atomic_store_explicit(&highest[kind], id, memory_order_relaxed);
		}
	return NULL;
}

/* Prefetches, extends the mark and steps the clock, until the callers are done. */
static void *
run_worker(void *argument)
{
	while (!atomic_load(&done))
	{
		idgen_segment_prefetch(&segment, &disks[SEGMENT].store, &tag_rules, &host);
		idgen_mark_extend(&mark, &disks[SNOWFLAKE].store, &snowflake, &snowflake_rules);
		idgen_segment_cached(&segment);
		if (rig_below(50) == 0)
			atomic_fetch_add_explicit(&clock_offset_ms, rig_below(4000) - 1500,
									  memory_order_relaxed);
		nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
	}
	return argument;
}

static int
compare(const void *a, const void *b)
{
	return (*(const int64_t *) a > *(const int64_t *) b) -
		   (*(const int64_t *) a < *(const int64_t *) b);
}

int
main(void)
{
	static const char *const names[] = {"snowflakes", "segments", "UUIDs"};
	static Caller callers[THREADS];
	pthread_t worker;

	clock_offset_ms = RIG_START_MS - wall_ms();
	snowflake_rules = (IdgenSnowflakeRules){
		&host, layout_of("js53"), idgen_lease_forever(5), IDGEN_ROLLBACK_CONTINUE, 0, DAY_MS, 1000};
	for (int i = 0; i < 2; i++)
	{
		disk_init(&disks[i]);
		disks[i].store.lock = lock;
		disks[i].store.sync = sync_at_once;
		disks[i].store.unlock = unlock;
	}
	idgen_snowflake_init(&snowflake, wall_ms(), idgen_system_monotonic_us());
	idgen_mark_init(&mark);
	idgen_segment_init(&segment);

	if (pthread_create(&worker, NULL, run_worker, NULL) != 0)
		abort();
	for (size_t i = 0; i < THREADS; i++)
	{
		for (int kind = 0; kind < KINDS; kind++)
			callers[i].ids[kind] = &ids[kind][i * DRAWS];
		if (pthread_create(&callers[i].thread, NULL, run_caller, &callers[i]) != 0)
			abort();
	}
	for (int i = 0; i < THREADS; i++)
		pthread_join(callers[i].thread, NULL);
	atomic_store(&done, true);
	pthread_join(worker, NULL);

	for (int kind = 0; kind < KINDS; kind++)
	{
		int inversions = 0;
		int repeats = 0;

		for (int i = 0; i < THREADS; i++)
			inversions += callers[i].inversions[kind];
		qsort(ids[kind], LENGTH(ids[kind]), sizeof(int64_t), compare);
		for (int i = 1; i < LENGTH(ids[kind]); i++)
			repeats += ids[kind][i] == ids[kind][i - 1];
		TAP_INT(repeats, 0, "%s are not repeated by %d threads", names[kind], THREADS);
		TAP_INT(inversions, 0, "%s exceed what other threads had before the call", names[kind]);
	}
	TAP_INT(ids[SEGMENT][THREADS * DRAWS - 1], (int64_t) THREADS * DRAWS, "segments leave no gap");
	return tap_done();
}
