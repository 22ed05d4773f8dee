/*
 * series.h
 *		The series in memory: their settings, and the date in their time zones.
 *
 * A series is a row of idgen.series.  Unless it is gapless, its counter is a tag that
 * users do not see; see core/series.c.
 */
#ifndef IDGEN_MYSQL_SERIES_H
#define IDGEN_MYSQL_SERIES_H

#include "core/jump.h"
#include "core/series.h"
#include "mysql/tags.h"

/* Never changed or freed.  A row that has changed gets a new one. */
typedef struct IdgenSeriesSettings
{
	IdgenSeriesFormat format;
	int64_t start;
	bool gapless;
	IdgenDate closed_before; /* all zeros if no date is closed */
} IdgenSeriesSettings;

typedef struct IdgenSeries
{
	IdgenEntry entry;
	const IdgenSeriesSettings *_Atomic settings;
	IdgenAtomic is_read_only; /* the server, as the row was last read */
	IdgenAtomic dates[2]; /* each a minute since 1970 and its local date, by the minute's parity */
} IdgenSeries;

extern IdgenCache idgen_series;

/* Writes the name of a series' tag, and returns its length.  A name that is too long is cut. */
extern size_t idgen_series_tag_name(const char *name, size_t length, char tag[IDGEN_NAME_SIZE]);

/* The date in the series' zone, by the clock that the server believes. */
extern bool idgen_series_today(IdgenSeries *series, IdgenDate *today, IdgenError *error);

/* Makes the later batches of a series' tag exceed `floor`. */
extern bool idgen_series_begin_period(IdgenTag *tag, int64_t floor, IdgenError *error);

/* For a worker that has read a series' tag: adds what is particular to the series' jump. */
extern bool idgen_series_read_jump_rules(const char *tag, IdgenQuery *query, IdgenJumpRules *rules);

/* Parses a format that is within the limits of its length. */
extern bool idgen_series_parse_format(const char *text, size_t length, IdgenSeriesFormat *format,
									  IdgenError *error);

#endif
