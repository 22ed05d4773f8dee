/*
 * safelag.h
 *		How far a replica may lag and still repeat none of a tag's IDs when it is promoted.
 */
#ifndef IDGEN_MYSQL_SAFELAG_H
#define IDGEN_MYSQL_SAFELAG_H

#include "core/margin.h"
#include "mysql/tagrow.h"

/* Zero it to begin. */
typedef struct IdgenSafeLag
{
	IdgenTrail trail;      /* its positions are monotonic times */
	IdgenAtomic needed_us; /* when the last write that a replica must have was made; 0 for none */
} IdgenSafeLag;

/* Call it under the store's lock, after each commit.  `row` is as it was read before. */
extern void idgen_safe_lag_note(IdgenSafeLag *lag, const IdgenTagRow *row,
								const IdgenReservation *committed);

/* IDGEN_NONE while the least jump covers all that this server has reserved since it started. */
extern int64_t idgen_safe_lag_ms(const IdgenSafeLag *lag);

#endif
