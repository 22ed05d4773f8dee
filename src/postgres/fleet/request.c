/*
 * request.c
 *		A session's requests to the coordinator's worker: starting it, and waiting for it.
 */
#include "postgres/fleet/request.h"

#include "miscadmin.h"
#include "storage/ipc.h"

#include "postgres/base/base.h"
#include "postgres/shmem/settings.h"
#include "postgres/store/store.h"

#define NAP_MS 100
#define LAUNCH_TIMEOUT_US 1000000

bool
idgen_fleet_is_configured(void)
{
	return idgen_settings()->coordinator[0] != '\0';
}

IdgenFleetWait
idgen_fleet_begin_wait(bool is_for_lease)
{
	int64 now_us = idgen_system_monotonic_us();

	return (IdgenFleetWait){
		.began_us = now_us,
		.deadline_us = now_us + (is_for_lease ? IDGEN_LEASE_WAIT_US : IDGEN_OUTAGE_WAIT_US),
		.is_for_lease = is_for_lease};
}

/*
 * Wakes the worker, or starts one.  Releases the lock, which the caller holds.
 * Two may get started, in which case the second exits.
 */
static void
wake_worker(IdgenFleetShmem *shmem)
{
	int64 now_us = idgen_system_monotonic_us();
	Latch *latch = shmem->worker;
	bool launch = latch == NULL && now_us >= shmem->launch_after_us && !IsBinaryUpgrade;

	if (launch)
		shmem->launch_after_us = now_us + LAUNCH_TIMEOUT_US;
	LWLockRelease(&shmem->lock);
	if (latch != NULL)
		SetLatch(latch);
	else if (launch)
		(void) idgen_launch("idgen coordinator", "idgen_fleet_worker_main", false,
							(Datum) idgen_incarnation().id, NULL);
}

uint64
idgen_fleet_request_lease(bool falls_short)
{
	IdgenFleetShmem *shmem = idgen_fleet_shmem();
	uint64 request;

	LWLockAcquire(&shmem->lock, LW_EXCLUSIVE);
	request = idgen_keeper_request(&shmem->lease_requests, falls_short);
	wake_worker(shmem);
	return request;
}

/* False, with the problem set, once the wait must end. */
static bool
has_time(IdgenFleetWait *wait, bool has_worker)
{
	int64 now_us = idgen_system_monotonic_us();

	if (has_worker)
		return idgen_wait_has_time(wait, idgen_fleet_keeper_status(),
								   idgen_fleet_keeper_settings(idgen_settings()).id, now_us);
	return now_us < wait->deadline_us ||
		   idgen_problem(&wait->problem, IDGEN_FLEET_UNREACHABLE,
						 "The background worker that talks to it could not be started; "
						 "max_worker_processes may be too low.");
}

bool
idgen_fleet_wait(IdgenFleetWait *wait)
{
	IdgenFleetShmem *shmem = idgen_fleet_shmem();
	bool has_worker;

	LWLockAcquire(&shmem->lock, LW_EXCLUSIVE);
	has_worker = shmem->worker != NULL;
	if (has_worker)
		LWLockRelease(&shmem->lock);
	else
		wake_worker(shmem);
	if (!has_time(wait, has_worker))
		return false;
	(void) ConditionVariableTimedSleep(&shmem->changed, NAP_MS,
									   idgen_wait_event(IDGEN_WAIT_COORDINATOR));
	return true;
}

/* This process's request, while it has one. */
static IdgenFleetSlot *own_slot;

/* Frees the slot.  The worker then drops its answer, which at worst leaves a gap. */
static void
withdraw(int code, Datum argument)
{
	IdgenFleetShmem *shmem = idgen_fleet_shmem();

	if (own_slot == NULL)
		return;
	LWLockAcquire(&shmem->lock, LW_EXCLUSIVE);
	own_slot->ticket = 0;
	own_slot = NULL;
	LWLockRelease(&shmem->lock);
}

/* Submits the request, if that is still to do and there is room.  Returns whether it is done. */
static bool
submit_or_collect(IdgenFleetRequest *request)
{
	IdgenFleetShmem *shmem = idgen_fleet_shmem();
	bool done;

	LWLockAcquire(&shmem->lock, LW_EXCLUSIVE);
	for (int i = 0; own_slot == NULL && i < IDGEN_FLEET_SLOTS; i++)
		if (shmem->slots[i].ticket == 0)
		{
			own_slot = &shmem->slots[i];
			*own_slot = (IdgenFleetSlot){.ticket = ++shmem->tickets, .request = *request};
			wake_worker(shmem);
			return false;
		}
	done = own_slot != NULL && own_slot->done;
	if (done)
	{
		*request = own_slot->request;
		own_slot->ticket = 0;
		own_slot = NULL;
	}
	LWLockRelease(&shmem->lock);
	return done;
}

static void
await_request(IdgenFleetRequest *request)
{
	IdgenFleetWait wait = idgen_fleet_begin_wait(false);

	ConditionVariablePrepareToSleep(&idgen_fleet_shmem()->changed);
	do
	{
		if (submit_or_collect(request))
		{
			if (!idgen_problem_may_pass(&request->problem))
				return;
			wait.problem = request->problem;
			ConditionVariableCancelSleep();
			idgen_sleep(IDGEN_WAIT_COORDINATOR, (int64) NAP_MS * 1000);
		}
	} while (idgen_fleet_wait(&wait));
	request->problem = wait.problem;
}

bool
idgen_fleet_run(IdgenFleetRequest *request)
{
	PG_ENSURE_ERROR_CLEANUP(withdraw, 0);
	{
		await_request(request);
	}
	PG_END_ENSURE_ERROR_CLEANUP(withdraw, 0);
	ConditionVariableCancelSleep();
	withdraw(0, 0);
	return request->problem.status == IDGEN_FLEET_OK;
}
