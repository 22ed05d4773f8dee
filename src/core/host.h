/*
 * host.h
 *		The clocks and the randomness that a server, or a simulator, hands to the core.
 */
#ifndef IDGEN_HOST_H
#define IDGEN_HOST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

typedef enum IdgenClockEvent
{
	IDGEN_CLOCK_ROLLBACK,
	IDGEN_CLOCK_JUMP
} IdgenClockEvent;

typedef struct IdgenHost
{
	int64_t (*wall_ms)(void);                 /* Unix time; may step either way */
	int64_t (*monotonic_us)(void);            /* positive, the same for all callers, never steps */
	bool (*random)(void *bytes, size_t size); /* a CSPRNG */
	void (*report)(IdgenClockEvent event, int64_t by_ms); /* once for each event */
} IdgenHost;

/* The operating system's clocks, for a real server's IdgenHost. */
extern int64_t idgen_system_wall_ms(void);
extern int64_t idgen_system_monotonic_us(void);

/*
 * A fast path does not tell the time.  It is given a stamp, and trusts its last
 * reading of the clock for as long as the stamp stays the same.  This one
 * changes with each tick of the kernel (1 to 10 ms) and costs a few
 * nanoseconds.  A server adds the start of the statement to it.
 */
static inline int64_t
idgen_system_stamp(void)
{
	struct timespec now;

#ifdef CLOCK_REALTIME_COARSE
	clock_gettime(CLOCK_REALTIME_COARSE, &now);
	return (int64_t) (uint32_t) now.tv_sec << 30 | now.tv_nsec;
#else
	clock_gettime(CLOCK_REALTIME, &now);
	return (int64_t) now.tv_sec * 1000 + now.tv_nsec / 1000000;
#endif
}

#endif
