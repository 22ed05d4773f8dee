/*
 * counter.h
 *		Shared counters: one range of IDs that the tags of many servers take batches from.
 */
#ifndef IDGEN_COORDINATOR_COUNTER_H
#define IDGEN_COORDINATOR_COUNTER_H

#include "coordinator/health.h"
#include "core/jump.h"

/* 128 characters of UTF-8. */
#define IDGEN_COUNTER_NAME_SIZE 513

typedef enum IdgenCounterAction
{
	IDGEN_COUNTER_JOIN,     /* a tag becomes shared: makes the counter, or raises it to the tag */
	IDGEN_COUNTER_ALLOCATE, /* IdgenStore.allocate */
	IDGEN_COUNTER_RAISE,    /* later batches exceed `past` */

	/*
	 * The same at an operator's word, which also frees a counter that is too narrow to jump.
	 * Other servers give up their batches: wait IDGEN_NEWS_MS before saying that it is done.
	 */
	IDGEN_COUNTER_ADVANCE,
	IDGEN_COUNTER_VERIFY, /* writes nothing, fails as an allocation would, and sets `last` */
	IDGEN_COUNTER_REMIND  /* the keeper's: a counter that is due to jump does so from `reserved` */
} IdgenCounterAction;

/* Holds no pointer, so that it can be passed through shared memory. */
typedef struct IdgenCounterCall
{
	IdgenCounterAction action;
	char name[IDGEN_COUNTER_NAME_SIZE];
	IdgenTagRules rules; /* start, increment, max_value and max_step count */
	int64_t reserved;    /* the highest ID that this tag was ever given, or IDGEN_NONE */
	int64_t past;        /* to raise or advance */
	int32_t min_count;   /* to allocate */
	int32_t count;

	/* Zero until a call fails with IDGEN_FLEET_NEEDS_ROOM.  Then fill it in for `last`, and retry.
	 */
	IdgenJumpRules room;

	IdgenBatch batch; /* what was allocated */
	int64_t last;     /* no ID above this has been handed out */
	char news[300];   /* empty, or a line for the server's log */
	IdgenProblem problem;
} IdgenCounterCall;

#define IDGEN_CACHED_COUNTERS 8

/* Counters that were in order a moment ago, so that a busy one costs a single round trip. */
typedef struct IdgenCounterCache
{
	IdgenPrimary primary;
	unsigned next;
	struct IdgenCachedCounter
	{
		char name[IDGEN_COUNTER_NAME_SIZE];
		int64_t until_us;
	} counters[IDGEN_CACHED_COUNTERS];
} IdgenCounterCache;

/* Its owner calls this after each `describe`: what was true of another primary is forgotten. */
extern void idgen_counter_cache_follow(IdgenCounterCache *cache, const IdgenPrimary *primary);

/* A call that failed may be made again: at worst it leaves a gap. */
extern bool idgen_counter_call(const IdgenBackend *backend, IdgenCounterCall *call);

/* Can tags with these rules share a counter? */
static inline bool
idgen_counter_rules_equal(const IdgenTagRules *one, const IdgenTagRules *other)
{
	return one->start == other->start && one->increment == other->increment &&
		   one->max_value == other->max_value;
}

#endif
