/*
 * draw.c
 *		Drawing from a counter, wherever the fast path will not do.
 *
 * The first draw of a span locks the counter, checks privileges, and compares the
 * sequence's page with what this server last wrote: a setval sends no invalidation.
 * Later draws take from the batches in memory, and reserve when those run out.
 */
#include "postgres/counter/counter.h"

#include "access/xlog.h"
#include "commands/sequence.h"
#include "tcop/utility.h"

#include "postgres/counter/prefetch.h"
#include "postgres/counter/stop.h"

/* How many values plain nextval logs at a time. */
#define LOGGED_BY_NEXTVAL 33

bool
idgen_counter_reopen(IdgenCounter *counter)
{
	if (idgen_span_allows_draws(counter->span))
		return true;
	if (counter->relation_changes != idgen_relation_changes)
		return false;
	idgen_sequence_lock(counter->sequence, RowExclusiveLock, false);
	return counter->relation_changes == idgen_relation_changes;
}

void
idgen_counter_check_permitted(IdgenCounter *counter)
{
	if (!idgen_permit_check(&counter->permit, counter->sequence, counter->kind->privileges))
		counter->kind->report_denied(counter);
}

/* Returns whether the batches in memory may be used. */
static bool
look_at_page(IdgenCounter *counter)
{
	bool reread = !idgen_page_is_unchanged(&counter->page);

	if (reread)
		counter->page = idgen_page_read(counter->sequence);
	return counter->kind->is_current(counter, reread);
}

/* Takes the segment's next ID.  Unless `usable`, the batches in memory are looked at first. */
static IdgenStatus
take(IdgenCounter *counter, bool usable, int64 *id)
{
	IdgenEntry *entry = counter->entry;
	IdgenSegmentDraw draw;

	Assert(entry->sequence == counter->sequence && !entry->is_mark);
	if (usable && idgen_segment_try(&entry->segment, &counter->window, id))
		return IDGEN_OK;
	usable = usable && idgen_segment_draw(&entry->segment, &counter->window, &draw);

	/* A setval can give a sequence a new numbering at any time.  A tag's never changes. */
	while (!usable || !idgen_nextval_numbering_of(&entry->numbering, draw.id, &counter->numbering))
	{
		IdgenStatus status;

		counter->window = (IdgenWindow){0};
		status = idgen_counter_stall(counter, &draw);
		if (status != IDGEN_OK)
			return status;
		usable = true;
	}
	if (draw.prefetch_due)
		idgen_prefetch_ask(counter->sequence, counter->name);
	*id = draw.id;
	return IDGEN_OK;
}

/* The first draw of a span, from a counter that is locked. */
static IdgenStatus
take_first(IdgenCounter *counter, bool checks_privileges, const char *function, int64 *id)
{
	uint64 span = idgen_span();
	bool lasts = counter->relation_changes == idgen_relation_changes;
	IdgenStatus status;

	counter->span = counter->permitted_span = 0;
	PreventCommandIfReadOnly(function);
	PreventCommandIfParallelMode(function);
	if (checks_privileges)
		idgen_counter_check_permitted(counter);
	idgen_stop_attend();
	counter->entry = idgen_counter_entry(counter);
	counter->window = (IdgenWindow){0};
	status = take(counter, look_at_page(counter), id);
	if (status == IDGEN_OK && lasts)
	{
		counter->span = span;
		counter->permitted_span = checks_privileges ? span : 0;
	}
	return status;
}

int64
idgen_tag_draw_as(IdgenCounter *tag, bool checks_privileges)
{
	int64 id = 0;
	IdgenStatus status =
		idgen_span_allows_draws(checks_privileges ? tag->permitted_span : tag->span)
			? take(tag, true, &id)
			: take_first(tag, checks_privileges, "idgen_segment()", &id);

	if (status != IDGEN_OK)
		idgen_check_status(status, tag->name);
	tag->discards = idgen_discards;
	return tag->last_id = id;
}

/*
 * Within a span, returns whether the batches still serve after a write to the page.
 * Plain nextval stays above them, so they do after its write, which is known by the
 * number of values that it logs.
 */
static bool
survives_write(IdgenCounter *counter)
{
	IdgenPage before = counter->page;
	bool is_current = look_at_page(counter);
	uint64 moved =
		((uint64) counter->page.value - (uint64) before.value) / (uint64) counter->state.increment;

	return is_current || (counter->page.ahead > 0 &&
						  moved + counter->page.ahead == (uint64) before.ahead + LOGGED_BY_NEXTVAL);
}

/* Locks an ordinary sequence and finds it in the catalogs.  False if it has no batches. */
static bool
open_sequence(IdgenCounter *counter)
{
	uint64 changes;

	(void) idgen_span();
	idgen_sequence_lock(counter->sequence, RowExclusiveLock, false);
	changes = idgen_relation_changes;
	if (!idgen_ordinary_is_batched(counter->sequence))
		return false;

	/* While wal_level = minimal spares a new file the WAL, no LSN would tell us of a setval. */
	if (!idgen_page_is_logged(counter->sequence))
		return false;
	counter->page.lsn = InvalidXLogRecPtr;
	counter->relation_changes = changes;
	return true;
}

bool
idgen_sequence_draw(IdgenCounter *counter, bool checks_privileges, const char *function,
					int64 *value)
{
	IdgenStatus status;
	int64 id = 0;

	if (idgen_span_allows_draws(checks_privileges ? counter->permitted_span : counter->span))
		status =
			take(counter, !idgen_page_may_differ(&counter->page) || survives_write(counter), &id);
	else if (idgen_counter_reopen(counter) || open_sequence(counter))
		status = take_first(counter, checks_privileges, function, &id);
	else
		return false;
	if (status == IDGEN_RANGE_ENDED)
		return false;
	if (status != IDGEN_OK)
		idgen_check_status(status, NULL);
	*value = idgen_numbering_value(&counter->numbering, id);
	return true;
}

int64
idgen_sequence_draw_plain(IdgenCounter *counter, bool checks_privileges)
{
	int64 value = nextval_internal(counter->sequence, checks_privileges);

	if (!XLogIsNeeded() && idgen_ordinary_is_batched(counter->sequence))
		idgen_ordinary_keep(counter, value);
	return value;
}
