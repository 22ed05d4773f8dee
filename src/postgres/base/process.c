/*
 * process.c
 *		Sleeping so that a cancel or a timeout is obeyed, and starting background workers.
 */
#include "postgres/base/base.h"

#include <dlfcn.h>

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

bool
idgen_launch(const char *name, const char *function, bool needs_database, Datum argument,
			 BackgroundWorkerHandle **handle)
{
	static const char in_this_library;
	BackgroundWorker worker = {.bgw_flags =
								   BGWORKER_SHMEM_ACCESS |
								   (needs_database ? BGWORKER_BACKEND_DATABASE_CONNECTION : 0),
							   .bgw_start_time = BgWorkerStart_ConsistentState,
							   .bgw_restart_time = BGW_NEVER_RESTART,
							   .bgw_library_name = "$libdir/idgen",
							   .bgw_main_arg = argument};
	Dl_info library;

	if (IsBinaryUpgrade || !IsUnderPostmaster)
		return false;

	/* The library may lie outside the installation, on a path that only this session knows. */
	if (dladdr(&in_this_library, &library) &&
		strlen(library.dli_fname) < sizeof(worker.bgw_library_name))
		strlcpy(worker.bgw_library_name, library.dli_fname, sizeof(worker.bgw_library_name));
	strlcpy(worker.bgw_name, name, sizeof(worker.bgw_name));
	strlcpy(worker.bgw_type, name, sizeof(worker.bgw_type));
	strlcpy(worker.bgw_function_name, function, sizeof(worker.bgw_function_name));
	return RegisterDynamicBackgroundWorker(&worker, handle);
}
