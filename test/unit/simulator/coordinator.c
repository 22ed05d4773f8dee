/*
 * coordinator.c
 *		A coordinator, and the network between it and the servers.
 *
 * A request or its answer can be lost, and a write that its sender has given up
 * on can still arrive much later.  A pair replicates asynchronously: it can fail
 * over to a replica that lacks the last writes, and have two primaries for a while.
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
	HEALTH_RECORD,
	STAMP_RECORD,
	NODE_RECORDS
};

typedef struct Instance
{
	IdgenRecord records[NODE_RECORDS + MAX_NODES];
	IdgenPrimary self;
} Instance;

typedef enum Replication
{
	FOLLOWING,
	LAGGING, /* attached, and gets nothing */
	DETACHED,
	OLD_PRIMARY_DEAD,
	SPLIT
} Replication;

typedef struct Swap
{
	Instance *instance;
	int64_t history;
	IdgenRecord *record; /* NULL while a late write's slot is free */
	IdgenRecord found;
	IdgenRecord next;
} Swap;

Coordinator coordinator;

static Instance instances[2];
static Instance *primary = &instances[0];
static Instance *other = &instances[1];
static Replication replication;
static uint64_t on_old_side; /* a bit for each server, by its number */
static int64_t last_write;
static int64_t replicated; /* the last write that the replica has */
static int64_t last_id;    /* of processes and histories */
static Swap late_writes[MAX_LATE_WRITES];
static IdgenRecord backup[NODE_RECORDS + MAX_NODES];

/* The scenarios share one counter, so a key's kind tells its record. */
static IdgenRecord *
find(Instance *instance, const char *key)
{
	IdgenRecord *records = instance->records;

	if (strncmp(key, "node.", 5) == 0)
		return &records[NODE_RECORDS + strtol(key + 5, NULL, 10) % MAX_NODES];
	if (strncmp(key, "counter.", 8) == 0)
		return &records[COUNTER_RECORD];
	if (strncmp(key, "made.", 5) == 0)
		return &records[MADE_RECORD];
	if (strncmp(key, "bound.", 6) == 0)
		return &records[STAMP_RECORD];
	if (strcmp(key, "health") == 0)
		return &records[HEALTH_RECORD];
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

static Instance *
reached(void)
{
	const Server *server = this_machine();

	return replication == SPLIT && (on_old_side >> server->number % 64 & 1) ? other : primary;
}

static int
attached(const Instance *instance)
{
	return coordinator.has_replica && instance == primary && replication <= LAGGING;
}

/* Carries a request to the instance that the connection last described. */
static Instance *
arrives(const Connection *connection, IdgenProblem *problem)
{
	const IdgenPrimary *described = &connection->described;

	if (!travels(problem))
		return NULL;
	if (described->process == 0 || (described->process == reached()->self.process &&
									described->history == reached()->self.history))
		return reached();
	idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "Another primary.");
	return NULL;
}

static void
note_write(Instance *instance, IdgenRecord *record)
{
	int place = (int) (record - instance->records);

	coordinator.records += !record->exists;
	record->exists = true;
	record->version++;
	last_write++;
	if (attached(instance) && replication == FOLLOWING)
	{
		other->records[place] = *record;
		replicated = last_write;
	}
	TRACE("record %d of instance %d becomes %" PRId64 " %s", place - NODE_RECORDS,
		  (int) (instance - instances), record->number, record->text);
}

/* Answers a write that has just been made, once the replica has it if that is called for. */
static bool
acknowledge(const Instance *instance, IdgenProblem *problem)
{
	int needed = coordinator.required == ALL_ATTACHED ? attached(instance) : coordinator.required;

	if (needed == 0 || replicated == last_write)
		return travels(problem);
	sleep_us(SECOND);
	return idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "The replica did not confirm.");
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
	note_write(swap->instance, record);
	return true;
}

static void
arrive_late(void *argument)
{
	Swap *swap = argument;

	sleep_us(any_scale(10 * SECOND) + below(SECOND));
	if (world.now_us >= coordinator.down_until_us && swap->instance->self.history == swap->history)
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
	Instance *instance = arrives(context, problem);

	if (instance == NULL)
		return false;
	coordinator.reads++;
	*record = *find(instance, key);
	return travels(problem);
}

static bool
backend_swap(void *context, const char *key, const IdgenRecord *found, const IdgenRecord *next,
			 bool *swapped, IdgenProblem *problem)
{
	Connection *connection = context;
	Instance *instance = arrives(connection, problem);
	Swap swap = {reached(), connection->described.history, find(reached(), key), *found, *next};
	Swap *late = &late_writes[below(MAX_LATE_WRITES)];

	if (instance == NULL)
	{
		if (late->record == NULL && one_in(2))
		{
			*late = swap;
			spawn(arrive_late, late, &coordinator);
		}
		return false;
	}
	*swapped = apply(&swap);
	return *swapped ? acknowledge(instance, problem) : travels(problem);
}

static bool
backend_add(void *context, const char *key, IdgenAddition *addition, IdgenProblem *problem)
{
	Instance *instance = arrives(context, problem);
	IdgenRecord *record;

	if (instance == NULL)
		return false;
	record = find(instance, key);
	coordinator.writes++;
	addition->added = record->exists && strcmp(record->text, addition->text) == 0 &&
					  record->number >= addition->min && record->number <= addition->max;
	if (!addition->added)
		return travels(problem);
	addition->sum = record->number += addition->amount;
	note_write(instance, record);
	return acknowledge(instance, problem);
}

static bool
backend_describe(void *context, IdgenPrimary *described, IdgenProblem *problem)
{
	Connection *connection = context;

	if (!travels(problem))
		return false;
	*described = reached()->self;
	described->replicas = attached(reached());
	connection->described = *described;
	idgen_counter_cache_follow(&connection->cache, described);
	return travels(problem);
}

const IdgenBackend *
coordinator_connect(Connection *connection, IdgenWitness *witness)
{
	*connection = (Connection){.backend = {connection, backend_time, backend_get, backend_swap,
										   coordinator.adds ? backend_add : NULL,
										   coordinator.compares_versions ? NULL : backend_describe,
										   &server_host, &connection->cache, witness, 0}};
	return &connection->backend;
}

/* The replica takes a copy of all that the primary has. */
static void
follow(void)
{
	memcpy(other->records, primary->records, sizeof(other->records));
	other->self.history = 0;
	replicated = last_write;
	replication = FOLLOWING;
}

/*
 * Two primaries that both take writes keep apart by the parity of their eras.  So the
 * old one must know that it has a replica, and the replica must have the old one's era.
 */
static bool
can_split(void)
{
	const char *health = primary->records[HEALTH_RECORD].text;
	const char *copy = other->records[HEALTH_RECORD].text;
	const char *end = strstr(health, " replicas=1 ");
	char history[40];

	(void) snprintf(history, sizeof(history), " history=%" PRId64 " ", primary->self.history);
	return coordinator.required != ALL_ATTACHED ||
		   (strstr(health, history) != NULL && end != NULL &&
			strncmp(health, copy, (size_t) (end - health) + 1) == 0);
}

void
coordinator_disturb_replica(void)
{
	if (replication > DETACHED)
		return;
	if (replication != FOLLOWING && one_in(3))
		follow();
	else
		replication = replication == FOLLOWING && one_in(2) ? LAGGING : DETACHED;
	TRACE("the replica is %s", replication == FOLLOWING ? "following"
							   : replication == LAGGING ? "lagging"
														: "detached");
}

void
coordinator_fail_over(bool old_primary_lives)
{
	Instance *old = primary;
	bool splits = old_primary_lives && can_split();

	if (replication > DETACHED)
		return;
	TRACE("the replica is promoted, and lacks %" PRId64 " writes", last_write - replicated);
	counts[COUNT_PROMOTIONS]++;
	primary = other;
	other = old;
	primary->self.history = ++last_id;
	primary->self.history_tells = true;
	replication = splits ? SPLIT : OLD_PRIMARY_DEAD;
	on_old_side = random_bits();
}

void
coordinator_restart_old_primary(void)
{
	if (replication != SPLIT)
		return;
	TRACE("the old primary restarts as a primary");
	other->self = (IdgenPrimary){.process = ++last_id, .is_durable = true};
	other->self.history = ++last_id;
}

void
coordinator_rejoin(void)
{
	TRACE("the pair is whole again");
	follow();
}

static void
drop_late_writes(void)
{
	kill_machine(&coordinator);
	for (int i = 0; i < MAX_LATE_WRITES; i++)
		late_writes[i].record = NULL;
}

void
coordinator_wipe(void)
{
	for (int i = 0; i < NODE_RECORDS + MAX_NODES; i++)
		if (primary->records[i].version != 0 || other->records[i].version != 0)
			primary->records[i] = other->records[i] = (IdgenRecord){0};
	coordinator.records = 0;
	drop_late_writes();
}

int64_t
coordinator_back_up(void)
{
	memcpy(backup, primary->records, sizeof(backup));
	return backup[HEALTH_RECORD].number;
}

void
coordinator_restore(bool is_durable)
{
	memcpy(primary->records, backup, sizeof(backup));
	primary->self.process = ++last_id;
	primary->self.is_durable = is_durable;
	drop_late_writes();
}

void
coordinator_create(bool has_replica)
{
	coordinator_wipe();
	coordinator = (Coordinator){.compares_versions = !has_replica && one_in(3),
								.latency_us = MS,
								.has_replica = has_replica};
	coordinator.adds = !coordinator.compares_versions && one_in(2);
	if (has_replica)
		coordinator.required = one_in(3) ? 1 : ALL_ATTACHED;
	primary->self = (IdgenPrimary){.process = 1, .history = has_replica, .is_durable = true};
	other->self = (IdgenPrimary){.process = 2, .is_durable = true};
	last_id = 2;
	last_write = replicated = 0;
	replication = FOLLOWING;
}
