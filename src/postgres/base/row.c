/*
 * row.c
 *		Reading a table's row, and building the one that a function behind a view returns.
 */
#include "postgres/base/base.h"

#include "access/htup_details.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#define UNIX_TO_POSTGRES_MS                                                                        \
	((int64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY * 1000)

Datum
idgen_column_value(HeapTuple row, int number, TupleDesc columns, bool *null)
{
	/* This needs no connection to SPI. */
	return SPI_getbinval(row, columns, number, null);
}

void
idgen_row_put(IdgenRow *row, bool known, Datum value)
{
	row->values[row->count] = value;
	row->nulls[row->count++] = !known;
}

void
idgen_row_put_text(IdgenRow *row, const char *text)
{
	bool known = text != NULL && text[0] != '\0';

	idgen_row_put(row, known, known ? CStringGetTextDatum(text) : 0);
}

void
idgen_row_put_interval(IdgenRow *row, bool known, int64 microseconds)
{
	Interval *interval = palloc0(sizeof(Interval));

	interval->time = microseconds;
	idgen_row_put(row, known, IntervalPGetDatum(interval));
}

void
idgen_row_put_time(IdgenRow *row, bool known, int64 unix_ms)
{
	TimestampTz time = DT_NOEND;

	if (known && unix_ms - UNIX_TO_POSTGRES_MS < END_TIMESTAMP / 1000)
		time = (unix_ms - UNIX_TO_POSTGRES_MS) * 1000;
	idgen_row_put(row, known, TimestampTzGetDatum(time));
}

Datum
idgen_row_finish(FunctionCallInfo fcinfo, IdgenRow *row)
{
	TupleDesc columns;

	if (get_call_result_type(fcinfo, NULL, &columns) != TYPEFUNC_COMPOSITE ||
		columns->natts != row->count)
		elog(ERROR, "the function's SQL definition does not match the library");
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), row->values, row->nulls));
}

void
idgen_check_may_read(const char *view)
{
	Oid relation = get_relname_relid(view, idgen_objects()->api_schema);

	if (!superuser() && (!OidIsValid(relation) ||
						 pg_class_aclcheck(relation, GetUserId(), ACL_SELECT) != ACLCHECK_OK))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for view %s", view),
				errhint("The database's owner can grant SELECT on it."));
}
