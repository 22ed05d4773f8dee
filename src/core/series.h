/*
 * series.h
 *		A series that is not gapless: one tag's counter, divided into periods.
 *
 * A server draws like this:
 *
 *		floor = idgen_series_floor(format, today, start);
 *		while ((id = the tag's next ID) <= floor)
 *			advance the tag past floor;
 *		idgen_series_split(format, id, &number);
 */
#ifndef IDGEN_SERIES_H
#define IDGEN_SERIES_H

#include "core/jump.h"
#include "core/series_format.h"

/* The name of a series' tag begins with this. */
#define IDGEN_SERIES_TAG_PREFIX "idgen_series:"

extern bool idgen_series_is_tag(const char *tag);

/* The first day of the period that holds a date; 0001-01-01 for a counter that never resets. */
extern IdgenDate idgen_series_period(const IdgenSeriesFormat *format, IdgenDate date);

/*
 * The date under which that period's counter is stored: its first day, but 1 January
 * for a fiscal year.  So the year that a text shows picks the counter, and servers
 * that disagree about when it begins still repeat nothing.
 */
extern IdgenDate idgen_series_key(const IdgenSeriesFormat *format, IdgenDate date);
extern IdgenDate idgen_series_period_of_key(const IdgenSeriesFormat *format, IdgenDate key);

/* Can this name a place's time zone, the same on every server?  The zone need not exist. */
extern bool idgen_series_is_zone_name(const char *name);

/* The largest number of a period. */
extern int64_t idgen_series_max_number(const IdgenSeriesFormat *format);

/* The tag's ID for the number `n` of the period that holds a date. */
extern int64_t idgen_series_id(const IdgenSeriesFormat *format, IdgenDate date, int64_t n);

/* The reverse, for an ID that is not negative.  False if its period had run out of numbers. */
extern bool idgen_series_split(const IdgenSeriesFormat *format, int64_t id, IdgenNumber *number);

/* The settings of the tag, for a series whose counters begin at `start`. */
extern IdgenTagRules idgen_series_rules(const IdgenSeriesFormat *format, int64_t start);

/* Completes the tag's rules for a jump on that date, in whose period an origin may have begun. */
extern void idgen_series_jump_rules(const IdgenSeriesFormat *format, IdgenDate today, int64_t start,
									IdgenJumpRules *rules);

/* The most numbers that a planned switchover jumps. */
extern int64_t idgen_series_max_margin(const IdgenSeriesFormat *format);

/* The ID just below the first of a date's period. */
static inline int64_t
idgen_series_floor(const IdgenSeriesFormat *format, IdgenDate date, int64_t start)
{
	return idgen_series_id(format, date, start) - 1;
}

#endif
