/*
 * skip.h
 *		Skipping counters forward by the margin, once for each new timeline.
 */
#ifndef IDGEN_SKIP_H
#define IDGEN_SKIP_H

#include "postgres/compat.h"

#include "core/margin.h"
#include "postgres/session/tag.h"
#include "postgres/stores/page.h"

/* A counter as the margin sees it. */
typedef struct IdgenPosition
{
	int64 limit;
	IdgenJumpRules rules;
} IdgenPosition;

/* Here and below, `tag` is NULL for an ordinary sequence. */
extern IdgenPosition idgen_counter_position(Oid sequence, const IdgenTag *tag,
											const IdgenPage *page, int32 margin);

/*
 * Skips every counter that this database is known to have, if a promotion is
 * still to be made up for.  Call it before any reservation, and before a limit
 * is read to be carried elsewhere.  Cheap if nothing is owed.
 */
extern void idgen_counters_settle(void);

/* The same, and then for this counter, which is locked and may be unknown to the catalogs. */
extern void idgen_counter_settle(Oid sequence, const IdgenTag *tag);

/* What a copy of this database would owe, for a dump or on a standby. */
typedef struct IdgenOwed
{
	int32 margin;
	int32 timelines;
} IdgenOwed;

extern IdgenOwed idgen_counters_owed(void);

#endif
