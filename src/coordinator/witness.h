/*
 * witness.h
 *		What a server remembers of its coordinator, by which it notices and limits a loss.
 */
#ifndef IDGEN_WITNESS_H
#define IDGEN_WITNESS_H

#include "coordinator/counter.h"

/* All zero at first.  Any of a server's threads may use it. */
typedef struct IdgenWitness
{
	IdgenAtomic is_recalled;   /* the keeper has added what the server's last run knew */
	IdgenAtomic place;         /* of the back end that the rest is true of, */
	IdgenAtomic fleet;         /* and the id of the fleet there, or 0 */
	IdgenAtomic health_number; /* the highest that the record "health" was seen to have */
	IdgenAtomic owes_write;    /* it has taken a batch without raising that number */
	struct IdgenWitnessed *counters;
} IdgenWitness;

/* Notes that the call's counter has reached `highest`.  False if memory has run out. */
extern bool idgen_witness_note(IdgenWitness *witness, const IdgenCounterCall *call,
							   int64_t highest);

/* Makes the call that reminds the coordinator of the counter with this index, if there is one. */
extern bool idgen_witness_recall(IdgenWitness *witness, int index, IdgenCounterCall *call);

extern void idgen_witness_forget(IdgenWitness *witness);

#endif
