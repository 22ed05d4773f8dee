/*
 * counter.c
 *		Reserving from a counter: a tag, or an ordinary sequence under idgen_nextval.
 *
 * The store here is a sequence's, with the watch over the standbys after each
 * sync.  For an ordinary sequence it also translates between values and IDs.
 */
#include "postgres/session/counter.h"

#include "storage/lmgr.h"

#include "postgres/failover/records.h"
#include "postgres/failover/watch.h"
#include "postgres/session/ordinary.h"
#include "postgres/shared/server.h"
#include "postgres/workers/stop.h"

/*
 * ALTER SEQUENCE makes a new file, and a rollback brings the old one back, with a
 * page that is older than our last write.  The values drawn in between stay issued.
 */
static void
keep_rolled_back_values(IdgenCounter *counter)
{
	const IdgenAnnex *annex = counter->annex;
	IdgenPage *page = &counter->sequence.page;

	while (page->lsn != 0 && page->lsn < annex->written_at && page->value <= annex->written)
	{
		IdgenSequenceState state = idgen_ordinary_state(counter->sequence.limit, page);

		if (!idgen_page_swap(counter->sequence.limit, page,
							 idgen_nextval_reach(&state, annex->written)))
			*page = idgen_page_read(counter->sequence.limit);
		else
			return;
	}
}

static bool
store_read(void *context, IdgenStored *stored)
{
	IdgenCounter *counter = context;
	IdgenSequenceState state;

	(void) counter->plain.read(context, stored);
	counter->found = counter->sequence.page;
	counter->annex->is_local = counter->sequence.shared_as == NULL;
	if (counter->tag != NULL)
		return true;

	keep_rolled_back_values(counter);

	/* After a user's setval the sequence stays as it was set, until the next draw. */
	state = idgen_ordinary_state(counter->sequence.limit, &counter->sequence.page);
	return idgen_nextval_read(counter->segment, &counter->annex->numbering,
							  &counter->annex->stopped, &state, &counter->rules, stored) ||
		   !counter->sequence.give_way;
}

static bool
store_write(void *context, IdgenStored *stored)
{
	IdgenCounter *counter = context;
	IdgenNumbering numbering;
	IdgenStored value = {0};

	if (counter->tag != NULL)
		return counter->plain.write(context, stored);
	(void) idgen_numbering_get(&counter->annex->numbering, &numbering);
	value.limit = idgen_numbering_value(&numbering, stored->limit);
	if (!counter->plain.write(context, &value))
		return false;
	counter->annex->written = value.limit;
	counter->annex->written_at = counter->sequence.page.lsn;
	stored->version = idgen_ordinary_version(&counter->sequence.page);
	return true;
}

static bool
store_sync(void *context)
{
	IdgenCounter *counter = context;

	(void) counter->plain.sync(context);
	if (counter->sequence.shared_as == NULL)
		idgen_watch_reservation(&counter->annex->trail, counter->sequence.limit, counter->tag,
								&counter->found, &counter->sequence.page);
	else if (counter->annex->trail.count > 0)
		idgen_watch_shared(&counter->annex->trail, counter->tag, &counter->sequence.page);
	idgen_watch_until_commit(counter->annex);
	return true;
}

static void
open_counter(IdgenCounter *counter, IdgenEntry *entry, const IdgenTag *tag, bool give_way)
{
	*counter = (IdgenCounter){.sequence = {.limit = entry->sequence,
										   .shared_as = tag ? tag->shared_as : NULL,
										   .give_way = give_way},
							  .tag = tag,
							  .rules = tag ? tag->rules : (IdgenTagRules){0},
							  .segment = &entry->segment,
							  .annex = idgen_entry_annex(entry)};
	counter->store = counter->plain = idgen_sequence_store(&counter->sequence);
	counter->store.read = store_read;
	counter->store.write = store_write;
	counter->store.sync = store_sync;

	/* In this order: the skip is by the last primary's margin, and voids a stop's record. */
	idgen_counter_settle(entry->sequence, tag);
	idgen_margin_record();
	idgen_stop_prepare();
	if (counter->annex->stopped.is_valid && counter->sequence.shared_as == NULL)
		(void) idgen_segment_resume(counter->segment, &counter->store, &counter->annex->stopped);
	counter->sequence.overtaken = false;
}

void
idgen_counter_of_tag(IdgenCounter *counter, IdgenTag *tag, bool give_way)
{
	open_counter(counter, idgen_tag_entry(tag), tag, give_way);
}

void
idgen_counter_of_sequence(IdgenCounter *counter, IdgenEntry *entry, bool give_way)
{
	open_counter(counter, entry, NULL, give_way);
}

IdgenStatus
idgen_counter_stall(IdgenCounter *counter, IdgenSegmentDraw *draw)
{
	IdgenStatus status;

	do
		status = idgen_segment_stall(counter->segment, &counter->store, &counter->rules,
									 &idgen_host, draw);
	while (idgen_sequence_must_retry(&counter->sequence));
	return status;
}

IdgenStatus
idgen_counter_prefetch(IdgenCounter *counter)
{
	return idgen_segment_prefetch(counter->segment, &counter->store, &counter->rules, &idgen_host);
}

IdgenStatus
idgen_counter_reserve(IdgenCounter *counter, int32 count, IdgenBatch *batch)
{
	IdgenStatus status;

	do
		status =
			idgen_segment_reserve(counter->segment, &counter->store, &counter->rules, count, batch);
	while (idgen_sequence_must_retry(&counter->sequence));
	return status;
}

IdgenStatus
idgen_counter_advance(IdgenCounter *counter, int64 past)
{
	IdgenStatus status;

	do
		status = idgen_segment_advance(counter->segment, &counter->store, &counter->rules, past);
	while (idgen_sequence_must_retry(&counter->sequence));
	return status;
}

void
idgen_counter_peek(Oid sequence, IdgenEntry *entry, IdgenAnnex *annex)
{
	IdgenSequenceState state;
	bool is_ordinary;
	IdgenPage page;

	idgen_stop_load();
	if (!idgen_entry_copy(sequence, entry) || entry->is_mark)
	{
		idgen_segment_init(&entry->segment);
		entry->last_error[0] = '\0';
	}
	idgen_entry_copy_annex(sequence, annex);
	is_ordinary = idgen_load(&annex->numbering.increment) != 0;
	if (!is_ordinary && !annex->stopped.is_valid)
		return;

	LockRelationOid(sequence, AccessShareLock);
	if ((!is_ordinary || idgen_ordinary_is_batched(sequence)) &&
		idgen_page_try_read(sequence, &page))
	{
		if (annex->stopped.is_valid &&
			annex->stopped.version ==
				(is_ordinary ? idgen_ordinary_version(&page) : (int64) page.lsn))
			idgen_stopped_show(&annex->stopped, &entry->segment);
		if (is_ordinary)
		{
			state = idgen_ordinary_state(sequence, &page);
			if (!idgen_nextval_is_current(&entry->segment, &annex->numbering, &state))
				idgen_segment_discard(&entry->segment);
		}
	}
	UnlockRelationOid(sequence, AccessShareLock);
}
