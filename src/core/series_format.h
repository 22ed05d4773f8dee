/*
 * series_format.h
 *		The text of a series' numbers, from a format such as "ORD-{YYYY}{MM}{DD}-{n:6}".
 *
 * Texts have no terminator, and may be in any encoding that extends ASCII.
 */
#ifndef IDGEN_SERIES_FORMAT_H
#define IDGEN_SERIES_FORMAT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A character takes at most four bytes. */
#define IDGEN_FORMAT_MAX_CHARS 256
#define IDGEN_FORMAT_MAX_BYTES 1024
#define IDGEN_SCOPE_MAX_CHARS 128
#define IDGEN_SCOPE_MAX_BYTES 512
#define IDGEN_NUMBER_MAX_DIGITS 19
#define IDGEN_NUMBER_MAX_BYTES                                                                     \
	(IDGEN_FORMAT_MAX_BYTES + IDGEN_SCOPE_MAX_BYTES + IDGEN_NUMBER_MAX_DIGITS)

typedef struct IdgenDate
{
	int year;
	int month; /* this and the day count from 1 */
	int day;
} IdgenDate;

/* When a counter starts again: with the finest date field of its format. */
typedef enum IdgenReset
{
	IDGEN_RESET_NEVER,
	IDGEN_RESET_YEAR,
	IDGEN_RESET_MONTH,
	IDGEN_RESET_DAY
} IdgenReset;

typedef struct IdgenSeriesFormat
{
	IdgenReset reset;
	int width; /* 0 for a plain {n} */
	bool has_scope;
	bool is_fiscal;  /* it shows the fiscal year */
	int year_starts; /* the month in which its years begin: 1 unless it is fiscal */

	/*
	 * The years, as idgen_format_year counts them, and the numbers that it can show
	 * without showing two of them alike.
	 */
	int min_year;
	int max_year;
	int64_t max_number;

	size_t length;
	uint16_t items[IDGEN_FORMAT_MAX_BYTES]; /* each a literal byte or a field */
} IdgenSeriesFormat;

/* What one text says. */
typedef struct IdgenNumber
{
	IdgenDate date;
	const char *scope;
	size_t scope_length; /* at most IDGEN_SCOPE_MAX_BYTES */
	int64_t n;           /* not negative */
} IdgenNumber;

typedef struct IdgenFormatProblem
{
	const char *message; /* a lowercase clause */
	const char *hint;    /* whole sentences */
} IdgenFormatProblem;

/* Returns what is wrong with the format, or NULL.  The result is static. */
extern const IdgenFormatProblem *idgen_format_parse(const char *text, size_t length,
													IdgenSeriesFormat *format);

/*
 * For a format that a user has just typed: finds a date in another tool's notation,
 * which would be printed as it stands.  Stored formats are not held to this.
 */
extern const IdgenFormatProblem *idgen_format_check_typing(const IdgenSeriesFormat *format);

/* Sets the month, from 1 to 12, in which the fiscal year begins, if the format shows one. */
static inline void
idgen_format_set_year_starts(IdgenSeriesFormat *format, int month)
{
	format->year_starts = format->is_fiscal ? month : 1;
}

/* The calendar year in which a date's year, fiscal or not, began. */
static inline int
idgen_format_year(const IdgenSeriesFormat *format, IdgenDate date)
{
	return date.year - (date.month < format->year_starts);
}

static inline bool
idgen_format_shows_date(const IdgenSeriesFormat *format, IdgenDate date)
{
	int year = idgen_format_year(format, date);

	return format->reset == IDGEN_RESET_NEVER ||
		   (year >= format->min_year && year <= format->max_year);
}

/* Below, at or above 0, as the first date is before, on or after the second. */
static inline int
idgen_date_compare(IdgenDate a, IdgenDate b)
{
	return a.year != b.year     ? a.year - b.year
		   : a.month != b.month ? a.month - b.month
								: a.day - b.day;
}

/* The year and the number must be within the format's limits.  Returns the length. */
extern size_t idgen_format_write(const IdgenSeriesFormat *format, const IdgenNumber *number,
								 char text[IDGEN_NUMBER_MAX_BYTES]);

/*
 * The reverse; false for a text that the format does not give.  The date is the
 * first day of the period, and the scope points into the text, or is empty.
 */
extern bool idgen_format_read(const IdgenSeriesFormat *format, const char *text, size_t length,
							  IdgenNumber *number);

/*
 * Could a series that goes on counting with format `next` give a text that it gave
 * with `earlier`?  Both have the same periods.  With `counter`, only the earlier
 * texts of that scope and date are considered.  In doubt the answer is yes.
 */
extern bool idgen_format_may_repeat(const IdgenSeriesFormat *earlier, const IdgenNumber *counter,
									const IdgenSeriesFormat *next);

#endif
