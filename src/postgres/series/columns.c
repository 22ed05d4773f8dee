/*
 * columns.c
 *		Which series a default names, and which numbers a column holds, for idgen_check().
 *
 * The check runs with a superuser's rights, so it reads tables directly and
 * evaluates no expression: either could run a function of their owner's choice.
 */
#include "postgres/series/series.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/relscan.h"
#include "access/tableam.h"
#include "access/xlog.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/tuplestore.h"

#include "postgres/base/base.h"
#include "postgres/series/column_text.h"

/* How many rows are read from the end of a table, where the newest usually are. */
#define QUICK_SCAN_ROWS 10000

/* The first call of idgen_number in an expression. */
typedef struct Call
{
	const Node *node;
	List *arguments; /* in their order, with defaults */
} Call;

static bool
find_call(Node *node, void *context)
{
	Call *call = context;

	if (node == NULL)
		return false;
	if (IsA(node, FuncExpr))
	{
		const FuncExpr *function = (const FuncExpr *) node;
		HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function->funcid));
		Form_pg_proc proc;

		if (!HeapTupleIsValid(row))
			return false;
		proc = (Form_pg_proc) GETSTRUCT(row);
		if (proc->pronamespace == idgen_objects()->api_schema && proc->prolang == ClanguageId &&
			strcmp(NameStr(proc->proname), "idgen_number") == 0)
			*call = (Call){node, expand_function_arguments(function->args, false, TEXTOID, row)};
		ReleaseSysCache(row);
	}
	return call->node != NULL || expression_tree_walker(node, find_call, context);
}

/* Adds an argument of the call to the row, or NULL unless it is a constant text. */
static void
put_constant(IdgenRow *row, const Call *call, int number)
{
	const Const *argument = NULL;
	bool known;

	if (number < list_length(call->arguments))
		argument = (const Const *) strip_implicit_coercions(list_nth(call->arguments, number));
	known = argument != NULL && IsA(argument, Const) && argument->constlen == -1 &&
			!argument->constisnull;
	idgen_row_put(row, known, known ? argument->constvalue : 0);
}

PG_FUNCTION_INFO_V1(idgen_pg_series_call);
Datum
idgen_pg_series_call(PG_FUNCTION_ARGS)
{
	Node *stored = strip_implicit_coercions(stringToNode(TextDatumGetCString(PG_GETARG_DATUM(0))));
	IdgenRow row = {0};
	Call call = {0};

	if (IsA(stored, CoerceViaIO))
		stored = (Node *) ((CoerceViaIO *) stored)->arg;
	(void) find_call(stored, &call);
	put_constant(&row, &call, 0);
	put_constant(&row, &call, 1);
	idgen_row_put(&row, true, BoolGetDatum(call.node == stored));
	return idgen_row_finish(fcinfo, &row);
}

typedef struct Search
{
	IdgenSeriesFormat format;
	IdgenColumnText number;
	IdgenColumnText scope; /* its column is 0 if there is none */
	ReturnSetInfo *result;
} Search;

/* A numeric column has dropped the zeros in front, so they are put back. */
static bool
read_number(const Search *search, const char *written, IdgenNumber *number)
{
	Oid output = search->number.output.fn_oid;
	bool is_numeric = output == F_INT2OUT || output == F_INT4OUT || output == F_INT8OUT ||
					  output == F_NUMERIC_OUT;

	for (int zeros = 0; !idgen_format_read(&search->format, written, strlen(written), number);
		 zeros++)
	{
		if (!is_numeric || zeros == IDGEN_NUMBER_MAX_DIGITS || written[0] == '-')
			return false;
		written = psprintf("0%s", written);
	}
	return true;
}

/* A text that the format does not give, such as an old system's, cannot be repeated by it. */
static void
consider(Search *search, HeapTuple row, TupleDesc columns)
{
	const IdgenSeriesFormat *format = &search->format;
	const char *written = idgen_column_text(&search->number, row, columns);
	const char *scope = NULL;
	IdgenNumber number;

	if (written == NULL || !read_number(search, written, &number) ||
		number.date.day > day_tab[isleap(number.date.year)][number.date.month - 1] ||
		number.n > idgen_series_max_number(format))
		return;
	if (format->has_scope)
		scope = pnstrdup(number.scope, number.scope_length);
	else if (search->scope.column > 0)
		scope = idgen_column_text(&search->scope, row, columns);
	tuplestore_putvalues(search->result->setResult, search->result->setDesc,
						 (Datum[]){scope ? CStringGetTextDatum(scope) : 0,
								   DateADTGetDatum(idgen_series_stored_period(format, number.date)),
								   Int64GetDatum(number.n)},
						 (bool[]){scope == NULL, false, false});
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
	Relation table = try_relation_open(PG_GETARG_OID(0), AccessShareLock);

	if (table == NULL)
		return 0;
	idgen_series_parse_format(PG_GETARG_TEXT_PP(3), &search.format);
	(void) find_column(&search.scope, table, NameStr(*PG_GETARG_NAME(2)));
	if (table->rd_rel->relkind == RELKIND_RELATION && !RELATION_IS_OTHER_TEMP(table) &&
		(!RecoveryInProgress() || RelationIsPermanent(table)) &&
		find_column(&search.number, table, NameStr(*PG_GETARG_NAME(1))))
		scan_table(&search, table, PG_GETARG_BOOL(4) ? PG_INT64_MAX : QUICK_SCAN_ROWS);

	/* The lock goes at once: a database may have more partitions than the lock table has room. */
	relation_close(table, AccessShareLock);
	return 0;
}
