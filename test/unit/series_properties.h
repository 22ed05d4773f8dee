/*
 * What must hold of a series' format for any input. The seeded tests and the fuzzer share this.
 */
#ifndef IDGEN_SERIES_PROPERTIES_H
#define IDGEN_SERIES_PROPERTIES_H

#include <string.h>

#include "core/series.h"
#include "parser_properties.h"

static inline bool
same_date(IdgenDate a, IdgenDate b)
{
	return a.year == b.year && a.month == b.month && a.day == b.day;
}

/* A number's text says all that tells it from other numbers. */
static inline bool
number_reads_back(const IdgenSeriesFormat *format, const IdgenNumber *number)
{
	char text[IDGEN_NUMBER_MAX_BYTES];
	size_t length = idgen_format_write(format, number, text);
	IdgenNumber read;

	return idgen_format_read(format, text, length, &read) && read.n == number->n &&
		   same_date(read.date, idgen_series_period(format, number->date)) &&
		   (!format->has_scope || (read.scope_length == number->scope_length &&
								   memcmp(read.scope, number->scope, read.scope_length) == 0));
}

/* A format is refused, or gives no two numbers one text, even where scopes look like numbers. */
static inline bool
format_text_is_handled(const char *text, size_t length, uint64_t *state)
{
	IdgenSeriesFormat format;
	IdgenNumber number;

	if (idgen_format_parse(text, length, &format) != NULL)
		return true;
	(void) idgen_format_read(&format, text, length, &number);
	idgen_format_set_year_starts(&format, 1 + (int) (next_random(state) % 12));
	for (int round = 0; round < 20; round++)
	{
		uint64_t years = (uint64_t) (format.max_year - format.min_year) + 1;
		char scope[6];

		for (size_t i = 0; i < sizeof(scope); i++)
			scope[i] = "0112-a"[next_random(state) % 6];
		number.scope = scope;
		number.scope_length = next_random(state) % (sizeof(scope) + 1);
		number.date.year = format.min_year + (int) (next_random(state) % years);
		number.date.month = 1 + (int) (next_random(state) % 12);
		number.date.year += number.date.month < format.year_starts;
		number.date.day = 1 + (int) (next_random(state) % 31);
		number.n = (int64_t) (next_random(state) >> 1);
		number.n = idgen_min(number.n >> next_random(state) % 63, format.max_number);
		if (!number_reads_back(&format, &number))
			return false;
	}
	return true;
}

#endif
