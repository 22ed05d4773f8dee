/*
 * snowflake_rules.h
 *		What a caller must obey when it issues snowflakes.
 */
#ifndef IDGEN_SNOWFLAKE_RULES_H
#define IDGEN_SNOWFLAKE_RULES_H

#include "core/host.h"
#include "core/layout.h"

typedef enum IdgenRollbackPolicy
{
	IDGEN_ROLLBACK_CONTINUE,
	IDGEN_ROLLBACK_WAIT,
	IDGEN_ROLLBACK_ERROR
} IdgenRollbackPolicy;

/* The right to issue a node's IDs whose whole tick lies in (after_ms, until_ms]. */
typedef struct IdgenLease
{
	int32_t node; /* must fit the layout */
	int64_t after_ms;
	int64_t until_ms;
	int64_t deadline_us; /* on the monotonic clock */
	int64_t term;        /* rises with each acquisition, for idgen_snowflake_retire */
} IdgenLease;

/* A node id that is set by hand. */
static inline IdgenLease
idgen_lease_forever(int32_t node)
{
	return (IdgenLease){node, INT64_MIN, INT64_MAX, INT64_MAX, INT64_MAX};
}

/* Each caller has its own copy.  Callers that disagree for a while still repeat nothing. */
typedef struct IdgenSnowflakeRules
{
	const IdgenHost *host;
	IdgenLayout layout;
	IdgenLease lease;
	IdgenRollbackPolicy on_rollback;
	int64_t max_clock_wait_ms;
	int64_t max_clock_jump_ms;
	int64_t max_drift_ms;
} IdgenSnowflakeRules;

#endif
