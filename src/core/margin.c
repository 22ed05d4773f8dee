/*
 * margin.c
 *		The failover margin: how far a new primary skips, and how far the old one may go.
 *
 * The invariant: a primary issues nothing above the point to which its slowest
 * standby would skip, and a new primary skips before it issues.  So the two never
 * meet, however long the old one runs on.  A primary that is about to break the
 * first half either waits for the standby, or says that it has.
 *
 * Standbys report only how much of the log they have.  The trail translates that
 * to a limit.  It keeps a point for each eighth of the margin, so it errs by at
 * most that much, and always on the safe side.
 */
#include "core/margin.h"

#include <string.h>

#define PARTS_OF_MARGIN (IDGEN_TRAIL_POINTS - 2)

IdgenMarginRules
idgen_margin_of_tag(const IdgenTagRules *rules, int64_t margin)
{
	return (IdgenMarginRules){margin, rules->increment, rules->max_value, rules->start - 1,
							  INT64_MIN};
}

/* Unsigned, since a sequence's range can exceed 2^63. */
static uint64_t
distance(int64_t from, int64_t to)
{
	return to > from ? (uint64_t) to - (uint64_t) from : 0;
}

static int64_t
skip_once(const IdgenMarginRules *rules, int64_t limit)
{
	uint64_t ids =
		idgen_share_of_range(distance(limit, rules->max_value) / (uint64_t) rules->increment);

	/* Less than one increment from the end, an interleaved tag can still have an ID left. */
	if (ids == 0)
		return idgen_max(limit, rules->max_value);
	if (ids > (uint64_t) rules->margin)
		ids = (uint64_t) rules->margin;
	return (int64_t) ((uint64_t) limit + ids * (uint64_t) rules->increment);
}

int64_t
idgen_margin_skip(const IdgenMarginRules *rules, int64_t limit, int64_t timelines)
{
	if (rules->margin == 0 || timelines <= 0)
		return limit;
	limit = idgen_max(limit, idgen_max(rules->before_first, rules->timed_floor));
	while (timelines-- > 0)
		limit = skip_once(rules, limit);
	return limit;
}

/* The margin at this limit, as a distance between IDs. */
static uint64_t
span_at(const IdgenMarginRules *rules, int64_t limit)
{
	return rules->margin == 0 ? 0 : distance(limit, skip_once(rules, limit));
}

bool
idgen_trail_holds(const IdgenTrail *trail, const IdgenMarginRules *rules, int64_t limit)
{
	return trail->count > 0 && trail->rules.increment == rules->increment &&
		   trail->rules.max_value == rules->max_value &&
		   trail->rules.before_first == rules->before_first &&
		   trail->points[trail->count - 1].limit <= limit;
}

void
idgen_trail_begin(IdgenTrail *trail, const IdgenMarginRules *rules, uint64_t position,
				  int64_t limit)
{
	trail->count = 0;
	idgen_trail_add(trail, rules, position, limit);
}

void
idgen_trail_add(IdgenTrail *trail, const IdgenMarginRules *rules, uint64_t position, int64_t limit)
{
	IdgenTrailPoint *points = trail->points;
	int count = trail->count;

	if (count >= 2 && distance(points[count - 2].limit, points[count - 1].limit) <
						  span_at(rules, limit) / PARTS_OF_MARGIN)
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
		   idgen_margin_skip(&trail->rules, point ? point->limit : INT64_MIN, 1);
}

double
idgen_trail_used(const IdgenTrail *trail, uint64_t position)
{
	const IdgenMarginRules *rules = &trail->rules;
	const IdgenTrailPoint *point = point_at(trail, position);
	int64_t from;
	double used;

	if (trail->count == 0)
		return 0;
	from = idgen_max((point ? point : trail->points)->limit,
					 idgen_max(rules->before_first, rules->timed_floor));
	used = (double) distance(from, trail->points[trail->count - 1].limit) /
		   (double) (span_at(rules, from) > 0 ? span_at(rules, from) : 1);
	if (idgen_trail_is_covered(trail, position))
		return used < 1 ? used : 1;
	return used > 1 ? used : IDGEN_MARGIN_UNKNOWN;
}
