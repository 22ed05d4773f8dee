/*
 * counter.h
 *		Shared counters: one range of IDs that the tags of many servers take batches from.
 */
#ifndef IDGEN_COUNTER_H
#define IDGEN_COUNTER_H

#include "coordinator/health.h"
#include "core/segment.h"

/* 128 characters of UTF-8. */
#define IDGEN_COUNTER_NAME_SIZE 513

typedef enum IdgenCounterAction
{
	IDGEN_COUNTER_JOIN,     /* a tag becomes shared: makes the counter, or raises it to the tag */
	IDGEN_COUNTER_ALLOCATE, /* IdgenStore.allocate */
	IDGEN_COUNTER_ADVANCE,  /* later batches exceed `past`; also mends a lost counter */
	IDGEN_COUNTER_VERIFY    /* fails as an allocation would, and takes no IDs */
} IdgenCounterAction;

/* Holds no pointer, so that it can be passed through shared memory. */
typedef struct IdgenCounterCall
{
	IdgenCounterAction action;
	char name[IDGEN_COUNTER_NAME_SIZE];
	bool only_raises; /* an advance that fails where an allocation would */
	bool mended;   /* an advance has voided all batches: wait IDGEN_DISCARD_MS before saying so */
	bool is_early; /* it failed only since servers are still telling what they remember */
	IdgenTagRules rules; /* start, increment, max_value and max_step count */
	int64_t reserved;    /* the highest ID that this tag was ever given, or IDGEN_NONE */
	int64_t past;        /* to advance */
	int32_t min_count;   /* to allocate */
	int32_t count;

	IdgenBatch batch; /* what was allocated */
	int64_t last;     /* what was verified: the last ID handed out */
	IdgenProblem problem;
} IdgenCounterCall;

#define IDGEN_CACHED_COUNTERS 8

/* Counters that were in order a moment ago, so that a busy one costs a single round trip. */
typedef struct IdgenCounterCache
{
	int64_t (*monotonic_us)(void); /* its owner sets this, and zeroes the rest */
	IdgenPrimary primary;
	unsigned next;
	struct IdgenCachedCounter
	{
		char name[IDGEN_COUNTER_NAME_SIZE];
		int64_t until_us;
		int64_t ceiling; /* batches that end above this take the long way */
	} counters[IDGEN_CACHED_COUNTERS];
} IdgenCounterCache;

/* Its owner calls this after each `describe`: what was true of another primary is forgotten. */
extern void idgen_counter_cache_follow(IdgenCounterCache *cache, const IdgenPrimary *primary);

/* A call that failed may be made again: at worst it leaves a gap. */
extern bool idgen_counter_call(const IdgenBackend *backend, IdgenCounterCall *call);

/* Stops the counter at `reserved` if it is missing or below that.  `action` is not used. */
extern bool idgen_counter_testify(const IdgenBackend *backend, IdgenCounterCall *call);

#endif
