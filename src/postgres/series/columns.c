/*
 * columns.c
 *		Which numbers a column holds, for idgen_check().
 *
 * The check runs with a superuser's rights, so it reads tables directly.
 * A query could run a function of their owner's choice.
 */
#include "postgres/series/series.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/relscan.h"
#include "access/tableam.h"
#include "access/xlog.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"

#include "postgres/base/base.h"
#include "postgres/series/column_text.h"

/* How many rows are read from the end of a table, where the newest usually are. */
#define QUICK_SCAN_ROWS 10000

typedef struct Search
{
	IdgenSeriesFormat *formats; /* the present one, and then the earlier ones */
	int format_count;
	IdgenColumnText number;
	IdgenColumnText scope; /* its column is 0 if there is none */
	ReturnSetInfo *result;
} Search;

/* A numeric column has dropped the zeros in front, so they are put back. */
static bool
read_number(const Search *search, const IdgenSeriesFormat *format, const char *written,
			IdgenNumber *number)
{
	Oid output = search->number.output.fn_oid;
	bool is_numeric = output == F_INT2OUT || output == F_INT4OUT || output == F_INT8OUT ||
					  output == F_NUMERIC_OUT;

	for (int zeros = 0; !idgen_format_read(format, written, strlen(written), number); zeros++)
	{
		if (!is_numeric || zeros == IDGEN_NUMBER_MAX_DIGITS || written[0] == '-')
			return false;
		written = psprintf("0%s", written);
	}
	return number->date.day <= day_tab[isleap(number->date.year)][number->date.month - 1] &&
		   number->n <= idgen_series_max_number(format);
}

/*
 * A text that no format gives, such as an old system's, cannot be repeated.  Formats
 * with {scope} may each read one text in their own way.  The reading counts
 * whose scope is in the scope's column, or else the one with the shortest scope.
 */
static void
consider(Search *search, HeapTuple row, TupleDesc columns)
{
	const char *written = idgen_column_text(&search->number, row, columns);
	const char *in_column = NULL;
	int64 place = (int64) ItemPointerGetBlockNumber(&row->t_self) << 16 |
				  ItemPointerGetOffsetNumber(&row->t_self);
	const IdgenSeriesFormat *best = NULL;
	IdgenNumber found = {0};
	const char *scope;

	if (written == NULL)
		return;
	if (search->scope.column > 0)
		in_column = idgen_column_text(&search->scope, row, columns);
	for (int i = 0; i < search->format_count; i++)
	{
		const IdgenSeriesFormat *format = &search->formats[i];
		IdgenNumber number;
		bool fits_column;

		if (!read_number(search, format, written, &number))
			continue;
		fits_column =
			!format->has_scope || (in_column != NULL && strlen(in_column) == number.scope_length &&
								   memcmp(in_column, number.scope, number.scope_length) == 0);
		if (best == NULL || fits_column || number.scope_length < found.scope_length)
		{
			best = format;
			found = number;
		}
		if (fits_column)
			break;
	}
	if (best == NULL)
		return;
	scope = best->has_scope ? pnstrdup(found.scope, found.scope_length) : in_column;
	tuplestore_putvalues(search->result->setResult, search->result->setDesc,
						 (Datum[]){scope ? CStringGetTextDatum(scope) : 0,
								   DateADTGetDatum(idgen_series_stored_period(best, found.date)),
								   Int64GetDatum(found.n), Int64GetDatum(place)},
						 (bool[]){scope == NULL, false, false, false});
}

static void
scan_table(Search *search, Relation table, int64 budget)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "idgen row", ALLOCSET_SMALL_SIZES);

	/* Unlike an ordinary scan, this kind never begins where another has got to. */
	SysScanDesc rows = systable_beginscan(table, InvalidOid, false, GetActiveSnapshot(), 0, NULL);

	while (budget-- > 0 && table_scan_getnextslot(rows->scan, BackwardScanDirection, rows->slot))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();
		consider(search, ExecCopySlotHeapTuple(rows->slot), RelationGetDescr(table));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	systable_endscan(rows);
	MemoryContextDelete(scratch);
}

/* False if the table has no such column. */
static bool
find_column(IdgenColumnText *reader, Relation table, const char *name)
{
	AttrNumber column = get_attnum(RelationGetRelid(table), name);

	if (column > 0)
		idgen_column_text_init(reader, RelationGetDescr(table), column, CurrentMemoryContext);
	return column > 0;
}

static ReturnSetInfo *
begin_result(FunctionCallInfo fcinfo)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	MemoryContext caller;

	if (result == NULL || !IsA(result, ReturnSetInfo) || !(result->allowedModes & SFRM_Materialize))
		elog(ERROR, "not called where a set can be returned");
	caller = MemoryContextSwitchTo(result->econtext->ecxt_per_query_memory);
	if (get_call_result_type(fcinfo, NULL, &result->setDesc) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	result->returnMode = SFRM_Materialize;
	result->setResult = tuplestore_begin_heap(true, false, work_mem);
	MemoryContextSwitchTo(caller);
	return result;
}

PG_FUNCTION_INFO_V1(idgen_pg_series_rows);
Datum
idgen_pg_series_rows(PG_FUNCTION_ARGS)
{
	Search search = {.result = begin_result(fcinfo)};
	Relation table;
	Datum *formats;

	idgen_require_update();
	table = try_relation_open(PG_GETARG_OID(0), AccessShareLock);
	if (table == NULL)
		return 0;
	deconstruct_array(PG_GETARG_ARRAYTYPE_P(3), TEXTOID, -1, false, TYPALIGN_INT, &formats, NULL,
					  &search.format_count);
	search.formats = palloc(search.format_count * sizeof(IdgenSeriesFormat));
	for (int i = 0; i < search.format_count; i++)
		idgen_series_parse_format(DatumGetTextPP(formats[i]), PG_GETARG_INT32(4),
								  &search.formats[i]);
	(void) find_column(&search.scope, table, NameStr(*PG_GETARG_NAME(2)));
	if (table->rd_rel->relkind == RELKIND_RELATION && !RELATION_IS_OTHER_TEMP(table) &&
		(!RecoveryInProgress() || RelationIsPermanent(table)) &&
		find_column(&search.number, table, NameStr(*PG_GETARG_NAME(1))))
		scan_table(&search, table, PG_GETARG_BOOL(5) ? PG_INT64_MAX : QUICK_SCAN_ROWS);

	/* The lock goes at once: a database may have more partitions than the lock table has room. */
	relation_close(table, AccessShareLock);
	return 0;
}
