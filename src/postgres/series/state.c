/*
 * state.c
 *		What the views, the health check and an export ask about a series.
 */
#include "postgres/series/counters.h"

#include "utils/builtins.h"

#include "postgres/base/base.h"

PG_FUNCTION_INFO_V1(idgen_pg_series_resets);
Datum
idgen_pg_series_resets(PG_FUNCTION_ARGS)
{
	static const char *const names[] = {[IDGEN_RESET_NEVER] = "never",
										[IDGEN_RESET_YEAR] = "year",
										[IDGEN_RESET_MONTH] = "month",
										[IDGEN_RESET_DAY] = "day"};
	IdgenSeriesFormat format;

	idgen_series_parse_format(PG_GETARG_TEXT_PP(0), 1, &format);
	return CStringGetTextDatum(names[format.reset]);
}

PG_FUNCTION_INFO_V1(idgen_pg_series_position);
Datum
idgen_pg_series_position(PG_FUNCTION_ARGS)
{
	IdgenNumber position = {0};
	IdgenRow row = {0};
	IdgenSeries *series;
	DateADT period = 0;
	bool is_batched;
	bool has_begun;
	bool has_today;

	idgen_check_may_read("idgen_series_counters");
	series = idgen_series_find(idgen_name_argument(fcinfo, 0, "name"));
	is_batched = series != NULL && !series->gapless;
	has_begun = is_batched && idgen_batched_position(series, &position);
	if (has_begun)
		period = idgen_series_stored_period(&series->format, position.date);
	idgen_row_put(&row, has_begun, DateADTGetDatum(period));
	idgen_row_put(&row, has_begun, Int64GetDatum(position.n));

	/* The clock is read after the position, so that midnight between the two is no false alarm. */
	has_today = is_batched && series->zone != NULL;
	if (has_today)
	{
		series->stamp = -1;
		period = idgen_series_stored_period(&series->format, idgen_series_today(series));
	}
	idgen_row_put(&row, has_today, DateADTGetDatum(period));
	return idgen_row_finish(fcinfo, &row);
}

PG_FUNCTION_INFO_V1(idgen_pg_format_has_scope);
Datum
idgen_pg_format_has_scope(PG_FUNCTION_ARGS)
{
	IdgenSeriesFormat format;

	idgen_series_parse_format(PG_GETARG_TEXT_PP(0), 1, &format);
	PG_RETURN_BOOL(format.has_scope);
}

/* The arguments are a format, its year_starts and a stored period. */
PG_FUNCTION_INFO_V1(idgen_pg_first_day);
Datum
idgen_pg_first_day(PG_FUNCTION_ARGS)
{
	IdgenSeriesFormat format;

	idgen_series_parse_format(PG_GETARG_TEXT_PP(0), PG_GETARG_INT32(1), &format);
	if (DATE_NOT_FINITE(PG_GETARG_DATEADT(2)))
		PG_RETURN_NULL();
	PG_RETURN_DATEADT(idgen_date_join(
		idgen_series_period_of_key(&format, idgen_date_split(PG_GETARG_DATEADT(2)))));
}

/* The arguments are two formats, each with its year_starts, and optionally a counter's key. */
PG_FUNCTION_INFO_V1(idgen_pg_format_may_repeat);
Datum
idgen_pg_format_may_repeat(PG_FUNCTION_ARGS)
{
	IdgenSeriesFormat earlier;
	IdgenSeriesFormat next;
	IdgenNumber counter = {0};
	const text *scope;

	for (int i = 0; i < 4; i++)
		if (PG_ARGISNULL(i))
			PG_RETURN_NULL();
	idgen_series_parse_format(PG_GETARG_TEXT_PP(0), PG_GETARG_INT32(1), &earlier);
	idgen_series_parse_format(PG_GETARG_TEXT_PP(2), PG_GETARG_INT32(3), &next);
	if (PG_ARGISNULL(4) || PG_ARGISNULL(5))
		PG_RETURN_BOOL(idgen_format_may_repeat(&earlier, NULL, &next));

	scope = PG_GETARG_TEXT_PP(4);
	counter.scope = VARDATA_ANY(scope);
	counter.scope_length = Min(VARSIZE_ANY_EXHDR(scope), IDGEN_SCOPE_MAX_BYTES);
	counter.date = idgen_series_period_of_key(&earlier, idgen_date_split(PG_GETARG_DATEADT(5)));
	PG_RETURN_BOOL(idgen_format_may_repeat(&earlier, &counter, &next));
}

static IdgenSeries *
find_series(FunctionCallInfo fcinfo)
{
	const char *name = idgen_name_argument(fcinfo, 0, "series");
	IdgenSeries *series = idgen_series_find(name);

	if (series == NULL)
		idgen_series_report_missing(name);
	return series;
}

PG_FUNCTION_INFO_V1(idgen_pg_is_gapless);
Datum
idgen_pg_is_gapless(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(find_series(fcinfo)->gapless);
}

PG_FUNCTION_INFO_V1(idgen_pg_knows_zone);
Datum
idgen_pg_knows_zone(PG_FUNCTION_ARGS)
{
	const IdgenSeries *series = idgen_series_find(idgen_name_argument(fcinfo, 0, "series"));

	PG_RETURN_BOOL(series == NULL || series->zone != NULL);
}

PG_FUNCTION_INFO_V1(idgen_pg_series_number);
Datum
idgen_pg_series_number(PG_FUNCTION_ARGS)
{
	const IdgenSeriesFormat *format = &find_series(fcinfo)->format;
	IdgenRow row = {0};
	IdgenNumber number;

	(void) idgen_series_split(format, Max(PG_GETARG_INT64(1), 0), &number);
	idgen_row_put(&row, true, DateADTGetDatum(idgen_series_stored_period(format, number.date)));
	idgen_row_put(&row, true, Int64GetDatum(number.n));
	return idgen_row_finish(fcinfo, &row);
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
