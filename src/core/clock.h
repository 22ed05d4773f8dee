/*
 * clock.h
 *		The time that a server believes, whatever is done to its wall clock.
 */
#ifndef IDGEN_CLOCK_H
#define IDGEN_CLOCK_H

#include "core/atomic.h"
#include "core/host.h"

/* Shared by the whole server.  An offset is the wall clock less the monotonic one. */
typedef struct IdgenClock
{
	IdgenAtomic last_ms;       /* the most recent reading that was believed */
	IdgenAtomic high_ms;       /* the highest one */
	IdgenAtomic offset_ms;     /* at the most recent one */
	IdgenAtomic max_offset_ms; /* the highest offset that was believed */
	IdgenAtomic jumped;        /* whether the wall clock is being disbelieved */
	IdgenAtomic rollbacks;
	IdgenAtomic jumps;
} IdgenClock;

typedef struct IdgenTime
{
	int64_t ms;        /* the believed Unix time */
	int64_t behind_ms; /* how far that is below an earlier reading; 0 unless rolled back */
	int64_t monotonic_us;
} IdgenTime;

/* Starts from a moment at which both clocks are known, ideally the server's start. */
extern void idgen_clock_init(IdgenClock *clock, int64_t wall_ms, int64_t monotonic_us);

extern IdgenTime idgen_clock_read(IdgenClock *clock, const IdgenHost *host, int64_t max_jump_ms);

/* Takes the wall clock as it stands for the truth, ending any jump or rollback. */
extern void idgen_clock_believe(IdgenClock *clock, const IdgenHost *host);

#endif
