/*
 * stop.c
 *		The worker that records, at a clean stop, where each counter stands.
 *
 * Nothing else of a library runs at a shutdown unless it is preloaded or has a
 * session.  So the first reservation starts this worker, which sleeps until then.
 * It has no database.  If there is no slot for it, a restart leaves a gap.
 */
#include "postgres/workers/stop.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/lock.h"

#include "postgres/session/wait.h"
#include "postgres/shared/blocks.h"
#include "postgres/shared/entries.h"
#include "postgres/shared/launch.h"
#include "postgres/stores/locks.h"
#include "postgres/stores/stopfile.h"

#define FORMAT 1
#define LAUNCH_RETRY_US 1000000
#define SESSIONS_TIMEOUT_US 5000000
#define NAP_US 1000

typedef struct Stop
{
	LWLock lock;
	bool is_loaded;
	IdgenAtomic has_worker;
	IdgenAtomic launch_after_us;
	IdgenAtomic attending;
	IdgenAtomic stopping_until_us;
} Stop;

typedef struct Recording
{
	StringInfoData records;
	int64 deadline_us;
} Recording;

PGDLLEXPORT void idgen_stop_worker_main(Datum argument);

static Stop *stop;

static void
attach(void)
{
	if (stop == NULL)
		stop = idgen_block_attach_format("clean stop", FORMAT, sizeof(Stop), NULL);
}

static void
leave(int code, Datum argument)
{
	idgen_add(&stop->attending, -1);
}

void
idgen_stop_attend(void)
{
	static bool is_attending;

	if (is_attending)
		return;
	attach();
	before_shmem_exit(leave, 0);
	idgen_add(&stop->attending, 1);
	is_attending = true;
}

static void
see_to_worker(void)
{
	int64 launch_after_us = idgen_load(&stop->launch_after_us);
	int64 now_us = idgen_system_monotonic_us();

	if (!idgen_load(&stop->has_worker) && now_us >= launch_after_us &&
		idgen_cas(&stop->launch_after_us, launch_after_us, now_us + LAUNCH_RETRY_US))
		(void) idgen_launch("idgen shutdown", "idgen_stop_worker_main", false, 0, NULL);
}

/* From here on only the worker can keep the record for the next start. */
static void
restore(const IdgenStopRecord *record)
{
	idgen_entry_restore(record->database, record->sequence, &record->stopped, &record->numbering,
						&record->trail);
	see_to_worker();
}

void
idgen_stop_load(void)
{
	static bool is_loaded;

	if (is_loaded || RecoveryInProgress())
		return;
	attach();
	LWLockAcquire(&stop->lock, LW_EXCLUSIVE);
	if (!stop->is_loaded)
		idgen_stopfile_take(restore);
	is_loaded = stop->is_loaded = true;
	LWLockRelease(&stop->lock);
}

void
idgen_stop_prepare(void)
{
	idgen_stop_attend();

	/* Our own signal is on its way, and a reservation now could void the counter's record. */
	while (idgen_system_monotonic_us() < idgen_load(&stop->stopping_until_us))
		idgen_sleep(IDGEN_WAIT_WORKER_IDLE, NAP_US);
	idgen_stop_load();
	see_to_worker();
}

/* A session that is ending may hold the lock a moment longer. */
static void
record_counter(IdgenEntry *entry, IdgenAnnex *annex, void *argument)
{
	Recording *recording = argument;
	IdgenStopRecord record = {.database = entry->database, .sequence = entry->sequence};

	while (!idgen_reservation_try_lock_in(entry->database, entry->sequence))
	{
		if (idgen_system_monotonic_us() > recording->deadline_us)
			return;
		pg_usleep(NAP_US);
	}
	record.trail = annex->trail;
	record.stopped = annex->stopped;
	annex->stopped.is_valid = false;
	if (annex->is_local)
		idgen_segment_stop(&entry->segment, &record.stopped);
	if (annex->is_local && record.stopped.is_valid &&
		idgen_numbering_get(&annex->numbering, &record.numbering))
		appendBinaryStringInfo(&recording->records, (const char *) &record, sizeof(record));
	idgen_reservation_unlock_in(entry->database, entry->sequence);
}

static void
give_up_post(int code, Datum argument)
{
	LWLockReleaseAll();
	LockReleaseAll(USER_LOCKMETHOD, true);
	idgen_store(&stop->has_worker, false);
}

void
idgen_stop_worker_main(Datum argument)
{
	Recording recording;

	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
	BackgroundWorkerUnblockSignals();
	attach();
	if (!idgen_cas(&stop->has_worker, false, true))
		return;
	before_shmem_exit(give_up_post, 0);
	while (!ShutdownRequestPending)
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, 0,
						 idgen_wait_event(IDGEN_WAIT_WORKER_IDLE));
		ResetLatch(MyLatch);
	}

	/* Sessions get the same signal. */
	recording.deadline_us = idgen_system_monotonic_us() + SESSIONS_TIMEOUT_US;
	idgen_store(&stop->stopping_until_us, recording.deadline_us);
	while (idgen_load(&stop->attending) > 0 && idgen_system_monotonic_us() < recording.deadline_us)
		pg_usleep(NAP_US);
	initStringInfo(&recording.records);
	idgen_entries_visit_counters(record_counter, &recording);
	idgen_stopfile_write(&recording.records);
}
