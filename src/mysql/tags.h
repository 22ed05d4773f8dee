/*
 * tags.h
 *		The tags in memory, and the jobs that workers run for them.
 */
#ifndef IDGEN_MYSQL_TAGS_H
#define IDGEN_MYSQL_TAGS_H

#include "mysql/cache.h"
#include "mysql/tagstore.h"

typedef struct IdgenTag
{
	IdgenEntry entry;
	IdgenTagState state;
	IdgenAtomic step; /* as the row was last read */

	/* These count callers, also those that gave up.  The core counts only batches that came. */
	IdgenAtomic stalls;
	IdgenAtomic stall_us;
	IdgenAtomic failed_draws;
	char *last_error; /* see idgen_tag_last_error */

	/* What raising.c last read: the highest ID that anybody was given, and the tag's end. */
	IdgenAtomic handed_out;
	IdgenAtomic last_possible;
	IdgenAtomic surveyed_us;
} IdgenTag;

extern IdgenCache idgen_tags;

/* For when idgen_segment_try has failed. */
extern bool idgen_tag_draw(IdgenTag *tag, IdgenWindow *window, int64_t *id, IdgenError *error);

/* Draws `count` consecutive IDs, from memory if one batch has them all. */
extern bool idgen_tag_draw_run(IdgenTag *tag, int32_t count, IdgenBatch *range, IdgenError *error);

/* For raising.c: advances the tag, waits for no other server, and fetches the next batch. */
extern bool idgen_tag_raise(IdgenTag *tag, int64_t past, IdgenError *error);

/* Reserves so many IDs for the caller alone. */
extern bool idgen_tag_reserve(IdgenTag *tag, int32_t count, int64_t *first, IdgenError *error);

/* Later IDs exceed `past`, which is not negative.  A shared counter is advanced too. */
extern bool idgen_tag_advance(IdgenTag *tag, int64_t past, IdgenError *error);

/* Gives up the batches in memory of every shared tag.  Any thread may call it. */
extern void idgen_tags_discard_shared(void);

/* Why the last reservation failed; empty if it succeeded. */
extern void idgen_tag_last_error(const IdgenTag *tag, char message[IDGEN_MESSAGE_SIZE]);

typedef struct IdgenTagTotals
{
	int64_t prefetches;
	int64_t stalls;
	int64_t stall_us;
	int64_t safe_lag_ms; /* the least of any tag, or IDGEN_NONE */
} IdgenTagTotals;

extern IdgenTagTotals idgen_tag_totals(void);

#endif
