/*
 * fleet.h
 *		What the generators ask of the coordinator.
 *
 * Sessions and prefetch workers call these inside a transaction.  They raise
 * their own errors, and every wait in them is bounded and can be cancelled.
 */
#ifndef IDGEN_FLEET_H
#define IDGEN_FLEET_H

#include "postgres/base/compat.h"

#include "core/jump.h"
#include "core/snowflake.h"

typedef struct IdgenFleetHealth
{
	int32 node;        /* IDGEN_NODE_UNSET without a lease */
	int64 expires_ms;  /* Unix time; with a lease only */
	const char *error; /* NULL while all is well */
} IdgenFleetHealth;

/*
 * The server's lease under the current settings, waiting for one if there is
 * none.  Called at least once a statement, so it is cheap while one is held.
 */
extern IdgenLease idgen_fleet_lease(void);

/* A draw found that `lease` does not cover its ID.  Returns when it is worth trying again. */
extern void idgen_fleet_await_lease(const IdgenLease *lease);

/* Raises no error of the coordinator's, and waits only for the server's first word from it. */
extern IdgenFleetHealth idgen_fleet_status(void);

/*
 * Narrows the room of the counter `shared_as`, which stands at `limit`, to what this database's
 * tags of it can hold.  counter/shared.c sets this.
 */
extern void (*idgen_shared_room_hook)(const char *shared_as, int64 limit, IdgenJumpRules *room);

/* IdgenStore's allocate, for the counter `shared_as`. */
extern IdgenStatus idgen_fleet_allocate(const char *shared_as, const IdgenTagRules *rules,
										int64 reserved, int32 min_count, int32 count,
										IdgenBatch *batch);

/*
 * A tag begins to share a counter, or changes its rules: creates the counter or
 * refuses rules that differ from its own, and raises it above `reserved`.
 */
extern void idgen_fleet_join(const char *shared_as, const IdgenTagRules *rules, int64 reserved);

/* No tag has had a higher ID from the counter.  `reserved` if the counter refuses these rules. */
extern int64 idgen_fleet_last(const char *shared_as, const IdgenTagRules *rules, int64 reserved);

/*
 * Raises the counter above `past`, for a tag that has been given IDs up to `reserved`.
 * Returns once the other servers have given up their batches.
 */
extern void idgen_fleet_advance(const char *shared_as, const IdgenTagRules *rules, int64 reserved,
								int64 past);

/* The same, but others keep their batches, and a counter that is too narrow to jump stays stopped.
 */
extern void idgen_fleet_raise(const char *shared_as, const IdgenTagRules *rules, int64 reserved,
							  int64 past);

#endif
