/*
 * skip.c
 *		Skipping counters forward by the margin, once for each new timeline.
 *
 * A counter's page has the LSN of its last write, which tells on which timeline
 * that was.  Skipping writes the page, so it happens once, and the flush of the
 * first reservation makes it durable.
 *
 * That evidence is lost when the counter is copied before its first use.  So the
 * first reservation in a database skips all its counters and records that it has.
 * A copy that was made before then can tell:
 *
 * - A template's copy has the record of an earlier timeline, on a newer page.
 * - A dump gets a row in idgen_private.skip_owed.
 * - pg_upgrade brings the record of another cluster, and nothing of its timelines.
 *   If that cluster ever had a standby, we take it that one was just promoted.
 */
#include "postgres/failover/skip.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "postgres/failover/records.h"
#include "postgres/failover/timeline.h"
#include "postgres/series/series.h"
#include "postgres/session/objects.h"
#include "postgres/session/ordinary.h"
#include "postgres/stores/locks.h"

/* What this database's counters are owed, beyond what their own pages tell. */
typedef struct Debt
{
	IdgenSettled settled;
	int32 margin;
	int32 timelines; /* passed in this cluster since they were settled */
	bool is_copy;    /* made from a template after the last of those */
	int32 carried;   /* timelines passed before a dump or pg_upgrade brought them here */
	int dumps;
} Debt;

IdgenPosition
idgen_counter_position(Oid sequence, const IdgenTag *tag, const IdgenPage *page, int32 margin)
{
	IdgenSequenceState state;

	if (tag != NULL)
	{
		IdgenPosition position = {page->value, idgen_jump_rules(&tag->rules, margin)};
		int64 max_margin;
		int64 floor;

		if (idgen_series_failover(tag->name, &max_margin, &floor))
		{
			position.rules.margin = Min(margin, max_margin);
			position.rules.timed_floor = floor;
		}
		return position;
	}
	state = idgen_ordinary_state(sequence, page);
	return (IdgenPosition){idgen_nextval_limit(&state), idgen_nextval_jump_rules(&state, margin)};
}

/* False if the sequence has changed since the page was read. */
static bool
skip(Oid sequence, const IdgenTag *tag, IdgenPage *page, int32 margin, int64 timelines)
{
	IdgenPosition position = idgen_counter_position(sequence, tag, page, margin);
	int64 limit = position.limit;

	while (timelines-- > 0)
		limit = idgen_switchover_jump(&position.rules, limit);
	return limit == position.limit || idgen_page_swap(sequence, page, limit);
}

/* Rows are only ever added, so those past the number that were paid are the new ones. */
static void
read_dumps(Debt *debt)
{
	Relation table =
		table_open(get_relname_relid("skip_owed", idgen_objects()->schema), AccessShareLock);
	SysScanDesc scan = systable_beginscan(table, InvalidOid, false, SnapshotSelf, 0, NULL);
	HeapTuple row;

	while (debt->dumps < IDGEN_DUMPS_COUNTED - 1 && (row = systable_getnext(scan)) != NULL)
		if (++debt->dumps > debt->settled.dumps)
		{
			bool null;
			int32 margin = DatumGetInt32(heap_getattr(row, 1, RelationGetDescr(table), &null));

			debt->margin = Max(debt->margin, margin);
			debt->carried += DatumGetInt32(heap_getattr(row, 2, RelationGetDescr(table), &null));
		}
	systable_endscan(scan);
	table_close(table, AccessShareLock);
}

/* Returns whether the record is out of date. */
static bool
find_debt(Oid record, Debt *debt)
{
	TimeLineID now = idgen_timeline();

	*debt = (Debt){.settled = idgen_settled_read(record)};
	if (debt->settled.elsewhere)
		debt->carried = debt->settled.had_standbys;
	else if (now > debt->settled.timeline)
		debt->timelines = (int32) (now - debt->settled.timeline);
	if (debt->carried > 0 || debt->timelines > 0)
		debt->margin = idgen_margin_read().margin;
	read_dumps(debt);
	return debt->settled.lsn == 0 || debt->settled.elsewhere || debt->settled.timeline != now ||
		   debt->dumps != debt->settled.dumps;
}

/*
 * Only we write a tag's page, so its LSN can be trusted unless it was copied.  A
 * user's sequence may have had nextval, setval or ALTER since the promotion, and
 * skips all the same, unless it is one that has only been created since.
 */
static int64
timelines_owed(const Debt *debt, Oid sequence, const IdgenTag *tag, const IdgenPage *page)
{
	int64 passed = idgen_timeline() - idgen_timeline_of(page->lsn);
	bool came_with_template =
		debt->is_copy && (tag != NULL || (int32) (sequence - MyDatabaseId) < 0);

	if (came_with_template || (tag == NULL && !idgen_ordinary_is_untouched(sequence, page)))
		passed = Max(passed, debt->timelines);
	return passed + debt->carried;
}

static void
pay(const Debt *debt, Oid sequence, const IdgenTag *tag)
{
	IdgenPage page;

	/* A prepared transaction may hold a tag for long.  Unless it is a copy, its page will tell. */
	if (tag == NULL || debt->is_copy || debt->carried > 0)
		LockRelationOid(sequence, RowExclusiveLock);
	else if (!ConditionalLockRelationOid(sequence, RowExclusiveLock))
		return;
	if (tag == NULL ? idgen_ordinary_is_batched(sequence)
					: get_rel_relkind(sequence) == RELKIND_SEQUENCE &&
						  get_rel_persistence(sequence) == RELPERSISTENCE_PERMANENT)
		do
			page = idgen_page_read(sequence);
		while (
			!skip(sequence, tag, &page, debt->margin, timelines_owed(debt, sequence, tag, &page)));
	UnlockRelationOid(sequence, RowExclusiveLock);
}

static void
pay_all(Debt *debt)
{
	ListCell *cell;

	debt->is_copy = debt->timelines > 0 && debt->settled.lsn != 0 &&
					idgen_timeline_of(debt->settled.lsn) > debt->settled.timeline;
	foreach (cell, idgen_tags_list())
	{
		const IdgenTag *tag = lfirst(cell);

		if (tag->shared_as == NULL)
			pay(debt, tag->sequence, tag);
	}
	foreach (cell, idgen_ordinary_in_defaults())
		pay(debt, lfirst_oid(cell), NULL);
	idgen_margin_inherit(debt->margin);
	if (debt->margin > 0)
		ereport(
			LOG,
			errmsg("idgen: the counters of the database with OID %u have skipped past a failover",
				   MyDatabaseId),
			errdetail("The margin was %d, for each of %d timelines.", debt->margin,
					  debt->timelines + debt->carried));
}

void
idgen_counters_settle(void)
{
	Oid record = idgen_settled_sequence();
	Debt debt;

	if (!OidIsValid(record) || IsBinaryUpgrade || !find_debt(record, &debt))
		return;
	idgen_reservation_lock(record, false);
	if (find_debt(record, &debt))
	{
		IdgenSettled settled = {.timeline = idgen_timeline(),
								.dumps = debt.dumps,
								.had_standbys =
									debt.settled.had_standbys && !debt.settled.elsewhere};

		if (debt.timelines > 0 || debt.carried > 0)
			pay_all(&debt);
		idgen_settled_write(record, &settled);
	}
	idgen_reservation_unlock(record);
}

void
idgen_counter_settle(Oid sequence, const IdgenTag *tag)
{
	IdgenPage page;
	int64 passed;

	idgen_counters_settle();
	if (idgen_timeline() == 1 || (tag != NULL && tag->shared_as != NULL))
		return;
	do
	{
		page = idgen_page_read(sequence);
		passed = idgen_timeline() - idgen_timeline_of(page.lsn);
	} while (passed > 0 && !skip(sequence, tag, &page, idgen_margin_inherited(), passed));
}

IdgenOwed
idgen_counters_owed(void)
{
	Oid record = idgen_settled_sequence();
	Debt debt;

	if (!OidIsValid(record) || !find_debt(record, &debt) || debt.margin == 0 ||
		(idgen_tags_list() == NIL && idgen_ordinary_in_defaults() == NIL))
		return (IdgenOwed){0};
	return (IdgenOwed){debt.margin, debt.timelines + debt.carried};
}
