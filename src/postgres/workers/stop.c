/*
 * stop.c
 *		The worker that sleeps until the server stops, and then records that it stopped cleanly.
 */
#include "postgres/counter/stop.h"

#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/lock.h"

#include "postgres/store/store.h"

PGDLLEXPORT void idgen_stop_worker_main(Datum argument);

static void
leave(int code, Datum argument)
{
	LWLockReleaseAll();
	LockReleaseAll(USER_LOCKMETHOD, true);
	(void) idgen_note_stop_worker(false);
}

void
idgen_stop_worker_main(Datum argument)
{
	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
	BackgroundWorkerUnblockSignals();
	if (!idgen_note_stop_worker(true))
		return;
	before_shmem_exit(leave, 0);

	/* An earlier worker may have been ended by hand, and taken that for a stop. */
	idgen_incarnation_note(false);
	while (!ShutdownRequestPending)
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, 0,
						 idgen_wait_event(IDGEN_WAIT_WORKER_IDLE));
		ResetLatch(MyLatch);
	}
	idgen_incarnation_note(true);
	idgen_stop_record();
}
