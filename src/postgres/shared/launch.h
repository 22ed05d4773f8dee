/*
 * launch.h
 *		Starting a background worker from this library.
 */
#ifndef IDGEN_LAUNCH_H
#define IDGEN_LAUNCH_H

#include "postgres/compat.h"

#include "postmaster/bgworker.h"

/* False if no slot is free.  `handle` may be NULL.  The worker is never restarted. */
extern bool idgen_launch(const char *name, const char *function, bool needs_database,
						 Datum argument, BackgroundWorkerHandle **handle);

#endif
