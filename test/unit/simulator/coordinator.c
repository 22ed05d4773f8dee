/*
 * coordinator.c
 *		A coordinator, and the network between it and the servers.
 *
 * A request or its answer can be lost, and a write that its sender has given up
 * on can still arrive much later.
 */
#include "simulator/coordinator.h"

#include <string.h>

#include "simulator/server.h"

#define MAX_NODES 1024
#define MAX_LATE_WRITES 16
#define TIMEOUT_US (3 * SECOND)

enum
{
	FLEET_RECORD,
	COUNTER_RECORD,
	MADE_RECORD,
	NODE_RECORDS
};

typedef struct Swap
{
	IdgenRecord *record; /* NULL while a late write's slot is free */
	IdgenRecord found;
	IdgenRecord next;
} Swap;

Coordinator coordinator;

static IdgenRecord records[NODE_RECORDS + MAX_NODES];
static Swap late_writes[MAX_LATE_WRITES];
static int64_t highest_counter;

/* The scenarios share one counter, so a key's kind tells its record. */
static IdgenRecord *
find(const char *key)
{
	if (strncmp(key, "node.", 5) == 0)
		return &records[NODE_RECORDS + strtol(key + 5, NULL, 10) % MAX_NODES];
	if (strncmp(key, "counter.", 8) == 0)
		return &records[COUNTER_RECORD];
	if (strncmp(key, "made.", 5) == 0)
		return &records[MADE_RECORD];
	if (strcmp(key, "fleet") != 0)
		violation("the simulated coordinator does not know the key %s", key);
	return &records[FLEET_RECORD];
}

/* Carries one message, either way. */
static bool
travels(IdgenProblem *problem)
{
	const Server *server = this_machine();

	sleep_us(any_scale(coordinator.latency_us));
	if (world.now_us >= coordinator.down_until_us &&
		world.now_us >= server->membership->cut_off_until_us &&
		(world.healed || !one_in(coordinator.lose_one_in)))
		return true;
	counts[COUNT_LOST_MESSAGES]++;
	sleep_us(one_in(2) ? TIMEOUT_US : MS);
	return idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "No answer.");
}

static void
note_write(IdgenRecord *record)
{
	coordinator.records += !record->exists;
	record->exists = true;
	record->version++;
	if (record == &records[COUNTER_RECORD])
		highest_counter = idgen_max(highest_counter, record->number);
	TRACE("record %d becomes %" PRId64 " %s", (int) (record - records) - NODE_RECORDS,
		  record->number, record->text);
}

static bool
apply(const Swap *swap)
{
	IdgenRecord *record = swap->record;
	const IdgenRecord *found = &swap->found;

	coordinator.writes++;
	if (record->exists != found->exists)
		return false;
	if (record->exists &&
		(coordinator.compares_versions
			 ? record->version != found->version
			 : record->number != found->number || strcmp(record->text, found->text) != 0))
		return false;
	record->number = swap->next.number;
	memcpy(record->text, swap->next.text, sizeof(record->text));
	note_write(record);
	return true;
}

static void
arrive_late(void *argument)
{
	Swap *swap = argument;

	sleep_us(any_scale(10 * SECOND) + below(SECOND));
	if (world.now_us >= coordinator.down_until_us)
		apply(swap);
	swap->record = NULL;
}

static bool
backend_time(void *context, int64_t *now_ms, IdgenProblem *problem)
{
	(void) context;
	if (!travels(problem))
		return false;
	coordinator.reads++;
	*now_ms = START_MS + world.now_us / MS + coordinator.clock_offset_ms;
	return travels(problem);
}

static bool
backend_get(void *context, const char *key, IdgenRecord *record, IdgenProblem *problem)
{
	(void) context;
	if (!travels(problem))
		return false;
	coordinator.reads++;
	*record = *find(key);
	return travels(problem);
}

static bool
backend_swap(void *context, const char *key, const IdgenRecord *found, const IdgenRecord *next,
			 bool *swapped, IdgenProblem *problem)
{
	Swap swap = {find(key), *found, *next};
	Swap *late = &late_writes[below(MAX_LATE_WRITES)];

	(void) context;
	if (!travels(problem))
	{
		if (late->record == NULL && one_in(2))
		{
			*late = swap;
			spawn(arrive_late, late, &coordinator);
		}
		return false;
	}
	*swapped = apply(&swap);
	return travels(problem);
}

static bool
backend_add(void *context, const char *key, IdgenAddition *addition, IdgenProblem *problem)
{
	IdgenRecord *record = find(key);

	(void) context;
	if (!travels(problem))
		return false;
	coordinator.writes++;
	addition->added = record->exists && strcmp(record->text, addition->text) == 0 &&
					  record->number >= addition->min && record->number <= addition->max;
	if (addition->added)
	{
		addition->sum = record->number += addition->amount;
		note_write(record);
	}
	return travels(problem);
}

void
coordinator_wipe(void)
{
	for (int i = 0; coordinator.records > 0; i++)
	{
		coordinator.records -= records[i].exists;
		records[i] = (IdgenRecord){0};
	}
	kill_machine(&coordinator);
	for (int i = 0; i < MAX_LATE_WRITES; i++)
		late_writes[i].record = NULL;
}

void
coordinator_create(void)
{
	coordinator_wipe();
	highest_counter = IDGEN_NONE;
	coordinator = (Coordinator){.backend = {NULL, backend_time, backend_get, backend_swap, NULL},
								.compares_versions = one_in(3),
								.latency_us = MS};
	if (!coordinator.compares_versions && one_in(2))
		coordinator.backend.add = backend_add;
}

int64_t
coordinator_highest_counter(void)
{
	return highest_counter;
}
