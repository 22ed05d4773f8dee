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
	FIELD_MM,
	FIELD_DD,

	/* The years.  A text is dated by the first of them that it has. */
	FIELD_YYYY,
	FIELD_FY,
	FIELD_FY_END,
	FIELD_YY,
	FIELD_FY_SHORT,
	FIELD_FY_END_SHORT,
	FIELDS_END
};

typedef struct Field
{
	const char *name;
	int digits; /* 0 if its length varies */
	bool is_fiscal;
	int years_later;
} Field;

/* In the order of the values above. */
static const Field fields[] = {{"n", 0, false, 0},    {"scope", 0, false, 0}, {"MM", 2, false, 0},
							   {"DD", 2, false, 0},   {"YYYY", 4, false, 0},  {"FY", 4, true, 0},
							   {"FY+1", 4, true, 1},  {"YY", 2, false, 0},    {"FY:2", 2, true, 0},
							   {"FY+1:2", 2, true, 1}};

#define FIELD(item) (&fields[(item) -FIELD_N])

#define FIELD_HINT                                                                                 \
	"The fields are {n}, {n:6}, {YYYY}, {YY}, {MM}, {DD}, {FY}, {FY+1}, {FY:2}, {FY+1:2} and "     \
	"{scope}, in exactly that letter case and without spaces. Write {{ and }} for braces."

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
static const IdgenFormatProblem two_years = {
	"it has both the fiscal and the calendar year, which begin on different days",
	"Leave one of them out, or add {MM}."};
static const IdgenFormatProblem bare_date = {
	"it has a date in another notation, which would be printed as it stands",
	"Put each field in braces, as in ORD-{YYYY}{MM}{DD}-{n}."};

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
	if (length >= 2 && memcmp(name, "n:", 2) == 0)
	{
		int64_t width = read_digits(name + 2, length - 2);

		if (width < 1 || width > IDGEN_NUMBER_MAX_DIGITS)
			return &bad_width;
		format->width = (int) width;
		length = 1;
	}
	for (int item = FIELD_N; item < FIELDS_END; item++)
		if (strlen(FIELD(item)->name) == length && memcmp(FIELD(item)->name, name, length) == 0)
		{
			format->items[format->length++] = (uint16_t) item;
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

/* The field that tells most about a text's year, or FIELDS_END. */
static int
best_year(const IdgenSeriesFormat *format)
{
	int best = FIELDS_END;

	for (size_t i = 0; i < format->length; i++)
		if (format->items[i] >= FIELD_YYYY && format->items[i] < best)
			best = format->items[i];
	return best;
}

static bool
has_year_of_kind(const IdgenSeriesFormat *format, bool is_fiscal)
{
	for (size_t i = 0; i < format->length; i++)
		if (format->items[i] >= FIELD_YYYY && FIELD(format->items[i])->is_fiscal == is_fiscal)
			return true;
	return false;
}

/* Finds the limits within which the invariant holds, if there are any. */
static const IdgenFormatProblem *
set_limits(IdgenSeriesFormat *format)
{
	bool has_century = best_year(format) < FIELD_YY;
	bool has_year = best_year(format) < FIELDS_END;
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
	format->is_fiscal = has_year_of_kind(format, true);
	if (format->is_fiscal && !has_month && has_year_of_kind(format, false))
		return &two_years;
	format->year_starts = 1;
	format->reset = (IdgenReset) (has_year + has_month + has_day);
	format->has_scope = count_of(format, FIELD_SCOPE) > 0;
	format->min_year = has_year && !has_century ? 2000 : 1;
	format->max_year = (has_year && !has_century ? 2099 : 9999) - format->is_fiscal;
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

/* Do the items from `at` on spell a word?  Its small letters also match capitals. */
static bool
spells(const IdgenSeriesFormat *format, size_t at, const char *word)
{
	for (; *word != '\0'; word++, at++)
		if (at == format->length ||
			(format->items[at] != *word && (*word < 'a' || format->items[at] != *word - 'a' + 'A')))
			return false;
	return true;
}

const IdgenFormatProblem *
idgen_format_check_typing(const IdgenSeriesFormat *format)
{
	static const char *const notations[] = {"yyyy",  "yymm",  "mmyy",  "mmdd",  "ddmm",
											"yy-mm", "yy/mm", "mm-dd", "mm/dd", "%y",
											"%m",    "%d",    "%F"};

	for (size_t at = 0; at < format->length; at++)
		for (size_t i = 0; i < sizeof(notations) / sizeof(notations[0]); i++)
			if (spells(format, at, notations[i]))
				return &bare_date;
	return NULL;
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

/* What a field of the date shows, before it is cut to its digits. */
static inline int
date_value(const IdgenSeriesFormat *format, int item, IdgenDate date)
{
	if (item == FIELD_MM || item == FIELD_DD)
		return item == FIELD_MM ? date.month : date.day;
	return FIELD(item)->is_fiscal ? idgen_format_year(format, date) + FIELD(item)->years_later
								  : date.year;
}

size_t
idgen_format_write(const IdgenSeriesFormat *format, const IdgenNumber *number,
				   char text[IDGEN_NUMBER_MAX_BYTES])
{
	char *end = text;

	for (size_t i = 0; i < format->length; i++)
	{
		int item = format->items[i];

		if (item < FIELD_N)
			*end++ = (char) item;
		else if (item == FIELD_N)
			end = write_digits(end, (uint64_t) number->n, digits_of(format, number->n));
		else if (item == FIELD_SCOPE)
		{
			memcpy(end, number->scope, number->scope_length);
			end += number->scope_length;
		}
		else
			end = write_digits(end, (uint64_t) date_value(format, item, number->date),
							   FIELD(item)->digits);
	}
	return (size_t) (end - text);
}

/* Of an item other than {n} and {scope}. */
static size_t
fixed_size(int item)
{
	return item < FIELD_N ? 1 : (size_t) FIELD(item)->digits;
}

/* Takes the fields from where these lengths put them.  False if one is out of range. */
static bool
read_fields(const IdgenSeriesFormat *format, const char *text, size_t digits, size_t scope_length,
			IdgenNumber *number)
{
	IdgenDate *date = &number->date;
	int year = best_year(format);

	*number = (IdgenNumber){
		.date = {1, format->year_starts, 1}, .scope = text, .scope_length = scope_length};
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
		else if (item == year)
			date->year =
				(int) read_digits(text, size) + (size == 2 ? 2000 : 0) - FIELD(item)->years_later;
		else if (item == FIELD_MM)
			date->month = (int) read_digits(text, size);
		else if (item == FIELD_DD)
			date->day = (int) read_digits(text, size);
		text += size;
	}
	if (year < FIELDS_END && FIELD(year)->is_fiscal)
		date->year += date->month < format->year_starts;
	return number->n >= 0 && number->n <= format->max_number &&
		   idgen_format_shows_date(format, *date) && date->month >= 1 && date->month <= 12 &&
		   date->day >= 1 && date->day <= 31;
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

/*
 * A pattern describes every text of a format, and some more.  Each of its atoms is a
 * literal byte or one of these classes.  With REPEATS it stands any number of times.
 */
enum
{
	ANY_DIGIT = 256,
	ANY_BYTE,
	REPEATS = 1024
};

typedef struct Pattern
{
	size_t length;
	uint16_t atoms[IDGEN_NUMBER_MAX_BYTES + 2];
} Pattern;

static void
add_atoms(Pattern *pattern, int atom, int count)
{
	while (count-- > 0)
		pattern->atoms[pattern->length++] = (uint16_t) atom;
}

static void
add_literals(Pattern *pattern, const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++)
		add_atoms(pattern, (unsigned char) text[i], 1);
}

/* With a counter, its scope and date stand in the pattern as literals. */
static void
make_pattern(const IdgenSeriesFormat *format, const IdgenNumber *counter, Pattern *pattern)
{
	pattern->length = 0;
	for (size_t i = 0; i < format->length; i++)
	{
		int item = format->items[i];
		char digits[4];

		if (item < FIELD_N)
			add_atoms(pattern, item, 1);
		else if (item == FIELD_N)
		{
			add_atoms(pattern, ANY_DIGIT, digits_of(format, 0));
			add_atoms(pattern, ANY_DIGIT | REPEATS, 1);
		}
		else if (item == FIELD_SCOPE && counter != NULL)
			add_literals(pattern, counter->scope, counter->scope_length);
		else if (item == FIELD_SCOPE)
		{
			add_atoms(pattern, ANY_BYTE, 1);
			add_atoms(pattern, ANY_BYTE | REPEATS, 1);
		}
		else if (counter != NULL)
		{
			write_digits(digits, (uint64_t) date_value(format, item, counter->date),
						 FIELD(item)->digits);
			add_literals(pattern, digits, fixed_size(item));
		}
		else
			add_atoms(pattern, ANY_DIGIT, FIELD(item)->digits);
	}
}

static bool
atoms_meet(int a, int b)
{
	a &= ~REPEATS;
	b &= ~REPEATS;
	return a == b || a == ANY_BYTE || b == ANY_BYTE || (a == ANY_DIGIT && is_digit(b)) ||
		   (b == ANY_DIGIT && is_digit(a));
}

/* Does one text fit both patterns?  here[j] says that one fits the first i and j atoms. */
static bool
patterns_meet(const Pattern *a, const Pattern *b)
{
	bool here[IDGEN_NUMBER_MAX_BYTES + 3] = {true};
	bool next[IDGEN_NUMBER_MAX_BYTES + 3];

	for (size_t i = 0;; i++)
	{
		bool a_repeats = i < a->length && (a->atoms[i] & REPEATS);

		memset(next, 0, b->length + 1);
		for (size_t j = 0; j <= b->length; j++)
		{
			bool b_repeats = j < b->length && (b->atoms[j] & REPEATS);

			if (!here[j])
				continue;
			next[j] |= a_repeats;
			if (b_repeats)
				here[j + 1] = true;
			if (i < a->length && j < b->length && atoms_meet(a->atoms[i], b->atoms[j]))
				(a_repeats ? here : next)[j + !b_repeats] = true;
		}
		if (i == a->length)
			return here[b->length];
		memcpy(here, next, b->length + 1);
	}
}

/* A yearly counter belongs to the year that its texts show, whether that is fiscal or not. */
static int
plain_item(const IdgenSeriesFormat *format, size_t i)
{
	int item = format->items[i];

	if (format->reset != IDGEN_RESET_YEAR)
		return item;
	return item == FIELD_FY ? FIELD_YYYY : item == FIELD_FY_SHORT ? FIELD_YY : item;
}

/* Is a text that both formats give the same number of the same counter in both? */
static bool
read_alike(const IdgenSeriesFormat *a, const IdgenSeriesFormat *b)
{
	if (a->length != b->length || (a->width != b->width && a->has_scope && !has_border(a)) ||
		(a->reset != IDGEN_RESET_YEAR && a->year_starts != b->year_starts))
		return false;
	for (size_t i = 0; i < a->length; i++)
		if (plain_item(a, i) != plain_item(b, i))
			return false;
	return true;
}

bool
idgen_format_may_repeat(const IdgenSeriesFormat *earlier, const IdgenNumber *counter,
						const IdgenSeriesFormat *next)
{
	Pattern old_texts;
	Pattern new_texts;

	if (read_alike(earlier, next))
		return false;
	make_pattern(earlier, counter, &old_texts);
	make_pattern(next, NULL, &new_texts);
	return patterns_meet(&old_texts, &new_texts);
}
