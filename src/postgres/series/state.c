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

	idgen_series_parse_format(PG_GETARG_TEXT_PP(0), &format);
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

	idgen_check_may_read("idgen_series_counters");
	series = idgen_series_find(idgen_name_argument(fcinfo, 0, "name"));
	is_batched = series != NULL && !series->gapless;
	has_begun = is_batched && idgen_batched_position(series, &position);
	if (has_begun)
		period = idgen_series_stored_period(&series->format, position.date);
	idgen_row_put(&row, has_begun, DateADTGetDatum(period));
	idgen_row_put(&row, has_begun, Int64GetDatum(position.n));

	/* The clock is read after the position, so that midnight between the two is no false alarm. */
	if (is_batched)
	{
		series->stamp = -1;
		period = idgen_series_stored_period(&series->format, idgen_series_today(series));
	}
	idgen_row_put(&row, is_batched, DateADTGetDatum(period));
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
