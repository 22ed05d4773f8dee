/*
 * counter.c
 *		Shared counters: one range of IDs that the tags of many servers take batches from.
 *
 * The invariant: the record's number is the last ID handed out, and a batch is
 * handed out only by the one atomic write that raises the number over it.
 *
 * In each new era (health.c) the counter jumps once, in three writes: it is flagged, which
 * stops all batches; a second record notes the era; and one write makes the jump and clears
 * the flag.  Before that last one, the running servers raise it to the IDs that they had.  Only
 * an allocation jumps, since until then its tag may lack the columns that decide the room.
 *
 * A read can show a write that no replica has yet.  So a call that must leave the
 * counter in some state succeeds only by a write of its own, even of the same value.
 */
#include "coordinator/counter.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

#include "coordinator/fleet.h"
#include "coordinator/record.h"
#include "coordinator/witness.h"

/* Well under IDGEN_WATCH_MS, in which a server learns of a loss anyway. */
#define CACHE_US 200000

/* The flag of a counter that is due to jump. */
enum
{
	LOST = 1,
	MAYBE_LOST = 2
};

typedef struct Counter
{
	int64_t start;
	int64_t increment;
	int64_t max_value;
	int64_t lost;
} Counter;

#define COUNTER_FIELDS(counter)                                                                    \
	((const IdgenField[]){{"start", &(counter).start},                                             \
						  {"increment", &(counter).increment},                                     \
						  {"max_value", &(counter).max_value},                                     \
						  {"lost", &(counter).lost},                                               \
						  {NULL, NULL}})

/* The values of the health record that a counter was last flagged for. */
typedef struct Stamp
{
	int64_t unused;
	int64_t era;
	int64_t set_back;
	IdgenRecord record;
} Stamp;

#define STAMP_FIELDS(stamp)                                                                        \
	((const IdgenField[]){{"confirmed", &(stamp).unused},                                          \
						  {"era", &(stamp).era},                                                   \
						  {"stopped", &(stamp).set_back},                                          \
						  {NULL, NULL}})

/* What one try at a call has read. */
typedef struct Attempt
{
	const IdgenBackend *backend;
	IdgenCounterCall *call;
	const char *key;
	IdgenHealth health;
	Stamp stamp;
	IdgenRecord record;
	Counter counter;
} Attempt;

static const IdgenField no_fields[] = {{NULL, NULL}};

/* Escaped, a name means nothing to any back end, whatever its encoding or path syntax. */
static void
make_key(const char *kind, const char *name, char key[IDGEN_KEY_SIZE])
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
	size_t length = (size_t) snprintf(key, IDGEN_KEY_SIZE, "%s.", kind);

	for (; *name != '\0'; name++)
		length += (size_t) snprintf(key + length, IDGEN_KEY_SIZE - length,
									strchr(plain, *name) ? "%c" : "%%%02X", (unsigned char) *name);
}

static Counter
counter_of(const IdgenTagRules *rules)
{
	return (Counter){rules->start, rules->increment, rules->max_value, false};
}

/* The last of the counter's IDs that does not exceed `id`. */
static int64_t
round_down(const IdgenTagRules *rules, int64_t id)
{
	id = idgen_min(id, rules->max_value);
	return id < rules->start ? IDGEN_NONE : id - (id - rules->start) % rules->increment;
}

/* The usual allocation, in one round trip.  Every other case is left to a swap. */
static bool
try_add(const IdgenBackend *backend, const char *key, IdgenCounterCall *call, bool *added)
{
	const IdgenTagRules *rules = &call->rules;
	Counter counter = counter_of(rules);
	char text[IDGEN_RECORD_TEXT_SIZE];
	IdgenAddition addition = {.text = text, .amount = (int64_t) call->count * rules->increment};

	addition.min = idgen_max(round_down(rules, call->reserved), rules->start);
	addition.max = rules->max_value - addition.amount;
	if (backend->add == NULL || addition.max < addition.min)
		return true;
	idgen_fields_format(COUNTER_FIELDS(counter), text);
	if (!backend->add(backend->context, key, &addition, &call->problem))
		return false;
	*added = addition.added;
	if (addition.added)
		call->batch = (IdgenBatch){addition.sum - addition.amount + rules->increment, addition.sum,
								   rules->increment};
	return true;
}

/*
 * Another record says that the counter was once made, so that a new tag does
 * not start an evicted one afresh.  Tells whether it is there, and may add it.
 */
static bool
find_trace(const IdgenBackend *backend, IdgenCounterCall *call, bool leave, bool *found)
{
	char key[IDGEN_KEY_SIZE];
	IdgenRecord record;
	bool swapped = false;

	make_key("made", call->name, key);
	for (int tries = 0; !swapped; tries++)
	{
		if (tries == IDGEN_SWAP_TRIES)
			return idgen_record_contended(key, &call->problem);
		if (!idgen_record_get(backend, key, &record, no_fields, &call->problem))
			return false;
		*found = record.exists;
		if (!leave)
			break;
		if (!idgen_record_swap(backend, key, &record, no_fields, 0, &swapped, &call->problem))
			return false;
	}
	return true;
}

static bool
read_stamp(Attempt *attempt)
{
	IdgenCounterCall *call = attempt->call;
	char key[IDGEN_KEY_SIZE];

	make_key("bound", call->name, key);
	attempt->stamp = (Stamp){.unused = IDGEN_NONE};
	return idgen_health_read(attempt->backend, &attempt->health, &call->problem) &&
		   idgen_record_get(attempt->backend, key, &attempt->stamp.record,
							STAMP_FIELDS(attempt->stamp), &call->problem);
}

static bool
is_stamped(const Attempt *attempt)
{
	return attempt->stamp.era == attempt->health.era &&
		   attempt->stamp.set_back == attempt->health.set_back;
}

static bool
write_stamp(Attempt *attempt)
{
	Stamp *stamp = &attempt->stamp;
	char key[IDGEN_KEY_SIZE];

	make_key("bound", attempt->call->name, key);
	stamp->era = attempt->health.era;
	stamp->set_back = attempt->health.set_back;
	return idgen_record_swap(attempt->backend, key, &stamp->record, STAMP_FIELDS(*stamp),
							 stamp->record.exists ? stamp->record.number : IDGEN_NONE, &(bool){0},
							 &attempt->call->problem);
}

static bool
read_counter(Attempt *attempt)
{
	IdgenCounterCall *call = attempt->call;
	const Counter *counter = &attempt->counter;
	const IdgenTagRules *rules = &call->rules;

	attempt->counter = counter_of(rules);
	if (!idgen_record_get(attempt->backend, attempt->key, &attempt->record,
						  COUNTER_FIELDS(attempt->counter), &call->problem))
		return false;
	if (counter->start != rules->start || counter->increment != rules->increment ||
		counter->max_value != rules->max_value)
		return idgen_problem(&call->problem, IDGEN_FLEET_COUNTER_DIFFERS,
							 "The counter has start %" PRId64 ", increment %" PRId64
							 " and max_value %" PRId64 ".",
							 counter->start, counter->increment, counter->max_value);
	return true;
}

static bool
swap_counter(Attempt *attempt, int64_t last, bool *swapped)
{
	return idgen_record_swap(attempt->backend, attempt->key, &attempt->record,
							 COUNTER_FIELDS(attempt->counter), last, swapped,
							 &attempt->call->problem);
}

/* A counter that is new within a lease of a loss may be one that was lost, so it jumps too. */
static bool
make_counter(Attempt *attempt)
{
	IdgenProblem *problem = &attempt->call->problem;
	bool is_recent;
	IdgenFleet fleet;

	if (!is_stamped(attempt))
		return write_stamp(attempt);
	if (!idgen_fleet_read(attempt->backend, &fleet, problem) ||
		!idgen_health_is_recent(attempt->backend, &attempt->health,
								idgen_max(fleet.ttl, IDGEN_NEWS_MS), &is_recent, problem))
		return false;
	attempt->counter.lost = is_recent ? MAYBE_LOST : 0;
	return swap_counter(attempt, attempt->call->last, &(bool){0});
}

/* Writes the flag and the highest ID known, and then the stamp. */
static bool
flag_counter(Attempt *attempt)
{
	Attempt again = *attempt;
	bool swapped;

	/* If another server has stamped it meanwhile, the counter that we read may have jumped. */
	if (!read_stamp(&again))
		return false;
	if (strcmp(again.stamp.record.text, attempt->stamp.record.text) != 0 ||
		again.health.era != attempt->health.era ||
		again.health.set_back != attempt->health.set_back)
		return true;
	return swap_counter(attempt, attempt->call->last, &swapped) &&
		   (!swapped || is_stamped(attempt) || write_stamp(attempt));
}

/*
 * After a certain loss, a jump must at least clear the two batches that a stopped server can
 * have had.  If it does not, only an operator knows where to go on.
 */
static bool
check_room(const Attempt *attempt)
{
	IdgenCounterCall *call = attempt->call;
	IdgenJumpRules *room = &call->room;
	int64_t least;

	if (room->increment == 0)
		return idgen_problem(&call->problem, IDGEN_FLEET_NEEDS_ROOM, "The counter is due to jump.");

	/* Servers may set different margins, and those describe their own standbys. */
	room->margin = IDGEN_MARGIN_UNSET;
	least = idgen_least_jump(room, call->last) - idgen_jump_start(room, call->last);
	return attempt->counter.lost != LOST ||
		   least / room->increment >= 2 * (int64_t) call->rules.max_step ||
		   idgen_problem(&call->problem, IDGEN_FLEET_COUNTER_LOST,
						 "It has too little room to jump, and IDs up to at least %" PRId64
						 " had been reserved.",
						 idgen_max(call->last, 0));
}

/* Raises call->last by a jump. */
static bool
find_landing(const Attempt *attempt)
{
	IdgenCounterCall *call = attempt->call;
	uint64_t random;

	if (!check_room(attempt))
		return false;
	if (!attempt->backend->host->random(&random, sizeof(random)))
		return idgen_problem(&call->problem, IDGEN_FLEET_UNREACHABLE,
							 "Could not generate random values.");
	call->last = idgen_max(call->last,
						   round_down(&call->rules, idgen_jump(&call->room, call->last, random)));
	return true;
}

/* Fails until the running servers have had time to remind the coordinator of their IDs. */
static bool
has_heard_all(const Attempt *attempt)
{
	IdgenProblem *problem = &attempt->call->problem;
	bool is_early;

	return idgen_health_is_recent(attempt->backend, &attempt->health, IDGEN_NEWS_MS, &is_early,
								  problem) &&
		   (!is_early ||
			idgen_problem(problem, IDGEN_FLEET_GATHERING,
						  "The servers are telling it how far each counter had gone, for %d ms.",
						  IDGEN_NEWS_MS));
}

static bool
jump(Attempt *attempt)
{
	IdgenCounterCall *call = attempt->call;
	bool is_certain = attempt->counter.lost == LOST;
	bool swapped;

	if (!has_heard_all(attempt) || !find_landing(attempt))
		return false;
	attempt->counter.lost = 0;
	if (!swap_counter(attempt, call->last, &swapped))
		return false;
	if (swapped)
		(void) snprintf(call->news, sizeof(call->news),
						"shared counter \"%.150s\" jumps from %" PRId64 " to %" PRId64
						", since the coordinator %s lost writes",
						attempt->key + strlen("counter."), idgen_max(attempt->record.number, 0),
						call->last, is_certain ? "has" : "may have");
	return true;
}

/* An advance over all that is known takes the place of a jump that there is no room for. */
static bool
free_if_narrow(Attempt *attempt)
{
	IdgenCounterCall *call = attempt->call;

	if (check_room(attempt))
		return true;
	if (call->problem.status != IDGEN_FLEET_COUNTER_LOST || call->past < call->last ||
		!has_heard_all(attempt))
		return false;
	call->problem = (IdgenProblem){0};
	attempt->counter.lost = 0;
	return true;
}

static bool
is_cached(const IdgenBackend *backend, const char *name)
{
	for (int i = 0; i < IDGEN_CACHED_COUNTERS; i++)
		if (strcmp(backend->cache->counters[i].name, name) == 0 &&
			backend->host->monotonic_us() < backend->cache->counters[i].until_us)
			return true;
	return false;
}

static bool
allocate(Attempt *attempt, bool *done)
{
	const IdgenBackend *backend = attempt->backend;
	IdgenCounterCall *call = attempt->call;
	struct IdgenCachedCounter *cached;

	assert(attempt->counter.lost == 0 && is_stamped(attempt));
	if (idgen_tag_batch_above(&call->rules, call->last, call->min_count, call->count,
							  &call->batch) != IDGEN_OK)
		return idgen_problem(&call->problem, IDGEN_FLEET_RANGE_ENDED,
							 "The counter has %" PRId64 " IDs left.",
							 idgen_tag_ids_above(&call->rules, call->last));
	if (!try_add(backend, attempt->key, call, done) ||
		(!*done && !swap_counter(attempt, call->batch.last, done)))
		return false;
	if (!*done)
		return true;
	cached = &backend->cache->counters[backend->cache->next++ % IDGEN_CACHED_COUNTERS];
	memcpy(cached->name, call->name, sizeof(cached->name));
	cached->until_us = backend->host->monotonic_us() + CACHE_US;

	/* A restore that loses this batch loses this write too, which every server will notice. */
	return idgen_health_write(backend, &attempt->health, &call->problem);
}

/* One try at the call.  It is over unless this returns true without setting `done`. */
static bool
try_call(Attempt *attempt, bool *done)
{
	IdgenCounterCall *call = attempt->call;
	const IdgenRecord *record = &attempt->record;
	int64_t reserved = round_down(&call->rules, call->reserved);
	bool joining = call->action == IDGEN_COUNTER_JOIN;
	bool may_be_new = joining || (call->action == IDGEN_COUNTER_VERIFY && reserved == IDGEN_NONE);
	bool was_made = true;
	bool was_flagged;
	bool went_back;

	/* In this order, a counter that another server is just making or flagging is not lost. */
	if (!read_stamp(attempt) ||
		(may_be_new && !find_trace(attempt->backend, call, false, &was_made)) ||
		!read_counter(attempt))
		return false;
	call->last = idgen_max(record->exists ? record->number : IDGEN_NONE, reserved);
	went_back = record->exists ? record->number < reserved && !joining : was_made;
	was_flagged = attempt->counter.lost != 0;
	if (went_back || (record->exists && attempt->stamp.set_back != attempt->health.set_back))
		attempt->counter.lost = LOST;
	else if (record->exists && !was_flagged && !is_stamped(attempt))
		attempt->counter.lost = MAYBE_LOST;

	/* Whoever may run the health check chooses its arguments, so they must change nothing. */
	*done = call->action == IDGEN_COUNTER_VERIFY;
	if (*done)
		return attempt->counter.lost == 0 || find_landing(attempt);

	if (!record->exists && !went_back)
		return make_counter(attempt);
	if (went_back && !was_flagged && is_stamped(attempt))
		return idgen_health_report_loss(attempt->backend, &call->problem);
	if (went_back || !is_stamped(attempt))
		return flag_counter(attempt);
	*done = call->action == IDGEN_COUNTER_REMIND;
	if (*done)
		return true;
	if (call->action == IDGEN_COUNTER_ALLOCATE)
		return was_flagged ? jump(attempt) : allocate(attempt, done);
	if (call->action == IDGEN_COUNTER_ADVANCE && attempt->counter.lost == LOST &&
		!free_if_narrow(attempt))
		return false;
	if (!joining)
		call->last = idgen_max(call->last, round_down(&call->rules, call->past));
	return swap_counter(attempt, call->last, done);
}

void
idgen_counter_cache_follow(IdgenCounterCache *cache, const IdgenPrimary *primary)
{
	if (primary->process != cache->primary.process || primary->history != cache->primary.history)
		*cache = (IdgenCounterCache){.primary = *primary};
}

/* Most allocations and reminders take one round trip. */
static bool
try_shortcut(const IdgenBackend *backend, const char *key, IdgenCounterCall *call, bool *done)
{
	IdgenRecord record = {0};

	if (call->action == IDGEN_COUNTER_ALLOCATE && is_cached(backend, call->name))
	{
		if (!try_add(backend, key, call, done))
			return false;
		idgen_raise(&backend->witness->owes_write, *done);
		return true;
	}
	if (call->action == IDGEN_COUNTER_REMIND &&
		!backend->get(backend->context, key, &record, &call->problem))
		return false;
	*done = record.exists && record.number >= call->reserved;
	return true;
}

bool
idgen_counter_call(const IdgenBackend *backend, IdgenCounterCall *call)
{
	char key[IDGEN_KEY_SIZE];
	bool done = false;

	call->problem = (IdgenProblem){0};
	call->news[0] = '\0';
	if (!idgen_load(&backend->witness->is_recalled))
		return idgen_problem(&call->problem, IDGEN_FLEET_FOUNDING,
							 "This server has not yet read what it remembers of the fleet.");
	make_key("counter", call->name, key);
	if (!try_shortcut(backend, key, call, &done))
		return false;
	for (int tries = 0; !done; tries++)
	{
		Attempt attempt = {.backend = backend, .call = call, .key = key};

		if (tries == IDGEN_SWAP_TRIES)
			return idgen_record_contended(key, &call->problem);
		if (!try_call(&attempt, &done))
			return false;
	}
	if (call->action == IDGEN_COUNTER_VERIFY || call->action == IDGEN_COUNTER_REMIND)
		return true;
	if (call->action == IDGEN_COUNTER_ALLOCATE)
		call->last = call->batch.last;
	if (!idgen_witness_note(backend->witness, call, call->last))
		return idgen_problem(&call->problem, IDGEN_FLEET_UNREACHABLE, "Out of memory.");
	if (call->action == IDGEN_COUNTER_JOIN)
		return find_trace(backend, call, true, &(bool){0});
	return call->action != IDGEN_COUNTER_ADVANCE ||
		   idgen_health_give_notice(backend, &call->problem);
}
