/*
 * host.c
 *		The operating system's clocks.
 */
#include "core/host.h"

static int64_t
read_us(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (int64_t) now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t
idgen_system_wall_ms(void)
{
	return read_us(CLOCK_REALTIME) / 1000;
}

int64_t
idgen_system_monotonic_us(void)
{
	/* Time spent suspended must count: it is no jump of the clock, and leases run out in it. */
#ifdef CLOCK_BOOTTIME
	return read_us(CLOCK_BOOTTIME);
#else
	return read_us(CLOCK_MONOTONIC);
#endif
}
