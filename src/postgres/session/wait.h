/*
 * wait.h
 *		Sleeping so that a cancel or a timeout is obeyed.
 */
#ifndef IDGEN_WAIT_H
#define IDGEN_WAIT_H

#include "postgres/compat.h"

/* May return early.  Obeys cancels and timeouts. */
extern void idgen_nap(int64 microseconds);

#endif
