/*
 * number.c
 *		The SQL functions that draw from a series and move it forward.
 */
#include "postgres/series/number.h"

#include "access/detoast.h"
#include "nodes/primnodes.h"
#include "tcop/utility.h"
#include "utils/builtins.h"

#include "postgres/series/counters.h"

/* One place in a query that calls idgen_number. */
typedef struct Site
{
	IdgenSeries *series; /* stays NULL unless the name is a constant */
	bool is_constant;
} Site;

static void
check_scope_is_given(bool is_null)
{
	if (unlikely(is_null))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("scope must not be null"),
				errhint("For the counter that has no scope, leave it out or pass ''."));
}

static void
take_scope(const IdgenSeries *series, Datum scope, IdgenNumber *number)
{
	const text *value = (const text *) DatumGetPointer(scope);

	if (unlikely(VARATT_IS_EXTERNAL(value) || VARATT_IS_COMPRESSED(value)))
		value = DatumGetTextPSlice(scope, 0, IDGEN_SCOPE_MAX_BYTES + 1);
	number->scope = VARDATA_ANY(value);
	number->scope_length = VARSIZE_ANY_EXHDR(value);
	if (number->scope_length == 0)
		return;
	if (!series->gapless)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("series \"%s\" is not gapless, so it takes no scope", series->name),
				errhint("For a counter in each scope, create a series with gapless => true."));
	if (number->scope_length > IDGEN_SCOPE_MAX_BYTES ||
		(number->scope_length > IDGEN_SCOPE_MAX_CHARS &&
		 pg_mbstrlen_with_len(number->scope, (int) number->scope_length) > IDGEN_SCOPE_MAX_CHARS))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("scope is too long"),
				errhint("Use at most %d characters.", IDGEN_SCOPE_MAX_CHARS));
}

static inline void
check_is_open(const IdgenSeries *series, IdgenDate date)
{
	if (unlikely(series->closed_before.year != 0 &&
				 idgen_date_compare(date, series->closed_before) < 0))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("series \"%s\" is closed for the date %04d-%02d-%02d", series->name,
					   date.year, date.month, date.day),
				errhint("Use a date from closed_before in idgen_series on, or have the database's "
						"owner move that with idgen_alter_series()."));
}

static void
report_other_date(const IdgenSeries *series)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("series \"%s\" is not gapless, so it takes no other date than its own",
				   series->name),
			errhint("Leave the date out, or create a series with gapless => true."));
}

static void
draw_batched(IdgenSeries *series, const DateADT *date, IdgenNumber *number)
{
	IdgenDate today = idgen_series_today(series);

	if (date != NULL && idgen_date_compare(idgen_series_date(series, *date), today) != 0)
		report_other_date(series);
	check_is_open(series, today);
	number->date = today;
	idgen_batched_draw(series, number);
	if (date != NULL &&
		idgen_date_compare(number->date, idgen_series_period(&series->format, today)) != 0)
		report_other_date(series);
}

static void
draw_gapless(IdgenSeries *series, const DateADT *date, IdgenNumber *number, IdgenDrawn *drawn)
{
	if (series->format.has_scope && number->scope_length == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("series \"%s\" needs a scope, since its format has {scope}", series->name),
				errhint("Pass a scope that is not empty, or name its column in the trigger."));
	number->date = date ? idgen_series_date(series, *date) : idgen_series_today(series);
	check_is_open(series, number->date);
	if (!idgen_gapless_draw(series, number, &drawn->counter))
		ereport(ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
				errmsg("a counter of series \"%s\" has reached its last number, %lld", series->name,
					   (long long) series->format.max_number),
				errhint("Create a series with another format. A number can outgrow its width only "
						"if a character other than a digit separates it from {scope}."));
}

text *
idgen_number_draw(IdgenSeries *series, Datum scope, const DateADT *date, IdgenDrawn *drawn)
{
	char written[IDGEN_NUMBER_MAX_BYTES];
	IdgenNumber number;

	take_scope(series, scope, &number);
	drawn->counter = NULL;
	if (series->gapless)
		draw_gapless(series, date, &number, drawn);
	else
		draw_batched(series, date, &number);
	drawn->n = number.n;
	return cstring_to_text_with_len(written,
									(int) idgen_format_write(&series->format, &number, written));
}

static pg_noinline IdgenSeries *
open_at_site(FunctionCallInfo fcinfo)
{
	FmgrInfo *function = fcinfo->flinfo;
	Site *site = function->fn_extra;
	IdgenSeries *series;

	if (site == NULL)
	{
		const Node *call = function->fn_expr;

		site = function->fn_extra = MemoryContextAllocZero(function->fn_mcxt, sizeof(Site));
		site->is_constant =
			call != NULL && IsA(call, FuncExpr) && IsA(linitial(((FuncExpr *) call)->args), Const);

		/* Statements in one query string or function have the same start, but their own sites. */
		idgen_span_end();
	}
	series = idgen_series_open_for_draws(idgen_name_argument(fcinfo, 0, "series"));
	if (site->is_constant)
		site->series = series;
	return series;
}

PG_FUNCTION_INFO_V1(idgen_pg_number);
Datum
idgen_pg_number(PG_FUNCTION_ARGS)
{
	const Site *site = fcinfo->flinfo->fn_extra;
	IdgenSeries *series = likely(site != NULL && idgen_series_is_ready(site->series))
							  ? site->series
							  : open_at_site(fcinfo);
	DateADT date = PG_ARGISNULL(2) ? 0 : PG_GETARG_DATEADT(2);
	IdgenDrawn drawn;

	check_scope_is_given(PG_ARGISNULL(1));
	PG_RETURN_TEXT_P(
		idgen_number_draw(series, PG_GETARG_DATUM(1), PG_ARGISNULL(2) ? NULL : &date, &drawn));
}

PG_FUNCTION_INFO_V1(idgen_pg_advance_series);
Datum
idgen_pg_advance_series(PG_FUNCTION_ARGS)
{
	const char *name = idgen_name_argument(fcinfo, 0, "name");
	IdgenSeries *series;
	IdgenNumber past;
	int64 max_number;

	if (PG_ARGISNULL(1))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("past must not be null"),
				errhint("For a table that may be empty, use coalesce(max(number), 0)."));
	check_scope_is_given(PG_ARGISNULL(2));
	PreventCommandIfReadOnly("idgen_advance_series()");
	idgen_require_update();
	series = idgen_series_open(name);
	take_scope(series, PG_GETARG_DATUM(2), &past);
	past.n = PG_GETARG_INT64(1);
	max_number =
		series->gapless ? series->format.max_number : idgen_series_max_number(&series->format);
	if (past.n > max_number)
		ereport(ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
				errmsg("%lld is beyond the last number of series \"%s\", %lld", (long long) past.n,
					   name, (long long) max_number),
				errhint("Pass only the counter, without the digits of the date."));

	if (!PG_ARGISNULL(3))
		past.date = idgen_series_date(series, PG_GETARG_DATEADT(3));
	else
		past.date =
			series->gapless ? idgen_series_today(series) : idgen_batched_current(series).date;
	if (series->gapless)
		idgen_gapless_advance(series, &past);
	else if (idgen_date_compare(idgen_series_period(&series->format, past.date),
								idgen_batched_current(series).date) > 0)
		report_other_date(series);
	else
		idgen_batched_advance(series, &past);
	PG_RETURN_VOID();
}
