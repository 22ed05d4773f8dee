/*
 * waiting.h
 *		Decides how long a caller waits for a lease or for the coordinator, and why it then fails.
 *
 * The server does the sleeping, and asks again whenever the keeper's status may have changed.
 */
#ifndef IDGEN_WAITING_H
#define IDGEN_WAITING_H

#include "coordinator/keeper.h"

/* A call waits out an outage that is this young, which covers a restart or an election. */
#define IDGEN_OUTAGE_WAIT_US 5000000

/* The first lease of a new fleet takes longer. */
#define IDGEN_LEASE_WAIT_US (IDGEN_OUTAGE_WAIT_US + (int64_t) IDGEN_FOUNDING_MS * 1000)

typedef struct IdgenFleetWait
{
	int64_t began_us;
	int64_t deadline_us; /* an outage can end the wait earlier */

	bool is_for_lease;
	uint64_t request;        /* from idgen_keeper_request */
	const IdgenLease *spent; /* NULL, or a lease that did not cover the caller's ID */

	IdgenProblem problem; /* why the wait failed */
} IdgenFleetWait;

typedef enum IdgenLeaseAnswer
{
	IDGEN_LEASE_PENDING,
	IDGEN_LEASE_GRANTED, /* the status has it */
	IDGEN_LEASE_REFUSED  /* the wait has the problem */
} IdgenLeaseAnswer;

/* Is there a lease for these settings?  It may have run out: it says so itself. */
extern bool idgen_keeper_has_lease(const IdgenKeeperStatus *status, const IdgenLayout *layout,
								   int32_t wanted);

extern IdgenLeaseAnswer idgen_wait_answer(IdgenFleetWait *wait, const IdgenKeeperStatus *status,
										  const IdgenKeeperSettings *settings, int64_t now_us);

/* Once the time is up, returns false and sees that the wait has a problem. */
extern bool idgen_wait_has_time(IdgenFleetWait *wait, const IdgenKeeperStatus *status,
								uint64_t settings_id, int64_t now_us);

#endif
