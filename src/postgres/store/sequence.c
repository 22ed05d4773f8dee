/*
 * sequence.c
 *		A limit kept in a sequence.
 */
#include "postgres/store/store.h"

#include "access/xlog.h"
#include "miscadmin.h"

/* The most that a tool which copies every sequence is taken to have added to each. */
#define MAX_ADDED_TO_LAYOUT PG_UINT32_MAX

bool
idgen_sequence_try_read(Oid sequence, IdgenStored *stored)
{
	IdgenPage page;

	if (!idgen_page_try_read(sequence, &page))
		return false;
	*stored = idgen_stored_in(&page);
	return true;
}

IdgenStored
idgen_sequence_read(Oid sequence)
{
	IdgenPage page = idgen_page_read(sequence);

	return idgen_stored_in(&page);
}

int64
idgen_sequence_read_layout(Oid sequence, const IdgenLayout *own_layout)
{
	int64 found = idgen_page_glance(sequence).value;
	int64 own = idgen_layout_fingerprint(own_layout);

	if (found <= MAX_ADDED_TO_LAYOUT)
		return 0;
	return found >= own && found - own <= MAX_ADDED_TO_LAYOUT ? own : found;
}

bool
idgen_sequence_must_retry(IdgenSequence *sequence)
{
	bool overtaken = sequence->overtaken;

	sequence->overtaken = false;
	CHECK_FOR_INTERRUPTS();
	return overtaken;
}

static bool
store_lock(void *context)
{
	IdgenSequence *sequence = context;

	return idgen_reservation_lock(sequence->limit, sequence->give_way);
}

static void
store_unlock(void *context)
{
	idgen_reservation_unlock(((IdgenSequence *) context)->limit);
}

static bool
store_read(void *context, IdgenStored *stored)
{
	IdgenSequence *sequence = context;

	sequence->page = idgen_page_read(sequence->limit);
	*stored = idgen_stored_in(&sequence->page);
	if (OidIsValid(sequence->layout))
		stored->layout = idgen_sequence_read_layout(sequence->layout, sequence->own_layout);
	return true;
}

static bool
store_write(void *context, IdgenStored *stored)
{
	IdgenSequence *sequence = context;

	/* The layout first: a crash in between leaves the old mark, which that layout is above. */
	if (OidIsValid(sequence->layout) && idgen_page_glance(sequence->layout).value != stored->layout)
		idgen_page_set(sequence->layout, stored->layout);
	sequence->overtaken = !idgen_page_swap(sequence->limit, &sequence->page, stored->limit);
	stored->version = idgen_stored_in(&sequence->page).version;
	return !sequence->overtaken;
}

static bool
store_sync(void *context)
{
	IdgenSequence *sequence = context;
	int64 delay_us = (int64) idgen_settings()->debug_reserve_delay_ms * 1000;

	for (int64 until_us = idgen_system_monotonic_us() + delay_us; delay_us > 0;
		 delay_us = until_us - idgen_system_monotonic_us())
		idgen_sleep(IDGEN_WAIT_DEBUG_DELAY, delay_us);
	Assert(sequence->page.is_called && sequence->page.ahead == 0);
	XLogFlush(sequence->page.lsn);
	idgen_standbys_wait(sequence->page.lsn);
	return true;
}

IdgenStore
idgen_sequence_store(IdgenSequence *sequence)
{
	return (IdgenStore){.context = sequence,
						.lock = store_lock,
						.read = store_read,
						.write = store_write,
						.sync = store_sync,
						.unlock = store_unlock,
						.users_can_set = true};
}
