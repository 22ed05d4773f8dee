/*
 * shmem.h
 *		The shared memory through which sessions ask the coordinator's worker, and it answers.
 */
#ifndef IDGEN_FLEET_SHMEM_H
#define IDGEN_FLEET_SHMEM_H

#include "postgres/base/compat.h"

#include "storage/condition_variable.h"
#include "storage/latch.h"

#include "coordinator/counter.h"
#include "coordinator/keeper.h"
#include "postgres/shmem/settings.h"

#define IDGEN_FLEET_SLOTS 32

typedef enum IdgenFleetKind
{
	IDGEN_REQUEST_COUNTER,
	IDGEN_REQUEST_INSPECTION,
	IDGEN_REQUEST_REOPENING
} IdgenFleetKind;

typedef struct IdgenFleetRequest
{
	IdgenFleetKind kind;
	IdgenProblem problem;
	union
	{
		IdgenCounterCall call;  /* a counter's */
		IdgenFindings findings; /* an inspection's */
	};
} IdgenFleetRequest;

typedef struct IdgenFleetSlot
{
	uint64 ticket; /* 0 if the slot is free; the lowest is served first */
	bool done;
	IdgenFleetRequest request;
} IdgenFleetSlot;

typedef struct IdgenFleetShmem
{
	LWLock lock;
	ConditionVariable changed;
	Latch *worker; /* NULL unless one runs */
	int64 launch_after_us;

	IdgenLeaseRequests lease_requests;
	IdgenAtomic status_version;
	IdgenKeeperStatus status;

	uint64 tickets;
	IdgenFleetSlot slots[IDGEN_FLEET_SLOTS];
} IdgenFleetShmem;

extern IdgenFleetShmem *idgen_fleet_shmem(void);

/* This process's copy of the worker's status, brought up to date.  Cheap. */
extern const IdgenKeeperStatus *idgen_fleet_keeper_status(void);

/* The server's settings as the keeper takes them. */
extern IdgenKeeperSettings idgen_fleet_keeper_settings(const IdgenSettings *settings);

#endif
