/*
 * series.c
 *		The series in memory: their settings, and the date in their time zones.
 *
 * Only the server knows time zones, and only a worker can ask it.  Every zone is a
 * whole number of minutes from UTC, so each reading of a series' row also asks for
 * the local dates of this minute and the next.  A draw just looks its minute up.
 */
#include "mysql/series.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mysql/settings.h"
#include "mysql/snowflakes.h"
#include "mysql/text.h"
#include "mysql/work.h"

/* The number YYYYMMDD takes the low bits of an element of IdgenSeries.dates. */
#define DATE_BITS 27

/* 0 for a zone that the server does not know.  It knows 'UTC' only if its tables are loaded. */
#define LOCAL_DATE                                                                                 \
	"IFNULL(DATE_FORMAT(CONVERT_TZ(TIMESTAMP '1970-01-01 00:00:00' + INTERVAL %" PRId64 " MINUTE," \
	" '+00:00', IF(time_zone = 'UTC', '+00:00', time_zone)), '%%Y%%m%%d'), 0)"

#define SELECT_ROW                                                                                 \
	"SELECT CONCAT_WS(' ', gapless <> 0, `start`, year_starts,"                                    \
	" IFNULL(DATE_FORMAT(closed_before, '%%Y%%m%%d'), 0), @@global.read_only + 0, " LOCAL_DATE     \
	", " LOCAL_DATE ", CONCAT(':', format)) FROM idgen.series WHERE name = _utf8mb4 X'%s'"

/* The numbers at the start of that result. */
enum
{
	FIELD_GAPLESS,
	FIELD_START,
	FIELD_YEAR_STARTS,
	FIELD_CLOSED_BEFORE,
	FIELD_READ_ONLY,
	FIELD_DATE,
	FIELD_NEXT_DATE,
	FIELDS
};

size_t
idgen_series_tag_name(const char *name, size_t length, char tag[IDGEN_NAME_SIZE])
{
	size_t prefix = strlen(IDGEN_SERIES_TAG_PREFIX);

	length = (size_t) idgen_min((int64_t) length, (int64_t) (IDGEN_NAME_SIZE - 1 - prefix));
	memcpy(tag, IDGEN_SERIES_TAG_PREFIX, prefix);
	memcpy(tag + prefix, name, length);
	tag[prefix + length] = '\0';
	return prefix + length;
}

bool
idgen_series_parse_format(const char *text, size_t length, IdgenSeriesFormat *format,
						  IdgenError *error)
{
	const IdgenFormatProblem *problem = idgen_format_parse(text, length, format);

	return problem == NULL ||
		   idgen_fail(error, IDGEN_ER_BAD_ARGUMENT, "the format is not valid: %s. %s",
					  problem->message, problem->hint);
}

static IdgenDate
date_of(int64_t number)
{
	return (IdgenDate){(int) (number / 10000), (int) (number / 100 % 100), (int) (number % 100)};
}

static int64_t
present_minute(void)
{
	return idgen_clock_read(&idgen_snowflakes.clock, &idgen_host,
							idgen_config()->rules.max_clock_jump_ms)
			   .ms /
		   60000;
}

static bool
read_row(const char *name, int64_t minute, IdgenQuery *query, IdgenSeriesSettings *settings,
		 int64_t fields[FIELDS])
{
	char hex[IDGEN_HEX_SIZE];
	const char *format;

	idgen_query_hex(name, hex);
	if (!idgen_query(query, SELECT_ROW, minute, minute + 1, hex))
		return false;
	if (query->reply.rows == 0)
		return idgen_fail(
			query->error, IDGEN_ER_NOT_FOUND,
			"series \"%.150s\" does not exist; check its letter case, or create it and"
			" commit, with INSERT INTO idgen.series (name, format) VALUES (...)",
			name);
	if (!idgen_query_integers(query, FIELDS, fields))
		return false;
	if (fields[FIELD_DATE] == 0)
		return idgen_fail(
			query->error, IDGEN_ER_FAILED,
			"this server does not know the time zone of series \"%.150s\"; load its"
			" tables of zones with mysql_tzinfo_to_sql /usr/share/zoneinfo | mysql mysql",
			name);

	settings->gapless = fields[FIELD_GAPLESS] != 0;
	settings->start = fields[FIELD_START];
	settings->closed_before = date_of(fields[FIELD_CLOSED_BEFORE]);
	format = strchr(query->reply.value, ':') + 1;
	if (!idgen_series_parse_format(format, strlen(format), &settings->format, query->error))
		return false;
	idgen_format_set_year_starts(&settings->format, (int) fields[FIELD_YEAR_STARTS]);
	return true;
}

static bool
are_alike(const IdgenSeriesSettings *a, const IdgenSeriesSettings *b)
{
	return a->start == b->start && a->gapless == b->gapless &&
		   idgen_date_compare(a->closed_before, b->closed_before) == 0 &&
		   a->format.width == b->format.width && a->format.year_starts == b->format.year_starts &&
		   a->format.length == b->format.length &&
		   memcmp(a->format.items, b->format.items, a->format.length * sizeof(uint16_t)) == 0;
}

static bool
read_series_at(IdgenSeries *series, int64_t minute, IdgenQuery *query)
{
	const IdgenSeriesSettings *known = series->settings;
	IdgenSeriesSettings settings = {0};
	int64_t fields[FIELDS] = {0};

	if (!read_row(series->entry.name, minute, query, &settings, fields))
		return false;

	if (known == NULL || !are_alike(known, &settings))
	{
		IdgenSeriesSettings *copy = malloc(sizeof(settings));

		if (copy == NULL)
			return idgen_fail_memory(query->error);
		series->settings = memcpy(copy, &settings, sizeof(settings));
	}
	idgen_store(&series->is_read_only, fields[FIELD_READ_ONLY]);
	for (int i = 0; i < 2; i++)
		idgen_store(&series->dates[(minute + i) & 1],
					(minute + i) << DATE_BITS | fields[FIELD_DATE + i]);
	return true;
}

static void
init_series(IdgenEntry *entry)
{
	(void) entry;
}

static bool
read_series(IdgenEntry *entry, IdgenQuery *query)
{
	return read_series_at((IdgenSeries *) entry, present_minute(), query);
}

IdgenCache idgen_series = {"series' name", "read series", sizeof(IdgenSeries),
						   init_series,    read_series,   {NULL}};

/* The job's value is a minute, and then its element of IdgenSeries.dates. */
static bool
read_date(IdgenJob *job, IdgenQuery *query)
{
	IdgenSeries *series =
		(IdgenSeries *) idgen_cache_find(job->subject, job->name, strlen(job->name));
	IdgenAtomic *date = &series->dates[job->value & 1];

	if (idgen_load(date) >> DATE_BITS != job->value && !read_series_at(series, job->value, query))
		return false;
	job->value = idgen_load(date);
	return true;
}

bool
idgen_series_today(IdgenSeries *series, IdgenDate *today, IdgenError *error)
{
	int64_t minute = present_minute();
	int64_t date = idgen_load(&series->dates[minute & 1]);

	/* The statement has run for minutes, or the clock was stepped. */
	if (date >> DATE_BITS != minute)
	{
		IdgenJob job = {IDGEN_LANE_READ, read_date, idgen_series.action, .subject = &idgen_series,
						.value = minute};

		memcpy(job.name, series->entry.name, sizeof(job.name));
		if (!idgen_work_call(&job, idgen_work_deadline(), error))
			return false;
		date = job.value;
	}
	*today = date_of(date & ((1 << DATE_BITS) - 1));
	return true;
}

static bool
raise_row(IdgenJob *job, IdgenQuery *query)
{
	char hex[IDGEN_HEX_SIZE];

	idgen_query_hex(job->name, hex);
	return idgen_query_require_writable(query) && idgen_query_begin(query) &&
		   idgen_query(query,
					   "UPDATE idgen.leaf_alloc SET max_id = GREATEST(max_id, %" PRId64 " + 1)"
					   " WHERE biz_tag = _utf8mb4 X'%s'",
					   job->value, hex) &&
		   idgen_query_commit(query);
}

/*
 * Advancing a shared tag would have every server give up its batches, and would overrule
 * a loss at the coordinator.  So only its row is raised, and its next reservation raises
 * the counter to that.
 */
bool
idgen_series_begin_period(IdgenTag *tag, int64_t floor, IdgenError *error)
{
	IdgenJob job = {IDGEN_LANE_SHARED, raise_row, "begin a period of tag", .subject = tag,
					.value = floor};

	if (!idgen_load(&tag->state.is_shared))
		return idgen_tag_advance(tag, floor, error);
	memcpy(job.name, tag->entry.name, sizeof(job.name));
	return idgen_work_call(&job, idgen_work_deadline(), error);
}

bool
idgen_series_read_jump_rules(const char *tag, IdgenQuery *query, IdgenJumpRules *rules)
{
	IdgenSeriesSettings settings = {0};
	int64_t fields[FIELDS] = {0};

	if (!read_row(tag + strlen(IDGEN_SERIES_TAG_PREFIX), present_minute(), query, &settings,
				  fields))
		return false;
	idgen_series_jump_rules(&settings.format, date_of(fields[FIELD_DATE]), settings.start, rules);
	return true;
}
