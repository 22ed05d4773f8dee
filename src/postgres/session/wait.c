/*
 * wait.c
 *		Sleeping so that a cancel or a timeout is obeyed.
 */
#include "postgres/session/wait.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/wait_event.h"

void
idgen_nap(int64 microseconds)
{
	if (microseconds < 1000)
		pg_usleep(microseconds);
	else
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 microseconds / 1000, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
	}
	CHECK_FOR_INTERRUPTS();
}
