/*
 * nextval.c
 *		An ordinary sequence's values, issued from a segment.
 *
 * A segment's word only rises, but a user may set a sequence to anything.  So the
 * segment issues IDs of its own, 1 apart, and a numbering turns them into values.
 *
 * The invariant: whenever the sequence is not as we wrote it, a new numbering
 * begins above every ID reserved, at the sequence's next value.  An ID is only
 * ever read by the numbering under which its batch was reserved, and the store
 * writes a batch's last value only if the sequence has not moved since the read.
 */
#include "core/nextval.h"

/* Two of the largest batches fit into the jump of a switchover. */
#define FIRST_STEP 32
#define MAX_STEP (IDGEN_SWITCHOVER_MARGIN / 2)
#define PREFETCH 0.2F

#define CHANGING INT64_MAX

bool
idgen_numbering_get(const IdgenSharedNumbering *shared, IdgenNumbering *numbering)
{
	numbering->first = idgen_load(&shared->first);
	numbering->value = idgen_load(&shared->value);
	numbering->increment = idgen_load(&shared->increment);
	return numbering->first != CHANGING && numbering->first == idgen_load(&shared->first);
}

void
idgen_numbering_set(IdgenSharedNumbering *shared, const IdgenNumbering *numbering)
{
	idgen_store(&shared->first, CHANGING);
	idgen_store(&shared->value, numbering->value);
	idgen_store(&shared->increment, numbering->increment);
	idgen_store(&shared->first, numbering->first);
}

/* The increments from one value up to another, at most INT64_MAX. */
static int64_t
steps_between(int64_t from, int64_t to, int64_t increment)
{
	uint64_t steps = to > from ? ((uint64_t) to - (uint64_t) from) / (uint64_t) increment : 0;

	return steps > INT64_MAX ? INT64_MAX : (int64_t) steps;
}

/* The ID that stands for the largest value up to `value`. */
static int64_t
id_of(const IdgenNumbering *numbering, int64_t value)
{
	return numbering->first +
		   idgen_min(steps_between(numbering->value, value, numbering->increment),
					 INT64_MAX - numbering->first);
}

/* False unless the state could be one that we wrote under the present numbering. */
static bool
translate(const IdgenSharedNumbering *shared, const IdgenSequenceState *state,
		  IdgenNumbering *numbering, IdgenStored *stored)
{
	if (!idgen_numbering_get(shared, numbering) || numbering->increment != state->increment ||
		!state->is_called)
		return false;
	*stored = (IdgenStored){.limit = id_of(numbering, state->value), .version = state->version};
	return idgen_numbering_value(numbering, stored->limit) == state->value;
}

bool
idgen_nextval_read(const IdgenSegment *segment, IdgenSharedNumbering *shared,
				   const IdgenStopped *stopped, const IdgenSequenceState *state,
				   IdgenTagRules *rules, IdgenStored *stored)
{
	IdgenNumbering numbering;
	bool is_ours = translate(shared, state, &numbering, stored) &&
				   (idgen_receipt_matches(&segment->receipt, stored) ||
					idgen_stopped_matches(stopped, stored));

	if (!is_ours)
	{
		/* One ID stands for the sequence as it is, so that the segment takes it for another's
		 * write. */
		int64_t found =
			idgen_max(idgen_load(&segment->reserved), idgen_load(&segment->receipt.limit)) + 1;

		numbering = (IdgenNumbering){found + !state->is_called, state->value, state->increment};
		idgen_numbering_set(shared, &numbering);
		*stored = (IdgenStored){.limit = found, .version = state->version};
	}
	*rules = (IdgenTagRules){.max_value = id_of(&numbering, state->max_value),
							 .increment = 1,
							 .step = FIRST_STEP,
							 .max_step = MAX_STEP,
							 .prefetch = PREFETCH};
	return is_ours;
}

bool
idgen_nextval_is_current(const IdgenSegment *segment, const IdgenSharedNumbering *shared,
						 const IdgenSequenceState *state)
{
	IdgenNumbering numbering;
	IdgenStored stored;

	return translate(shared, state, &numbering, &stored) &&
		   idgen_receipt_peek(&segment->receipt, &stored);
}

bool
idgen_nextval_numbering_of(const IdgenSharedNumbering *shared, int64_t id,
						   IdgenNumbering *numbering)
{
	return idgen_numbering_get(shared, numbering) && id >= numbering->first;
}

int64_t
idgen_nextval_limit(const IdgenSequenceState *state)
{
	return state->is_called || state->value < INT64_MIN + state->increment
			   ? state->value
			   : state->value - state->increment;
}

IdgenJumpRules
idgen_nextval_jump_rules(const IdgenSequenceState *state, int64_t margin)
{
	IdgenJumpRules rules =
		idgen_jump_rules(&(IdgenTagRules){.max_value = state->max_value}, margin);

	rules.increment = state->increment;
	rules.before_first = INT64_MIN;
	rules.is_sequence = true;
	return rules;
}

int64_t
idgen_nextval_left(const IdgenSequenceState *state)
{
	return steps_between(idgen_nextval_limit(state), state->max_value, state->increment);
}

int64_t
idgen_nextval_reach(const IdgenSequenceState *state, int64_t value)
{
	IdgenNumbering numbering = {0, state->value, state->increment};
	int64_t last = id_of(&numbering, state->max_value);
	int64_t id = idgen_min(id_of(&numbering, value), last);

	return idgen_numbering_value(&numbering,
								 id + (id < last && idgen_numbering_value(&numbering, id) < value));
}
