/*
 * reserve.c
 *		Reserving IDs of a counter, and moving it forward.
 *
 * The core does both through a store.  The one here is that of the counter's
 * sequence, with its kind's translation around each read and write, and the watch
 * over the standbys after each sync.
 */
#include "postgres/counter/counter.h"

#include "storage/lmgr.h"

#include "postgres/citus/citus.h"
#include "postgres/counter/jump.h"
#include "postgres/counter/prefetch.h"
#include "postgres/counter/stop.h"
#include "postgres/fleet/fleet.h"

/* Good for one call into the core. */
typedef struct Reservation
{
	IdgenSequence sequence; /* first, as the context of the plain store's callbacks */
	IdgenCounter *counter;
	IdgenSegment *segment;
	IdgenPage found; /* before the write */
	IdgenStore plain;
	IdgenStore store;
} Reservation;

IdgenEntry *
idgen_counter_entry(IdgenCounter *counter)
{
	return idgen_entry_get(&counter->ref, counter->sequence, false);
}

static bool
store_read(void *context, IdgenStored *stored)
{
	Reservation *reservation = context;
	IdgenCounter *counter = reservation->counter;

	(void) reservation->plain.read(context, stored);
	reservation->found = reservation->sequence.page;
	counter->entry->is_local = counter->shared_as == NULL;

	/* After a user's setval a worker leaves the sequence as it was set, until the next draw. */
	return counter->kind->read(counter, &reservation->found, stored) ||
		   !reservation->sequence.give_way;
}

static bool
store_write(void *context, IdgenStored *stored)
{
	Reservation *reservation = context;
	IdgenCounter *counter = reservation->counter;
	IdgenStored value = {.limit = counter->kind->prepare_write(counter, stored->limit)};

	/* A reservation never moves a counter back. */
	Assert(value.limit >= reservation->found.value);
	if (!reservation->plain.write(context, &value))
		return false;
	stored->version = counter->kind->version(&reservation->sequence.page);
	return true;
}

static bool
store_sync(void *context)
{
	Reservation *reservation = context;

	(void) reservation->plain.sync(context);
	idgen_watch_reservation(reservation->counter, &reservation->found, &reservation->sequence.page);
	return true;
}

static IdgenStatus
store_allocate(void *context, const IdgenTagRules *rules, int64_t reserved, int32_t min_count,
			   int32_t count, IdgenBatch *batch)
{
	const IdgenCounter *counter = ((Reservation *) context)->counter;

	if (idgen_citus_is_mirror(counter->shared_as))
		return idgen_citus_allocate(counter->name, reserved, min_count, count, batch);
	return idgen_fleet_allocate(counter->shared_as, rules, reserved, min_count, count, batch);
}

/* Call after the jump, which must be by the last primary's margin and voids a stop's record. */
static void
begin(Reservation *reservation, IdgenCounter *counter, bool give_way)
{
	IdgenEntry *entry = counter->entry = idgen_counter_entry(counter);
	IdgenStore *store = &reservation->store;

	*reservation = (Reservation){.sequence = {.limit = counter->sequence, .give_way = give_way},
								 .counter = counter,
								 .segment = &entry->segment};
	*store = reservation->plain = idgen_sequence_store(&reservation->sequence);
	store->read = store_read;
	store->write = store_write;
	store->sync = store_sync;
	store->allocate = counter->shared_as != NULL ? store_allocate : NULL;

	idgen_stop_prepare();
	if (entry->stopped.is_valid && counter->shared_as == NULL)
		(void) idgen_segment_resume(&entry->segment, store, &entry->stopped);
	reservation->sequence.overtaken = false;
}

IdgenStatus
idgen_counter_stall(IdgenCounter *counter, IdgenSegmentDraw *draw)
{
	Reservation reservation;
	IdgenStatus status;

	idgen_jump_before_draw(counter);
	begin(&reservation, counter, false);
	do
		status = idgen_segment_stall(reservation.segment, &reservation.store, &counter->rules,
									 &idgen_host, draw);
	while (idgen_sequence_must_retry(&reservation.sequence));
	counter->page = reservation.sequence.page;
	(void) counter->kind->is_current(counter, true);
	return status;
}

IdgenStatus
idgen_counter_prefetch(IdgenCounter *counter)
{
	Reservation reservation;

	if (idgen_jump_is_due())
		return IDGEN_STORE_FAILED;
	idgen_jump_before_draw(counter);
	begin(&reservation, counter, true);
	return idgen_segment_prefetch(reservation.segment, &reservation.store, &counter->rules,
								  &idgen_host);
}

IdgenStatus
idgen_counter_reserve(IdgenCounter *counter, int32 count, IdgenBatch *range)
{
	IdgenStored stored = idgen_sequence_read(counter->sequence);
	IdgenSegment *segment = &idgen_counter_entry(counter)->segment;
	bool is_small = count < counter->rules.step;
	IdgenStatus status = IDGEN_OK;
	bool prefetch_due = false;
	Reservation reservation;

	/* A range that is smaller than a batch comes out of one.  A larger one is reserved apart. */
	idgen_stop_attend();
	if (!is_small || !idgen_segment_is_current(segment, &counter->rules, &stored) ||
		!idgen_segment_take(segment, count, range, &prefetch_due))
	{
		idgen_jump_before_draw(counter);
		begin(&reservation, counter, false);
		do
			status = is_small
						 ? idgen_segment_stall_for(segment, &reservation.store, &counter->rules,
												   &idgen_host, count, range, &prefetch_due)
						 : idgen_segment_reserve(segment, &reservation.store, &counter->rules,
												 count, range);
		while (idgen_sequence_must_retry(&reservation.sequence));
	}
	if (status == IDGEN_OK && prefetch_due)
		idgen_prefetch_ask(counter->sequence, counter->name);
	return status;
}

IdgenStatus
idgen_counter_advance(IdgenCounter *counter, int64 past)
{
	bool was_due = idgen_jump_before_write(counter);
	Reservation reservation;
	IdgenStatus status;

	begin(&reservation, counter, false);
	do
		status =
			idgen_segment_advance(reservation.segment, &reservation.store, &counter->rules, past);
	while (idgen_sequence_must_retry(&reservation.sequence));
	idgen_jump_after_write(was_due);
	return status;
}

void
idgen_counter_peek(Oid sequence, IdgenEntry *entry)
{
	IdgenSequenceState state;
	bool is_ordinary;
	IdgenPage page;

	idgen_stop_load();
	idgen_entry_copy(sequence, entry);
	is_ordinary = idgen_load(&entry->numbering.increment) != 0;
	if (!is_ordinary && !entry->stopped.is_valid)
		return;

	LockRelationOid(sequence, AccessShareLock);
	if ((!is_ordinary || idgen_ordinary_is_batched(sequence)) &&
		idgen_page_try_read(sequence, &page))
	{
		if (entry->stopped.is_valid &&
			entry->stopped.version ==
				(is_ordinary ? idgen_ordinary_version(&page) : (int64) page.lsn))
			idgen_stopped_show(&entry->stopped, &entry->segment);
		if (is_ordinary)
		{
			state = idgen_ordinary_state(sequence, &page);
			if (!idgen_nextval_is_current(&entry->segment, &entry->numbering, &state))
				idgen_segment_discard(&entry->segment);
		}
	}
	UnlockRelationOid(sequence, AccessShareLock);
}
