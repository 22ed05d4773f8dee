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

/* Has the worker carry a request out, again and again while its problem may pass. */
extern bool idgen_fleet_run(IdgenFleetRequest *request);

/*
 * Runs a call for the counter `shared_as`, with the counter's room if it must jump.  On failure
 * the call has the problem.  Raises an error only without a coordinator, or for too long a name.
 */
extern bool idgen_fleet_call(const char *shared_as, IdgenCounterCall *call);

#endif
