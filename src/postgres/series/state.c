/*
 * state.c
 *		What the views, the health check and an export ask about a series.
 */
#include "postgres/series/counters.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "postgres/session/objects.h"

PG_FUNCTION_INFO_V1(idgen_pg_series_resets);
Datum
idgen_pg_series_resets(PG_FUNCTION_ARGS)
{
	static const char *const names[] = {[IDGEN_RESET_NEVER] = "never",
										[IDGEN_RESET_YEAR] = "year",
										[IDGEN_RESET_MONTH] = "month",
										[IDGEN_RESET_DAY] = "day"};
	IdgenSeriesFormat format;

	idgen_series_parse_format(PG_GETARG_TEXT_PP(0), &format);
	return CStringGetTextDatum(names[format.reset]);
}

static void
check_may_read(void)
{
	Oid view = get_relname_relid("idgen_series_counters", idgen_objects()->api_schema);

	if (!superuser() &&
		(!OidIsValid(view) || pg_class_aclcheck(view, GetUserId(), ACL_SELECT) != ACLCHECK_OK))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_VIEW, "idgen_series_counters");
}

PG_FUNCTION_INFO_V1(idgen_pg_series_position);
Datum
idgen_pg_series_position(PG_FUNCTION_ARGS)
{
	Datum values[3] = {0};
	bool nulls[3] = {true, true, true};
	IdgenSeries *series;
	IdgenNumber position;
	TupleDesc columns;

	check_may_read();
	series = idgen_series_find(idgen_name_argument(fcinfo, 0, "name"));
	if (series != NULL && !series->gapless)
	{
		series->stamp = -1;
		if (idgen_batched_position(series, &position))
		{
			values[0] = DateADTGetDatum(idgen_series_stored_period(&series->format, position.date));
			values[1] = Int64GetDatum(position.n);
			nulls[0] = nulls[1] = false;
		}

		/* After the position, so that midnight between the two is no false alarm. */
		values[2] = DateADTGetDatum(
			idgen_series_stored_period(&series->format, idgen_series_today(series)));
		nulls[2] = false;
	}
	if (get_call_result_type(fcinfo, NULL, &columns) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), values, nulls));
}

/* Headroom takes at most half of what the period has left. */
PG_FUNCTION_INFO_V1(idgen_pg_series_headroom);
Datum
idgen_pg_series_headroom(PG_FUNCTION_ARGS)
{
	IdgenSeries *series = idgen_series_open(idgen_name_argument(fcinfo, 0, "name"));
	IdgenNumber last = idgen_batched_current(series);
	int64 half = idgen_series_max_number(&series->format) / 2 - Max(last.n, 0) / 2;

	PG_RETURN_INT64(idgen_series_id(&series->format, last.date,
									last.n + Max(Min(PG_GETARG_INT64(1), half), 0)));
}
