/*
 * shmem.h
 *		The shared memory through which sessions ask the coordinator's worker, and it answers.
 *
 * During an upgrade, processes of 0.1.0 and of this release use the block at
 * the same time, in either role.  So neither its layout nor its meaning may change.
 * `reopens` and the call's three flags lie in what was padding, which 0.1.0 leaves zero.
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

/* A counter's call, or else an inspection, which uses only the call's problem. */
typedef struct IdgenFleetRequest
{
	bool is_inspection;
	bool reopens; /* in place of the inspection; a worker that knows of it sets call.mended */
	IdgenCounterCall call;
	IdgenFindings findings;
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
