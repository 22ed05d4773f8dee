/*
 * layout.c
 *		Layouts as text: the presets, and layouts that are spelled out.
 */
#ifndef _DEFAULT_SOURCE
#define _DEFAULT_SOURCE /* timegm; NOLINT */
#endif

#include "core/layout.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define MAX_TEXT_LENGTH 255
#define MAX_TICK_MS 1000
#define MAX_FIELD_BITS 31 /* node ids and sequences are read as int */
#define DAY_MS 86400000

/* A smaller number is Unix seconds or a date without hyphens, far more often than 1970 to 1973. */
#define MIN_NUMERIC_EPOCH_MS INT64_C(100000000000)
#define MAX_EPOCH_MS INT64_C(253402300799999) /* the end of 9999 */

/* Keeps every ID's time within what a database's timestamp in microseconds can hold. */
#define MAX_END_MS INT64_C(9200000000000000)

#define LENGTH_OF(array) (sizeof(array) / sizeof((array)[0]))

typedef enum Part
{
	PART_EPOCH,
	PART_TICK,
	PART_TIME,
	PART_NODE,
	PART_SEQUENCE,
	PART_COUNT
} Part;

static const char *const part_names[PART_COUNT] = {"epoch", "tick", "time", "node", "sequence"};

static const struct
{
	const char *name;
	IdgenLayout layout;
} presets[] = {
	{"twitter", {INT64_C(1288834974657), 1, 41, 10, 12, false}},
	{"shardingsphere", {INT64_C(1477958400000), 1, 41, 10, 12, false}},
	{"pgedge", {INT64_C(1672531200000), 1, 41, 10, 12, false}},
	{"discord", {INT64_C(1420070400000), 1, 41, 10, 12, false}},
	{"instagram", {INT64_C(1314220021721), 1, 40, 13, 10, false}},
	{"sonyflake", {INT64_C(1409529600000), 10, 39, 16, 8, true}},
	{"baidu", {INT64_C(1463673600000), 1000, 28, 22, 13, false}},
	{"js53", {INT64_C(1767225600000), 1, 41, 4, 8, false}},
};

static bool refuse(char *problem, const char *format, ...) __attribute__((format(printf, 2, 3)));

static bool
refuse(char *problem, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(problem, IDGEN_LAYOUT_TEXT_SIZE, format, arguments);
	va_end(arguments);
	return false;
}

/*
 * Lowers the letters and leaves one space for each run of blanks.  Other bytes
 * become "?", so that a message that quotes a piece is valid in any encoding.
 */
static bool
normalize(const char *text, char clean[MAX_TEXT_LENGTH + 1])
{
	size_t length = 0;

	for (; *text != '\0'; text++)
	{
		char c = *text;

		if (c == ' ' || (c >= '\t' && c <= '\r'))
			c = ' ';
		else if (c >= 'A' && c <= 'Z')
			c = (char) (c - 'A' + 'a');
		else if (c < ' ' || c > '~')
			c = '?';
		if (c == ' ' && length > 0 && clean[length - 1] == ' ')
			continue;
		if (length == MAX_TEXT_LENGTH)
			return false;
		clean[length++] = c;
	}
	clean[length] = '\0';
	return true;
}

static char *
trim(char *text)
{
	size_t length = strlen(text);

	if (length > 0 && text[length - 1] == ' ')
		text[length - 1] = '\0';
	return text + (*text == ' ');
}

/* The take functions move the cursor past what they recognise. */
static bool
take(const char **cursor, const char *word)
{
	if (strncmp(*cursor, word, strlen(word)) != 0)
		return false;
	*cursor += strlen(word);
	return true;
}

/* Returns -1 if no digit is there. */
static int64_t
take_number(const char **cursor, int max_digits)
{
	int64_t number = -1;

	for (; max_digits > 0 && **cursor >= '0' && **cursor <= '9'; max_digits--)
		number = (number < 0 ? 0 : number * 10) + (*(*cursor)++ - '0');
	return number;
}

static bool
take_up_to(const char **cursor, int max_digits, int max, int *number)
{
	*number = (int) take_number(cursor, max_digits);
	return *number >= 0 && *number <= max;
}

/* HH:MM[:SS[.fff]] */
static bool
take_time_of_day(const char **cursor, struct tm *tm, int *ms)
{
	const char *fraction;

	if (!take_up_to(cursor, 2, 23, &tm->tm_hour) || !take(cursor, ":") ||
		!take_up_to(cursor, 2, 59, &tm->tm_min))
		return false;
	if (!take(cursor, ":"))
		return true;
	if (!take_up_to(cursor, 2, 59, &tm->tm_sec))
		return false;
	if (!take(cursor, "."))
		return true;
	fraction = *cursor;
	if (!take_up_to(cursor, 3, 999, ms))
		return false;
	for (ptrdiff_t digits = *cursor - fraction; digits < 3; digits++)
		*ms *= 10;
	return true;
}

/* Nothing, Z, UTC, or an offset: +HH[[:]MM] */
static bool
take_zone(const char **cursor, int *east_minutes)
{
	int sign;
	int hours;
	int minutes = 0;

	take(cursor, " ");
	if (**cursor == '\0' || take(cursor, "z") || take(cursor, "utc"))
		return true;
	sign = **cursor == '-' ? -1 : 1;
	if ((!take(cursor, "+") && !take(cursor, "-")) || !take_up_to(cursor, 2, 14, &hours))
		return false;
	if ((take(cursor, ":") || **cursor != '\0') && !take_up_to(cursor, 2, 59, &minutes))
		return false;
	*east_minutes = sign * (hours * 60 + minutes);
	return true;
}

static bool
parse_instant(const char *text, int64_t *unix_ms)
{
	struct tm tm = {0};
	int year;
	int month;
	int ms = 0;
	int east_minutes = 0;

	if (!take_up_to(&text, 4, 9999, &year) || !take(&text, "-") ||
		!take_up_to(&text, 2, 12, &month) || !take(&text, "-") ||
		!take_up_to(&text, 2, 31, &tm.tm_mday))
		return false;
	if ((take(&text, "t") || take(&text, " ")) && *text >= '0' && *text <= '9' &&
		!take_time_of_day(&text, &tm, &ms))
		return false;
	if (!take_zone(&text, &east_minutes) || *text != '\0')
		return false;
	tm.tm_year = year - 1900;
	tm.tm_mon = month - 1;
	*unix_ms = ((int64_t) timegm(&tm) - (int64_t) east_minutes * 60) * 1000 + ms;

	/* timegm moves a day that does not exist into another month. */
	return tm.tm_mon == month - 1;
}

static bool
parse_epoch(const char *text, int64_t *epoch_ms, char *problem)
{
	const char *rest = text;

	*epoch_ms = take_number(&rest, 18);
	if (*epoch_ms >= 0 && *rest == '\0')
	{
		if (*epoch_ms > 0 && *epoch_ms < MIN_NUMERIC_EPOCH_MS)
			return refuse(problem,
						  "epoch \"%.40s\" is too small for Unix milliseconds: "
						  "multiply seconds by 1000, or write a date such as 2026-01-01",
						  text);
	}
	else if (!parse_instant(text, epoch_ms))
		return refuse(problem,
					  "epoch must be a date such as 2026-01-01 or Unix milliseconds, not \"%.40s\"",
					  text);
	if (*epoch_ms < 0 || *epoch_ms > MAX_EPOCH_MS)
		return refuse(problem, "epoch must be in the years 1970 to 9999, not \"%.40s\"", text);
	return true;
}

static bool
parse_tick(const char *text, int32_t *tick_ms, char *problem)
{
	const char *rest = text;
	int64_t count = take_number(&rest, 9);
	int64_t unit_ms = 0;

	take(&rest, " ");
	if (strcmp(rest, "ms") == 0)
		unit_ms = 1;
	else if (strcmp(rest, "s") == 0)
		unit_ms = 1000;
	if (count * unit_ms < 1 || count * unit_ms > MAX_TICK_MS)
		return refuse(problem, "tick must be from 1ms to 1s, with its unit, not \"%.40s\"", text);
	*tick_ms = (int32_t) (count * unit_ms);
	return true;
}

static bool
parse_bits(Part part, const char *text, int min, int max, uint8_t *bits, char *problem)
{
	const char *rest = text;
	int64_t number = take_number(&rest, 9);

	if (number < min || number > max || *rest != '\0')
		return refuse(problem, "%s must be a number of bits from %d to %d, not \"%.40s\"",
					  part_names[part], min, max, text);
	*bits = (uint8_t) number;
	return true;
}

/* Finds each part's value.  The values point into the text, so their addresses give their order. */
static bool
split_parts(char *text, const char *values[PART_COUNT], char *problem)
{
	char *position = NULL;

	for (char *item = strtok_r(text, ",", &position); item; item = strtok_r(NULL, ",", &position))
	{
		char *equals = strchr(item, '=');
		const char *name;
		int part = 0;

		if (equals == NULL)
			return refuse(problem, "\"%.40s\" is not of the form name=value", trim(item));
		*equals = '\0';
		name = trim(item);
		while (part < PART_COUNT && strcmp(name, part_names[part]) != 0)
			part++;
		if (part == PART_COUNT)
			return refuse(problem, "\"%.40s\" is not one of epoch, tick, time, node and sequence",
						  name);
		if (values[part] != NULL)
			return refuse(problem, "%s is given twice", name);
		if (strchr(equals + 1, '=') != NULL)
			return refuse(problem, "a comma is missing after the value of %s", name);
		values[part] = trim(equals + 1);
	}
	return true;
}

static bool
parse_spelled(char *text, IdgenLayout *layout, char *problem)
{
	const char *values[PART_COUNT] = {NULL};
	int bits;

	if (!split_parts(text, values, problem))
		return false;
	if (values[PART_TICK] == NULL)
		values[PART_TICK] = "1ms";
	for (int part = 0; part < PART_COUNT; part++)
		if (values[part] == NULL)
			return refuse(problem, "%s is missing", part_names[part]);
	if (!parse_epoch(values[PART_EPOCH], &layout->epoch_ms, problem) ||
		!parse_tick(values[PART_TICK], &layout->tick_ms, problem) ||
		!parse_bits(PART_TIME, values[PART_TIME], 1, 62, &layout->time_bits, problem) ||
		!parse_bits(PART_NODE, values[PART_NODE], 0, MAX_FIELD_BITS, &layout->node_bits, problem) ||
		!parse_bits(PART_SEQUENCE, values[PART_SEQUENCE], 1, MAX_FIELD_BITS, &layout->sequence_bits,
					problem))
		return false;

	if (values[PART_TIME] > values[PART_NODE] || values[PART_TIME] > values[PART_SEQUENCE])
		return refuse(problem, "time must come before node and sequence, so that IDs sort by it");
	bits = layout->time_bits + layout->node_bits + layout->sequence_bits;
	if (bits > 63)
		return refuse(problem, "time, node and sequence take %d bits together, and only 63 fit",
					  bits);
	if (idgen_layout_max_tick(layout) >= (MAX_END_MS - layout->epoch_ms) / layout->tick_ms)
		return refuse(problem, "time has so many bits that it would outlast every timestamp");

	/* Without a node there is only one order, and so one spelling and one fingerprint. */
	layout->ends_in_node = layout->node_bits > 0 && values[PART_NODE] > values[PART_SEQUENCE];
	return true;
}

static bool
parse_preset(const char *name, IdgenLayout *layout, char *problem)
{
	size_t length;

	for (size_t i = 0; i < LENGTH_OF(presets); i++)
		if (strcmp(name, presets[i].name) == 0)
		{
			*layout = presets[i].layout;
			return true;
		}
	refuse(problem, "\"%.40s\" is not one of the presets", name);
	for (size_t i = 0; i < LENGTH_OF(presets); i++)
	{
		length = strlen(problem);
		snprintf(problem + length, IDGEN_LAYOUT_TEXT_SIZE - length, "%s %s", i > 0 ? "," : "",
				 presets[i].name);
	}
	return false;
}

bool
idgen_layout_parse(const char *text, IdgenLayout *layout, char problem[IDGEN_LAYOUT_TEXT_SIZE])
{
	char buffer[MAX_TEXT_LENGTH + 1];
	char *clean;
	IdgenLayout parsed = {0};

	if (!normalize(text, buffer))
		return refuse(problem, "a layout has at most %d characters", MAX_TEXT_LENGTH);
	clean = trim(buffer);
	if (strchr(clean, '=') == NULL)
		return parse_preset(clean, layout, problem);
	if (!parse_spelled(clean, &parsed, problem))
		return false;
	*layout = parsed;
	return true;
}

static bool
same_layout(const IdgenLayout *a, const IdgenLayout *b)
{
	return a->epoch_ms == b->epoch_ms && a->tick_ms == b->tick_ms && a->time_bits == b->time_bits &&
		   a->node_bits == b->node_bits && a->sequence_bits == b->sequence_bits &&
		   a->ends_in_node == b->ends_in_node;
}

void
idgen_layout_format(const IdgenLayout *layout, char text[IDGEN_LAYOUT_TEXT_SIZE])
{
	time_t seconds = (time_t) (layout->epoch_ms / 1000);
	struct tm tm;
	size_t length;

	for (size_t i = 0; i < LENGTH_OF(presets); i++)
		if (same_layout(layout, &presets[i].layout))
		{
			snprintf(text, IDGEN_LAYOUT_TEXT_SIZE, "%s", presets[i].name);
			return;
		}
	length = strftime(text, IDGEN_LAYOUT_TEXT_SIZE, "epoch=%Y-%m-%d", gmtime_r(&seconds, &tm));
	if (layout->epoch_ms % DAY_MS != 0)
		length += (size_t) snprintf(text + length, IDGEN_LAYOUT_TEXT_SIZE - length,
									"T%02d:%02d:%02d.%03dZ", tm.tm_hour, tm.tm_min, tm.tm_sec,
									(int) (layout->epoch_ms % 1000));
	snprintf(text + length, IDGEN_LAYOUT_TEXT_SIZE - length,
			 layout->ends_in_node ? ", tick=%dms, time=%d, sequence=%d, node=%d"
								  : ", tick=%dms, time=%d, node=%d, sequence=%d",
			 (int) layout->tick_ms, layout->time_bits,
			 layout->ends_in_node ? layout->sequence_bits : layout->node_bits,
			 layout->ends_in_node ? layout->node_bits : layout->sequence_bits);
}

#define PRIME UINT64_C(0x100000001b3)
#define PRIME_4 (PRIME * PRIME * PRIME * PRIME)

/*
 * FNV-1a over the fields, each as eight bytes from the lowest.  Each statement
 * asks for it, so a field's high zeros, which only multiply, are taken at once.
 */
int64_t
idgen_layout_fingerprint(const IdgenLayout *layout)
{
	static const uint64_t powers[] = {1,
									  PRIME,
									  PRIME * PRIME,
									  PRIME * PRIME * PRIME,
									  PRIME_4,
									  PRIME_4 * PRIME,
									  PRIME_4 * PRIME * PRIME,
									  PRIME_4 * PRIME * PRIME * PRIME,
									  PRIME_4 * PRIME_4};
	const int64_t fields[] = {layout->epoch_ms,  layout->tick_ms,       layout->time_bits,
							  layout->node_bits, layout->sequence_bits, layout->ends_in_node};
	uint64_t hash = UINT64_C(0xcbf29ce484222325);

	for (size_t i = 0; i < LENGTH_OF(fields); i++)
	{
		int zeros = 8;

		for (uint64_t rest = (uint64_t) fields[i]; rest != 0; rest >>= 8, zeros--)
			hash = (hash ^ (rest & 0xff)) * PRIME;
		hash *= powers[zeros];
	}
	return (int64_t) (hash >> 1 | 1);
}
