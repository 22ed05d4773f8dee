/*
 * witness.c
 *		What a running server remembers of the shared counters that it has used.
 *
 * A tag's own proof of a loss lasts only until the counter has caught up with it,
 * and an idle tag never shows it.  So the keeper compares this memory with the
 * coordinator's records whenever the fleet has news of a loss, a failover or a repair.
 */
#include "coordinator/witness.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct IdgenWitnessed
{
	char name[IDGEN_COUNTER_NAME_SIZE];
	IdgenTagRules rules;
	int64_t highest;
} IdgenWitnessed;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static IdgenWitnessed *
find_or_add(IdgenWitness *witness, const IdgenCounterCall *call)
{
	IdgenWitnessed *counters = witness->counters;
	IdgenWitnessed *added;

	for (size_t i = 0; i < witness->count; i++)
		if (strcmp(counters[i].name, call->name) == 0)
			return &counters[i];
	if ((counters = realloc(counters, (witness->count + 1) * sizeof(*counters))) == NULL)
		return NULL;
	witness->counters = counters;
	added = &counters[witness->count++];
	*added = (IdgenWitnessed){.rules = call->rules, .highest = IDGEN_NONE};
	memcpy(added->name, call->name, sizeof(added->name));

	/* A round that is under way may have to pass the new one to reach the rest. */
	witness->untold += witness->untold > 0;
	return added;
}

/* A counter keeps its rules for good, so one that has others was removed and made again. */
static bool
is_same_counter(const IdgenTagRules *one, const IdgenTagRules *other)
{
	return one->start == other->start && one->increment == other->increment &&
		   one->max_value == other->max_value;
}

bool
idgen_witness_note(IdgenWitness *witness, const IdgenCounterCall *call, int64_t highest)
{
	IdgenWitnessed *counter;

	pthread_mutex_lock(&mutex);
	if ((counter = find_or_add(witness, call)) != NULL)
	{
		if (is_same_counter(&counter->rules, &call->rules))
			highest = idgen_max(highest, counter->highest);
		counter->rules = call->rules;
		counter->highest = highest;
	}
	pthread_mutex_unlock(&mutex);
	return counter != NULL;
}

void
idgen_witness_summon(IdgenWitness *witness)
{
	pthread_mutex_lock(&mutex);
	witness->untold = witness->count;
	pthread_mutex_unlock(&mutex);
}

bool
idgen_witness_next(IdgenWitness *witness, IdgenCounterCall *call)
{
	bool found;

	pthread_mutex_lock(&mutex);
	found = witness->untold > 0;
	if (found)
	{
		const IdgenWitnessed *counter = &witness->counters[witness->next];

		*call = (IdgenCounterCall){.rules = counter->rules, .reserved = counter->highest};
		memcpy(call->name, counter->name, sizeof(call->name));
	}
	pthread_mutex_unlock(&mutex);
	return found;
}

void
idgen_witness_told(IdgenWitness *witness)
{
	pthread_mutex_lock(&mutex);
	witness->next = (witness->next + 1) % witness->count;
	witness->untold--;
	pthread_mutex_unlock(&mutex);
}

void
idgen_witness_forget(IdgenWitness *witness)
{
	pthread_mutex_lock(&mutex);
	free(witness->counters);
	*witness = (IdgenWitness){0};
	pthread_mutex_unlock(&mutex);
}
