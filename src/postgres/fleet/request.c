/*
 * request.c
 *		A session's requests to the coordinator's worker: starting it, and waiting for it.
 */
#include "postgres/fleet/request.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/ipc.h"

#include "postgres/base/base.h"
#include "postgres/shmem/settings.h"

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

/* Releases the lock, which the caller holds.  A worker that finds another there just leaves. */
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
		(void) idgen_launch("idgen coordinator", "idgen_fleet_worker_main", false, 0, NULL);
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

IdgenFleetRequest
idgen_fleet_counter_request(IdgenCounterAction action, const char *shared_as,
							const IdgenTagRules *rules, int64 reserved)
{
	IdgenFleetRequest request = {.call = {.action = action, .rules = *rules, .reserved = reserved}};

	/* So that databases of different encodings mean one counter by one name. */
	const char *name = pg_server_to_any(shared_as, (int) strlen(shared_as), PG_UTF8);

	if (!idgen_fleet_is_configured())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("counter \"%s\" cannot be shared without a coordinator", shared_as),
				errhint("Set idgen.coordinator in the server's configuration, and reload it."));
	if (strlcpy(request.call.name, name, sizeof(request.call.name)) >= sizeof(request.call.name))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the name of counter \"%s\" is too long", shared_as),
				errhint("Use at most 128 characters."));
	return request;
}

/* This process's request, while it has one. */
static IdgenFleetSlot *own_slot;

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
			if (request->call.problem.status != IDGEN_FLEET_UNREACHABLE)
				return;
			wait.problem = request->call.problem;
			ConditionVariableCancelSleep();
			idgen_sleep(IDGEN_WAIT_COORDINATOR, (int64) NAP_MS * 1000);
		}
	} while (idgen_fleet_wait(&wait));
	request->call.problem = wait.problem;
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
	return request->call.problem.status == IDGEN_FLEET_OK;
}
