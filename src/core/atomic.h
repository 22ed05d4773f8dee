/*
 * atomic.h
 *		The only way in which the core touches memory that callers share.
 *
 * Every operation is sequentially consistent and lock-free, so it works between
 * processes, and a caller that is frozen or killed blocks nobody.  A simulator
 * builds the core with IDGEN_SIMULATION and may switch callers before each one.
 */
#ifndef IDGEN_ATOMIC_H
#define IDGEN_ATOMIC_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "idgen needs lock-free 64-bit atomics");

#ifdef IDGEN_SIMULATION
extern void idgen_simulation_yield(void);
#else
#define idgen_simulation_yield() ((void) 0)
#endif

typedef _Atomic int64_t IdgenAtomic;

/* A word that every draw writes, kept off the cache lines of what draws only read. */
typedef struct IdgenWord
{
	char before[56];
	IdgenAtomic last;
	char after[56];
} IdgenWord;

static inline int64_t
idgen_load(const IdgenAtomic *word)
{
	idgen_simulation_yield();
	return atomic_load(word);
}

static inline void
idgen_store(IdgenAtomic *word, int64_t value)
{
	idgen_simulation_yield();
	atomic_store(word, value);
}

static inline bool
idgen_cas(IdgenAtomic *word, int64_t expected, int64_t value)
{
	idgen_simulation_yield();
	return atomic_compare_exchange_strong(word, &expected, value);
}

static inline void
idgen_add(IdgenAtomic *word, int64_t amount)
{
	idgen_simulation_yield();
	atomic_fetch_add(word, amount);
}

/* Makes the word at least `value`. */
static inline void
idgen_raise(IdgenAtomic *word, int64_t value)
{
	int64_t seen;

	do
		seen = idgen_load(word);
	while (seen < value && !idgen_cas(word, seen, value));
}

static inline int64_t
idgen_min(int64_t a, int64_t b)
{
	return a < b ? a : b;
}

static inline int64_t
idgen_max(int64_t a, int64_t b)
{
	return a > b ? a : b;
}

#endif
