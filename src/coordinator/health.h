/*
 * health.h
 *		The record in which a fleet notes its coordinator's failovers and losses.
 */
#ifndef IDGEN_HEALTH_H
#define IDGEN_HEALTH_H

#include "coordinator/backend.h"

/* Each server reads the record this often. */
#define IDGEN_WATCH_MS 1000

/* So long after a notice, each server in reach has given up its batches and testified. */
#define IDGEN_DISCARD_MS (2 * IDGEN_WATCH_MS)

typedef struct IdgenHealth
{
	int64_t process; /* of the primary that the record was last written at */
	int64_t history;
	int64_t era;         /* rises where a write may have been lost; odd and even at promotions */
	int64_t replicas;    /* that could be promoted in this era, attached or not */
	int64_t must_close;  /* leases may have been lost, and the fleet is not yet closed */
	int64_t stopped;     /* changes when every counter must stop */
	int64_t notice;      /* changes when every server must give up its shared batches */
	int64_t shown_until; /* the coordinator's time up to which the status shows a loss */

	/* These count the raises of all counters' bounds. */
	int64_t raises;
	int64_t confirmed; /* the last raise that every replica has */
	int64_t inherited; /* `raises` as this era found it */

	bool is_read;
	bool shows_loss;
	IdgenPrimary primary;
	IdgenRecord record;
} IdgenHealth;

typedef enum IdgenNews
{
	IDGEN_NEWS_SET_BACK,     /* a record went back in a way that no failover accounts for */
	IDGEN_NEWS_COUNTER_LOST, /* one counter has just been stopped */
	IDGEN_NEWS_STILL_LOST,   /* a call has met a counter that is stopped */
	IDGEN_NEWS_MENDED
} IdgenNews;

/* Begins each step and call.  At a new primary, it first begins a new era if that is called for. */
extern bool idgen_health_read(const IdgenBackend *backend, IdgenHealth *health,
							  IdgenProblem *problem);

extern bool idgen_health_report(const IdgenBackend *backend, IdgenNews news, IdgenProblem *problem);

/* Is the last notice less than IDGEN_DISCARD_MS old? */
extern bool idgen_health_has_fresh_notice(const IdgenBackend *backend, bool *is_fresh,
										  IdgenProblem *problem);

/* Has there been a failover since that era, or is this the other side of a split? */
static inline bool
idgen_health_has_failed_over(const IdgenHealth *health, int64_t era)
{
	return health->era > era || health->era % 2 != era % 2;
}

/* Did this era begin from a copy that lacks a bound which was confirmed in the one seen before? */
static inline bool
idgen_health_lacks_bounds(const IdgenHealth *health, const IdgenHealth *before)
{
	return health->era != before->era && health->inherited < before->confirmed;
}

/* Counts a raise of a bound if `*raise` is 0, and sets it.  Otherwise notes that one as confirmed.
 */
extern bool idgen_health_note_raise(const IdgenBackend *backend, int64_t *raise,
									IdgenProblem *problem);

/* Clears `must_close`, unless the record has changed since it was read. */
extern bool idgen_health_note_closed(const IdgenBackend *backend, IdgenHealth *health,
									 IdgenProblem *problem);

#endif
