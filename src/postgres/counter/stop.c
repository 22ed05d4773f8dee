/*
 * stop.c
 *		Recording where each counter stands at a clean stop, and loading that again.
 *
 * Nothing else of a library runs at a shutdown unless it is preloaded or has a
 * session.  So the first ID starts a worker, which sleeps until then.
 * It has no database.  If there is no slot for it, a restart leaves a gap,
 * and one after a reboot counts as a copy.
 */
#include "postgres/counter/stop.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/ipc.h"

#include "postgres/store/store.h"

#define SESSIONS_TIMEOUT_US 5000000
#define NAP_US 1000

typedef struct Stop
{
	LWLock lock;
	bool is_loaded;
	IdgenAtomic attending;
	IdgenAtomic stopping_until_us;
} Stop;

typedef struct Recording
{
	StringInfoData records;
	int64 deadline_us;
} Recording;

static Stop *stop;

static void
attach(void)
{
	if (stop == NULL)
		stop = idgen_shmem_area(IDGEN_AREA_STOP, sizeof(Stop), NULL);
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

/* From here on only the worker can keep the record for the next start. */
static void
restore(const IdgenStopRecord *record)
{
	idgen_entry_restore(record->database, record->sequence, &record->stopped, &record->numbering,
						&record->trail);
	idgen_launch_stop_worker();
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

	/* The server is stopping.  Wait for SIGTERM: reserving now would void the saved batches. */
	while (idgen_system_monotonic_us() < idgen_load(&stop->stopping_until_us))
		idgen_sleep(IDGEN_WAIT_WORKER_IDLE, NAP_US);
	idgen_stop_load();
	idgen_launch_stop_worker();
}

/* A session that is ending may hold the lock a moment longer. */
static void
record_counter(IdgenEntry *entry, void *argument)
{
	Recording *recording = argument;
	IdgenStopRecord record = {.database = entry->database, .sequence = entry->sequence};

	while (!idgen_reservation_try_lock_in(entry->database, entry->sequence))
	{
		if (idgen_system_monotonic_us() > recording->deadline_us)
			return;
		pg_usleep(NAP_US);
	}
	record.trail = entry->trail;
	record.stopped = entry->stopped;
	entry->stopped.is_valid = false;
	if (entry->is_local)
		idgen_segment_stop(&entry->segment, &record.stopped);
	if (entry->is_local && record.stopped.is_valid &&
		idgen_numbering_get(&entry->numbering, &record.numbering))
		appendBinaryStringInfo(&recording->records, (const char *) &record, sizeof(record));
	idgen_reservation_unlock_in(entry->database, entry->sequence);
}

void
idgen_stop_record(void)
{
	Recording recording = {.deadline_us = idgen_system_monotonic_us() + SESSIONS_TIMEOUT_US};

	attach();

	/* Sessions get the same signal, so wait for them to end. */
	idgen_store(&stop->stopping_until_us, recording.deadline_us);
	while (idgen_load(&stop->attending) > 0 && idgen_system_monotonic_us() < recording.deadline_us)
		pg_usleep(NAP_US);

	/* A file that was never loaded still holds what the last stop left. */
	if (!stop->is_loaded)
		return;
	initStringInfo(&recording.records);
	idgen_entries_visit(false, record_counter, &recording);
	idgen_stopfile_write(&recording.records);
}
