/*
 * series.h
 *		Finding a series: its settings, its tag, and the date in its time zone.
 *
 * Each series owns a tag that users do not see.  The tag's sequence holds the
 * grants, and its lock keeps a drop away from draws.  Unless the series is
 * gapless, the tag is also its counter; see core/series.c.
 */
#ifndef IDGEN_POSTGRES_SERIES_H
#define IDGEN_POSTGRES_SERIES_H

#include "postgres/base/compat.h"

#include "pgtime.h"
#include "utils/date.h"
#include "utils/datetime.h"

#include "core/series.h"
#include "postgres/counter/jump.h"

/* What a session knows of a series.  It is never freed. */
typedef struct IdgenSeries
{
	char name[IDGEN_TAG_SIZE];
	uint64 objects_version; /* at which the settings were read */
	uint64 span;            /* in which it was locked and checked for drawing */

	char tag[IDGEN_TAG_SIZE];
	NameData sequence_name;
	Oid sequence;
	IdgenPermit permit;
	IdgenSeriesFormat format;
	char zone_name[TZ_STRLEN_MAX + 1];
	pg_tz *zone; /* NULL if this server lacks it */
	int64 start;
	bool gapless;
	IdgenDate closed_before; /* all zeros if no date is closed */

	/* The last reading of the clock. */
	int64 stamp;
	pg_time_t second;
	IdgenDate today;

	/* Unless gapless: the tag, which is valid while the span lasts in which it was drawn from. */
	IdgenCounter *counter;
	uint64 counter_span;
} IdgenSeries;

/* These check a setting, and raise an error for a bad one. */
extern void idgen_series_parse_format(const text *format, int year_starts,
									  IdgenSeriesFormat *result);

/* What a user has just typed is held to more than what a release has stored. */
extern void idgen_series_parse_new_format(const text *format, IdgenSeriesFormat *result);
extern pg_tz *idgen_series_parse_new_zone(const text *zone);

/* The name that a new series' tag gets. */
extern char *idgen_series_tag_name(const char *name);

/* What the session last knew of a series, or NULL.  It reads nothing. */
extern IdgenSeries *idgen_series_recall(const char *name);

/* The latest settings, or NULL.  Takes no lasting lock, so the series may be about to go. */
extern IdgenSeries *idgen_series_find(const char *name);

/* Locks the series against a drop until the transaction ends.  Fails if there is none. */
extern IdgenSeries *idgen_series_open(const char *name);

/* The same, and keeps out draws. */
extern IdgenSeries *idgen_series_open_alone(const char *name);

/* The same, and checks that the user may draw from it.  Needless while idgen_series_is_ready. */
extern IdgenSeries *idgen_series_open_for_draws(const char *name);

/* For a trigger, which may also draw by the right of its table's owner. */
extern IdgenSeries *idgen_series_open_for_table(const char *name, Oid owner);

static inline bool
idgen_series_is_ready(const IdgenSeries *series)
{
	return series != NULL && idgen_span_allows_draws(series->span);
}

/* False if no default and no trigger names the series. */
extern bool idgen_series_may_have_callers(const char *name);

extern void idgen_series_report_missing(const char *name) __attribute__((noreturn));

/* Fails if this server lacks it. */
extern pg_tz *idgen_series_zone(const IdgenSeries *series);

/* The date in the series' zone: at a Unix time, and by the clock that the server believes. */
extern IdgenDate idgen_series_date_at(const IdgenSeries *series, pg_time_t second);
extern IdgenDate idgen_series_today(IdgenSeries *series);

/* A date that a caller gave, which must be one that the format can show. */
extern IdgenDate idgen_series_date(const IdgenSeries *series, DateADT date);

/* A date's period as it is stored: idgen_series_key, or -infinity if the counter never resets. */
extern DateADT idgen_series_stored_period(const IdgenSeriesFormat *format, IdgenDate date);

static inline IdgenDate
idgen_date_split(DateADT date)
{
	IdgenDate result = {0, 1, 1};

	if (!DATE_NOT_FINITE(date))
		j2date(date + POSTGRES_EPOCH_JDATE, &result.year, &result.month, &result.day);
	return result;
}

static inline DateADT
idgen_date_join(IdgenDate date)
{
	return date2j(date.year, date.month, date.day) - POSTGRES_EPOCH_JDATE;
}

/* For idgen_series_shape_hook. */
extern bool idgen_series_shape(const char *tag_name, IdgenJumpRules *rules,
							   IdgenSeriesShape *shape);

#endif
