/*
 * margin.h
 *		The failover margin: how far a new primary skips, and how far the old one may go.
 */
#ifndef IDGEN_MARGIN_H
#define IDGEN_MARGIN_H

#include "core/segment.h"

#define IDGEN_DEFAULT_MARGIN 1000000

typedef struct IdgenMarginRules
{
	int64_t margin; /* in IDs; 0 turns it off */
	int64_t increment;
	int64_t max_value;
	int64_t before_first; /* a skip starts here if the limit is lower */

	/* The same, where the clock decides it, so that a standby needs no write to know it. */
	int64_t timed_floor; /* INT64_MIN for none */
} IdgenMarginRules;

extern IdgenMarginRules idgen_margin_of_tag(const IdgenTagRules *rules, int64_t margin);

/* The limit that a new primary takes in place of `limit`, that many timelines later. */
extern int64_t idgen_margin_skip(const IdgenMarginRules *rules, int64_t limit, int64_t timelines);

typedef struct IdgenTrailPoint
{
	uint64_t position; /* in the log */
	int64_t limit;     /* of a standby that has the log up to there */
} IdgenTrailPoint;

#define IDGEN_TRAIL_POINTS 10

/* A counter's recent limits, oldest first.  Zero it to begin; write it under the store's lock. */
typedef struct IdgenTrail
{
	IdgenMarginRules rules; /* with the least margin that a standby may have on record */
	int32_t count;
	IdgenTrailPoint points[IDGEN_TRAIL_POINTS];
} IdgenTrail;

/* Do the trail's points still tell where a standby would skip to, with the store at `limit`? */
extern bool idgen_trail_holds(const IdgenTrail *trail, const IdgenMarginRules *rules,
							  int64_t limit);

/* Starts afresh.  A standby that has the log up to `position` has these rules and this limit. */
extern void idgen_trail_begin(IdgenTrail *trail, const IdgenMarginRules *rules, uint64_t position,
							  int64_t limit);

/* After each write of a limit, and before its IDs are issued. */
extern void idgen_trail_add(IdgenTrail *trail, const IdgenMarginRules *rules, uint64_t position,
							int64_t limit);

/* Would a standby that has the log up to `position` skip past the last limit? */
extern bool idgen_trail_is_covered(const IdgenTrail *trail, uint64_t position);

/* What stands for a standby that is behind the whole trail, and so may be any distance behind. */
#define IDGEN_MARGIN_UNKNOWN 1.125

/* How much of its margin that standby would need: above 1 exactly if it is not covered. */
extern double idgen_trail_used(const IdgenTrail *trail, uint64_t position);

#endif
