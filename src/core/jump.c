/*
 * jump.c
 *		How far a counter jumps on a server that did not itself write its limit.
 *
 * The invariant: only the incarnation of a server that wrote a limit may count on
 * from it.  Any other is a copy.  Its origin may have issued more since, and may
 * still be running, so the copy first jumps further than an origin gets.  The size
 * is random, so that two copies of one origin land far apart too.
 *
 * A jump is a share of the counter's room: the IDs between its limit and the
 * largest one that everything it fills can hold.  So no jump overflows anything.
 */
#include "core/jump.h"

#include <assert.h>

/* The last integer up to which JavaScript and a double count exactly. */
#define EXACT_IN_DOUBLE ((INT64_C(1) << 53) - 1)

/* A sequence below this is taken to be kept in 32-bit places. */
#define SMALL_SEQUENCE (INT64_C(1) << 30)

IdgenJumpRules
idgen_jump_rules(const IdgenTagRules *tag, int64_t margin)
{
	return (IdgenJumpRules){.margin = margin,
							.increment = tag->increment,
							.max_value = tag->max_value,
							.before_first = tag->start - 1,
							.room_end = tag->max_value,
							.max_margin = INT64_MAX,
							.timed_floor = INT64_MIN};
}

void
idgen_jump_narrow(IdgenJumpRules *rules, int64_t limit, int64_t end)
{
	if (rules->period_size > 0)
	{
		if (end > 0 && end < (rules->width_end > 0 ? rules->width_end : rules->period_size / 2))
			rules->width_end = end;
	}
	else if (end > idgen_max(limit, rules->before_first))
		rules->room_end = idgen_min(rules->room_end, end);
}

/* The number of increments from one ID up to another.  Unsigned, since it can exceed 2^63. */
static uint64_t
ids_between(const IdgenJumpRules *rules, int64_t from, int64_t to)
{
	return to > from ? ((uint64_t) to - (uint64_t) from) / (uint64_t) rules->increment : 0;
}

static uint64_t
lesser(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static int64_t
period_start(const IdgenJumpRules *rules, int64_t id)
{
	return rules->period_size == 0 ? 0 : id - id % rules->period_size;
}

/* Is there a width, and does the number of this ID still fit it? */
static bool
is_within_width(const IdgenJumpRules *rules, int64_t id)
{
	return id - period_start(rules, id) < rules->width_end && rules->width_end > 0;
}

/* The largest ID that is known to fit.  Only the lower half of a period issues numbers. */
static int64_t
hard_end(const IdgenJumpRules *rules, int64_t from)
{
	int64_t end = rules->room_end > from ? rules->room_end : rules->max_value;

	if (is_within_width(rules, from))
		end = idgen_min(end, period_start(rules, from) + rules->width_end);
	if (rules->period_size > 0)
		end = idgen_min(end, period_start(rules, from) + rules->period_size / 2 - 1);
	return end;
}

/* The same, with the sizes that clients are likely to depend on. */
static int64_t
room_end(const IdgenJumpRules *rules, int64_t from)
{
	int64_t end = hard_end(rules, from);

	if (rules->is_sequence && from < SMALL_SEQUENCE)
		return idgen_min(end, INT32_MAX);
	return rules->period_size == 0 && from < EXACT_IN_DOUBLE ? idgen_min(end, EXACT_IN_DOUBLE)
															 : end;
}

/* A jump by a margin: at most a hundredth of the range, and never out of a narrower room. */
static uint64_t
ids_in_margin(const IdgenJumpRules *rules, int64_t from, int64_t margin)
{
	int64_t end = hard_end(rules, from);
	uint64_t room = ids_between(rules, from, end);
	uint64_t ids = lesser(idgen_share_of_range(ids_between(rules, from, rules->max_value)),
						  (uint64_t) idgen_min(margin, rules->max_margin));

	if (end == rules->max_value)
		return ids;
	if (ids > ids_between(rules, period_start(rules, from), end) / 2)
		return idgen_share_of_range(room);
	return lesser(ids, room - room / 2);
}

static int64_t
land(const IdgenJumpRules *rules, int64_t from, uint64_t ids)
{
	assert(ids <= ids_between(rules, from, hard_end(rules, from)));

	/* Less than one increment from the end, an interleaved tag can still have an ID left. */
	if (ids == 0)
		return idgen_max(from, hard_end(rules, from));
	return (int64_t) ((uint64_t) from + ids * (uint64_t) rules->increment);
}

int64_t
idgen_switchover_jump(const IdgenJumpRules *rules, int64_t limit)
{
	int64_t margin = rules->margin == IDGEN_MARGIN_UNSET ? IDGEN_SWITCHOVER_MARGIN : rules->margin;
	int64_t from = idgen_jump_start(rules, limit);

	return margin == 0 ? limit : land(rules, from, ids_in_margin(rules, from, margin));
}

int64_t
idgen_jump(const IdgenJumpRules *rules, int64_t limit, uint64_t random)
{
	int64_t from = idgen_jump_start(rules, limit);
	uint64_t room = ids_between(rules, from, room_end(rules, from));
	uint64_t least = idgen_share_of_range(room);
	uint64_t at_switchover = ids_in_margin(rules, from, IDGEN_SWITCHOVER_MARGIN);

	if (rules->margin != IDGEN_MARGIN_UNSET)
		return idgen_switchover_jump(rules, limit);

	/* A dated series starts afresh in its next period, so it can afford a larger share. */
	if (rules->period_size > 0 && is_within_width(rules, from))
		least = room / 4 + (room % 4 != 0);

	/* The random part is as large as the least, where the room has that much. */
	return land(rules, from,
				(least > at_switchover ? least : at_switchover) +
					random % (lesser(least, room / 4) + 1));
}
