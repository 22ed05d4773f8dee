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
#include "storage/itemptr.h"
#include "utils/date.h"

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
	pg_tz *zone;
	int64 start;
	bool gapless;

	/* The last reading of the clock. */
	int64 stamp;
	pg_time_t second;
	IdgenDate today;

	/* Unless gapless: this session's call site of idgen_segment for the tag. */
	FmgrInfo segment_site;
	text *tag_argument;

	/* If gapless: the counter's row that was last written, and the scope in which it was. */
	ItemPointerData last_row;
	uint64 last_row_scope;
} IdgenSeries;

/* These two check a setting, and raise an error for a bad one. */
extern void idgen_series_parse_format(const text *format, IdgenSeriesFormat *result);
extern pg_tz *idgen_series_parse_zone(const text *zone);

/* The name of the tag of a series, which need not exist. */
extern char *idgen_series_tag_name(const char *name);

/* The latest settings, or NULL.  Takes no lasting lock, so the series may be about to go. */
extern IdgenSeries *idgen_series_find(const char *name);

/* Locks the series against a drop until the transaction ends.  Fails if there is none. */
extern IdgenSeries *idgen_series_open(const char *name);

/* The same, and checks that the user may draw from it.  Needless while idgen_series_is_ready. */
extern IdgenSeries *idgen_series_open_for_draws(const char *name);

static inline bool
idgen_series_is_ready(const IdgenSeries *series)
{
	return series != NULL && idgen_span_allows_draws(series->span);
}

extern void idgen_series_report_missing(const char *name) __attribute__((noreturn));

/* The date in the series' zone: at a Unix time, and by the clock that the server believes. */
extern IdgenDate idgen_series_date_at(const IdgenSeries *series, pg_time_t second);
extern IdgenDate idgen_series_today(IdgenSeries *series);

/* A date that a caller gave, which must be one that the format can show. */
extern IdgenDate idgen_series_date(const IdgenSeries *series, DateADT date);

/* The first day of a date's period as it is stored: -infinity if the counter never resets. */
extern DateADT idgen_series_stored_period(const IdgenSeriesFormat *format, IdgenDate date);

/* For idgen_series_shape_hook. */
extern bool idgen_series_shape(const char *tag_name, IdgenJumpRules *rules,
							   IdgenSeriesShape *shape);

#endif
