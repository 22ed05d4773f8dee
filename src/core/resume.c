/*
 * resume.c
 *		A clean stop and start that skips no ID.
 *
 * The invariant: no limit is ever lowered.  A record of the unissued IDs counts
 * only while the store holds the very write that it names, and the store is
 * written again and synced before the first of them is issued.  So a record
 * serves once, whatever becomes of its copies.
 */
#include "core/resume.h"

void
idgen_segment_stop(IdgenSegment *segment, IdgenStopped *stopped)
{
	int64_t end = IDGEN_NONE;

	if (idgen_load(&segment->reserved) == IDGEN_NONE)
		return;
	*stopped = (IdgenStopped){.is_valid = true,
							  .limit = idgen_load(&segment->receipt.limit),
							  .version = idgen_load(&segment->receipt.version),
							  .rules_hash = idgen_load(&segment->rules_hash),
							  .reserved = idgen_load(&segment->reserved)};
	for (int i = 0; i < 2; i++)
	{
		stopped->batches[i].first = idgen_load(&segment->slots[i].first);
		stopped->batches[i].increment = idgen_load(&segment->slots[i].increment);
		stopped->batches[i].trigger = idgen_load(&segment->slots[i].trigger);
		stopped->batches[i].last = idgen_load(&segment->slots[i].last);
		end = idgen_max(end, stopped->batches[i].last);
	}

	/* One swap, so that a caller that is still drawing gets no ID that the record has. */
	do
		stopped->last = idgen_load(&segment->word.last);
	while (!idgen_cas(&segment->word.last, stopped->last, idgen_max(stopped->last, end)));
}

bool
idgen_stopped_matches(const IdgenStopped *stopped, const IdgenStored *stored)
{
	return stopped->is_valid && stopped->limit == stored->limit &&
		   stopped->version == stored->version;
}

/*
 * The lower batch goes first, into the slot that a draw reads last.  So a draw that sees
 * the higher one sees both, and passes over neither.
 */
static void
publish(IdgenSegment *segment, const IdgenStopped *stopped)
{
	int lower = stopped->batches[1].last < stopped->batches[0].last;

	idgen_store(&segment->rules_hash, stopped->rules_hash);
	idgen_raise(&segment->word.last, stopped->last);
	for (int n = 0; n < 2; n++)
	{
		IdgenSlot *slot = &segment->slots[1 - n];
		int i = lower ^ n;

		idgen_store(&slot->first, stopped->batches[i].first);
		idgen_store(&slot->increment, stopped->batches[i].increment);
		idgen_store(&slot->trigger, stopped->batches[i].trigger);
		idgen_store(&slot->last, stopped->batches[i].last);
	}
}

void
idgen_stopped_show(const IdgenStopped *stopped, IdgenSegment *copy)
{
	idgen_store(&copy->receipt.limit, stopped->limit);
	idgen_store(&copy->receipt.version, stopped->version);
	publish(copy, stopped);
}

IdgenStatus
idgen_segment_resume(IdgenSegment *segment, const IdgenStore *store, IdgenStopped *stopped)
{
	IdgenStored stored = {0};
	bool succeeded;

	if (!store->lock(store->context))
		return IDGEN_STORE_FAILED;
	succeeded = store->read(store->context, &stored);
	if (succeeded)
	{
		IdgenStopped record = *stopped;

		stopped->is_valid = false;
		if (idgen_stopped_matches(&record, &stored))
		{
			/* First, since a write that is not synced makes the next reservation trust this. */
			idgen_raise(&segment->reserved, record.reserved);
			succeeded = idgen_store_commit(store, &segment->receipt, stored);
			if (succeeded)
				publish(segment, &record);
		}
	}
	store->unlock(store->context);
	return succeeded ? IDGEN_OK : IDGEN_STORE_FAILED;
}
