/*
 * series_numbers.c
 *		The functions that draw from a series, and those that its triggers and views call.
 *
 * A loadable function cannot write in its caller's transaction, so a gapless number is
 * drawn by the stored function idgen.gapless_number.  That calls four of ours in turn,
 * which pass the draw on in the thread's memory.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "mysql/functions.h"
#include "mysql/privileges.h"
#include "mysql/series.h"
#include "mysql/tags.h"

/* What a call of idgen_number keeps between rows, as its IdgenCall.text. */
typedef struct Draws
{
	const IdgenSeriesSettings *settings;
	IdgenTag *tag;
	int64_t stamp; /* at which the clock was last read */
	int64_t floor; /* of that day's period */
	char text[IDGEN_NUMBER_MAX_BYTES];
} Draws;

/* The gapless draw that this thread has under way. */
typedef struct GaplessDraw
{
	const IdgenSeries *series;
	const IdgenSeriesSettings *settings; /* NULL if there is none */
	const void *permitted;               /* the session that may make it, until it does */
	IdgenNumber number;
	char scope[IDGEN_SCOPE_MAX_BYTES];
	char text[IDGEN_NUMBER_MAX_BYTES];
} GaplessDraw;

static _Thread_local GaplessDraw gapless;

static char *
fail_draw(const IdgenError *error, char *is_null)
{
	idgen_function_fail_draw(error, is_null);
	return NULL;
}

static bool
check_grant(const char *tag, size_t length, IdgenError *error)
{
	const char *name = tag + strlen(IDGEN_SERIES_TAG_PREFIX);

	if (idgen_privileges_require(IDGEN_PRIVILEGE_DRAW, tag, length, error))
		return true;
	return error->code == IDGEN_ER_DENIED &&
		   idgen_fail(error, IDGEN_ER_DENIED,
					  "drawing from series \"%.*s\" needs CALL idgen.grant_series(name, user, host)"
					  " for this account, or in a trigger for its definer",
					  (int) idgen_text_whole_length(name, strnlen(name, 128)), name);
}

/* The series that the first argument names, if the caller may draw from it and it is of this kind.
 */
static IdgenSeries *
open_series(IdgenCall *call, const IdgenUdfArgs *args, bool is_gapless,
			const IdgenSeriesSettings **settings, IdgenError *error)
{
	char tag[IDGEN_NAME_SIZE];
	IdgenSeries *series;

	if (!idgen_argument_is_given(args, 0, "the series", error) ||
		!check_grant(tag, idgen_series_tag_name(args->values[0], args->lengths[0], tag), error) ||
		!idgen_function_begin_draws(call, error))
		return NULL;
	series =
		(IdgenSeries *) idgen_cache_get(&idgen_series, args->values[0], args->lengths[0], error);
	if (series == NULL)
		return NULL;
	*settings = series->settings;
	if ((*settings)->gapless == is_gapless)
		return series;
	idgen_fail(error, IDGEN_ER_BAD_ARGUMENT, "series \"%.150s\" is %sgapless; draw from it with %s",
			   series->entry.name, is_gapless ? "not " : "",
			   is_gapless ? "idgen_number(series)"
						  : "idgen.gapless_number(series, scope, on_date)");
	return NULL;
}

static bool
check_date(const IdgenSeries *series, const IdgenSeriesSettings *settings, IdgenDate date,
		   IdgenError *error)
{
	if (!idgen_format_shows_date(&settings->format, date))
		return idgen_fail(
			error, IDGEN_ER_OUT_OF_RANGE,
			"series \"%.150s\" has numbers only for the years %d to %d; check the date,"
			" and the server's clock",
			series->entry.name, settings->format.min_year, settings->format.max_year);
	return idgen_date_compare(date, settings->closed_before) >= 0 ||
		   idgen_fail(error, IDGEN_ER_REFUSED,
					  "series \"%.150s\" is closed for the date %04d-%02d-%02d; use a date from"
					  " closed_before in idgen.series on, or move that",
					  series->entry.name, date.year, date.month, date.day);
}

static bool
fail_at_end(const IdgenSeries *series, int64_t last, IdgenError *error)
{
	return idgen_fail(error, IDGEN_ER_OUT_OF_RANGE,
					  "a counter of series \"%.150s\" has reached its last number, %" PRId64
					  "; create a series with another format",
					  series->entry.name, last);
}

/* Points the call at its series and that series' tag, for the rest of the statement. */
static bool
begin_draws(IdgenCall *call, const IdgenUdfArgs *args, IdgenError *error)
{
	char tag[IDGEN_NAME_SIZE];
	IdgenSeries *series;
	Draws *draws = (Draws *) call->text;

	if (draws == NULL && (draws = malloc(sizeof(Draws))) == NULL)
		return idgen_fail_memory(error);
	call->text = (char *) draws;
	series = open_series(call, args, false, &draws->settings, error);
	if (series == NULL)
		return false;
	draws->tag = (IdgenTag *) idgen_cache_get(
		&idgen_tags, tag, idgen_series_tag_name(series->entry.name, series->entry.length, tag),
		error);
	if (draws->tag == NULL)
		return error->code == IDGEN_ER_NOT_FOUND &&
			   idgen_fail(
				   error, IDGEN_ER_NOT_FOUND,
				   "series \"%.150s\" has lost its counter; restore idgen.leaf_alloc, or CALL"
				   " idgen.drop_series, run install.sql, and create it again above the numbers in"
				   " use",
				   series->entry.name);
	draws->stamp = -1;
	call->entry = &series->entry;
	call->window = (IdgenWindow){0};
	return true;
}

static __attribute__((noinline)) bool
read_clock(IdgenSeries *series, Draws *draws, int64_t stamp, IdgenError *error)
{
	IdgenDate today;

	if (!idgen_series_today(series, &today, error) ||
		!check_date(series, draws->settings, today, error))
		return false;
	draws->floor = idgen_series_floor(&draws->settings->format, today, draws->settings->start);
	draws->stamp = stamp;
	return true;
}

static inline bool
draw(IdgenCall *call, IdgenNumber *number, IdgenError *error)
{
	IdgenSeries *series = (IdgenSeries *) call->entry;
	Draws *draws = (Draws *) call->text;
	const IdgenSeriesFormat *format = &draws->settings->format;
	int64_t stamp = idgen_system_stamp();
	int64_t id;

	if (stamp != draws->stamp && !read_clock(series, draws, stamp, error))
		return false;
	for (bool is_first = true;; is_first = false)
	{
		bool was_at_hand = idgen_segment_try(&draws->tag->state.segment, &call->window, &id);

		if (!was_at_hand && !idgen_tag_draw(draws->tag, &call->window, &id, error))
			return false;
		if (id > draws->floor)
			return idgen_series_split(format, id, number) ||
				   fail_at_end(series, idgen_series_max_number(format), error);

		/* A shared tag keeps its batches of the last period, which this loop then uses up. */
		if ((is_first || !was_at_hand) &&
			!idgen_series_begin_period(draws->tag, draws->floor, error))
			return false;
	}
}

IDGEN_MESSAGE_FUNCTION(number)
{
	IdgenCall *call = udf->call;
	IdgenNumber number = {0};
	IdgenError error;
	Draws *draws;

	if (!idgen_call_has_entry(call, args, 0))
	{
		if (idgen_call_is_trial(call))
		{
			*length = 1;
			return strcpy(result, "1"); /* NOLINT: the servers' buffer has 255 bytes */
		}
		if (!begin_draws(call, args, &error))
		{
			call->statement = -1;
			return fail_draw(&error, is_null);
		}
	}
	if (!draw(call, &number, &error))
		return fail_draw(&error, is_null);
	draws = (Draws *) call->text;
	*length = idgen_format_write(&draws->settings->format, &number, draws->text);
	return draws->text;
}

/* Reads the start of a DATE or a DATETIME.  A NULL is today. */
static bool
read_date(IdgenSeries *series, const IdgenUdfArgs *args, unsigned index, IdgenDate *date,
		  IdgenError *error)
{
	char text[64];
	int64_t unix_ms;

	if (args->values[index] == NULL)
		return idgen_series_today(series, date, error);
	if (!idgen_argument_text(args, index, text, sizeof(text), error))
		return false;
	if (!idgen_time_parse(text, &unix_ms) || strlen(text) < strlen("2000-01-01") ||
		text[4] != '-' || text[7] != '-')
		return idgen_fail(error, IDGEN_ER_BAD_ARGUMENT,
						  "\"%s\" is not a date; give one such as 2027-03-01, or NULL for today",
						  text);
	*date = (IdgenDate){(int) strtol(text, NULL, 10), (int) strtol(text + 5, NULL, 10),
						(int) strtol(text + 8, NULL, 10)};
	return true;
}

static bool
read_scope(const IdgenSeries *series, const IdgenSeriesSettings *settings, const IdgenUdfArgs *args,
		   IdgenError *error)
{
	size_t length = args->lengths[1];
	size_t characters = 0;

	if (args->values[1] == NULL)
		return idgen_fail(error, IDGEN_ER_BAD_ARGUMENT,
						  "the scope must not be NULL; for the counter that has none, pass ''");
	for (size_t i = 0; i < length && i <= IDGEN_SCOPE_MAX_BYTES; i++)
		characters += ((unsigned char) args->values[1][i] & 0xc0) != 0x80;
	if (length > IDGEN_SCOPE_MAX_BYTES || characters > IDGEN_SCOPE_MAX_CHARS)
		return idgen_fail(error, IDGEN_ER_BAD_ARGUMENT, "a scope has at most %d characters",
						  IDGEN_SCOPE_MAX_CHARS);
	if (length == 0 && settings->format.has_scope)
		return idgen_fail(error, IDGEN_ER_BAD_ARGUMENT,
						  "series \"%.150s\" needs a scope that is not empty, since its format has"
						  " {scope}",
						  series->entry.name);
	gapless.number.scope = memcpy(gapless.scope, args->values[1], length);
	gapless.number.scope_length = length;
	return true;
}

/* The arguments are those of idgen.gapless_number, and so are the rights with which this runs. */
IDGEN_INTEGER_FUNCTION(gapless_begin)
{
	const IdgenSeriesSettings *settings;
	IdgenSeries *series;
	IdgenError error;

	gapless.settings = NULL;
	series = open_series(udf->call, args, true, &settings, &error);
	if (series == NULL || !read_scope(series, settings, args, &error) ||
		!read_date(series, args, 2, &gapless.number.date, &error) ||
		!check_date(series, settings, gapless.number.date, &error))
		return idgen_function_fail_draw(&error, is_null);

	/* The row is written with the rights of idgen's installer, which read_only would not stop. */
	if (idgen_load(&series->is_read_only))
	{
		idgen_fail(&error, IDGEN_ER_REFUSED, "this server is read-only; draw on the primary");
		return idgen_function_fail_draw(&error, is_null);
	}
	gapless.series = series;
	gapless.settings = settings;
	gapless.permitted = udf->call->session;
	return 1;
}

static long long
fail_out_of_turn(char *is_null)
{
	IdgenError error;

	idgen_fail(&error, IDGEN_ER_DENIED, "this is internal to idgen; call idgen.gapless_number");
	return idgen_function_raise(&error, is_null);
}

/* A counter that never resets is stored under the first DATE that the servers promise to hold. */
static size_t
write_period(const IdgenSeriesFormat *format, IdgenDate date, char *text)
{
	IdgenDate key = format->reset == IDGEN_RESET_NEVER ? (IdgenDate){1000, 1, 1}
													   : idgen_series_key(format, date);

	return (size_t) snprintf(text, IDGEN_RESULT_TEXT, "%04d-%02d-%02d", key.year, key.month,
							 key.day);
}

static bool
is_argument(const IdgenUdfArgs *args, unsigned index, const char *text, size_t length)
{
	return args->values[index] != NULL && args->lengths[index] == length &&
		   memcmp(args->values[index], text, length) == 0;
}

/* The draw's period.  It fails unless the arguments name the counter that was permitted. */
IDGEN_TEXT_FUNCTION(gapless_period)
{
	const void *permitted = gapless.permitted;
	IdgenError error;

	gapless.permitted = NULL;
	if (gapless.settings == NULL || permitted == NULL ||
		!idgen_function_begin_draws(udf->call, &error) || permitted != udf->call->session ||
		!is_argument(args, 0, gapless.series->entry.name, gapless.series->entry.length) ||
		!is_argument(args, 1, gapless.scope, gapless.number.scope_length))
	{
		fail_out_of_turn(is_null);
		return NULL;
	}
	*length = write_period(&gapless.settings->format, gapless.number.date, result);
	return result;
}

/* The number after a counter's last one, or after NULL the first. */
IDGEN_INTEGER_FUNCTION(gapless_next)
{
	IdgenError error;
	int64_t last;

	(void) udf;
	if (gapless.settings == NULL)
		return fail_out_of_turn(is_null);
	last = gapless.settings->start - 1;
	if ((args->values[0] != NULL && !idgen_argument_integer(args, 0, &last, &error)) ||
		(last >= gapless.settings->format.max_number && !fail_at_end(gapless.series, last, &error)))
		return idgen_function_fail_draw(&error, is_null);
	gapless.number.n = idgen_max(last + 1, gapless.settings->start);
	return gapless.number.n;
}

IDGEN_MESSAGE_FUNCTION(gapless_text)
{
	if (gapless.settings == NULL)
	{
		fail_out_of_turn(is_null);
		return NULL;
	}
	*length = idgen_format_write(&gapless.settings->format, &gapless.number, gapless.text);
	gapless.settings = NULL;
	return gapless.text;
}

static bool
check_settings(const IdgenUdfArgs *args, IdgenSeriesFormat *format, int64_t *start,
			   IdgenError *error)
{
	const IdgenFormatProblem *problem;
	int64_t max_number;
	int64_t is_gapless;
	char zone[IDGEN_NAME_SIZE];

	if (!idgen_argument_is_given(args, 0, "format", error) ||
		!idgen_argument_is_given(args, 1, "time_zone", error) ||
		!idgen_argument_is_given(args, 2, "gapless", error) ||
		!idgen_argument_is_given(args, 3, "start", error) ||
		!idgen_series_parse_format(args->values[0], args->lengths[0], format, error) ||
		!idgen_argument_text(args, 1, zone, sizeof(zone), error) ||
		!idgen_argument_integer(args, 2, &is_gapless, error) ||
		!idgen_argument_integer(args, 3, start, error))
		return false;
	if ((problem = idgen_format_check_typing(format)) != NULL)
		return idgen_fail(error, IDGEN_ER_BAD_ARGUMENT, "the format is not valid: %s. %s",
						  problem->message, problem->hint);
	if (memchr(args->values[0], '\0', args->lengths[0]) != NULL)
		return idgen_fail(error, IDGEN_ER_BAD_ARGUMENT, "the format must not have a NUL in it");

	/* Unlike PostgreSQL, these servers read an offset as people mean it. */
	if (zone[0] != '+' && zone[0] != '-' && !idgen_series_is_zone_name(zone))
		return idgen_fail(error, IDGEN_ER_BAD_ARGUMENT,
						  "time_zone must be 'UTC', a place such as 'Asia/Shanghai', or an offset"
						  " such as '+08:00'");
	if (format->has_scope && !is_gapless)
		return idgen_fail(error, IDGEN_ER_BAD_ARGUMENT,
						  "only a gapless series can have {scope} in its format");

	/* A tag never issues the ID 0 here. */
	max_number = idgen_min(format->max_number, idgen_series_max_number(format));
	return (*start >= (!is_gapless && format->reset == IDGEN_RESET_NEVER) &&
			*start <= max_number) ||
		   idgen_fail(error, IDGEN_ER_BAD_ARGUMENT, "start must be from %d to %" PRId64,
					  !is_gapless && format->reset == IDGEN_RESET_NEVER, max_number);
}

/* Checks a new series' format, time_zone, gapless and start, and returns its tag's rules as JSON.
 */
IDGEN_TEXT_FUNCTION(series_rules)
{
	IdgenSeriesFormat format;
	IdgenTagRules rules;
	IdgenError error;
	int64_t start;

	if (!check_settings(args, &format, &start, &error))
		return idgen_function_raise_text(&error, is_null);
	rules = idgen_series_rules(&format, start);
	*length = (size_t) snprintf(result, IDGEN_RESULT_TEXT,
								"{\"step\": %d, \"max_step\": %d, \"max_value\": %" PRId64
								", \"fiscal\": %d}",
								rules.step, rules.max_step, rules.max_value, format.is_fiscal);
	return result;
}

/* A number as JSON.  `text` is that from which it was read, or NULL. */
static size_t
describe(const IdgenSeriesFormat *format, const IdgenNumber *number, const char *text, char *result)
{
	IdgenDate first = idgen_series_period(format, number->date);
	char period[IDGEN_RESULT_TEXT];
	char first_day[48] = "null";

	write_period(format, number->date, period);
	if (format->reset != IDGEN_RESET_NEVER)
		snprintf(first_day, sizeof(first_day), "\"%04d-%02d-%02d\"", first.year, first.month,
				 first.day);
	return (size_t) snprintf(
		result, IDGEN_RESULT_TEXT,
		"{\"period\": \"%.10s\", \"first_day\": %s, \"n\": %" PRId64 ", \"floor\": %" PRId64
		", \"max_n\": %" PRId64 ", \"scope_at\": %d, \"scope_bytes\": %d}",
		period, first_day, number->n, idgen_series_id(format, number->date, 0),
		idgen_min(format->max_number, idgen_series_max_number(format)),
		text != NULL && format->has_scope ? (int) (number->scope - text) + 1 : 0,
		(int) number->scope_length);
}

static bool
is_word(const IdgenUdfArgs *args, const char *word)
{
	return is_argument(args, 1, word, strlen(word));
}

/*
 * idgen_series_status(name, what, value) is for the views, the procedures and the check.
 * `what` says whether the value is a 'date', a stored 'period', an 'id' of the tag or a
 * 'number' as text, and the result describes it; with 'error' it says why draws would
 * fail.  It is NULL for a value that the series does not give, or a faulty series.
 */
IDGEN_MESSAGE_FUNCTION(series_status)
{
	const IdgenSeriesFormat *format;
	IdgenNumber number = {0};
	IdgenSeries *series;
	IdgenError error;
	int64_t id;

	if (!idgen_privileges_require(IDGEN_PRIVILEGE_ADMIN, NULL, 0, &error) ||
		!idgen_argument_is_given(args, 0, "the series", &error))
		return idgen_function_raise_text(&error, is_null);
	series =
		(IdgenSeries *) idgen_cache_get(&idgen_series, args->values[0], args->lengths[0], &error);
	*is_null = (series == NULL) != is_word(args, "error");
	if (*is_null)
		return NULL;
	if (series == NULL)
		return idgen_function_return_text(udf->call, error.message, length, is_null);

	format = &series->settings->format;
	if (is_word(args, "date") || is_word(args, "period"))
	{
		if (!read_date(series, args, 2, &number.date, &error))
			return idgen_function_raise_text(&error, is_null);
		if (is_word(args, "period"))
			number.date = idgen_series_period_of_key(format, number.date);
		*is_null = !idgen_format_shows_date(format, number.date);
	}
	else if (args->values[2] == NULL)
		*is_null = true;
	else if (is_word(args, "id"))
	{
		*is_null = !idgen_argument_integer(args, 2, &id, &error) || id < 0;
		if (!*is_null)
			(void) idgen_series_split(format, id, &number);
	}
	else
		*is_null = !idgen_format_read(format, args->values[2], args->lengths[2], &number) ||
				   number.n > idgen_series_max_number(format);
	if (*is_null)
		return NULL;
	*length = describe(format, &number, is_word(args, "number") ? args->values[2] : NULL, result);
	return result;
}
