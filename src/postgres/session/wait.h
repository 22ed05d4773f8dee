/*
 * wait.h
 *		Sleeping so that a cancel or a timeout is obeyed.
 */
#ifndef IDGEN_WAIT_H
#define IDGEN_WAIT_H

#include "postgres/compat.h"

/* What pg_stat_activity shows, under names of their own from PostgreSQL 17. */
typedef enum IdgenWait
{
	IDGEN_WAIT_CLOCK,       /* for a clock that went back, or in a paced burst */
	IDGEN_WAIT_STANDBY,     /* for a standby to confirm a reservation */
	IDGEN_WAIT_COORDINATOR, /* for a lease or a shared counter */
	IDGEN_WAIT_SETTINGS,    /* for the worker that reads the server's settings */
	IDGEN_WAIT_DEBUG_DELAY,
	IDGEN_WAIT_WORKER_IDLE,
	IDGEN_WAITS
} IdgenWait;

/* The number to give WaitLatch and its like.  The first call for each can fail. */
extern uint32 idgen_wait_event(IdgenWait wait);

/* May return early.  Obeys cancels and timeouts. */
extern void idgen_sleep(IdgenWait wait, int64 microseconds);

#endif
