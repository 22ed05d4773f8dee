/*
 * witness.h
 *		What a running server remembers of the shared counters that it has used.
 */
#ifndef IDGEN_WITNESS_H
#define IDGEN_WITNESS_H

#include <stddef.h>

#include "coordinator/counter.h"

/* All zero at first.  Any of a server's threads may call these functions. */
typedef struct IdgenWitness
{
	struct IdgenWitnessed *counters;
	size_t count;
	size_t next;   /* the counter to tell of next */
	size_t untold; /* how many are still to tell of, from that one on */
} IdgenWitness;

/* Notes that the call's counter has reached `highest`.  False if memory has run out. */
extern bool idgen_witness_note(IdgenWitness *witness, const IdgenCounterCall *call,
							   int64_t highest);

/* Makes every counter one that is still to tell of. */
extern void idgen_witness_summon(IdgenWitness *witness);

/* Fills in the name, `rules` and `reserved` of the next such counter, if there is one. */
extern bool idgen_witness_next(IdgenWitness *witness, IdgenCounterCall *call);

/* The coordinator has been told of that counter. */
extern void idgen_witness_told(IdgenWitness *witness);

extern void idgen_witness_forget(IdgenWitness *witness);

#endif
