/*
 * snowflake.h
 *		Snowflakes: IDs made of the time, a node id and a sequence.
 *
 * A server draws like this:
 *
 *		if (idgen_snowflake_try(snowflake, session, stamp, &id))
 *			return id;
 *		IdgenSnowflakeCall call = {.stamp = stamp, .shards = 1};
 *		while ((status = idgen_snowflake_draw(snowflake, session, rules, marks, n, &call)) != OK)
 *			sleep, extend a mark, get a lease, or fail, as the status says;
 *		if (call.mark_due)
 *			have a worker extend the marks;
 */
#ifndef IDGEN_SNOWFLAKE_H
#define IDGEN_SNOWFLAKE_H

#include "core/clock.h"
#include "core/mark_state.h"

/* Shared by the whole server. */
typedef struct IdgenSnowflake
{
	IdgenWord word;      /* the last ID issued or passed over; IDGEN_NONE at first */
	IdgenAtomic pace_us; /* when a tick beyond max_drift may next be opened */
	IdgenAtomic min_term;
	IdgenAtomic scattered; /* the clock's last tick in which the sequence began anew */
	IdgenAtomic spread;    /* the shards of a draw that closed the word's tick, or 1 */
	IdgenClock clock;
} IdgenSnowflake;

/* Private to one process or thread; zero it to begin. */
typedef struct IdgenSnowflakeSession
{
	int64_t stamp;
	uint64_t base; /* the tick and node that this session has checked all the rules for */
	uint64_t keep; /* every bit but the sequence */
	uint64_t unit; /* one step of the sequence; 0 sends the next call the long way */
	uint64_t random;
	uint64_t skip_below;
	int64_t paced_until_us;
} IdgenSnowflakeSession;

/* One call, over all its tries; zero what is not set. */
typedef struct IdgenSnowflakeCall
{
	int64_t stamp; /* taken before the call; see idgen_system_stamp */
	int32_t shard; /* asks for id % shards == shard */
	int32_t shards;

	int64_t id;
	bool mark_due;   /* with IDGEN_OK: it is time to extend the marks in the background */
	int mark;        /* with IDGEN_NEED_MARK: which one */
	int64_t wait_us; /* with IDGEN_WAIT */
	IdgenTime now;
	int64_t behind_since_us;
	int64_t began_ms;
	int marks_asked;
} IdgenSnowflakeCall;

/* The arguments are idgen_clock_init's. */
extern void idgen_snowflake_init(IdgenSnowflake *snowflake, int64_t wall_ms, int64_t monotonic_us);

/* Never blocks.  Issues only at or below every one of the marks. */
extern IdgenStatus idgen_snowflake_draw(IdgenSnowflake *snowflake, IdgenSnowflakeSession *session,
										const IdgenSnowflakeRules *rules, IdgenMark *const *marks,
										int mark_count, IdgenSnowflakeCall *call);

/* The tick that follows `last`, the clock and the start of the lease, unless it has no ID. */
extern IdgenStatus idgen_snowflake_next_tick(const IdgenSnowflakeRules *rules, int64_t last,
											 int64_t now_ms, int64_t *tick);

/* The most shards that a layout can tell apart. */
extern int64_t idgen_snowflake_max_shards(const IdgenLayout *layout);

/* Later IDs exceed `past`.  Extend the marks afterwards, or a restart forgets it. */
extern IdgenStatus idgen_snowflake_advance(IdgenSnowflake *snowflake,
										   const IdgenSnowflakeRules *rules, int64_t past);

/* The same with no check, for an ID that this server's node id may already have issued. */
extern void idgen_snowflake_raise(IdgenSnowflake *snowflake, int64_t past);

/* The Unix time of the last ID, or INT64_MIN if there is none that the layout can hold. */
extern int64_t idgen_snowflake_last_ms(const IdgenSnowflake *snowflake, const IdgenLayout *layout);

/*
 * Ends the leases of terms up to `term`, even for draws under way.  Returns a
 * Unix time that no ID issued under them exceeds.
 */
extern int64_t idgen_snowflake_retire(IdgenSnowflake *snowflake, const IdgenLayout *layout,
									  int64_t term);

/* Not cryptographic: it only evens out the low bits. */
static inline uint64_t
idgen_snowflake_random(IdgenSnowflakeSession *session)
{
	session->random = session->random * UINT64_C(6364136223846793005) + 1;
	return session->random;
}

/* The fast path: the next ID of the tick that the session's last draw was in. */
static inline bool
idgen_snowflake_try(IdgenSnowflake *snowflake, IdgenSnowflakeSession *session, int64_t stamp,
					int64_t *id)
{
	uint64_t stride;

	if (stamp != session->stamp || session->unit == 0)
		return false;
	stride = session->unit << (session->random < session->skip_below);
	for (;;)
	{
		uint64_t last = (uint64_t) idgen_load(&snowflake->word.last);
		uint64_t next = last + stride;

		if (((last ^ session->base) | (next ^ session->base)) & session->keep)
			return false;
		if (idgen_cas(&snowflake->word.last, (int64_t) last, (int64_t) next))
		{
			idgen_snowflake_random(session);
			*id = (int64_t) next;
			return true;
		}
	}
}

#endif
