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

	/* The years and numbers that it can show without showing two of them alike. */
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

/* The year and the number must be within the format's limits.  Returns the length. */
extern size_t idgen_format_write(const IdgenSeriesFormat *format, const IdgenNumber *number,
								 char text[IDGEN_NUMBER_MAX_BYTES]);

/*
 * The reverse; false for a text that the format does not give.  The date is the
 * first day of the period, and the scope points into the text, or is empty.
 */
extern bool idgen_format_read(const IdgenSeriesFormat *format, const char *text, size_t length,
							  IdgenNumber *number);

#endif
