/*
 * fleet_desk.h
 *		The shared memory in which sessions ask the coordinator's worker, and it answers.
 */
#ifndef IDGEN_FLEET_DESK_H
#define IDGEN_FLEET_DESK_H

#include "postgres/compat.h"

#include "storage/condition_variable.h"
#include "storage/latch.h"

#include "coordinator/counter.h"
#include "coordinator/link.h"
#include "core/snowflake.h"
#include "postgres/shared/settings.h"

#define IDGEN_DESK_SLOTS 32

/* A counter's call, or else an inspection, which has only the call's problem. */
typedef struct IdgenErrand
{
	bool is_inspection;
	IdgenCounterCall call;
	IdgenFindings findings;
} IdgenErrand;

typedef struct IdgenDeskSlot
{
	uint64 ticket; /* 0 if the slot is free; the lowest is served first */
	bool done;
	IdgenErrand errand;
} IdgenDeskSlot;

/* What the worker last found. */
typedef struct IdgenBulletin
{
	bool held;
	IdgenLease lease;
	IdgenLayout layout; /* the settings that the lease was taken under */
	int32 wanted;

	uint64 basis;    /* the settings that the rest is true of; 0 before the first try */
	uint64 answered; /* the last of the lease_asks that it answers */
	IdgenProblem problem;
	int64 failing_since_us; /* 0 unless the coordinator is out of reach */
} IdgenBulletin;

typedef struct IdgenDesk
{
	LWLock lock;
	ConditionVariable news;
	Latch *worker; /* NULL unless one runs */
	int64 launch_after_us;

	uint64 lease_asks;
	bool lease_falls_short; /* of the snowflake's word, which has jumped */
	IdgenAtomic edition;    /* of the bulletin */
	IdgenBulletin bulletin;

	uint64 tickets;
	IdgenDeskSlot slots[IDGEN_DESK_SLOTS];
} IdgenDesk;

extern IdgenDesk *idgen_desk(void);

/* Tells apart the settings that a problem can depend on.  Never 0. */
extern uint64 idgen_desk_basis(const IdgenSettings *settings);

/* This process's copy, brought up to date.  Cheap. */
extern const IdgenBulletin *idgen_desk_bulletin(void);

/* One call's wait for the worker. */
typedef struct IdgenPatience
{
	int64 began_us;
	bool is_for_lease;
	IdgenProblem problem; /* why it ran out */
} IdgenPatience;

/* Asks for a step of the lease.  Returns what the bulletin's `answered` will reach. */
extern uint64 idgen_desk_ask_lease(bool falls_short);

/*
 * Sees that a worker runs, and sleeps until there may be news.  False once the
 * time is up.  End a run of these with ConditionVariableCancelSleep.
 */
extern bool idgen_desk_wait(IdgenPatience *patience);

/* Has the worker run an errand.  On failure, its call has the problem. */
extern bool idgen_desk_run(IdgenErrand *errand);

#endif
