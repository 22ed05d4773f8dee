/*
 * nextval.h
 *		An ordinary sequence's values, issued from a segment.
 */
#ifndef IDGEN_NEXTVAL_H
#define IDGEN_NEXTVAL_H

#include "core/jump.h"
#include "core/resume.h"

/* A sequence that counts upward and does not cycle, as its server has it. */
typedef struct IdgenSequenceState
{
	int64_t value;
	bool is_called;  /* if not, `value` has yet to be issued */
	int64_t version; /* as in IdgenStored */
	int64_t increment;
	int64_t max_value;
} IdgenSequenceState;

/* The segment's ID `first` stands for `value`, and each later ID for one increment more. */
typedef struct IdgenNumbering
{
	int64_t first;
	int64_t value;
	int64_t increment;
} IdgenNumbering;

/* The same in shared memory, beside the segment.  Zero it to begin. */
typedef struct IdgenSharedNumbering
{
	IdgenAtomic first;
	IdgenAtomic value;
	IdgenAtomic increment;
} IdgenSharedNumbering;

/* False while it is being changed. */
extern bool idgen_numbering_get(const IdgenSharedNumbering *shared, IdgenNumbering *numbering);

/* Under the store's lock. */
extern void idgen_numbering_set(IdgenSharedNumbering *shared, const IdgenNumbering *numbering);

/*
 * For the store's read callback: gives the segment's rules and limit for the
 * sequence's state.  If somebody else has moved the sequence, it numbers the IDs
 * to come anew, and returns false.  `stopped` is a record that awaits its use.
 */
extern bool idgen_nextval_read(const IdgenSegment *segment, IdgenSharedNumbering *shared,
							   const IdgenStopped *stopped, const IdgenSequenceState *state,
							   IdgenTagRules *rules, IdgenStored *stored);

/* Without the lock: do the batches in memory belong to this state?  If not, stall. */
extern bool idgen_nextval_is_current(const IdgenSegment *segment,
									 const IdgenSharedNumbering *shared,
									 const IdgenSequenceState *state);

/*
 * After a draw or a stall: gets the numbering of that ID, which also holds for the
 * draw's window.  False if it has been replaced; zero the window and draw again.
 */
extern bool idgen_nextval_numbering_of(const IdgenSharedNumbering *shared, int64_t id,
									   IdgenNumbering *numbering);

/* The sequence's limit and rules, for a jump. */
extern int64_t idgen_nextval_limit(const IdgenSequenceState *state);
extern IdgenJumpRules idgen_nextval_jump_rules(const IdgenSequenceState *state, int64_t margin);

/* The sequence's first value from `value` up, or failing that its last one. */
extern int64_t idgen_nextval_reach(const IdgenSequenceState *state, int64_t value);

/* The number of values that the sequence has yet to reserve, at most INT64_MAX. */
extern int64_t idgen_nextval_left(const IdgenSequenceState *state);

static inline int64_t
idgen_numbering_value(const IdgenNumbering *numbering, int64_t id)
{
	return (int64_t) ((uint64_t) numbering->value +
					  (uint64_t) (id - numbering->first) * (uint64_t) numbering->increment);
}

#endif
