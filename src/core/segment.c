/*
 * segment.c
 *		Segments: a tag's counter, issued from two batches in memory.
 *
 * The invariant: one word holds the last ID, and an ID is issued only by a
 * compare-and-swap that raises the word to it, within a batch that was synced
 * before it was published.  Batches rise and never overlap, and one is given up
 * by raising the word to its end, so a stale copy of a batch can issue nothing.
 * While the word is inside a batch, it is one of that batch's IDs.
 */
#include "core/segment.h"

#include <assert.h>
#include <string.h>

/* The step doubles while batches go quickly, and shrinks so that one lasts about ten seconds. */
#define GROW_BELOW_US 5000000
#define SHRINK_ABOVE_US 15000000
#define BATCH_LIFE_US 10000000

/* A prefetch that does not come is asked for again, after each such part of the batch. */
#define REMINDERS 16

void
idgen_segment_init(IdgenSegment *segment)
{
	memset(segment, 0, sizeof(*segment));
	idgen_store(&segment->word.last, IDGEN_NONE);
	idgen_store(&segment->slots[0].last, IDGEN_NONE);
	idgen_store(&segment->slots[1].last, IDGEN_NONE);
	idgen_store(&segment->reserved, IDGEN_NONE);
	idgen_receipt_init(&segment->receipt);
}

/* The number of IDs from `first` that do not exceed `id`.  Unsigned, since it can be 2^63. */
static uint64_t
count_through(int64_t first, int64_t increment, int64_t id)
{
	return id < first ? 0 : (uint64_t) (id - first) / (uint64_t) increment + 1;
}

int64_t
idgen_tag_ids_above(const IdgenTagRules *rules, int64_t past)
{
	uint64_t left =
		count_through(rules->start, rules->increment, rules->max_value) -
		count_through(rules->start, rules->increment, idgen_min(past, rules->max_value));

	return left > INT64_MAX ? INT64_MAX : (int64_t) left;
}

IdgenStatus
idgen_tag_batch_above(const IdgenTagRules *rules, int64_t past, int32_t min_count, int32_t count,
					  IdgenBatch *batch)
{
	int64_t size = idgen_min(count, idgen_tag_ids_above(rules, past));

	if (size < min_count)
		return IDGEN_RANGE_ENDED;
	batch->increment = rules->increment;
	batch->first = rules->start +
				   (int64_t) count_through(rules->start, rules->increment, past) * rules->increment;
	batch->last = batch->first + (size - 1) * rules->increment;
	assert(batch->first > past && batch->last <= rules->max_value);
	return IDGEN_OK;
}

/*
 * Finds the batch that holds the successor of `last`, and returns how many
 * batches have IDs above it.  A slot is rewritten only when it is used up, and
 * its end is written last and read first; so if `last` still is the word
 * afterwards, what was read is whole.
 */
static int
find_batch(const IdgenSegment *segment, int64_t last, IdgenBatch *batch, int64_t *trigger)
{
	int64_t read_first = idgen_load(&segment->slots[0].last); /* resume.c relies on this order */
	int64_t ends[2] = {read_first, idgen_load(&segment->slots[1].last)};
	int live = (ends[0] > last) + (ends[1] > last);
	int current = live == 2 ? ends[1] < ends[0] : ends[1] > last;

	if (live > 0)
	{
		batch->last = ends[current];
		batch->first = idgen_load(&segment->slots[current].first);
		batch->increment = (int32_t) idgen_load(&segment->slots[current].increment);
		*trigger = idgen_load(&segment->slots[current].trigger);
	}
	return live;
}

bool
idgen_segment_draw(IdgenSegment *segment, IdgenWindow *window, IdgenSegmentDraw *draw)
{
	IdgenBatch batch;
	int64_t trigger;
	int64_t last;
	int64_t end;
	int live;

	do
	{
		last = idgen_load(&segment->word.last);
		live = find_batch(segment, last, &batch, &trigger);
		if (live <= 0)
			return false;
		draw->id =
			last < batch.first ? batch.first : last + idgen_min(batch.increment, batch.last - last);
	} while (!idgen_cas(&segment->word.last, last, draw->id));

	/* The fast path stops short of the draw that must ask for a prefetch. */
	draw->prefetch_due = live == 1 && trigger != IDGEN_NONE && draw->id >= trigger;
	if (draw->prefetch_due)
		end = draw->id + idgen_min((batch.last - batch.first) / REMINDERS, batch.last - draw->id);
	else
		end = draw->id < trigger ? trigger - batch.increment : batch.last;
	window->from = draw->id;
	window->width = (uint64_t) (end - draw->id); /* the word is an ID, so its successor fits */
	window->increment = batch.increment;
	return true;
}

bool
idgen_segment_take(IdgenSegment *segment, int32_t count, IdgenBatch *range, bool *prefetch_due)
{
	for (;;)
	{
		int64_t last = idgen_load(&segment->word.last);
		int64_t trigger;
		int live = find_batch(segment, last, range, &trigger);

		if (live <= 0)
			return false;

		/* A slot that was being rewritten may have been read in part. */
		if (idgen_load(&segment->word.last) != last)
			continue;
		if (last >= range->first)
			range->first = last + idgen_min(range->increment, range->last - last);
		if (count_through(range->first, range->increment, range->last) < (uint64_t) count)
		{
			if (live == 1)
				return false;

			/* The rest of this batch is too short, and the next may do. */
			(void) idgen_cas(&segment->word.last, last, range->last);
			continue;
		}
		range->last = range->first + (int64_t) (count - 1) * range->increment;
		*prefetch_due = live == 1 && trigger != IDGEN_NONE && range->last >= trigger;
		if (idgen_cas(&segment->word.last, last, range->last))
			return true;
	}
}

bool
idgen_segment_unissued(const IdgenSegment *segment, int slot, IdgenBatch *batch)
{
	int64_t last = idgen_load(&segment->word.last);

	batch->last = idgen_load(&segment->slots[slot].last);
	batch->first = idgen_load(&segment->slots[slot].first);
	batch->increment = (int32_t) idgen_load(&segment->slots[slot].increment);
	if (batch->last <= last || batch->last < batch->first || batch->increment == 0)
		return false;
	batch->first +=
		(int64_t) count_through(batch->first, batch->increment, last) * batch->increment;
	return true;
}

int64_t
idgen_segment_cached(const IdgenSegment *segment)
{
	uint64_t cached = 0;
	IdgenBatch batch;

	for (int slot = 0; slot < 2; slot++)
		if (idgen_segment_unissued(segment, slot, &batch))
			cached += count_through(batch.first, batch.increment, batch.last);
	return (int64_t) cached;
}

void
idgen_segment_discard(IdgenSegment *segment)
{
	idgen_raise(&segment->word.last, idgen_max(idgen_load(&segment->slots[0].last),
											   idgen_load(&segment->slots[1].last)));
}

int64_t
idgen_tag_rules_hash(const IdgenTagRules *rules)
{
	uint64_t fields[] = {(uint64_t) rules->start, (uint64_t) rules->max_value,
						 (uint64_t) rules->increment << 32 | (uint64_t) (rules->prefetch * 1e9),
						 (uint64_t) rules->step << 32 | (uint64_t) rules->max_step, rules->counter};
	uint64_t hash = 0;

	for (size_t i = 0; i < sizeof(fields) / sizeof(fields[0]); i++)
	{
		hash = (hash ^ fields[i]) * UINT64_C(0x9e3779b97f4a7c15);
		hash ^= hash >> 32;
	}
	return (int64_t) hash;
}

bool
idgen_segment_is_current(const IdgenSegment *segment, const IdgenTagRules *rules,
						 const IdgenStored *stored)
{
	return idgen_load(&segment->rules_hash) == idgen_tag_rules_hash(rules) &&
		   idgen_receipt_peek(&segment->receipt, stored);
}

/* Locks and reads the store, and drops what it or the rules have outdated.  Unlock after "true". */
static bool
begin(IdgenSegment *segment, const IdgenStore *store, const IdgenTagRules *rules,
	  IdgenStored *stored)
{
	*stored = (IdgenStored){0};
	if (!store->lock(store->context))
		return false;
	if (!store->read(store->context, stored))
	{
		store->unlock(store->context);
		return false;
	}

	/* What we wrote but never published, as when a sync was cancelled, is used again. */
	if (store->has_other_writers)
		idgen_raise(&segment->reserved, stored->limit);
	else if (!idgen_receipt_matches(&segment->receipt, stored))
	{
		/* The next batch has one ID, so that taking turns with the other writer wastes none. */
		if (idgen_load(&segment->step) > 0)
		{
			idgen_store(&segment->step, 1);
			segment->refilled_us = 0;
		}
		idgen_segment_discard(segment);
		idgen_raise(&segment->reserved, stored->limit);
	}
	if (idgen_load(&segment->rules_hash) != idgen_tag_rules_hash(rules))
	{
		idgen_segment_discard(segment);
		idgen_store(&segment->step, 0);
		idgen_store(&segment->rules_hash, idgen_tag_rules_hash(rules));
	}
	return true;
}

/* Makes everything up to `limit` durably reserved. */
static IdgenStatus
commit(IdgenSegment *segment, const IdgenStore *store, IdgenStored stored, int64_t limit)
{
	limit = idgen_max(limit, idgen_load(&segment->reserved));
	stored.limit = idgen_max(stored.limit, limit);
	if (!idgen_store_commit(store, &segment->receipt, stored))
		return IDGEN_STORE_FAILED;
	idgen_store(&segment->reserved, limit);
	return IDGEN_OK;
}

static IdgenStatus
reserve(IdgenSegment *segment, const IdgenStore *store, const IdgenTagRules *rules,
		IdgenStored stored, int32_t min_count, int32_t count, IdgenBatch *batch)
{
	int64_t reserved = idgen_load(&segment->reserved);
	IdgenStatus status;

	if (store->allocate == NULL)
		status = idgen_tag_batch_above(rules, reserved, min_count, count, batch);
	else
		status = store->allocate(store->context, rules, reserved, min_count, count, batch);
	if (status != IDGEN_OK)
		return status;
	if (batch->first <= reserved)
		return IDGEN_COUNTER_LOST;
	return commit(segment, store, stored, batch->last);
}

static int32_t
next_step(const IdgenSegment *segment, const IdgenTagRules *rules, int64_t now_us)
{
	int64_t step = idgen_load(&segment->step);
	int64_t took_us = now_us - segment->refilled_us;

	/* The first two fetches are only a fraction of a batch apart, which says nothing. */
	if (step == 0)
		return rules->step;
	if (segment->refilled_us == 0)
		return (int32_t) idgen_min(step, rules->step);
	if (step < rules->step)
		return (int32_t) idgen_min(step * 2, rules->step);
	if (took_us < GROW_BELOW_US)
		step *= 2;
	else if (took_us > SHRINK_ABOVE_US)
		step = step * BATCH_LIFE_US / took_us;
	return (int32_t) idgen_max(idgen_min(step, rules->max_step), rules->step);
}

static int64_t
trigger_of(const IdgenTagRules *rules, const IdgenBatch *batch)
{
	double size = (double) count_through(batch->first, batch->increment, batch->last);
	int64_t used = (int64_t) (size * rules->prefetch + 0.5);

	if (rules->prefetch >= 1 || idgen_tag_ids_above(rules, batch->last) == 0)
		return IDGEN_NONE;
	return batch->first + idgen_max(used - 1, 0) * batch->increment;
}

/*
 * Reserves a batch and publishes it in the slot that is used up.  A caller that
 * stalled keeps the first `kept` IDs, so that others cannot starve it, and so that
 * a batch of one is never issued by a call that began after it was fetched.
 */
static IdgenStatus
refill(IdgenSegment *segment, const IdgenStore *store, const IdgenTagRules *rules,
	   IdgenStored stored, int64_t now_us, int32_t kept, IdgenBatch *range, bool *prefetch_due)
{
	int64_t left = idgen_tag_ids_above(rules, idgen_load(&segment->reserved));
	int32_t step =
		(int32_t) idgen_min(next_step(segment, rules, now_us),
							idgen_max((int64_t) idgen_share_of_range((uint64_t) left), 1));
	IdgenSlot *slot =
		&segment->slots[idgen_load(&segment->slots[1].last) < idgen_load(&segment->slots[0].last)];
	IdgenBatch batch;
	IdgenStatus status = reserve(segment, store, rules, stored, (int32_t) idgen_max(kept, 1),
								 (int32_t) idgen_max(kept, step), &batch);
	int64_t trigger;

	if (status != IDGEN_OK)
		return status;
	/* The batch is durable and above all earlier ones, and its slot has no ID left. */
	assert(batch.first <= batch.last && batch.last <= idgen_load(&segment->receipt.limit));
	assert(batch.first >
		   idgen_max(idgen_load(&segment->slots[0].last), idgen_load(&segment->slots[1].last)));
	assert(idgen_load(&slot->last) <= idgen_load(&segment->word.last));
	segment->refilled_us = idgen_load(&segment->step) == 0 ? 0 : now_us;
	idgen_store(&segment->step, step);
	trigger = step == 1 && rules->step > 1 ? IDGEN_NONE : trigger_of(rules, &batch);
	if (kept > 0)
	{
		*range = batch;
		range->last = batch.first + (int64_t) (kept - 1) * batch.increment;
		*prefetch_due = trigger != IDGEN_NONE && range->last >= trigger;
		idgen_raise(&segment->word.last, range->last);
	}
	idgen_store(&slot->first, batch.first);
	idgen_store(&slot->increment, batch.increment);
	idgen_store(&slot->trigger, trigger);
	idgen_store(&slot->last, batch.last);
	return IDGEN_OK;
}

IdgenStatus
idgen_segment_stall_for(IdgenSegment *segment, const IdgenStore *store, const IdgenTagRules *rules,
						const IdgenHost *host, int32_t count, IdgenBatch *range, bool *prefetch_due)
{
	int64_t began_us = host->monotonic_us();
	IdgenStatus status = IDGEN_OK;
	IdgenStored stored;

	if (!begin(segment, store, rules, &stored))
		return IDGEN_STORE_FAILED;
	if (!idgen_segment_take(segment, count, range, prefetch_due))
		status =
			refill(segment, store, rules, stored, host->monotonic_us(), count, range, prefetch_due);
	store->unlock(store->context);
	if (status == IDGEN_OK)
	{
		idgen_add(&segment->stalls, 1);
		idgen_add(&segment->stall_us, host->monotonic_us() - began_us);
	}
	return status;
}

IdgenStatus
idgen_segment_stall(IdgenSegment *segment, const IdgenStore *store, const IdgenTagRules *rules,
					const IdgenHost *host, IdgenSegmentDraw *draw)
{
	IdgenBatch range = {0};
	IdgenStatus status =
		idgen_segment_stall_for(segment, store, rules, host, 1, &range, &draw->prefetch_due);

	draw->id = range.first;
	return status;
}

IdgenStatus
idgen_segment_prefetch(IdgenSegment *segment, const IdgenStore *store, const IdgenTagRules *rules,
					   const IdgenHost *host)
{
	IdgenStatus status = IDGEN_OK;
	IdgenStored stored;
	IdgenBatch batch;
	int64_t trigger;
	int64_t last;
	int live;

	if (!begin(segment, store, rules, &stored))
		return IDGEN_STORE_FAILED;
	last = idgen_load(&segment->word.last);
	live = find_batch(segment, last, &batch, &trigger);
	if (live == 0 ? rules->prefetch < 1 : live == 1 && trigger != IDGEN_NONE && last >= trigger)
	{
		status = refill(segment, store, rules, stored, host->monotonic_us(), 0, NULL, NULL);
		if (status == IDGEN_OK)
			idgen_add(&segment->prefetches, 1);
	}
	store->unlock(store->context);
	return status;
}

IdgenStatus
idgen_segment_reserve(IdgenSegment *segment, const IdgenStore *store, const IdgenTagRules *rules,
					  int32_t count, IdgenBatch *batch)
{
	IdgenStatus status;
	IdgenStored stored;

	if (!begin(segment, store, rules, &stored))
		return IDGEN_STORE_FAILED;
	status = reserve(segment, store, rules, stored, count, count, batch);
	store->unlock(store->context);
	return status;
}

IdgenStatus
idgen_segment_advance(IdgenSegment *segment, const IdgenStore *store, const IdgenTagRules *rules,
					  int64_t past)
{
	IdgenStatus status;
	IdgenStored stored;

	if (!begin(segment, store, rules, &stored))
		return IDGEN_STORE_FAILED;
	status = commit(segment, store, stored, past);
	if (status == IDGEN_OK)
	{
		IdgenBatch batch;
		int64_t trigger;

		if (find_batch(segment, past, &batch, &trigger) > 0 && past > batch.first)
			past -= (past - batch.first) % batch.increment;
		idgen_raise(&segment->word.last, past);
	}
	store->unlock(store->context);
	return status;
}
