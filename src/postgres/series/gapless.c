/*
 * gapless.c
 *		The counters of a gapless series: a row for each scope and period.
 *
 * The invariant: a number is issued only by writing it to its counter's row, in
 * the caller's transaction.  The row's lock makes callers take turns, and a
 * rollback undoes the write, so the committed numbers have no gap or repeat.
 *
 * An upsert in SQL does that in every case, but starting the executor costs more than
 * the write.  So the row is written directly, and the upsert runs only after a conflict
 * or at the last number.  A direct write fires no trigger and checks only the key.
 */
#include "postgres/series/counters.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/index.h"
#include "catalog/indexing.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "postgres/base/base.h"

/* Free bytes in a page.  The server's own limit for a table that has no fill factor. */
#define PRUNE_BELOW (BLCKSZ / 10)

/* The columns of idgen_private.series_counter.  All but the last are its key. */
enum
{
	COLUMN_SERIES,
	COLUMN_SCOPE,
	COLUMN_PERIOD,
	COLUMN_LAST_VALUE,
	COLUMNS
};

/* The parameters begin with the columns.  These run on any search path. */
#define INSERT                                                                                     \
	"INSERT INTO idgen_private.series_counter AS c VALUES ($1, $2, $3, $4) "                       \
	"ON CONFLICT ON CONSTRAINT series_counter_pkey "
#define DRAW                                                                                       \
	INSERT                                                                                         \
	"DO NOTHING; "                                                                                 \
	"UPDATE idgen_private.series_counter SET last_value = last_value OPERATOR(pg_catalog.+) 1 "    \
	"WHERE series OPERATOR(pg_catalog.=) $1 AND scope OPERATOR(pg_catalog.=) $2 "                  \
	"AND period OPERATOR(pg_catalog.=) $3 AND last_value OPERATOR(pg_catalog.<) $5 "               \
	"RETURNING last_value"
#define ADVANCE INSERT "DO UPDATE SET last_value = $4 WHERE c.last_value OPERATOR(pg_catalog.<) $4"

static Oid parameter_types[] = {TEXTOID, TEXTOID, DATEOID, INT8OID, INT8OID};

static void
fill_key(const IdgenSeries *series, const IdgenNumber *number, Datum *values)
{
	values[COLUMN_SERIES] = CStringGetTextDatum(series->name);
	values[COLUMN_SCOPE] =
		PointerGetDatum(cstring_to_text_with_len(number->scope, (int) number->scope_length));
	values[COLUMN_PERIOD] =
		DateADTGetDatum(idgen_series_stored_period(&series->format, number->date));
}

static bool
draw_by_sql(const IdgenSeries *series, Datum values[COLUMNS + 1], int64 *n)
{
	static SPIPlanPtr plan;
	bool drawn;
	bool null;
	int security;
	Oid user;

	values[COLUMN_LAST_VALUE] = Int64GetDatum(series->start - 1);
	values[COLUMNS] = Int64GetDatum(series->format.max_number);

	/* An error restores the user by itself. */
	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(idgen_objects()->owner, security | SECURITY_LOCAL_USERID_CHANGE);
	SPI_connect();
	if (plan == NULL)
	{
		SPIPlanPtr made = SPI_prepare_cursor(DRAW, lengthof(parameter_types), parameter_types,
											 CURSOR_OPT_GENERIC_PLAN);

		if (SPI_keepplan(made) != 0)
			elog(ERROR, "could not prepare \"%s\"", DRAW);
		plan = made;
	}
	if (SPI_execute_plan(plan, values, NULL, false, 0) != SPI_OK_UPDATE_RETURNING)
		elog(ERROR, "could not run \"%s\"", DRAW);
	drawn = SPI_processed == 1;
	if (drawn)
		*n = DatumGetInt64(SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &null));
	SPI_finish();
	SetUserIdAndSecContext(user, security);
	return drawn;
}

/*
 * Fetches the row that this statement wrote last, if it is the wanted counter's.
 * The index would lead there through every version that the transaction has made.
 */
static bool
fetch_last_row(IdgenSeries *series, Relation table, const Datum *key, TupleTableSlot *slot)
{
	if (!idgen_span_lasts(series->last_row_scope) ||
		!table_tuple_fetch_row_version(table, &series->last_row, SnapshotSelf, slot))
		return false;
	slot_getallattrs(slot);
	return DatumGetDateADT(slot->tts_values[COLUMN_PERIOD]) ==
			   DatumGetDateADT(key[COLUMN_PERIOD]) &&
		   DatumGetBool(DirectFunctionCall2Coll(texteq, C_COLLATION_OID,
												slot->tts_values[COLUMN_SCOPE], key[COLUMN_SCOPE]));
}

/*
 * Follows an index entry to the row's version, unless its page should be pruned first.
 * The server would prune whenever the page is past its fill factor, as one write makes
 * it.  Among many counters every draw would then pay for going through a whole page.
 */
static bool
find_on_roomy_page(Relation table, ItemPointer place)
{
	Buffer buffer = ReadBuffer(table, ItemPointerGetBlockNumber(place));
	Page page = BufferGetPage(buffer);
	HeapTupleData row;
	bool found;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	found = !PageIsFull(page) && PageGetHeapFreeSpace(page) >= PRUNE_BELOW &&
			heap_hot_search_buffer(place, table, buffer, SnapshotSelf, &row, NULL, true);
	UnlockReleaseBuffer(buffer);
	return found;
}

/* Takes no predicate lock, so that serializable callers of different counters do not conflict. */
static bool
find_row(Relation table, Oid index, const Datum *key, ItemPointer place)
{
	ScanKeyData keys[COLUMN_LAST_VALUE];
	SysScanDesc scan;
	ItemPointer entry;
	bool found = false;

	for (int i = 0; i < COLUMN_LAST_VALUE; i++)
		ScanKeyInit(&keys[i], i + 1, BTEqualStrategyNumber,
					i == COLUMN_PERIOD ? F_DATE_EQ : F_TEXTEQ, key[i]);
	scan = systable_beginscan(table, index, true, SnapshotSelf, lengthof(keys), keys);
	while (!found && (entry = index_getnext_tid(scan->iscan, ForwardScanDirection)) != NULL)
	{
		*place = *entry;
		found = find_on_roomy_page(table, place);
		if (!found && index_fetch_heap(scan->iscan, scan->slot))
		{
			*place = scan->slot->tts_tid;
			found = true;
		}
	}
	systable_endscan(scan);
	return found;
}

/* Waits for its turn, and fetches the latest version.  False unless the snapshot allows that. */
static bool
lock_row(Relation table, ItemPointer place, TupleTableSlot *slot)
{
	bool has_one_snapshot = IsolationUsesXactSnapshot();
	TM_FailureData failure;

	if (table_tuple_lock(table, place, GetActiveSnapshot(), slot, GetCurrentCommandId(true),
						 LockTupleNoKeyExclusive, LockWaitBlock,
						 has_one_snapshot ? 0 : TUPLE_LOCK_FLAG_FIND_LAST_VERSION,
						 &failure) != TM_Ok)
		return false;
	slot_getallattrs(slot);
	return !has_one_snapshot ||
		   table_tuple_satisfies_snapshot(table, slot, GetTransactionSnapshot());
}

/* With UNIQUE_CHECK_PARTIAL, false if another row has or may get the key. */
static bool
add_to_index(Relation table, Oid key_index, Datum *key, ItemPointer place, IndexUniqueCheck check)
{
	Relation index = index_open(key_index, RowExclusiveLock);
	bool is_unique = index_insert(index, key, (bool[COLUMNS]){false}, place, table, check,
								  check == UNIQUE_CHECK_NO, BuildIndexInfo(index));

	index_close(index, NoLock);
	return is_unique;
}

/* Inserts as ON CONFLICT DO NOTHING does: of two first callers, at most one succeeds. */
static bool
insert_row(Relation table, Oid index, Datum values[COLUMNS], TupleTableSlot *slot)
{
	TransactionId transaction = GetCurrentTransactionId();
	uint32 token = SpeculativeInsertionLockAcquire(transaction);
	bool is_unique;

	ExecForceStoreHeapTuple(
		heap_form_tuple(RelationGetDescr(table), values, (bool[COLUMNS]){false}), slot, true);
	table_tuple_insert_speculative(table, slot, GetCurrentCommandId(true), 0, NULL, token);
	is_unique = add_to_index(table, index, values, &slot->tts_tid, UNIQUE_CHECK_PARTIAL);
	table_tuple_complete_speculative(table, slot, token, is_unique);
	SpeculativeInsertionLockRelease(transaction);
	return is_unique;
}

/* Leaves the place of the new version in the slot. */
static void
update_row(Relation table, Oid index, Datum values[COLUMNS], TupleTableSlot *slot)
{
	HeapTuple row = heap_form_tuple(RelationGetDescr(table), values, (bool[COLUMNS]){false});
	ResultRelInfo without_indexes = {.ri_RelationDesc = table};

	CatalogTupleUpdateWithInfo(table, &slot->tts_tid, row, &without_indexes);
	slot->tts_tid = row->t_self;

	/* The key is unchanged.  A check that it is unique would visit all of its earlier versions. */
	if (!HeapTupleIsHeapOnly(row))
		(void) add_to_index(table, index, values, &row->t_self, UNIQUE_CHECK_NO);
}

/* Writes the next number, and leaves it in `values`.  False if SQL must decide. */
static bool
write_next(IdgenSeries *series, Relation table, Oid index, Datum values[COLUMNS],
		   TupleTableSlot *slot)
{
	ItemPointerData place;
	int64 last;

	if (!fetch_last_row(series, table, values, slot))
	{
		values[COLUMN_LAST_VALUE] = Int64GetDatum(series->start);
		if (!find_row(table, index, values, &place))
			return insert_row(table, index, values, slot);
		if (!lock_row(table, &place, slot))
			return false;
	}
	last = DatumGetInt64(slot->tts_values[COLUMN_LAST_VALUE]);
	if (last >= series->format.max_number)
		return false;
	values[COLUMN_LAST_VALUE] = Int64GetDatum(last + 1);
	update_row(table, index, values, slot);
	return true;
}

static bool
draw_directly(IdgenSeries *series, Relation table, Oid index, Datum values[COLUMNS], int64 *n)
{
	TupleTableSlot *slot = table_slot_create(table, NULL);
	bool drawn = write_next(series, table, index, values, slot);

	if (drawn)
	{
		*n = DatumGetInt64(values[COLUMN_LAST_VALUE]);
		series->last_row = slot->tts_tid;
		series->last_row_scope = series->span;
		CommandCounterIncrement();
	}
	ExecDropSingleTupleTableSlot(slot);
	return drawn;
}

bool
idgen_gapless_draw(IdgenSeries *series, IdgenNumber *number)
{
	Oid counters = get_relname_relid("series_counter", idgen_objects()->schema);
	Datum values[COLUMNS + 1];
	bool drawn = false;

	fill_key(series, number, values);

	/* The snapshot keeps a row's place from being reused between finding it and locking it. */
	if (OidIsValid(counters) && ActiveSnapshotSet())
	{
		Relation table = table_open(counters, RowExclusiveLock);
		List *indexes = RelationGetIndexList(table);

		/* REINDEX CONCURRENTLY adds an index, and ignore_system_indexes keeps find_row from any. */
		if (list_length(indexes) == 1 && !IgnoreSystemIndexes)
			drawn = draw_directly(series, table, linitial_oid(indexes), values, &number->n);
		table_close(table, NoLock);
	}
	return drawn || draw_by_sql(series, values, &number->n);
}

void
idgen_gapless_advance(const IdgenSeries *series, const IdgenNumber *past)
{
	Datum values[COLUMNS];

	fill_key(series, past, values);
	values[COLUMN_LAST_VALUE] = Int64GetDatum(past->n);
	if (past->n >= series->start)
		idgen_execute_as_owner(ADVANCE, COLUMNS, parameter_types, values);
}
