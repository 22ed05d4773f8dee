/*
 * bound.h
 *		The record beside each counter that lets it survive a failover to a replica that lags.
 */
#ifndef IDGEN_BOUND_H
#define IDGEN_BOUND_H

#include "coordinator/health.h"
#include "core/segment.h"

typedef struct IdgenBound
{
	char key[IDGEN_KEY_SIZE];
	int64_t proposed;  /* the highest bound that was ever written */
	int64_t confirmed; /* by every replica */
	int64_t era;       /* these two are the health's, as last applied to the counter */
	int64_t stopped;
	IdgenRecord record;
} IdgenBound;

/* The caller sets the key. */
extern bool idgen_bound_read(const IdgenBackend *backend, IdgenBound *bound, IdgenProblem *problem);

extern bool idgen_bound_is_current(const IdgenBound *bound, const IdgenHealth *health);

/* An ID that no earlier primary has gone past, for a counter that is found at `last`. */
extern int64_t idgen_bound_after_failover(const IdgenBound *bound, const IdgenTagRules *rules,
										  int64_t last);

/* Notes that the counter is up to date with the health.  Read the bound again afterwards. */
extern bool idgen_bound_catch_up(const IdgenBackend *backend, IdgenBound *bound,
								 const IdgenHealth *health, IdgenProblem *problem);

/* The counter may go up to this without a new bound being due. */
extern int64_t idgen_bound_ceiling(const IdgenBound *bound, const IdgenHealth *health,
								   const IdgenTagRules *rules);

/*
 * Raises the bound if `last` is near it, and fails unless the bound
 * then covers `last`.  Without `covered`, another server came between: start again.
 */
extern bool idgen_bound_cover(const IdgenBackend *backend, IdgenBound *bound,
							  const IdgenHealth *health, const IdgenTagRules *rules, int64_t last,
							  bool *covered, IdgenProblem *problem);

/* Fails with a sentence that says what was refused, and with the way to go on. */
extern bool idgen_bound_report_missing(const IdgenHealth *health, const char *refusal,
									   IdgenProblem *problem);

#endif
