/*
 * snowflake.c
 *		Snowflakes: IDs made of the time, a node id and a sequence.
 *
 * The invariant: one word holds the last whole ID, and an ID is issued only by
 * a compare-and-swap that raises the word to it, at or below marks that are
 * already durable.  So IDs rise across all sessions whatever the clock says and
 * whichever layout or node id each session believes in, and after a restart
 * they go on above the marks.  The clock only suggests how far to raise it.
 */
#include "core/snowflake.h"

/*
 * Two tables that draw in turn would each get one parity for ever, so one draw
 * in 16 passes over a value.  At the layout's full rate each one is capacity
 * lost, and one in 256 is as even over that many IDs.
 */
#define SKIP_USUALLY (UINT64_MAX / 16)
#define SKIP_WHEN_PACED (UINT64_MAX / 256)
#define PACED_FOR_US 100000

typedef struct Choice
{
	int64_t tick;
	int64_t sequence;
	bool scatters;
} Choice;

void
idgen_snowflake_init(IdgenSnowflake *snowflake, int64_t wall_ms, int64_t monotonic_us)
{
	idgen_store(&snowflake->word.last, IDGEN_NONE);
	idgen_store(&snowflake->pace_us, 0);
	idgen_store(&snowflake->min_term, 0);
	idgen_store(&snowflake->scattered, -1);
	idgen_store(&snowflake->spread, 1);
	idgen_clock_init(&snowflake->clock, wall_ms, monotonic_us);
}

int64_t
idgen_snowflake_max_shards(const IdgenLayout *layout)
{
	return idgen_layout_sequence_shift(layout) > 0 ? 1 : idgen_layout_max_sequence(layout) + 1;
}

static int64_t
random_below(IdgenSnowflakeSession *session, int64_t bound)
{
	return bound == 1 ? 0 : (int64_t) ((idgen_snowflake_random(session) >> 32) % (uint64_t) bound);
}

static int64_t
first_tick(const IdgenSnowflakeRules *rules, int64_t now_ms)
{
	const IdgenLayout *layout = &rules->layout;
	int64_t leased_after = idgen_layout_tick_at(layout, rules->lease.after_ms);

	return idgen_max(idgen_layout_tick_at(layout, now_ms),
					 idgen_min(leased_after, idgen_layout_max_tick(layout)) + 1);
}

IdgenStatus
idgen_snowflake_next_tick(const IdgenSnowflakeRules *rules, int64_t last, int64_t now_ms,
						  int64_t *tick)
{
	const IdgenLayout *layout = &rules->layout;
	int64_t last_tick = last < 0 ? -1 : idgen_layout_tick_of(layout, last);

	if (now_ms < layout->epoch_ms)
		return IDGEN_BEFORE_EPOCH;
	if (last_tick >= idgen_layout_max_tick(layout))
		return IDGEN_LAYOUT_ENDED;
	*tick = idgen_max(last_tick + 1, first_tick(rules, now_ms));
	return *tick > idgen_layout_max_tick(layout) ? IDGEN_LAYOUT_ENDED : IDGEN_OK;
}

/* How far the sequence must go on from this one to reach the shard that the call asks for. */
static int64_t
to_shard(const IdgenSnowflakeRules *rules, const IdgenSnowflakeCall *call, int64_t tick,
		 int64_t sequence)
{
	int64_t base = idgen_layout_compose(&rules->layout, tick, rules->lease.node, 0);

	if (call->shards == 1)
		return 0;
	return (call->shard - (base % call->shards + sequence) % call->shards + call->shards) %
		   call->shards;
}

/*
 * Chooses the ID to follow `last`: in the same tick while that is current and
 * has room.
 *
 * The sequence goes round and round, from one tick into the next, which uses
 * all its values equally.  That alone is slow to even out at a low rate, and
 * lets anyone count the IDs, so a new stamp in a new tick of the clock scatters
 * it to a random value.  When that happens must not depend on where the
 * sequence stands: scattering at each overflow would starve the low values.
 */
static IdgenStatus
choose(const IdgenSnowflake *snowflake, IdgenSnowflakeSession *session,
	   const IdgenSnowflakeRules *rules, const IdgenSnowflakeCall *call, int64_t last, Choice *next)
{
	const IdgenLayout *layout = &rules->layout;
	int64_t max_sequence = idgen_layout_max_sequence(layout);
	int64_t clock_tick = first_tick(rules, call->now.ms);
	int64_t sequence = idgen_layout_sequence_of(layout, last) + 1;
	IdgenStatus status;

	/* The skip that the fast path meant to make, or it would never pass over a tick's end. */
	sequence += session->random < session->skip_below;
	next->tick = last < 0 ? -1 : idgen_layout_tick_of(layout, last);
	next->scatters = call->stamp != session->stamp && session->skip_below != SKIP_WHEN_PACED &&
					 next->tick <= clock_tick && idgen_load(&snowflake->scattered) != clock_tick;
	if (next->scatters)
		sequence = idgen_max(random_below(session, max_sequence + 1),
							 next->tick == clock_tick ? sequence : 0);

	if (next->tick >= clock_tick && next->tick <= idgen_layout_max_tick(layout) &&
		call->now.ms >= layout->epoch_ms && idgen_layout_node_of(layout, last) == rules->lease.node)
	{
		next->sequence = sequence + to_shard(rules, call, next->tick, sequence);
		if (next->sequence <= max_sequence)
			return IDGEN_OK;
		sequence = idgen_max(sequence, max_sequence + 1);
	}

	status = idgen_snowflake_next_tick(rules, last, call->now.ms, &next->tick);
	if (status != IDGEN_OK)
		return status;
	if (call->shards == 1)
		sequence += random_below(session, idgen_load(&snowflake->spread));
	sequence &= max_sequence;
	next->sequence = sequence + to_shard(rules, call, next->tick, sequence);
	if (next->sequence > max_sequence)
		next->sequence -= call->shards;
	return IDGEN_OK;
}

/*
 * Raises the word from `last` over the chosen ID.  A plain draw that follows one
 * for a shard must not always land in the next shard, so the word goes on by a
 * random part of a round of shards.  Where the tick has no room for a whole
 * round, it is closed, and the next one begins with that.
 */
static bool
take(IdgenSnowflake *snowflake, IdgenSnowflakeSession *session, const IdgenSnowflakeRules *rules,
	 const IdgenSnowflakeCall *call, int64_t last, const Choice *next)
{
	int64_t max_sequence = idgen_layout_max_sequence(&rules->layout);
	bool closes = next->sequence + call->shards - 1 > max_sequence;
	int64_t passed = closes ? max_sequence : next->sequence + random_below(session, call->shards);
	int64_t spread = closes ? call->shards : 1;

	if (!idgen_cas(&snowflake->word.last, last,
				   idgen_layout_compose(&rules->layout, next->tick, rules->lease.node, passed)))
		return false;
	if (idgen_load(&snowflake->spread) != spread)
		idgen_store(&snowflake->spread, spread);
	if (next->scatters)
		idgen_store(&snowflake->scattered, first_tick(rules, call->now.ms));
	idgen_snowflake_random(session);
	return true;
}

static IdgenStatus
obey_rollback_policy(const IdgenSnowflakeRules *rules, IdgenSnowflakeCall *call)
{
	int64_t left_us;

	if (call->now.behind_ms == 0 || rules->on_rollback == IDGEN_ROLLBACK_CONTINUE)
		return IDGEN_OK;
	if (call->behind_since_us == 0)
		call->behind_since_us = call->now.monotonic_us;
	left_us = call->behind_since_us + rules->max_clock_wait_ms * 1000 - call->now.monotonic_us;
	if (rules->on_rollback == IDGEN_ROLLBACK_ERROR || left_us <= 0)
		return IDGEN_CLOCK_ROLLED_BACK;

	/* In short naps, since the clock may be put right at any moment. */
	call->wait_us = idgen_min(left_us, idgen_min(call->now.behind_ms, 10) * 1000);
	return IDGEN_WAIT;
}

/*
 * A tick may be opened when it is within max_drift of the clock, or else one
 * tick of monotonic time after the one before.  So a burst borrows max_drift at
 * most, while IDs that are further ahead already (above a mark, or after a
 * rollback) flow at the layout's rate and get no further ahead.
 */
static bool
may_open(IdgenSnowflake *snowflake, const IdgenSnowflakeRules *rules, int64_t tick,
		 IdgenSnowflakeCall *call)
{
	int64_t early_ms =
		idgen_layout_time_of(&rules->layout, tick) - rules->max_drift_ms - call->now.ms;
	int64_t tick_us = (int64_t) rules->layout.tick_ms * 1000;
	int64_t pace_us;

	if (early_ms <= 0)
	{
		idgen_raise(&snowflake->pace_us, call->now.monotonic_us + tick_us);
		return true;
	}

	/* Counted from when the tick was due, so that waking late costs no capacity. */
	pace_us = idgen_load(&snowflake->pace_us);
	if (pace_us <= call->now.monotonic_us &&
		idgen_cas(&snowflake->pace_us, pace_us,
				  idgen_max(pace_us + tick_us, call->now.monotonic_us)))
		return true;
	call->wait_us = idgen_max(idgen_min(pace_us - call->now.monotonic_us, early_ms * 1000), 1);
	return false;
}

static bool
lease_covers(const IdgenSnowflake *snowflake, const IdgenSnowflakeRules *rules, int64_t tick,
			 const IdgenTime *now)
{
	return idgen_layout_time_of(&rules->layout, tick + 1) - 1 <= rules->lease.until_ms &&
		   now->monotonic_us < rules->lease.deadline_us &&
		   rules->lease.term >= idgen_load(&snowflake->min_term);
}

/* Lets the fast path issue the rest of this tick. */
static void
clear_tick(IdgenSnowflakeSession *session, const IdgenSnowflakeRules *rules, int64_t tick,
		   int64_t stamp)
{
	const IdgenLayout *layout = &rules->layout;

	session->stamp = stamp;
	session->base = (uint64_t) idgen_layout_compose(layout, tick, rules->lease.node, 0);
	session->keep =
		~(uint64_t) idgen_layout_compose(layout, 0, 0, idgen_layout_max_sequence(layout));
	session->unit = UINT64_C(1) << idgen_layout_sequence_shift(layout);
}

IdgenStatus
idgen_snowflake_draw(IdgenSnowflake *snowflake, IdgenSnowflakeSession *session,
					 const IdgenSnowflakeRules *rules, IdgenMark *const *marks, int mark_count,
					 IdgenSnowflakeCall *call)
{
	const IdgenLayout *layout = &rules->layout;
	int64_t fingerprint = idgen_layout_fingerprint(layout);
	int64_t opened = -1;
	IdgenStatus status;

	session->unit = 0;
	if (call->shard < 0 || call->shard >= call->shards ||
		call->shards > idgen_snowflake_max_shards(layout))
		return IDGEN_BAD_SHARDS;
	if (session->random == 0 && !rules->host->random(&session->random, sizeof(session->random)))
		return IDGEN_NO_RANDOMNESS;

	call->now = idgen_clock_read(&snowflake->clock, rules->host, rules->max_clock_jump_ms);
	status = obey_rollback_policy(rules, call);
	if (status != IDGEN_OK)
		return status;
	session->skip_below =
		call->now.monotonic_us < session->paced_until_us ? SKIP_WHEN_PACED : SKIP_USUALLY;

	/*
	 * When syncs take longer than a mark leads by, each mark is behind the clock
	 * once it is durable.  Rather than chase the clock for ever, such a call
	 * takes the time at which it began.
	 */
	if (call->marks_asked == 0)
		call->began_ms = call->now.ms;
	else if (call->marks_asked > 2 * mark_count)
		call->now.ms = idgen_min(call->now.ms, call->began_ms);

	for (;;)
	{
		/* Whatever is checked below held after this load, if the swap then succeeds. */
		int64_t last = idgen_load(&snowflake->word.last);
		Choice next;

		status = choose(snowflake, session, rules, call, last, &next);
		call->mark_due = false;
		for (call->mark = 0; call->mark < mark_count; call->mark++)
		{
			/* A mark of another layout goes first: that layout may be the cause of a failure. */
			IdgenMarkState state =
				idgen_mark_state(marks[call->mark], rules, fingerprint, next.tick, call->now.ms);

			if (state == IDGEN_MARK_UNREAD || (state == IDGEN_MARK_SHORT && status == IDGEN_OK))
			{
				call->marks_asked++;
				return IDGEN_NEED_MARK;
			}
			call->mark_due |= state == IDGEN_MARK_DUE;
		}
		if (status != IDGEN_OK)
			return status;
		if (!lease_covers(snowflake, rules, next.tick, &call->now))
			return IDGEN_NEED_LEASE;
		if (next.tick != opened && (last < 0 || next.tick != idgen_layout_tick_of(layout, last)))
		{
			if (!may_open(snowflake, rules, next.tick, call))
			{
				session->paced_until_us = call->now.monotonic_us + call->wait_us + PACED_FOR_US;
				return IDGEN_WAIT;
			}
			opened = next.tick;
		}
		if (take(snowflake, session, rules, call, last, &next))
		{
			call->id = idgen_layout_compose(layout, next.tick, rules->lease.node, next.sequence);
			clear_tick(session, rules, next.tick, call->stamp);
			return IDGEN_OK;
		}
	}
}

IdgenStatus
idgen_snowflake_advance(IdgenSnowflake *snowflake, const IdgenSnowflakeRules *rules, int64_t past)
{
	if (past >= 0 &&
		idgen_layout_tick_of(&rules->layout, past) >= idgen_layout_max_tick(&rules->layout))
		return IDGEN_LAYOUT_ENDED;
	idgen_snowflake_raise(snowflake, past);
	return IDGEN_OK;
}

void
idgen_snowflake_raise(IdgenSnowflake *snowflake, int64_t past)
{
	idgen_raise(&snowflake->word.last, past);
}

int64_t
idgen_snowflake_last_ms(const IdgenSnowflake *snowflake, const IdgenLayout *layout)
{
	int64_t last = idgen_load(&snowflake->word.last);

	if (last < 0 || idgen_layout_tick_of(layout, last) > idgen_layout_max_tick(layout))
		return INT64_MIN;
	return idgen_layout_time_of(layout, idgen_layout_tick_of(layout, last));
}

int64_t
idgen_snowflake_retire(IdgenSnowflake *snowflake, const IdgenLayout *layout, int64_t term)
{
	int64_t tick_end = idgen_layout_compose(layout, 0, idgen_layout_max_node(layout),
											idgen_layout_max_sequence(layout));
	int64_t last;

	/* A draw that has checked its term fails its swap, and a fast path finds its tick used up. */
	idgen_raise(&snowflake->min_term, term + 1);
	do
	{
		last = idgen_load(&snowflake->word.last);
		if (last >= 0 && idgen_layout_tick_of(layout, last) >= idgen_layout_max_tick(layout))
			return INT64_MAX;
	} while (!idgen_cas(&snowflake->word.last, last, (last + 1) | tick_end));
	return idgen_layout_time_of(layout, idgen_layout_tick_of(layout, last + 1) + 1) - 1;
}
