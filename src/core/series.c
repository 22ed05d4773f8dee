/*
 * series.c
 *		A series that is not gapless: one tag's counter, divided into periods.
 *
 * The invariant: a number's date and its n both come from one ID of the tag,
 * which is the period's index times SPAN, plus n.  IDs only rise and are never
 * repeated, so the date never goes back and no number comes twice.  The clock
 * only says when to advance the tag into a new period.
 *
 * Tags and coordinators store these IDs, so the arithmetic can never change.
 */
#include "core/series.h"

#include <string.h>
#include <strings.h>

/* The upper half of a period issues nothing, so refused draws do not run into the next period. */
#define SPAN INT64_C(2000000000000)
#define MAX_NUMBER (SPAN / 2 - 1)

#define FIRST_STEP 32
#define MAX_STEP 1000000

/* A batch is at most a hundredth of what the width holds, and the failover margin a twentieth. */
#define BATCHES_IN_WIDTH 100
#define BATCHES_IN_MARGIN 5

bool
idgen_series_is_tag(const char *tag)
{
	return strncmp(tag, IDGEN_SERIES_TAG_PREFIX, strlen(IDGEN_SERIES_TAG_PREFIX)) == 0;
}

IdgenDate
idgen_series_period(const IdgenSeriesFormat *format, IdgenDate date)
{
	if (format->reset == IDGEN_RESET_NEVER)
		return (IdgenDate){1, 1, 1};
	if (format->reset == IDGEN_RESET_YEAR)
		return (IdgenDate){idgen_format_year(format, date), format->year_starts, 1};
	return (IdgenDate){date.year, date.month, format->reset == IDGEN_RESET_DAY ? date.day : 1};
}

IdgenDate
idgen_series_key(const IdgenSeriesFormat *format, IdgenDate date)
{
	IdgenDate first = idgen_series_period(format, date);

	if (format->reset == IDGEN_RESET_YEAR)
		first.month = 1;
	return first;
}

IdgenDate
idgen_series_period_of_key(const IdgenSeriesFormat *format, IdgenDate key)
{
	if (format->reset == IDGEN_RESET_YEAR)
		key.month = format->year_starts;
	return idgen_series_period(format, key);
}

int64_t
idgen_series_max_number(const IdgenSeriesFormat *format)
{
	return format->reset == IDGEN_RESET_NEVER ? INT64_MAX : MAX_NUMBER;
}

/* Every month is given 31 days, so this needs no calendar. */
int64_t
idgen_series_id(const IdgenSeriesFormat *format, IdgenDate date, int64_t n)
{
	IdgenDate first = idgen_series_key(format, date);

	return (((first.year - 1) * 12 + first.month - 1) * 31 + first.day - 1) * SPAN + n;
}

bool
idgen_series_split(const IdgenSeriesFormat *format, int64_t id, IdgenNumber *number)
{
	int index = format->reset == IDGEN_RESET_NEVER ? 0 : (int) (id / SPAN);

	number->date = idgen_series_period_of_key(
		format, (IdgenDate){index / 31 / 12 + 1, index / 31 % 12 + 1, index % 31 + 1});
	number->n = id - idgen_series_id(format, number->date, 0);
	return number->n <= idgen_series_max_number(format);
}

static int32_t
max_step(const IdgenSeriesFormat *format)
{
	int64_t capacity = 1;

	if (format->width == 0)
		return MAX_STEP;
	for (int i = 0; i < format->width && capacity / BATCHES_IN_WIDTH < MAX_STEP; i++)
		capacity *= 10;
	return (int32_t) idgen_max(capacity / BATCHES_IN_WIDTH, 1);
}

/*
 * The last period begins on another day for each kind of reset.  So max_value
 * differs, and a coordinator refuses a daily and a monthly series one counter.
 */
IdgenTagRules
idgen_series_rules(const IdgenSeriesFormat *format, int64_t start)
{
	return (IdgenTagRules){.start = start,
						   .max_value = idgen_series_id(format, (IdgenDate){9999, 12, 31},
														idgen_series_max_number(format)),
						   .increment = 1,
						   .step = (int32_t) idgen_min(FIRST_STEP, max_step(format)),
						   .max_step = max_step(format),
						   .prefetch = 0.2F};
}

int64_t
idgen_series_max_margin(const IdgenSeriesFormat *format)
{
	return max_step(format) == MAX_STEP ? INT64_MAX
										: (int64_t) max_step(format) * BATCHES_IN_MARGIN;
}

void
idgen_series_jump_rules(const IdgenSeriesFormat *format, IdgenDate today, int64_t start,
						IdgenJumpRules *rules)
{
	rules->max_margin = idgen_series_max_margin(format);
	rules->period_size = format->reset == IDGEN_RESET_NEVER ? 0 : SPAN;
	rules->timed_floor = idgen_series_floor(format, today, start);
	rules->width_end = 0;
	for (int i = 0; i < format->width && rules->width_end < INT64_MAX / 10; i++)
		rules->width_end = rules->width_end * 10 + 9;
}

/* Is this N of Etc/GMT+N or Etc/GMT-N, as the database of zones has them? */
static bool
is_zone_offset(const char *text)
{
	int most = text[0] == '+' ? 12 : text[0] == '-' ? 14 : -1;
	size_t digits = most < 0 ? 0 : strspn(text + 1, "0123456789");

	return digits > 0 && text[1 + digits] == '\0' &&
		   (digits == 1 || (digits == 2 && text[1] == '1' && 10 + text[2] - '0' <= most));
}

bool
idgen_series_is_zone_name(const char *name)
{
	const char *last = strrchr(name, '/');

	/* These files lie among the zones, and mean something else on each machine. */
	last = last == NULL ? name : last + 1;
	if (name[0] == '\0' || strcasecmp(last, "localtime") == 0 ||
		strcasecmp(last, "posixrules") == 0 || strcasecmp(last, "Factory") == 0 ||
		strcasecmp(name, "SYSTEM") == 0)
		return false;

	/* By POSIX's rules, "UTC+8" and "+08:00" would be eight hours west. */
	return strpbrk(name, "0123456789") == NULL || strcasecmp(name, "Etc/GMT0") == 0 ||
		   (strncasecmp(name, "Etc/GMT", 7) == 0 && is_zone_offset(name + 7));
}
