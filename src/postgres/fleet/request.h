/*
 * request.h
 *		A session's requests to the coordinator's worker: starting it, and waiting for it.
 */
#ifndef IDGEN_FLEET_REQUEST_H
#define IDGEN_FLEET_REQUEST_H

#include "postgres/fleet/shmem.h"

#include "coordinator/waiting.h"

extern bool idgen_fleet_is_configured(void);

/* A wait that begins now. */
extern IdgenFleetWait idgen_fleet_begin_wait(bool is_for_lease);

/* Asks for a step of the lease, as idgen_keeper_request does. */
extern uint64 idgen_fleet_request_lease(bool falls_short);

/*
 * Sees that a worker runs, and sleeps until something may have changed.  False
 * once the time is up.  End a run of these with ConditionVariableCancelSleep.
 */
extern bool idgen_fleet_wait(IdgenFleetWait *wait);

/* Fails if there is no coordinator, or the name is too long. */
extern IdgenFleetRequest idgen_fleet_counter_request(IdgenCounterAction action,
													 const char *shared_as,
													 const IdgenTagRules *rules, int64 reserved);

/* Has the worker carry a request out.  On failure, its call has the problem. */
extern bool idgen_fleet_run(IdgenFleetRequest *request);

#endif
