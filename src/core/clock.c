/*
 * clock.c
 *		The time that a server believes, whatever is done to its wall clock.
 *
 * Uniqueness never rests on this file: a wrong reading only puts a wrong time
 * into an ID.
 */
#include "core/clock.h"

static void
start_from(IdgenClock *clock, int64_t wall_ms, int64_t monotonic_us)
{
	int64_t offset_ms = wall_ms - monotonic_us / 1000;

	idgen_store(&clock->offset_ms, offset_ms);
	idgen_store(&clock->max_offset_ms, offset_ms);
	idgen_store(&clock->last_ms, 0);
	idgen_store(&clock->high_ms, 0);
	idgen_store(&clock->jumped, false);
}

void
idgen_clock_init(IdgenClock *clock, int64_t wall_ms, int64_t monotonic_us)
{
	start_from(clock, wall_ms, monotonic_us);
	idgen_store(&clock->rollbacks, 0);
	idgen_store(&clock->jumps, 0);
}

void
idgen_clock_believe(IdgenClock *clock, const IdgenHost *host)
{
	/* In this order a pause between the readings cannot make the next one look like a jump. */
	int64_t monotonic_us = host->monotonic_us();

	start_from(clock, host->wall_ms(), monotonic_us);
}

IdgenTime
idgen_clock_read(IdgenClock *clock, const IdgenHost *host, int64_t max_jump_ms)
{
	/*
	 * Earlier readings first, then the wall clock, then the monotonic one: a
	 * pause anywhere in between looks like neither a rollback nor a jump.
	 */
	int64_t last_ms = idgen_load(&clock->last_ms);
	int64_t high_ms = idgen_load(&clock->high_ms);
	int64_t wall_ms = host->wall_ms();
	IdgenTime now = {.ms = wall_ms, .monotonic_us = host->monotonic_us()};
	int64_t offset_ms = wall_ms - now.monotonic_us / 1000;

	/* Measured from the highest offset, the end of a long rollback is no jump. */
	if (offset_ms - idgen_load(&clock->max_offset_ms) > max_jump_ms)
	{
		now.ms = idgen_load(&clock->offset_ms) + now.monotonic_us / 1000;
		if (!idgen_load(&clock->jumped) && idgen_cas(&clock->jumped, false, true))
		{
			idgen_add(&clock->jumps, 1);
			host->report(IDGEN_CLOCK_JUMP, wall_ms - now.ms);
		}
		return now;
	}

	/* One caller records each change, so a step back is counted once. */
	if (wall_ms != last_ms && idgen_cas(&clock->last_ms, last_ms, wall_ms))
	{
		idgen_store(&clock->offset_ms, offset_ms);
		idgen_raise(&clock->max_offset_ms, offset_ms);
		idgen_raise(&clock->high_ms, wall_ms);
		idgen_store(&clock->jumped, false);
		if (wall_ms < last_ms)
		{
			idgen_add(&clock->rollbacks, 1);
			host->report(IDGEN_CLOCK_ROLLBACK, last_ms - wall_ms);
		}
	}
	now.behind_ms = idgen_max(high_ms - wall_ms, 0);
	return now;
}
