/*
 * margin.c
 *		How far a primary may get ahead of its standbys: no further than they would jump.
 *
 * The invariant: a primary issues nothing above the point to which its slowest
 * standby would jump, and a new primary jumps before it issues.  So the two never
 * meet, however long the old one runs on.  A primary that is about to break the
 * first half either waits for the standby, or says that it has.
 *
 * Standbys report only how much of the log they have.  The trail translates that
 * to a limit.  It keeps a point for each eighth of the margin, so it errs by at
 * most that much, and always on the safe side.
 */
#include "core/margin.h"

#include <assert.h>
#include <string.h>

#define PARTS_OF_MARGIN (IDGEN_TRAIL_POINTS - 2)

/* Unsigned, since a sequence's range can exceed 2^63. */
static uint64_t
distance(int64_t from, int64_t to)
{
	return to > from ? (uint64_t) to - (uint64_t) from : 0;
}

/* The margin at this limit: the least jump, as a distance between IDs. */
static uint64_t
margin_at(const IdgenJumpRules *rules, int64_t limit)
{
	return distance(idgen_jump_start(rules, limit), idgen_least_jump(rules, limit));
}

bool
idgen_trail_holds(const IdgenTrail *trail, const IdgenJumpRules *rules, int64_t limit)
{
	return trail->count > 0 && trail->rules.increment == rules->increment &&
		   trail->rules.max_value == rules->max_value &&
		   trail->rules.before_first == rules->before_first &&
		   trail->points[trail->count - 1].limit <= limit;
}

void
idgen_trail_begin(IdgenTrail *trail, const IdgenJumpRules *rules, uint64_t position, int64_t limit)
{
	trail->count = 0;
	idgen_trail_add(trail, rules, position, limit);
}

void
idgen_trail_add(IdgenTrail *trail, const IdgenJumpRules *rules, uint64_t position, int64_t limit)
{
	IdgenTrailPoint *points = trail->points;
	int count = trail->count;

	assert(count >= 0 && count <= IDGEN_TRAIL_POINTS);
	if (count >= 2 && distance(points[count - 2].limit, points[count - 1].limit) <
						  margin_at(rules, limit) / PARTS_OF_MARGIN)
		count--;
	else if (count == IDGEN_TRAIL_POINTS)
		memmove(points, points + 1, (size_t) --count * sizeof(*points));
	points[count] = (IdgenTrailPoint){position, limit};
	trail->rules = *rules;
	trail->count = count + 1;
}

/* The newest point that the standby has, or NULL. */
static const IdgenTrailPoint *
point_at(const IdgenTrail *trail, uint64_t position)
{
	for (int i = trail->count - 1; i >= 0; i--)
		if (trail->points[i].position <= position)
			return &trail->points[i];
	return NULL;
}

bool
idgen_trail_is_covered(const IdgenTrail *trail, uint64_t position)
{
	const IdgenTrailPoint *point = point_at(trail, position);

	if (trail->count == 0)
		return true;
	if (point == NULL && trail->rules.timed_floor == INT64_MIN)
		return false;
	return trail->points[trail->count - 1].limit <=
		   idgen_least_jump(&trail->rules, point ? point->limit : INT64_MIN);
}

double
idgen_trail_used(const IdgenTrail *trail, uint64_t position)
{
	const IdgenJumpRules *rules = &trail->rules;
	const IdgenTrailPoint *point = point_at(trail, position);
	int64_t from;
	double used;

	if (trail->count == 0)
		return 0;
	from = idgen_jump_start(rules, (point ? point : trail->points)->limit);
	used = (double) distance(from, trail->points[trail->count - 1].limit) /
		   (double) (margin_at(rules, from) > 0 ? margin_at(rules, from) : 1);
	if (idgen_trail_is_covered(trail, position))
		return used < 1 ? used : 1;
	return used > 1 ? used : IDGEN_MARGIN_UNKNOWN;
}
