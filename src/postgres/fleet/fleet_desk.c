/*
 * fleet_desk.c
 *		A session's side of the desk: starting the coordinator's worker, and waiting for it.
 */
#include "postgres/fleet/fleet_desk.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "utils/wait_event.h"

#include "coordinator/lease.h"
#include "postgres/session/wait.h"
#include "postgres/shared/blocks.h"

/*
 * A call waits out an outage that is this young, which covers a restart or an
 * election.  In an older one it waits only for a quick try, since callers queue
 * behind a tag's lock and their waits add up.
 */
#define PATIENCE_US 5000000
#define SHORT_PATIENCE_US 500000
#define NAP_MS 100
#define LAUNCH_TIMEOUT_US 1000000

static void
init_desk(void *block)
{
	ConditionVariableInit(&((IdgenDesk *) block)->news);
}

IdgenDesk *
idgen_desk(void)
{
	static IdgenDesk *desk;

	if (desk == NULL)
		desk = idgen_block_attach("idgen coordinator", sizeof(IdgenDesk), init_desk);
	return desk;
}

static uint64
hash_text(const char *text, uint64 seed)
{
	return hash_bytes_extended((const unsigned char *) text, (int) strlen(text), seed);
}

uint64
idgen_desk_basis(const IdgenSettings *settings)
{
	uint64 hash = hash_combine64((uint64) idgen_layout_fingerprint(&settings->layout),
								 (uint64) settings->node);

	hash = hash_text(settings->node_problem, hash_text(settings->layout_problem, hash));
	return hash_text(settings->coordinator_password_file, hash_text(settings->coordinator, hash)) |
		   1;
}

const IdgenBulletin *
idgen_desk_bulletin(void)
{
	static IdgenBulletin bulletin;
	static int64 edition;
	IdgenDesk *desk = idgen_desk();

	if (idgen_load(&desk->edition) != edition)
	{
		LWLockAcquire(&desk->lock, LW_SHARED);
		bulletin = desk->bulletin;
		edition = idgen_load(&desk->edition);
		LWLockRelease(&desk->lock);
	}
	return &bulletin;
}

/* Releases the lock, which the caller holds.  A worker that finds another there just leaves. */
static void
wake_worker(IdgenDesk *desk)
{
	int64 now_us = idgen_system_monotonic_us();
	Latch *latch = desk->worker;
	bool launch = latch == NULL && now_us >= desk->launch_after_us && !IsBinaryUpgrade;

	if (launch)
		desk->launch_after_us = now_us + LAUNCH_TIMEOUT_US;
	LWLockRelease(&desk->lock);
	if (latch != NULL)
		SetLatch(latch);
	else if (launch)
	{
		BackgroundWorker worker = {.bgw_name = "idgen coordinator",
								   .bgw_type = "idgen coordinator",
								   .bgw_flags = BGWORKER_SHMEM_ACCESS,
								   .bgw_start_time = BgWorkerStart_ConsistentState,
								   .bgw_restart_time = BGW_NEVER_RESTART,
								   .bgw_library_name = "$libdir/idgen",
								   .bgw_function_name = "idgen_fleet_worker_main"};

		(void) RegisterDynamicBackgroundWorker(&worker, NULL);
	}
}

uint64
idgen_desk_ask_lease(bool falls_short)
{
	IdgenDesk *desk = idgen_desk();
	uint64 ask;

	LWLockAcquire(&desk->lock, LW_EXCLUSIVE);
	ask = ++desk->lease_asks;
	desk->lease_falls_short |= falls_short;
	wake_worker(desk);
	return ask;
}

static bool
has_time(IdgenPatience *patience, bool has_worker)
{
	const IdgenBulletin *bulletin = idgen_desk_bulletin();
	bool is_current = has_worker && bulletin->basis == idgen_desk_basis(idgen_settings());
	int64 deadline_us = patience->began_us + PATIENCE_US;

	if (patience->is_for_lease)
		deadline_us += (int64) IDGEN_FOUNDING_MS * 1000;
	if (is_current && bulletin->failing_since_us != 0)
		deadline_us = Min(deadline_us, Max(bulletin->failing_since_us + PATIENCE_US,
										   patience->began_us + SHORT_PATIENCE_US));
	if (idgen_system_monotonic_us() < deadline_us)
		return true;

	if (!has_worker)
		return idgen_problem(&patience->problem, IDGEN_FLEET_UNREACHABLE,
							 "The background worker that talks to it could not be started; "
							 "max_worker_processes may be too low.");
	if (patience->problem.status != IDGEN_FLEET_OK)
		return false;
	if (is_current && bulletin->problem.status != IDGEN_FLEET_OK &&
		(bulletin->failing_since_us != 0 || patience->is_for_lease))
		patience->problem = bulletin->problem;
	else
		idgen_problem(&patience->problem, IDGEN_FLEET_UNREACHABLE,
					  "The coordinator did not answer in time.");
	return false;
}

bool
idgen_desk_wait(IdgenPatience *patience)
{
	IdgenDesk *desk = idgen_desk();
	bool has_worker;

	LWLockAcquire(&desk->lock, LW_EXCLUSIVE);
	has_worker = desk->worker != NULL;
	if (has_worker)
		LWLockRelease(&desk->lock);
	else
		wake_worker(desk);
	if (!has_time(patience, has_worker))
		return false;
	(void) ConditionVariableTimedSleep(&desk->news, NAP_MS, PG_WAIT_EXTENSION);
	return true;
}

/* This process's request, while it has one. */
static IdgenDeskSlot *own_slot;

static void
withdraw(int code, Datum argument)
{
	IdgenDesk *desk = idgen_desk();

	if (own_slot == NULL)
		return;
	LWLockAcquire(&desk->lock, LW_EXCLUSIVE);
	own_slot->ticket = 0;
	own_slot = NULL;
	LWLockRelease(&desk->lock);
}

/* Hands the errand in, if that is still to do and there is room.  Returns whether it is done. */
static bool
attend(IdgenErrand *errand)
{
	IdgenDesk *desk = idgen_desk();
	bool done;

	LWLockAcquire(&desk->lock, LW_EXCLUSIVE);
	for (int i = 0; own_slot == NULL && i < IDGEN_DESK_SLOTS; i++)
		if (desk->slots[i].ticket == 0)
		{
			own_slot = &desk->slots[i];
			*own_slot = (IdgenDeskSlot){.ticket = ++desk->tickets, .errand = *errand};
			wake_worker(desk);
			return false;
		}
	done = own_slot != NULL && own_slot->done;
	if (done)
	{
		*errand = own_slot->errand;
		own_slot->ticket = 0;
		own_slot = NULL;
	}
	LWLockRelease(&desk->lock);
	return done;
}

static void
await_errand(IdgenErrand *errand)
{
	IdgenPatience patience = {.began_us = idgen_system_monotonic_us()};

	ConditionVariablePrepareToSleep(&idgen_desk()->news);
	do
	{
		if (attend(errand))
		{
			if (errand->call.problem.status != IDGEN_FLEET_UNREACHABLE)
				return;
			patience.problem = errand->call.problem;
			ConditionVariableCancelSleep();
			idgen_nap((int64) NAP_MS * 1000);
		}
	} while (idgen_desk_wait(&patience));
	errand->call.problem = patience.problem;
}

bool
idgen_desk_run(IdgenErrand *errand)
{
	PG_ENSURE_ERROR_CLEANUP(withdraw, 0);
	{
		await_errand(errand);
	}
	PG_END_ENSURE_ERROR_CLEANUP(withdraw, 0);
	ConditionVariableCancelSleep();
	withdraw(0, 0);
	return errand->call.problem.status == IDGEN_FLEET_OK;
}
