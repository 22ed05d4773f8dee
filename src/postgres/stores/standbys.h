/*
 * standbys.h
 *		Waiting until the synchronous standbys have a reservation.
 */
#ifndef IDGEN_STANDBYS_H
#define IDGEN_STANDBYS_H

#include "postgres/compat.h"

/* Returns once they have flushed the WAL up to `position`, or at once if there are none. */
extern void idgen_standbys_wait(XLogRecPtr position);

#endif
