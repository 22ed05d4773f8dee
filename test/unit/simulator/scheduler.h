/*
 * scheduler.h
 *		Processes, time and chance, all decided by one seed.
 *
 * Processes are coroutines.  One runs until it sleeps or touches shared memory,
 * where the core's atomics give the scheduler the chance to run another.
 */
#ifndef IDGEN_SCHEDULER_H
#define IDGEN_SCHEDULER_H

#include <inttypes.h>
#include <setjmp.h>

#include "common.h"
#include "core/atomic.h"

#define MS INT64_C(1000)
#define SECOND INT64_C(1000000)
#define START_MS INT64_C(1790000000000) /* the Unix time at which each run begins */

typedef struct Process Process;

/* What happened, over all runs. */
typedef enum Count
{
	COUNT_SNOWFLAKES,
	COUNT_SEGMENTS,
	COUNT_SEQUENCE_VALUES,
	COUNT_UUIDS,
	COUNT_CLEAN_STOPS,
	COUNT_CRASHES,
	COUNT_POWER_LOSSES,
	COUNT_PROMOTIONS,
	COUNT_REWINDS,
	COUNT_OVERRUNS,
	COUNT_FORETOLD_REPEATS,
	COUNT_KILLS,
	COUNT_FREEZES,
	COUNT_CLOCK_FAULTS,
	COUNT_SLOW_OPERATIONS,
	COUNT_FAILED_OPERATIONS,
	COUNT_ABANDONED_OPERATIONS,
	COUNT_CHANGES,
	COUNT_CLONES,
	COUNT_OUTAGES,
	COUNT_WIPES,
	COUNT_LOST_MESSAGES,
	COUNT_LEASES,
	COUNT_GAP_CHECKS,
	COUNT_TIME_CHECKS,
	COUNTS
} Count;

typedef struct World
{
	int64_t now_us;    /* true time */
	int64_t tempo_us;  /* the usual pause between statements */
	bool healed;       /* no new fault begins */
	int freeze_one_in; /* accesses to shared memory; 0 for never */
	uint64_t random;
} World;

extern World world;
extern int64_t counts[COUNTS];
extern bool tracing;

/* Runs a scenario as the first process.  Returns NULL, or what went wrong. */
extern const char *simulate(void (*scenario)(void), uint64_t seed);
__attribute__((format(printf, 1, 2))) extern _Noreturn void violation(const char *format, ...);
__attribute__((format(printf, 1, 2))) extern void print_trace(const char *format, ...);
#define TRACE(...) (tracing ? print_trace(__VA_ARGS__) : (void) 0)

extern uint64_t random_bits(void);
extern int64_t below(int64_t bound);
extern bool one_in(int chances);        /* never, for 0 */
extern int64_t any_scale(int64_t most); /* 1 to most, each power of two as likely as another */
#define ANY_OF(...)                                                                                \
	((const int64_t[]){__VA_ARGS__}[below(LENGTH(((const int64_t[]){__VA_ARGS__})))])

/* A process belongs to a machine, or to none.  The handle is good until it ends. */
extern Process *spawn(void (*body)(void *), void *argument, void *machine);
extern Process *this_process(void);
extern void *this_machine(void);
extern void kill_process(Process *process);
extern void kill_machine(const void *machine);
extern void freeze_process(Process *process, int64_t for_us);
extern void freeze_machine(const void *machine, int64_t for_us);

/* Where an abandoned operation of this process jumps to, as PostgreSQL's errors do. */
extern jmp_buf *error_handler(void);

extern void sleep_us(int64_t us);
extern void pause_about(int64_t most_us); /* and tends to wake together with others */
extern void await(const void *event, int64_t timeout_us);
extern void announce(const void *event);

#endif
