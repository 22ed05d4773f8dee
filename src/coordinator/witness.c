/*
 * witness.c
 *		The highest ID that a running server has had from each shared counter.
 *
 * In a new era the keeper reminds the coordinator of these.  So a narrow counter jumps from
 * the highest ID of any running server, and a new tag does not start a lost one afresh.
 */
#include "coordinator/witness.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct IdgenWitnessed
{
	struct IdgenWitnessed *next;
	IdgenTagRules rules;
	int64_t highest;
	char name[IDGEN_COUNTER_NAME_SIZE];
} IdgenWitnessed;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

bool
idgen_witness_note(IdgenWitness *witness, const IdgenCounterCall *call, int64_t highest)
{
	IdgenWitnessed **place = &witness->counters;
	IdgenWitnessed *counter;

	pthread_mutex_lock(&mutex);
	while (*place != NULL && strcmp((*place)->name, call->name) != 0)
		place = &(*place)->next;
	if (*place == NULL)
		*place = calloc(1, sizeof(IdgenWitnessed));
	if ((counter = *place) != NULL)
	{
		/* A counter keeps its rules for good, so one that has others was removed and made again. */
		if (idgen_counter_rules_equal(&counter->rules, &call->rules))
			highest = idgen_max(highest, counter->highest);
		*counter =
			(IdgenWitnessed){.next = counter->next, .rules = call->rules, .highest = highest};
		memcpy(counter->name, call->name, sizeof(counter->name));
	}
	pthread_mutex_unlock(&mutex);
	return counter != NULL;
}

bool
idgen_witness_recall(IdgenWitness *witness, int index, IdgenCounterCall *call)
{
	const IdgenWitnessed *counter;

	pthread_mutex_lock(&mutex);
	for (counter = witness->counters; counter != NULL && index > 0; index--)
		counter = counter->next;
	if (counter != NULL)
	{
		*call = (IdgenCounterCall){
			.action = IDGEN_COUNTER_REMIND, .rules = counter->rules, .reserved = counter->highest};
		memcpy(call->name, counter->name, sizeof(call->name));
	}
	pthread_mutex_unlock(&mutex);
	return counter != NULL;
}

void
idgen_witness_forget(IdgenWitness *witness)
{
	pthread_mutex_lock(&mutex);
	for (IdgenWitnessed *counter; (counter = witness->counters) != NULL; free(counter))
		witness->counters = counter->next;
	pthread_mutex_unlock(&mutex);
	idgen_store(&witness->health_number, 0);
}
