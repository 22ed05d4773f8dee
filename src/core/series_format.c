/*
 * series_format.c
 *		The text of a series' numbers, from a format such as "ORD-{YYYY}{MM}{DD}-{n:6}".
 *
 * The invariant: within an accepted format's limits, two numbers that differ in
 * n, in period or in a scope that the format shows have different texts.  Only
 * {n} and {scope} vary in length, so it is enough that the date fields name the
 * whole period, and that the border between those two can be found.
 */
#include "core/series_format.h"

#include <string.h>

/* An item of a format is a literal byte, or one of these fields, whose values no byte has. */
enum
{
	FIELD_N = 256,
	FIELD_SCOPE,
	FIELD_YYYY,
	FIELD_YY,
	FIELD_MM,
	FIELD_DD
};

#define FIELD_HINT                                                                                 \
	"The fields are {n}, {n:6}, {YYYY}, {YY}, {MM}, {DD} and {scope}, in exactly that letter "     \
	"case and without spaces. Write {{ and }} for braces."

static const IdgenFormatProblem too_long = {"it is too long", "Use at most 256 characters."};
static const IdgenFormatProblem lone_brace = {"it has an unmatched brace", FIELD_HINT};
static const IdgenFormatProblem unknown_field = {"it has an unknown field", FIELD_HINT};
static const IdgenFormatProblem bad_width = {"the width of {n} is not from 1 to 19",
											 "For six digits, write {n:6}."};
static const IdgenFormatProblem not_one_n = {"it must have {n} exactly once",
											 "Put {n}, or {n:6} for six digits, where the counter "
											 "goes."};
static const IdgenFormatProblem two_scopes = {"it has {scope} more than once", "Remove one."};
static const IdgenFormatProblem no_month = {"its numbers would repeat every month",
											"With {DD}, also use {MM} and {YYYY} or {YY}."};
static const IdgenFormatProblem no_year = {"its numbers would repeat every year",
										   "With {MM}, also use {YYYY} or {YY}."};
static const IdgenFormatProblem no_border = {
	"its numbers would repeat, since nothing shows where {scope} ends and {n} begins",
	"Put a character other than a digit between them, as in {scope}-{n}."};

static bool
is_digit(int c)
{
	return c >= '0' && c <= '9';
}

/* Returns -1 unless the text is all digits, and fits. */
static int64_t
read_digits(const char *text, size_t length)
{
	int64_t value = 0;

	for (size_t i = 0; i < length; i++)
		if (!is_digit(text[i]) || __builtin_mul_overflow(value, 10, &value) ||
			__builtin_add_overflow(value, text[i] - '0', &value))
			return -1;
	return value;
}

/* Appends the field whose name is between the braces. */
static const IdgenFormatProblem *
add_field(const char *name, size_t length, IdgenSeriesFormat *format)
{
	static const char *const names[] = {"n", "scope", "YYYY", "YY", "MM", "DD"};

	if (length >= 2 && memcmp(name, "n:", 2) == 0)
	{
		int64_t width = read_digits(name + 2, length - 2);

		if (width < 1 || width > IDGEN_NUMBER_MAX_DIGITS)
			return &bad_width;
		format->width = (int) width;
		length = 1;
	}
	for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++)
		if (strlen(names[i]) == length && memcmp(names[i], name, length) == 0)
		{
			format->items[format->length++] = (uint16_t) (FIELD_N + i);
			return NULL;
		}
	return &unknown_field;
}

static int
count_of(const IdgenSeriesFormat *format, int field)
{
	int count = 0;

	for (size_t i = 0; i < format->length; i++)
		count += format->items[i] == field;
	return count;
}

/* Is there a literal other than a digit between {n} and {scope}? */
static bool
has_border(const IdgenSeriesFormat *format)
{
	bool between = false;

	for (size_t i = 0; i < format->length; i++)
		if (format->items[i] == FIELD_N || format->items[i] == FIELD_SCOPE)
			between = !between;
		else if (between && format->items[i] < FIELD_N && !is_digit(format->items[i]))
			return true;
	return false;
}

/* Finds the limits within which the invariant holds, if there are any. */
static const IdgenFormatProblem *
set_limits(IdgenSeriesFormat *format)
{
	bool has_century = count_of(format, FIELD_YYYY) > 0;
	bool has_year = has_century || count_of(format, FIELD_YY) > 0;
	bool has_month = count_of(format, FIELD_MM) > 0;
	bool has_day = count_of(format, FIELD_DD) > 0;

	if (count_of(format, FIELD_N) != 1)
		return &not_one_n;
	if (count_of(format, FIELD_SCOPE) > 1)
		return &two_scopes;
	if (has_day && !has_month)
		return &no_month;
	if (has_month && !has_year)
		return &no_year;
	format->reset = (IdgenReset) (has_year + has_month + has_day);
	format->has_scope = count_of(format, FIELD_SCOPE) > 0;
	format->min_year = has_year && !has_century ? 2000 : 1;
	format->max_year = has_year && !has_century ? 2099 : 9999;
	format->max_number = INT64_MAX;

	/* Without a border, only a fixed width tells scope 1's number 11 from scope 11's number 1. */
	if (format->has_scope && !has_border(format))
	{
		if (format->width == 0)
			return &no_border;
		if (format->width < IDGEN_NUMBER_MAX_DIGITS)
			format->max_number = read_digits("999999999999999999", (size_t) format->width);
	}
	return NULL;
}

const IdgenFormatProblem *
idgen_format_parse(const char *text, size_t length, IdgenSeriesFormat *format)
{
	const char *end = text + length;

	if (length > IDGEN_FORMAT_MAX_BYTES)
		return &too_long;
	format->length = 0;
	format->width = 0;
	while (text < end)
	{
		bool is_brace = *text == '{' || *text == '}';
		const IdgenFormatProblem *problem;
		const char *close;

		if (!is_brace || (text + 1 < end && text[1] == *text))
		{
			format->items[format->length++] = (unsigned char) *text;
			text += 1 + is_brace;
			continue;
		}
		close = memchr(text, '}', (size_t) (end - text));
		if (close == NULL || close == text)
			return &lone_brace;
		problem = add_field(text + 1, (size_t) (close - text - 1), format);
		if (problem != NULL)
			return problem;
		text = close + 1;
	}
	return set_limits(format);
}

/* Writes the last `count` digits of a value. */
static inline char *
write_digits(char *text, uint64_t value, int count)
{
	for (int i = count - 1; i >= 0; i--, value /= 10)
		text[i] = (char) ('0' + value % 10);
	return text + count;
}

static int
digits_of(const IdgenSeriesFormat *format, int64_t n)
{
	int count = 1;

	for (uint64_t limit = 10; (uint64_t) n >= limit; limit *= 10)
		count++;
	return count > format->width ? count : format->width;
}

size_t
idgen_format_write(const IdgenSeriesFormat *format, const IdgenNumber *number,
				   char text[IDGEN_NUMBER_MAX_BYTES])
{
	char *end = text;

	for (size_t i = 0; i < format->length; i++)
		switch (format->items[i])
		{
			case FIELD_N:
				end = write_digits(end, (uint64_t) number->n, digits_of(format, number->n));
				break;
			case FIELD_SCOPE:
				memcpy(end, number->scope, number->scope_length);
				end += number->scope_length;
				break;
			case FIELD_YYYY:
				end = write_digits(end, (uint64_t) number->date.year, 4);
				break;
			case FIELD_YY:
				end = write_digits(end, (uint64_t) number->date.year, 2);
				break;
			case FIELD_MM:
				end = write_digits(end, (uint64_t) number->date.month, 2);
				break;
			case FIELD_DD:
				end = write_digits(end, (uint64_t) number->date.day, 2);
				break;
			default:
				*end++ = (char) format->items[i];
				break;
		}
	return (size_t) (end - text);
}

/* Of an item other than {n} and {scope}. */
static size_t
fixed_size(int item)
{
	return item < FIELD_N ? 1 : item == FIELD_YYYY ? 4 : item > FIELD_YYYY ? 2 : 0;
}

/* Takes the fields from where these lengths put them.  False if one is out of range. */
static bool
read_fields(const IdgenSeriesFormat *format, const char *text, size_t digits, size_t scope_length,
			IdgenNumber *number)
{
	IdgenDate *date = &number->date;

	*number = (IdgenNumber){.date = {1, 1, 1}, .scope = text, .scope_length = scope_length};
	for (size_t i = 0; i < format->length; i++)
	{
		int item = format->items[i];
		size_t size = item == FIELD_N       ? digits
					  : item == FIELD_SCOPE ? scope_length
											: fixed_size(item);

		if (item == FIELD_N)
			number->n = read_digits(text, size);
		else if (item == FIELD_SCOPE)
			number->scope = text;
		else if (item == FIELD_YYYY)
			date->year = (int) read_digits(text, size);
		else if (item == FIELD_YY && format->min_year > 1)
			date->year = format->min_year + (int) read_digits(text, size);
		else if (item == FIELD_MM)
			date->month = (int) read_digits(text, size);
		else if (item == FIELD_DD)
			date->day = (int) read_digits(text, size);
		text += size;
	}
	return number->n >= 0 && number->n <= format->max_number && date->year >= format->min_year &&
		   date->month >= 1 && date->month <= 12 && date->day >= 1 && date->day <= 31;
}

bool
idgen_format_read(const IdgenSeriesFormat *format, const char *text, size_t length,
				  IdgenNumber *number)
{
	size_t max_scope = format->has_scope ? IDGEN_SCOPE_MAX_BYTES : 0;
	char written[IDGEN_NUMBER_MAX_BYTES];
	size_t fixed = 0;

	for (size_t i = 0; i < format->length; i++)
		fixed += fixed_size(format->items[i]);

	/* By the invariant, at most one length of {n} gives the text back. */
	for (size_t digits = 1; digits <= IDGEN_NUMBER_MAX_DIGITS && fixed + digits <= length; digits++)
		if (length - fixed - digits <= max_scope &&
			read_fields(format, text, digits, length - fixed - digits, number) &&
			idgen_format_write(format, number, written) == length &&
			memcmp(written, text, length) == 0)
			return true;
	return false;
}
