/*
 * status.c
 *		What each status means, in the words that every server's errors use.
 */
#include "core/status.h"

const char *
idgen_status_message(IdgenStatus status)
{
	static const char *const messages[] = {
		[IDGEN_OK] = "no error",
		[IDGEN_WAIT] = "snowflakes are waiting for the clock",
		[IDGEN_NEED_MARK] = "the snowflake mark must be extended",
		[IDGEN_NEED_LEASE] = "no lease of a node id covers the next snowflake",
		[IDGEN_STORE_FAILED] = "could not make a reservation durable",
		[IDGEN_NO_RANDOMNESS] = "could not generate random values",
		[IDGEN_CLOCK_ROLLED_BACK] = "the clock has moved backwards",
		[IDGEN_BEFORE_EPOCH] = "the clock is before the epoch of the snowflake layout",
		[IDGEN_LAYOUT_ENDED] = "the snowflake layout has reached the end of its time",
		[IDGEN_LAYOUT_BEHIND] = "the snowflake layout would give IDs below those already issued",
		[IDGEN_BAD_SHARDS] = "shard or number of shards is out of range",
		[IDGEN_RANGE_ENDED] = "the tag has reached the end of its range",
		[IDGEN_COUNTER_LOST] = "the shared counter is below IDs that were already issued",
		[IDGEN_MARK_TOO_FAR] = "this database's snowflake mark is too far in the future",
	};

	return messages[status];
}
