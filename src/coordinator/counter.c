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
 */
#include "coordinator/counter.h"

#include <inttypes.h>
#include <string.h>

#include "coordinator/record.h"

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
try_add(const IdgenBackend *backend, const char *key, IdgenCounterCall *call, bool *added)
{
	const IdgenTagRules *rules = &call->rules;
	Counter counter = counter_of(rules);
	char text[IDGEN_RECORD_TEXT_SIZE];
	IdgenAddition addition = {.text = text, .amount = (int64_t) call->count * rules->increment};

	addition.min = idgen_max(round_down(rules, call->reserved), rules->start);
	addition.max = rules->max_value - addition.amount;
	if (addition.max < addition.min)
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
	bool swapped;

	make_key("made", call->name, key);
	if (!idgen_record_get(backend, key, &record, no_fields, &call->problem))
		return false;
	*found = record.exists;
	return record.exists || !leave ||
		   idgen_record_swap(backend, key, &record, no_fields, 0, &swapped, &call->problem);
}

static bool
report_loss(IdgenCounterCall *call, int64_t known)
{
	if (known == IDGEN_NONE)
		return idgen_problem(&call->problem, IDGEN_FLEET_COUNTER_LOST,
							 "The counter went missing at the coordinator.");
	return idgen_problem(
		&call->problem, IDGEN_FLEET_COUNTER_LOST,
		"The counter went missing or was set back, after IDs up to at least %" PRId64
		" had been reserved.",
		known);
}

/* One try at the call.  It is over unless this returns true without setting `done`. */
static bool
try_swap(const IdgenBackend *backend, const char *key, IdgenCounterCall *call, bool *done)
{
	const IdgenTagRules *rules = &call->rules;
	Counter counter = counter_of(rules);
	int64_t reserved = round_down(rules, call->reserved);
	bool joining = call->action == IDGEN_COUNTER_JOIN;
	bool made = true;
	IdgenRecord record;
	int64_t was_lost;
	int64_t last;

	/* In this order, a counter that another server is just making does not look lost. */
	if ((joining && !find_trace(backend, call, false, &made)) ||
		!idgen_record_get(backend, key, &record, COUNTER_FIELDS(counter), &call->problem))
		return false;
	if (counter.start != rules->start || counter.increment != rules->increment ||
		counter.max_value != rules->max_value)
		return idgen_problem(&call->problem, IDGEN_FLEET_COUNTER_DIFFERS,
							 "The counter has start %" PRId64 ", increment %" PRId64
							 " and max_value %" PRId64 ".",
							 counter.start, counter.increment, counter.max_value);

	was_lost = counter.lost;
	last = record.exists ? record.number : IDGEN_NONE;
	if (record.exists ? last < reserved && !joining : made)
		counter.lost = true;
	last = idgen_max(last, reserved);

	if (call->action == IDGEN_COUNTER_VERIFY)
	{
		*done = true;
		call->last = last;
		return !counter.lost || report_loss(call, last);
	}
	if (call->action == IDGEN_COUNTER_ADVANCE && call->past >= last)
	{
		counter.lost = false;
		last = round_down(rules, call->past);
	}
	if (call->action == IDGEN_COUNTER_ALLOCATE && !counter.lost)
	{
		if (idgen_tag_batch_above(rules, last, call->min_count, call->count, &call->batch) !=
			IDGEN_OK)
			return idgen_problem(&call->problem, IDGEN_FLEET_RANGE_ENDED,
								 "The counter has %" PRId64 " IDs left.",
								 idgen_tag_ids_above(rules, last));
		last = call->batch.last;
	}

	*done = record.exists && last == record.number && counter.lost == was_lost;
	if (!*done && !idgen_record_swap(backend, key, &record, COUNTER_FIELDS(counter), last, done,
									 &call->problem))
		return false;
	return !(*done && counter.lost) || report_loss(call, last);
}

bool
idgen_counter_call(const IdgenBackend *backend, IdgenCounterCall *call)
{
	bool makes = call->action == IDGEN_COUNTER_JOIN || call->action == IDGEN_COUNTER_ADVANCE;
	char key[IDGEN_KEY_SIZE];
	bool done = false;
	bool made;

	call->problem = (IdgenProblem){0};
	make_key("counter", call->name, key);
	if (call->action == IDGEN_COUNTER_ALLOCATE && backend->add != NULL &&
		!try_add(backend, key, call, &done))
		return false;
	for (int tries = 0; !done; tries++)
	{
		if (tries == IDGEN_SWAP_TRIES)
			return idgen_record_contended(key, &call->problem);
		if (!try_swap(backend, key, call, &done))
			return false;
	}
	return !makes || find_trace(backend, call, true, &made);
}
