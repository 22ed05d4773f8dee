/*
 * counter.h
 *		Shared counters: one range of IDs that the tags of many servers take batches from.
 */
#ifndef IDGEN_COUNTER_H
#define IDGEN_COUNTER_H

#include "coordinator/backend.h"
#include "core/segment.h"

/* 128 characters of UTF-8. */
#define IDGEN_COUNTER_NAME_SIZE 513

typedef enum IdgenCounterAction
{
	IDGEN_COUNTER_JOIN,     /* a tag becomes shared: makes the counter, or raises it to the tag */
	IDGEN_COUNTER_ALLOCATE, /* IdgenStore.allocate */
	IDGEN_COUNTER_ADVANCE,  /* later batches exceed `past`; also mends a lost counter */
	IDGEN_COUNTER_VERIFY    /* fails as an allocation would, and changes nothing */
} IdgenCounterAction;

/* Holds no pointer, so that it can be passed through shared memory. */
typedef struct IdgenCounterCall
{
	IdgenCounterAction action;
	char name[IDGEN_COUNTER_NAME_SIZE];
	IdgenTagRules rules; /* start, increment and max_value count */
	int64_t reserved;    /* the highest ID that this tag was ever given, or IDGEN_NONE */
	int64_t past;        /* to advance */
	int32_t min_count;   /* to allocate */
	int32_t count;

	IdgenBatch batch; /* what was allocated */
	int64_t last;     /* what was verified: the last ID handed out */
	IdgenProblem problem;
} IdgenCounterCall;

/* A call that failed may be made again: at worst it leaves a gap. */
extern bool idgen_counter_call(const IdgenBackend *backend, IdgenCounterCall *call);

#endif
