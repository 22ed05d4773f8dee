/*
 * stop.h
 *		Recording where each counter stands at a clean stop, and loading that again.
 */
#ifndef IDGEN_STOP_H
#define IDGEN_STOP_H

#include "postgres/base/compat.h"

/* For each process that draws from a counter.  The worker waits for these to end. */
extern void idgen_stop_attend(void);

/* Loads the last stop's record, once for the server.  Does nothing on a standby. */
extern void idgen_stop_load(void);

/* Before each reservation: the same, and sees that the worker runs. */
extern void idgen_stop_prepare(void);

/* For the worker, when the server stops. */
extern void idgen_stop_record(void);

#endif
