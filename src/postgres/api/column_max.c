/*
 * column_max.c
 *		The largest ID in a column, for idgen_check().
 *
 * The check runs with a superuser's rights, so that a monitoring role needs
 * none on the tables.  It therefore cannot plan a query on them: the planner
 * would run functions of their owners' choice, such as those in an index's
 * expression.  Reading the index or the table directly runs none.
 */
#include "postgres/base/compat.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/stratnum.h"
#include "access/tableam.h"
#include "access/xlog.h"
#include "catalog/pg_am.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

/* How much is read of one table, unless a full scan was asked for. */
#define MAX_TABLE_BYTES (8 * 1024 * 1024)
#define MAX_INDEX_ENTRIES 100000

typedef struct Search
{
	AttrNumber column;
	Oid type;
	int64 low;
	int64 high;
	int64 start;
	int32 increment;
	bool full_scan;
	int64 top; /* the largest match so far, or -1 */
} Search;

PG_FUNCTION_INFO_V1(idgen_pg_column_max);

static void
consider(Search *search, Datum datum, bool is_null)
{
	int64 value;

	CHECK_FOR_INTERRUPTS();
	if (is_null)
		return;
	value = search->type == INT8OID   ? DatumGetInt64(datum)
			: search->type == INT4OID ? DatumGetInt32(datum)
									  : DatumGetInt16(datum);
	if (value > search->top && value >= search->low && value <= search->high &&
		value % search->increment == search->start % search->increment)
		search->top = value;
}

/* Returns an open index that orders every row by the column, or NULL. */
static Relation
open_ordered_index(Relation table, AttrNumber column)
{
	ListCell *cell;

	foreach (cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (index->rd_rel->relam == BTREE_AM_OID && index->rd_index->indisvalid &&
			index->rd_index->indkey.values[0] == column &&
			index->rd_opfamily[0] == INTEGER_BTREE_FAM_OID &&
			heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL))
			return index;
		index_close(index, AccessShareLock);
	}
	return NULL;
}

static void
bound_key(ScanKey key, const Search *search, StrategyNumber strategy, int64 bound)
{
	Oid operator_id =
		get_opfamily_member(INTEGER_BTREE_FAM_OID, search->type, INT8OID, (int16) strategy);

	ScanKeyEntryInitialize(key, 0, search->column, strategy, INT8OID, InvalidOid,
						   get_opcode(operator_id), Int64GetDatum(bound));
}

/* From the top down.  Only an interleaved tag passes over entries: those of other servers. */
static bool
search_index(Search *search, Relation table, Relation index)
{
	ScanDirection down =
		index->rd_indoption[0] & INDOPTION_DESC ? ForwardScanDirection : BackwardScanDirection;
	int64 budget = search->full_scan ? PG_INT64_MAX : MAX_INDEX_ENTRIES;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple row;

	bound_key(&keys[0], search, BTGreaterEqualStrategyNumber, search->low);
	bound_key(&keys[1], search, BTLessEqualStrategyNumber, search->high);
	scan = systable_beginscan_ordered(table, index, GetActiveSnapshot(), lengthof(keys), keys);
	while (search->top < 0 && --budget > 0 && (row = systable_getnext_ordered(scan, down)) != NULL)
	{
		bool is_null;
		Datum value = heap_getattr(row, search->column, RelationGetDescr(table), &is_null);

		consider(search, value, is_null);
	}
	systable_endscan_ordered(scan);
	return budget > 0;
}

static bool
search_table(Search *search, Relation table)
{
	TableScanDesc scan;
	TupleTableSlot *slot;

	if (!search->full_scan && RelationGetNumberOfBlocks(table) > MAX_TABLE_BYTES / BLCKSZ)
		return false;
	slot = table_slot_create(table, NULL);
	scan = table_beginscan(table, GetActiveSnapshot(), 0, NULL);
	while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		bool is_null;
		Datum value = slot_getattr(slot, search->column, &is_null);

		consider(search, value, is_null);
	}
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
	return true;
}

/* Returns false if it gave up.  What holds no integers on this server has nothing to find. */
static bool
search_column(Search *search, Relation table, const char *name)
{
	Relation index;
	bool complete;

	if (table->rd_rel->relkind != RELKIND_RELATION || RELATION_IS_OTHER_TEMP(table) ||
		(RecoveryInProgress() && !RelationIsPermanent(table)))
		return true;
	search->column = get_attnum(RelationGetRelid(table), name);
	if (search->column <= 0)
		return true;
	search->type = getBaseType(get_atttype(RelationGetRelid(table), search->column));
	if (search->type != INT2OID && search->type != INT4OID && search->type != INT8OID)
		return true;

	index = open_ordered_index(table, search->column);
	if (index == NULL)
		return search_table(search, table);
	complete = search_index(search, table, index);
	index_close(index, AccessShareLock);
	return complete;
}

Datum
idgen_pg_column_max(PG_FUNCTION_ARGS)
{
	Search search = {.low = PG_GETARG_INT64(2),
					 .high = PG_GETARG_INT64(3),
					 .start = PG_GETARG_INT64(4),
					 .increment = Max(PG_GETARG_INT32(5), 1),
					 .full_scan = PG_GETARG_BOOL(6),
					 .top = -1};
	Relation table = try_relation_open(PG_GETARG_OID(0), AccessShareLock);
	Datum values[2] = {0, BoolGetDatum(true)};
	bool nulls[2] = {false, false};
	TupleDesc result;

	/* The lock goes at once: a database may have more partitions than the lock table has room. */
	if (table != NULL)
	{
		PushActiveSnapshot(ActiveSnapshotSet() ? GetActiveSnapshot() : GetTransactionSnapshot());
		values[1] = BoolGetDatum(search_column(&search, table, NameStr(*PG_GETARG_NAME(1))));
		PopActiveSnapshot();
		relation_close(table, AccessShareLock);
	}
	values[0] = Int64GetDatum(search.top);
	nulls[0] = search.top < 0;
	if (get_call_result_type(fcinfo, NULL, &result) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(result), values, nulls));
}
