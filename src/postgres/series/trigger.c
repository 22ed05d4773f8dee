/*
 * trigger.c
 *		idgen_set_number, which numbers a row by the scope and the date in its other columns.
 */
#include "postgres/series/number.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "postgres/series/column_text.h"
#include "postgres/series/unstored.h"

/* The trigger's arguments. */
enum
{
	ARG_COLUMN,
	ARG_SERIES,
	ARG_SCOPE_COLUMN,
	ARG_DATE_COLUMN,
	ARGS
};

/* What one statement learns of one table's trigger.  A column that is not given is 0. */
typedef struct Numbering
{
	IdgenSeries *series;
	uint64 span;          /* in which that was opened */
	IdgenRowWatch *watch; /* made with the first gapless number */
	int column;
	bool is_text;
	IdgenColumnText scope;
	int date_column;
	Oid date_type;
	FmgrInfo input;
	Oid input_parameter;
	int32 modifier;
} Numbering;

static void
check_event(bool is_before_row_is_written)
{
	if (!is_before_row_is_written)
		ereport(
			ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
			errmsg("idgen_set_number works only before the insert or the update of a row"),
			errhint(
				"Create the trigger as BEFORE INSERT, BEFORE UPDATE or both, and FOR EACH ROW."));
}

static void
check_argument_count(const Trigger *trigger)
{
	if (trigger->tgnargs <= ARG_SERIES || trigger->tgnargs > ARGS)
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("idgen_set_number takes two to four arguments"),
				errhint("They are (column, series [, scope_column [, date_column]])."));
}

/* Only the optional columns may be left out, or given as ''. */
static int
find_column(Relation table, const Trigger *trigger, int argument)
{
	const char *name = argument < trigger->tgnargs ? trigger->tgargs[argument] : "";
	TupleDesc columns = RelationGetDescr(table);
	int column;

	if (name[0] == '\0' && argument != ARG_COLUMN)
		return 0;
	column = SPI_fnumber(columns, name);
	if (column <= 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("column \"%.*s\" of table \"%s\" does not exist",
					   pg_mbcliplen(name, (int) strlen(name), NAMEDATALEN), name,
					   RelationGetRelationName(table)),
				errhint("Create trigger \"%s\" again with the column's name, in which letter case "
						"counts.",
						trigger->tgname));
	if (TupleDescAttr(columns, column - 1)->attgenerated)
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("idgen_set_number cannot use the generated column \"%s\"", name),
			errhint("Its value is computed after the trigger has run. Name an ordinary column."));
	return column;
}

/* A counter is found by its scope's text, so values that are equal must have one text, for good. */
static void
check_scope_type(Form_pg_attribute column)
{
	int32 modifier = column->atttypmod;
	Oid type = getBaseTypeAndTypmod(column->atttypid, &modifier);

	if (OidIsValid(column->attcollation) && !get_collation_isdeterministic(column->attcollation))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("a scope column cannot have the nondeterministic collation \"%s\"",
					   get_collation_name(column->attcollation)),
				errhint("Texts that it holds equal would get a counter each. Take the scope from "
						"a column of plain text, or from the tenant's key."));
	if (type != TEXTOID && type != VARCHAROID && type != BPCHAROID && type != NAMEOID &&
		type != CHAROID && type != INT2OID && type != INT4OID && type != INT8OID &&
		type != OIDOID && type != UUIDOID && type != BOOLOID &&
		(type != NUMERICOID || modifier < 0) && !type_is_enum(type))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("a scope column cannot be of type %s", format_type_be(type)),
				errhint("Use a text, integer, uuid or enum column. To give a date column and no "
						"scope, pass '' as the third argument."));
}

static Numbering *
new_numbering(Relation table, const Trigger *trigger, MemoryContext context)
{
	TupleDesc columns = RelationGetDescr(table);
	Numbering *numbering = MemoryContextAllocZero(context, sizeof(Numbering));
	Oid function;
	int scope_column;

	check_argument_count(trigger);
	numbering->column = find_column(table, trigger, ARG_COLUMN);
	scope_column = find_column(table, trigger, ARG_SCOPE_COLUMN);
	numbering->date_column = find_column(table, trigger, ARG_DATE_COLUMN);

	numbering->is_text = OidIsValid(TupleDescAttr(columns, numbering->column - 1)->attcollation);
	numbering->modifier = TupleDescAttr(columns, numbering->column - 1)->atttypmod;
	getTypeInputInfo(SPI_gettypeid(columns, numbering->column), &function,
					 &numbering->input_parameter);
	fmgr_info_cxt(function, &numbering->input, context);
	if (scope_column > 0)
	{
		check_scope_type(TupleDescAttr(columns, scope_column - 1));
		idgen_column_text_init(&numbering->scope, columns, scope_column, context);
	}
	if (numbering->date_column > 0)
	{
		Oid type = getBaseType(SPI_gettypeid(columns, numbering->date_column));

		if (type != DATEOID && type != TIMESTAMPOID && type != TIMESTAMPTZOID)
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("a date column cannot be of type %s", format_type_be(type)),
					errhint("Use a date, timestamp or timestamptz column."));
		numbering->date_type = type;
	}
	idgen_span_end(); /* as a new call site of idgen_number does */
	return numbering;
}

static Datum
read_scope(Numbering *numbering, HeapTuple row, TupleDesc columns)
{
	const char *scope =
		numbering->scope.column > 0 ? idgen_column_text(&numbering->scope, row, columns) : "";

	if (scope == NULL)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the scope column \"%s\" must not be null",
					   SPI_fname(columns, numbering->scope.column)),
				errhint("Give it a value, or give the row its number yourself."));
	return CStringGetTextDatum(scope);
}

/* False for today.  An instant is read in the series' zone, not in the session's. */
static bool
read_date(const Numbering *numbering, HeapTuple row, TupleDesc columns, DateADT *date)
{
	bool null = true;
	Datum value = numbering->date_column
					  ? idgen_column_value(row, numbering->date_column, columns, &null)
					  : 0;
	struct pg_tm local;
	fsec_t fraction;
	int offset;

	if (null)
		return false;
	if (numbering->date_type == DATEOID)
		*date = DatumGetDateADT(value);
	else if (TIMESTAMP_NOT_FINITE(DatumGetTimestamp(value)) ||
			 timestamp2tm(DatumGetTimestamp(value),
						  numbering->date_type == TIMESTAMPTZOID ? &offset : NULL, &local,
						  &fraction, NULL, idgen_series_zone(numbering->series)) != 0)
		*date = DATEVAL_NOEND;
	else
		*date = idgen_date_join((IdgenDate){local.tm_year, local.tm_mon, local.tm_mday});
	return true;
}

static bool
has_number(const Numbering *numbering, HeapTuple row, TupleDesc columns, Datum *value)
{
	bool null;

	*value = idgen_column_value(row, numbering->column, columns, &null);
	return !null && !idgen_column_is_blank(columns, numbering->column, *value);
}

static const char *
series_name(const TriggerData *data)
{
	LOCAL_FCINFO(call, 1);

	call->args[0] =
		(NullableDatum){.value = CStringGetTextDatum(data->tg_trigger->tgargs[ARG_SERIES])};
	return idgen_name_argument(call, 0, "series");
}

static Datum
draw(Numbering *numbering, const TriggerData *data, HeapTuple row)
{
	TupleDesc columns = RelationGetDescr(data->tg_relation);
	IdgenDrawn drawn;
	DateADT date;
	Datum value;
	text *number;

	/* The lock comes before the scope is read, since it may wait for the renaming of an enum. */
	if (!idgen_span_allows_draws(numbering->span))
	{
		uint64 span = idgen_span();

		numbering->series =
			idgen_series_open_for_table(series_name(data), data->tg_relation->rd_rel->relowner);
		numbering->span = span;
	}
	if (numbering->watch == NULL && numbering->series->gapless)
		numbering->watch = idgen_row_watch_create(data, numbering->column);
	if (numbering->watch != NULL)
		idgen_row_watch_prepare(numbering->watch);

	value = read_scope(numbering, row, columns);
	number = idgen_number_draw(numbering->series, value,
							   read_date(numbering, row, columns, &date) ? &date : NULL, &drawn);
	if (unlikely(!numbering->is_text && numbering->series->format.has_scope &&
				 strchr("0+ ", *VARDATA_ANY(number)) != NULL))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column \"%s\" would drop the start of \"%s\", which tells it from another "
					   "scope's number",
					   SPI_fname(columns, numbering->column), text_to_cstring(number)),
				errhint("Use a text column, or scopes that do not begin with a zero."));
	value = InputFunctionCall(&numbering->input, text_to_cstring(number),
							  numbering->input_parameter, numbering->modifier);
	if (drawn.counter != NULL)
		idgen_row_watch_begin(numbering->watch, data, drawn.counter, drawn.n, value);
	return value;
}

PG_FUNCTION_INFO_V1(idgen_pg_set_number);
Datum
idgen_pg_set_number(PG_FUNCTION_ARGS)
{
	const TriggerData *data = (const TriggerData *) fcinfo->context;
	Numbering *numbering;
	TupleDesc columns;
	bool is_update;
	bool is_given;
	Datum earlier;
	HeapTuple row;
	Datum value;

	check_event(CALLED_AS_TRIGGER(fcinfo) && TRIGGER_FIRED_BEFORE(data->tg_event) &&
				!TRIGGER_FIRED_BY_DELETE(data->tg_event) && TRIGGER_FIRED_FOR_ROW(data->tg_event));
	if (fcinfo->flinfo->fn_extra == NULL)
		fcinfo->flinfo->fn_extra =
			new_numbering(data->tg_relation, data->tg_trigger, fcinfo->flinfo->fn_mcxt);
	numbering = fcinfo->flinfo->fn_extra;
	columns = RelationGetDescr(data->tg_relation);
	is_update = TRIGGER_FIRED_BY_UPDATE(data->tg_event);
	row = is_update ? data->tg_newtuple : data->tg_trigtuple;

	/* A row that has a number keeps it: it is being restored, or moved to another partition. */
	is_given = has_number(numbering, row, columns, &value);
	if (is_given &&
		!(is_update && idgen_row_watch_has_drawn(data->tg_relation, numbering->column, value)))
		return PointerGetDatum(row);

	/* So does one that a client saves from an old copy, or that an upsert would number again. */
	if (is_update && has_number(numbering, data->tg_trigtuple, columns, &earlier))
		value = earlier;
	else if (!is_given)
		value = draw(numbering, data, row);
	return PointerGetDatum(
		heap_modify_tuple_by_cols(row, columns, 1, &numbering->column, &value, &(bool){false}));
}

/* For idgen_check(): raises the error that an insert would get for the trigger's definition. */
PG_FUNCTION_INFO_V1(idgen_pg_check_number_trigger);
Datum
idgen_pg_check_number_trigger(PG_FUNCTION_ARGS)
{
	Relation table = try_relation_open(PG_GETARG_OID(0), AccessShareLock);
	const TriggerDesc *triggers;

	if (table == NULL)
		PG_RETURN_VOID();

	/* A copy, since a look at the catalogs can rebuild the relation's own. */
	triggers = CopyTriggerDesc(table->trigdesc);
	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		const Trigger *trigger = &triggers->triggers[i];

		if (trigger->tgoid != PG_GETARG_OID(1))
			continue;
		check_event((trigger->tgtype & ~(TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE)) ==
					(TRIGGER_TYPE_BEFORE | TRIGGER_TYPE_ROW));
		(void) new_numbering(table, trigger, CurrentMemoryContext);
	}
	relation_close(table, AccessShareLock);
	PG_RETURN_VOID();
}
