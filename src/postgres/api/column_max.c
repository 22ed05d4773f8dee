/*
 * column_max.c
 *		Finding the IDs in a column that are ahead of its counter.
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
#include "catalog/pg_inherits.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/tuplesort.h"

#include "postgres/citus/citus.h"
#include "postgres/serving/serving.h"

/* How much is read of one table, unless a full scan was asked for. */
#define MAX_TABLE_BYTES (8 * 1024 * 1024)
#define MAX_INDEX_ENTRIES 100000

#define ROWS_BETWEEN_CLOCK_READS 65536

/* Rows run on from a counter unless a hole exceeds this many values plus a share of the rows. */
#define MAX_HOLE 100
#define ROWS_FOR_ONE_MORE 100

typedef struct Search
{
	AttrNumber column;
	Oid type;
	int64 low;
	int64 high;
	int64 start;
	int64 increment;
	bool full_scan;
	const char *table_name; /* this and the next are for showing progress */
	int64 rows_read;
	int64 top;               /* the largest match so far, or -1 */
	Tuplesortstate *matches; /* if set, it gets every match */
} Search;

static void
show_progress(const Search *search)
{
	static TimestampTz shown_at;

	if (search->full_scan && idgen_progress_is_due(&shown_at))
		ereport(NOTICE,
				errmsg("searching table \"%s\" for IDs, of which %lld rows have been read",
					   search->table_name, (long long) search->rows_read),
				errhidecontext(true));
}

static void
consider(Search *search, Datum datum, bool is_null)
{
	int64 value;

	CHECK_FOR_INTERRUPTS();
	if (++search->rows_read % ROWS_BETWEEN_CLOCK_READS == 0)
		show_progress(search);
	if (is_null)
		return;
	value = search->type == INT8OID   ? DatumGetInt64(datum)
			: search->type == INT4OID ? DatumGetInt32(datum)
									  : DatumGetInt16(datum);
	if (value < 0 || value < search->low || value > search->high ||
		value % search->increment != search->start % search->increment)
		return;
	search->top = Max(search->top, value);
	if (search->matches != NULL)
		tuplesort_putdatum(search->matches, Int64GetDatum(value), false);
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
	while ((search->matches != NULL || search->top < search->low) && --budget > 0 &&
		   (row = systable_getnext_ordered(scan, down)) != NULL)
	{
		bool is_null;
		Datum value = idgen_column_value(row, search->column, RelationGetDescr(table), &is_null);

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

static void
consider_in_shard(int64 value, void *search)
{
	((Search *) search)->type = INT8OID;
	consider(search, Int64GetDatum(value), false);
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

	if (idgen_citus_has_shards(RelationGetRelid(table)))
		return idgen_citus_search(RelationGetRelid(table), name,
								  &(IdgenShardSearch){search->low, search->high, search->start,
													  search->increment, search->full_scan,
													  search->matches != NULL, consider_in_shard,
													  search});

	index = open_ordered_index(table, search->column);
	if (index == NULL)
		return search_table(search, table);
	complete = search_index(search, table, index);
	index_close(index, AccessShareLock);
	return complete;
}

/* The lock goes at once: a database may have more partitions than the lock table has room. */
static bool
search_relation(Search *search, Oid relation, const char *column)
{
	Relation table = try_relation_open(relation, AccessShareLock);
	bool complete;

	if (table == NULL)
		return true;
	search->low = Max(search->low, 0);
	search->table_name = RelationGetRelationName(table);
	search->rows_read = 0;
	show_progress(search);
	PushActiveSnapshot(ActiveSnapshotSet() ? GetActiveSnapshot() : GetTransactionSnapshot());
	complete = search_column(search, table, column);
	PopActiveSnapshot();
	relation_close(table, AccessShareLock);
	return complete;
}

/* The result of both functions begins with a top that may be NULL, and a flag. */
static IdgenRow
top_and_flag(int64 top, bool flag)
{
	IdgenRow row = {0};

	idgen_row_put(&row, top >= 0, Int64GetDatum(top));
	idgen_row_put(&row, true, BoolGetDatum(flag));
	return row;
}

PG_FUNCTION_INFO_V1(idgen_pg_column_max);
Datum
idgen_pg_column_max(PG_FUNCTION_ARGS)
{
	Search search = {.low = PG_GETARG_INT64(2),
					 .high = PG_GETARG_INT64(3),
					 .start = PG_GETARG_INT64(4),
					 .increment = Max(PG_GETARG_INT32(5), 1),
					 .full_scan = PG_GETARG_BOOL(6),
					 .top = -1};
	bool complete = search_relation(&search, PG_GETARG_OID(0), NameStr(*PG_GETARG_NAME(1)));
	IdgenRow row = top_and_flag(search.top, complete);

	return idgen_row_finish(fcinfo, &row);
}

/* For another node of a Citus cluster; see idgen_private.search_nodes. */
PG_FUNCTION_INFO_V1(idgen_pg_column_values);
Datum
idgen_pg_column_values(PG_FUNCTION_ARGS)
{
	ArrayIterator shards = array_create_iterator(PG_GETARG_ARRAYTYPE_P(0), 0, NULL);
	ArrayBuildState *values = initArrayResult(INT8OID, CurrentMemoryContext, false);
	Search search = {.low = PG_GETARG_INT64(2),
					 .high = PG_GETARG_INT64(3),
					 .start = PG_GETARG_INT64(4),
					 .increment = Max(PG_GETARG_INT64(5), 1),
					 .full_scan = PG_GETARG_BOOL(7)};
	Datum value;
	bool null;

	if (PG_GETARG_BOOL(6))
		search.matches =
			tuplesort_begin_datum(INT8OID, Int8LessOperator, InvalidOid, false, work_mem, NULL, 0);
	while (array_iterate(shards, &value, &null) && !null)
	{
		search.top = -1;
		null = !search_relation(&search, DatumGetObjectId(value), NameStr(*PG_GETARG_NAME(1)));
		if (null || search.top >= 0)
			accumArrayResult(values, Int64GetDatum(search.top), null, INT8OID,
							 CurrentMemoryContext);
	}
	if (search.matches != NULL)
	{
		tuplesort_performsort(search.matches);
		while (idgen_tuplesort_next_datum(search.matches, &value, &null))
			accumArrayResult(values, value, false, INT8OID, CurrentMemoryContext);
		tuplesort_end(search.matches);
	}
	return makeArrayResult(values, CurrentMemoryContext);
}

/* Searches the columns that the first two arguments pair up, with their partitions or children. */
static int64
search_columns(FunctionCallInfo fcinfo, Search search)
{
	ArrayIterator tables = array_create_iterator(PG_GETARG_ARRAYTYPE_P(0), 0, NULL);
	ArrayIterator columns = array_create_iterator(PG_GETARG_ARRAYTYPE_P(1), 0, NULL);
	int64 top = -1;
	Datum table;
	Datum column;
	bool null;

	while (array_iterate(tables, &table, &null) && !null &&
		   array_iterate(columns, &column, &null) && !null)
	{
		ListCell *member;

		if (get_rel_name(DatumGetObjectId(table)) == NULL)
			continue;
		if (!has_privs_of_role(GetUserId(), idgen_relation_owner(DatumGetObjectId(table))))
			aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(DatumGetObjectId(table)));
		foreach (member, find_all_inheritors(DatumGetObjectId(table), NoLock, NULL))
		{
			search.top = -1;
			(void) search_relation(&search, lfirst_oid(member), NameStr(*DatumGetName(column)));
			top = Max(top, search.top);
		}
	}
	return top;
}

/* Walks up through the matches, and returns the last before a hole that is too wide, or -1. */
static int64
end_of_run(FunctionCallInfo fcinfo, Search search)
{
	Search nearest = search;
	int64 reached = search.low - 1;
	int64 rows = 0;
	Datum match;
	bool null;

	/* Another site may have sent a great many rows, so look at the first hole before reading them.
	 */
	if ((search.high - search.low) / search.increment > MAX_HOLE)
		nearest.high = search.low + MAX_HOLE * search.increment;
	if (search_columns(fcinfo, nearest) < 0)
		return -1;

	search.matches =
		tuplesort_begin_datum(INT8OID, Int8LessOperator, InvalidOid, false, work_mem, NULL, 0);
	(void) search_columns(fcinfo, search);
	tuplesort_performsort(search.matches);
	while (idgen_tuplesort_next_datum(search.matches, &match, &null))
	{
		uint64 distance = (uint64) DatumGetInt64(match) - (uint64) reached;

		if (distance / search.increment > (uint64) (MAX_HOLE + rows / ROWS_FOR_ONE_MORE))
			break;
		rows += distance > 0;
		reached = DatumGetInt64(match);
	}
	tuplesort_end(search.matches);
	return rows > 0 ? reached : -1;
}

/*
 * Finds the largest value that a counter has yet to reach, and how far the rows run
 * on from the counter.  It is about to collide with those.  Any beyond them may be
 * in a range that was left to another site.
 */
PG_FUNCTION_INFO_V1(idgen_pg_rows_ahead);
Datum
idgen_pg_rows_ahead(PG_FUNCTION_ARGS)
{
	int64 past = Max(PG_GETARG_INT64(2), -1);
	Search all = {
		.high = PG_GETARG_INT64(3), .increment = Max(PG_GETARG_INT64(5), 1), .full_scan = true};
	int64 reached = -1;
	int64 top = -1;
	IdgenRow row;

	if (past < all.high)
	{
		all.low = past + 1;
		all.start = PG_GETARG_INT64(4) % all.increment;
		all.start += all.start < 0 ? all.increment : 0;
		top = search_columns(fcinfo, all);
	}
	if (top >= 0)
		reached = end_of_run(fcinfo, all);
	row = top_and_flag(top, reached >= top);
	idgen_row_put(&row, reached >= 0, Int64GetDatum(reached));
	return idgen_row_finish(fcinfo, &row);
}
