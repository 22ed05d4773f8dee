/*
 * counter.c
 *		Shared counters: one range of IDs that the tags of many servers take batches from.
 *
 * The invariant: the record's number is the last ID handed out, and a batch is
 * handed out only by the one atomic write that raises the number over it.
 *
 * A tag that has had an ID above the number proves that the coordinator lost a
 * write.  It then flags the counter, so that servers without such proof stop as
 * well, and so that the error cannot pass by itself as the number catches up.
 * health.c tells the rest of the fleet, and bound.c makes a failover safe.
 * Each running server then raises the stopped counter to the highest ID that it
 * remembers (witness.c).  A repair waits for that, and must not be lower.
 *
 * A read can show a write that no replica has yet.  So a call that must leave the
 * counter in some state succeeds only by a write of its own, even of the same value.
 */
#include "coordinator/counter.h"

#include <inttypes.h>
#include <string.h>

#include "coordinator/bound.h"
#include "coordinator/record.h"
#include "coordinator/witness.h"

/* Well under IDGEN_WATCH_MS, in which a server learns of a loss anyway. */
#define CACHE_US 200000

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
try_add(const IdgenBackend *backend, const char *key, IdgenCounterCall *call, int64_t ceiling,
		bool *added)
{
	const IdgenTagRules *rules = &call->rules;
	Counter counter = counter_of(rules);
	char text[IDGEN_RECORD_TEXT_SIZE];
	IdgenAddition addition = {.text = text, .amount = (int64_t) call->count * rules->increment};

	addition.min = idgen_max(round_down(rules, call->reserved), rules->start);
	addition.max = idgen_min(rules->max_value, ceiling) - addition.amount;
	if (call->action != IDGEN_COUNTER_ALLOCATE || backend->add == NULL ||
		addition.max < addition.min)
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
 * A second record says that the counter was once made, so that a new tag does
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
report_loss(IdgenCounterCall *call, int64_t known)
{
	if (known == IDGEN_NONE)
		return idgen_problem(&call->problem, IDGEN_FLEET_COUNTER_LOST,
							 "The counter went missing at the coordinator.");
	return idgen_problem(
		&call->problem, IDGEN_FLEET_COUNTER_LOST,
		"The counter went missing or may have been set back, after IDs up to at least %" PRId64
		" had been reserved.",
		known);
}

/* What one try at a call has read. */
typedef struct Attempt
{
	const IdgenBackend *backend;
	IdgenCounterCall *call;
	const char *key;
	IdgenHealth health;
	IdgenBound bound;
	IdgenRecord record;
	Counter counter;
} Attempt;

static bool
swap_counter(Attempt *attempt, int64_t last, bool *swapped)
{
	return idgen_record_swap(attempt->backend, attempt->key, &attempt->record,
							 COUNTER_FIELDS(attempt->counter), last, swapped,
							 &attempt->call->problem);
}

static bool
read_records(Attempt *attempt)
{
	IdgenCounterCall *call = attempt->call;
	const Counter *counter = &attempt->counter;
	const IdgenTagRules *rules = &call->rules;

	make_key("bound", call->name, attempt->bound.key);
	attempt->counter = counter_of(rules);
	if (!idgen_health_read(attempt->backend, &attempt->health, &call->problem) ||
		!idgen_bound_read(attempt->backend, &attempt->bound, &call->problem) ||
		!idgen_record_get(attempt->backend, attempt->key, &attempt->record,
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

/* Applies to the counter the failovers and losses since its last use, and then notes them. */
static bool
catch_up(Attempt *attempt)
{
	const IdgenTagRules *rules = &attempt->call->rules;
	bool swapped = true;

	if (attempt->record.exists)
	{
		int64_t last = attempt->record.number;

		if (attempt->bound.era != attempt->health.era)
			last = idgen_max(
				last, round_down(rules, idgen_bound_after_failover(&attempt->bound, rules, last)));
		if (attempt->health.stopped != 0 && attempt->bound.stopped != attempt->health.stopped)
			attempt->counter.lost = true;
		if (!swap_counter(attempt, last, &swapped))
			return false;
	}
	return !swapped || idgen_bound_catch_up(attempt->backend, &attempt->bound, &attempt->health,
											&attempt->call->problem);
}

/* Stops the counter for all.  `last` is the highest ID that is known to have been handed out. */
static bool
stop_counter(Attempt *attempt, int64_t last, bool *done)
{
	IdgenCounterCall *call = attempt->call;
	bool is_news = !attempt->counter.lost;

	/* One counter that is missing says nothing of the others.  One that went back does. */
	if (is_news && attempt->record.exists &&
		!idgen_health_report(attempt->backend, IDGEN_NEWS_SET_BACK, &call->problem))
		return false;
	attempt->counter.lost = true;
	if (is_news || last != attempt->record.number)
		return swap_counter(attempt, last, &(bool){0}) &&
			   idgen_health_report(attempt->backend,
								   is_news ? IDGEN_NEWS_COUNTER_LOST : IDGEN_NEWS_STILL_LOST,
								   &call->problem);
	*done = true;
	return idgen_health_report(attempt->backend, IDGEN_NEWS_STILL_LOST, &call->problem) &&
		   report_loss(call, last);
}

static void
remember(const Attempt *attempt)
{
	IdgenCounterCache *cache = attempt->backend->cache;
	struct IdgenCachedCounter *cached;

	if (cache == NULL)
		return;
	cached = &cache->counters[cache->next++ % IDGEN_CACHED_COUNTERS];
	memcpy(cached->name, attempt->call->name, sizeof(cached->name));
	cached->until_us = cache->monotonic_us() + CACHE_US;
	cached->ceiling = idgen_bound_ceiling(&attempt->bound, &attempt->health, &attempt->call->rules);
}

static bool
allocate(Attempt *attempt, int64_t last, bool *done)
{
	IdgenCounterCall *call = attempt->call;
	const IdgenTagRules *rules = &call->rules;
	bool covered;

	if (idgen_tag_batch_above(rules, last, call->min_count, call->count, &call->batch) != IDGEN_OK)
		return idgen_problem(&call->problem, IDGEN_FLEET_RANGE_ENDED,
							 "The counter has %" PRId64 " IDs left.",
							 idgen_tag_ids_above(rules, last));
	if (!idgen_bound_cover(attempt->backend, &attempt->bound, &attempt->health, rules,
						   call->batch.last, &covered, &call->problem))
		return false;
	if (!covered)
		return true;
	if (!try_add(attempt->backend, attempt->key, call,
				 idgen_bound_ceiling(&attempt->bound, &attempt->health, rules), done) ||
		(!*done && !swap_counter(attempt, call->batch.last, done)))
		return false;
	if (*done)
		remember(attempt);
	return true;
}

/* Comes before the counter's first bound, so that a replica which has that has the counter too. */
static bool
make_counter(Attempt *attempt, int64_t last)
{
	const IdgenHealth *health = &attempt->health;
	IdgenProblem *problem = &attempt->call->problem;

	if (health->shows_loss)
		return idgen_problem(
			problem, IDGEN_FLEET_COUNTER_LOST,
			"No counter is made while a loss is shown, since it may be one of those that were lost.");
	if (health->primary.process != 0 && health->primary.attached < health->replicas)
		return idgen_bound_report_missing(
			health, "No counter is made while a replica is away, since a failover would lose it.",
			problem);
	return swap_counter(attempt, last, &(bool){0});
}

/* Lets a repair go ahead only once every running server has had time to testify. */
static bool
begin_repair(Attempt *attempt)
{
	const IdgenBackend *backend = attempt->backend;
	IdgenCounterCall *call = attempt->call;

	if (!idgen_health_report(backend, IDGEN_NEWS_STILL_LOST, &call->problem) ||
		!idgen_health_has_fresh_notice(backend, &call->is_early, &call->problem))
		return false;
	if (call->is_early)
		return idgen_problem(
			&call->problem, IDGEN_FLEET_UNREACHABLE,
			"The servers are still telling it how far the counter had gone, which takes %d ms.",
			IDGEN_DISCARD_MS);

	/* Also while the counter is still stopped, in case this call gets no further. */
	return idgen_health_report(backend, IDGEN_NEWS_MENDED, &call->problem);
}

/* One try at the call.  It is over unless this returns true without setting `done`. */
static bool
try_call(Attempt *attempt, bool *done)
{
	IdgenCounterCall *call = attempt->call;
	int64_t reserved = round_down(&call->rules, call->reserved);
	bool joining = call->action == IDGEN_COUNTER_JOIN;
	bool verifying = call->action == IDGEN_COUNTER_VERIFY;
	bool made = true;
	bool covered;
	bool proves_loss;
	int64_t last;

	/* In this order, a counter that another server is just making does not look lost. */
	if ((joining && !find_trace(attempt->backend, call, false, &made)) || !read_records(attempt))
		return false;
	if (!idgen_bound_is_current(&attempt->bound, &attempt->health) &&
		(attempt->record.exists || !verifying))
		return catch_up(attempt);

	last = attempt->record.exists ? attempt->record.number : IDGEN_NONE;
	proves_loss = attempt->record.exists ? last < reserved && !joining
										 : made || attempt->bound.proposed != IDGEN_NONE;
	last = idgen_max(last, reserved);

	/* Whoever may run the health check chooses its arguments, so they must stop nothing. */
	if (verifying)
	{
		*done = true;
		call->last = last;
		return !(proves_loss || attempt->counter.lost) || report_loss(call, last);
	}
	if (attempt->counter.lost
			? call->action != IDGEN_COUNTER_ADVANCE || call->only_raises || call->past < last
			: proves_loss)
		return stop_counter(attempt, last, done);
	if (call->action == IDGEN_COUNTER_ALLOCATE)
		return allocate(attempt, last, done);
	if (!attempt->record.exists)
		return make_counter(attempt, last);
	if (attempt->counter.lost && !begin_repair(attempt))
		return false;
	attempt->counter.lost = false;
	if (call->action == IDGEN_COUNTER_ADVANCE)
		last = idgen_max(last, round_down(&call->rules, call->past));
	return idgen_bound_cover(attempt->backend, &attempt->bound, &attempt->health, &call->rules,
							 last, &covered, &call->problem) &&
		   (!covered || swap_counter(attempt, last, done));
}

static bool
keep_trying(const IdgenBackend *backend, IdgenCounterCall *call, const char *key,
			bool (*try_once)(Attempt *attempt, bool *done))
{
	bool done = false;

	for (int tries = 0; !done; tries++)
	{
		Attempt attempt = {.backend = backend, .call = call, .key = key};

		if (tries == IDGEN_SWAP_TRIES)
			return idgen_record_contended(key, &call->problem);
		if (!try_once(&attempt, &done))
			return false;
	}
	return true;
}

void
idgen_counter_cache_follow(IdgenCounterCache *cache, const IdgenPrimary *primary)
{
	if (primary->process != cache->primary.process || primary->history != cache->primary.history)
		*cache = (IdgenCounterCache){.monotonic_us = cache->monotonic_us, .primary = *primary};
}

/* How far the counter may go without a look at the other records; IDGEN_NONE if not at all. */
static int64_t
cached_ceiling(const IdgenCounterCache *cache, const char *name)
{
	int64_t ceiling = IDGEN_NONE;

	for (int i = 0; cache != NULL && i < IDGEN_CACHED_COUNTERS; i++)
		if (strcmp(cache->counters[i].name, name) == 0 &&
			cache->monotonic_us() < cache->counters[i].until_us)
			ceiling = idgen_max(ceiling, cache->counters[i].ceiling);
	return ceiling;
}

static bool
note_for_witness(const IdgenBackend *backend, IdgenCounterCall *call)
{
	int64_t highest = call->reserved;

	if (backend->witness == NULL || call->action == IDGEN_COUNTER_VERIFY)
		return true;
	if (call->action == IDGEN_COUNTER_ALLOCATE)
		highest = call->batch.last;
	else if (call->action == IDGEN_COUNTER_ADVANCE)
		highest = idgen_max(highest, call->past);
	return idgen_witness_note(backend->witness, call, round_down(&call->rules, highest)) ||
		   idgen_problem(&call->problem, IDGEN_FLEET_UNREACHABLE, "Out of memory.");
}

bool
idgen_counter_call(const IdgenBackend *backend, IdgenCounterCall *call)
{
	bool makes = call->action == IDGEN_COUNTER_JOIN || call->action == IDGEN_COUNTER_ADVANCE;
	char key[IDGEN_KEY_SIZE];
	bool done = false;
	bool made;

	call->problem = (IdgenProblem){0};
	call->is_early = false;
	make_key("counter", call->name, key);
	if (!try_add(backend, key, call, cached_ceiling(backend->cache, call->name), &done) ||
		(!done && !keep_trying(backend, call, key, try_call)))
		return false;
	if (!note_for_witness(backend, call) || (makes && !find_trace(backend, call, true, &made)))
		return false;

	/* Any advance may be the repair of a loss that only the operator knows of. */
	call->mended = call->action == IDGEN_COUNTER_ADVANCE && !call->only_raises;
	return !call->mended || idgen_health_report(backend, IDGEN_NEWS_MENDED, &call->problem);
}

static bool
bears_out(const IdgenRecord *record, const IdgenCounterCall *call)
{
	return record->exists && record->number >= call->reserved;
}

/* A missing counter is stopped with no news: batches stay good until a call meets it. */
static bool
try_testify(Attempt *attempt, bool *done)
{
	IdgenCounterCall *call = attempt->call;

	if (!read_records(attempt))
		return false;
	if (!idgen_bound_is_current(&attempt->bound, &attempt->health))
		return catch_up(attempt);
	*done = bears_out(&attempt->record, call);
	if (*done)
		return true;
	if (attempt->record.exists && !attempt->counter.lost &&
		!idgen_health_report(attempt->backend, IDGEN_NEWS_SET_BACK, &call->problem))
		return false;
	attempt->counter.lost = true;
	return swap_counter(attempt, call->reserved, done);
}

bool
idgen_counter_testify(const IdgenBackend *backend, IdgenCounterCall *call)
{
	char key[IDGEN_KEY_SIZE];
	IdgenRecord record = {0};

	make_key("counter", call->name, key);
	return backend->get(backend->context, key, &record, &call->problem) &&
		   (bears_out(&record, call) || keep_trying(backend, call, key, try_testify));
}
