/*
 * jump.h
 *		How far a counter jumps on a server that did not itself write its limit.
 */
#ifndef IDGEN_JUMP_H
#define IDGEN_JUMP_H

#include "core/segment.h"

/* The failover margin, unless the setting fixes one. */
#define IDGEN_MARGIN_UNSET (-1)

/* The IDs that a planned switchover jumps. */
#define IDGEN_SWITCHOVER_MARGIN 1000000

typedef struct IdgenJumpRules
{
	int64_t margin; /* IDGEN_MARGIN_UNSET, or the size of every jump in IDs; 0 turns jumps off */
	int64_t increment;
	int64_t max_value;
	int64_t before_first; /* a jump starts here if the limit is lower */
	int64_t room_end; /* the largest ID that its columns and masks hold; see idgen_jump_narrow */
	bool is_sequence; /* an ordinary one, whose values applications keep in 32 bits */

	/* Only a series sets the rest. */
	int64_t max_margin;  /* caps a switchover's jump, and one that the setting fixes */
	int64_t period_size; /* an ID is a period's index times this, plus a number; 0 without dates */
	int64_t width_end;   /* the largest number that fits the format's width; 0 without one */
	int64_t timed_floor; /* the ID below the first of today's period; INT64_MIN for none */
} IdgenJumpRules;

extern IdgenJumpRules idgen_jump_rules(const IdgenTagRules *tag, int64_t margin);

/*
 * Ends the room at `end`, the largest ID that a column, a foreign key or a mask key
 * holds.  One that the counter's `limit` has passed already does not count.
 * For a series with a date, `end` is the largest number of each period.
 */
extern void idgen_jump_narrow(IdgenJumpRules *rules, int64_t limit, int64_t end);

/* The limit that a copy takes in place of `limit`.  `random` must be drawn anew for each jump. */
extern int64_t idgen_jump(const IdgenJumpRules *rules, int64_t limit, uint64_t random);

/* The least that idgen_jump returns.  It never falls as `limit` rises. */
static inline int64_t
idgen_least_jump(const IdgenJumpRules *rules, int64_t limit)
{
	return idgen_jump(rules, limit, 0);
}

/* The limit after a planned switchover, in which the old primary is known to have stopped. */
extern int64_t idgen_switchover_jump(const IdgenJumpRules *rules, int64_t limit);

/* The limit from which a jump starts. */
static inline int64_t
idgen_jump_start(const IdgenJumpRules *rules, int64_t limit)
{
	return idgen_max(limit, idgen_max(rules->before_first, rules->timed_floor));
}

#endif
