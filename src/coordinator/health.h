/*
 * health.h
 *		The record in which a fleet notes that its coordinator may have lost writes.
 */
#ifndef IDGEN_HEALTH_H
#define IDGEN_HEALTH_H

#include "coordinator/backend.h"

/* Each server reads the record this often. */
#define IDGEN_WATCH_MS 1000

/* So long after a change of the record, every server in reach has acted on it. */
#define IDGEN_NEWS_MS (2 * IDGEN_WATCH_MS)

typedef struct IdgenHealth
{
	int64_t process; /* of the primary that the record was last written at */
	int64_t history;
	int64_t era;        /* about the time of the last possible loss; a promotion flips its parity */
	int64_t replicas;   /* not 0 if the primary has had replicas */
	int64_t must_close; /* leases may have been lost, and the fleet is not yet closed */
	int64_t set_back;   /* changes when a loss is certain */
	int64_t notice;     /* changes when every server must give up its shared batches */
	int64_t unused[4];

	bool is_read;
	IdgenRecord record;
} IdgenHealth;

/* Begins each step and call.  It first begins a new era if the coordinator may have lost writes. */
extern bool idgen_health_read(const IdgenBackend *backend, IdgenHealth *health,
							  IdgenProblem *problem);

/* Begins a new era, since the caller has found that a record went back. */
extern bool idgen_health_report_loss(const IdgenBackend *backend, IdgenProblem *problem);

/* Makes every server give up its shared batches, within IDGEN_NEWS_MS. */
extern bool idgen_health_give_notice(const IdgenBackend *backend, IdgenProblem *problem);

/* Writes the record and raises its number, unless it has changed since it was read. */
extern bool idgen_health_write(const IdgenBackend *backend, IdgenHealth *health,
							   IdgenProblem *problem);

/* Did the era begin within the last `ms`?  If the clock was set back since, it did not. */
extern bool idgen_health_is_recent(const IdgenBackend *backend, const IdgenHealth *health,
								   int64_t ms, bool *is_recent, IdgenProblem *problem);

/* Has a new era begun since that one, or is this the other side of a split? */
static inline bool
idgen_health_has_moved_on(const IdgenHealth *health, int64_t era)
{
	return health->era > era || health->era % 2 != era % 2;
}

#endif
