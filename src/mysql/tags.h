/*
 * tags.h
 *		Segments whose limits are rows of a table that Leaf would recognise.
 */
#ifndef IDGEN_MYSQL_TAGS_H
#define IDGEN_MYSQL_TAGS_H

#include "core/segment.h"
#include "mysql/cache.h"

typedef struct IdgenTag
{
	IdgenEntry entry;
	IdgenSegment segment;

	/* While only this server writes to the row, its limit lies between these two. */
	IdgenAtomic committed;
	IdgenAtomic written;
} IdgenTag;

extern IdgenCache idgen_tags;

/* For when idgen_segment_try has failed. */
extern bool idgen_tag_draw(IdgenTag *tag, IdgenWindow *window, int64_t *id, IdgenError *error);

typedef struct IdgenTagTotals
{
	int64_t prefetches;
	int64_t stalls;
	int64_t stall_us;
} IdgenTagTotals;

extern IdgenTagTotals idgen_tag_totals(void);

#endif
