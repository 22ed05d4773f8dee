/*
 * margin.h
 *		How far a primary may get ahead of its standbys: no further than they would jump.
 */
#ifndef IDGEN_MARGIN_H
#define IDGEN_MARGIN_H

#include "core/jump.h"

typedef struct IdgenTrailPoint
{
	uint64_t position; /* in the log */
	int64_t limit;     /* of a standby that has the log up to there */
} IdgenTrailPoint;

#define IDGEN_TRAIL_POINTS 10

/* A counter's recent limits, oldest first.  Zero it to begin; write it under the store's lock. */
typedef struct IdgenTrail
{
	IdgenJumpRules rules; /* with the least margin that a standby may have on record */
	int32_t count;
	IdgenTrailPoint points[IDGEN_TRAIL_POINTS];
} IdgenTrail;

/* Do the trail's points still tell where a standby would jump to, with the store at `limit`? */
extern bool idgen_trail_holds(const IdgenTrail *trail, const IdgenJumpRules *rules, int64_t limit);

/* Starts afresh.  A standby that has the log up to `position` has these rules and this limit. */
extern void idgen_trail_begin(IdgenTrail *trail, const IdgenJumpRules *rules, uint64_t position,
							  int64_t limit);

/* After each write of a limit, and before its IDs are issued. */
extern void idgen_trail_add(IdgenTrail *trail, const IdgenJumpRules *rules, uint64_t position,
							int64_t limit);

/* Would a standby that has the log up to `position` jump past the last limit? */
extern bool idgen_trail_is_covered(const IdgenTrail *trail, uint64_t position);

/* What stands for a standby that is behind the whole trail, and so may be any distance behind. */
#define IDGEN_MARGIN_UNKNOWN 1.125

/* How much of its margin that standby would need: above 1 exactly if it is not covered. */
extern double idgen_trail_used(const IdgenTrail *trail, uint64_t position);

#endif
