/*
 * wait.c
 *		Sleeping so that a cancel or a timeout is obeyed.
 */
#include "postgres/session/wait.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/wait_event.h"

uint32
idgen_wait_event(IdgenWait wait)
{
	static const char *const names[IDGEN_WAITS] = {
		[IDGEN_WAIT_CLOCK] = "IdgenClock",
		[IDGEN_WAIT_STANDBY] = "IdgenStandby",
		[IDGEN_WAIT_COORDINATOR] = "IdgenCoordinator",
		[IDGEN_WAIT_SETTINGS] = "IdgenSettings",
		[IDGEN_WAIT_DEBUG_DELAY] = "IdgenDebugDelay",
		[IDGEN_WAIT_WORKER_IDLE] = "IdgenWorkerIdle",
	};
	static uint32 events[IDGEN_WAITS];

	if (events[wait] == 0)
		events[wait] = WaitEventExtensionNew(names[wait]);
	return events[wait];
}

void
idgen_sleep(IdgenWait wait, int64 microseconds)
{
	if (microseconds < 1000)
	{
		pgstat_report_wait_start(idgen_wait_event(wait));
		pg_usleep(microseconds);
		pgstat_report_wait_end();
	}
	else
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 microseconds / 1000, idgen_wait_event(wait));
		ResetLatch(MyLatch);
	}
	CHECK_FOR_INTERRUPTS();
}
