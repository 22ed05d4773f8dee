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

/* The upper half of a period issues nothing, so refused draws do not run into the next period. */
#define SPAN INT64_C(2000000000000)
#define MAX_NUMBER (SPAN / 2 - 1)

#define FIRST_STEP 32
#define MAX_STEP 1000000

/* A batch is at most a hundredth of what the width holds, and the failover margin a twentieth. */
#define BATCHES_IN_WIDTH 100
#define BATCHES_IN_MARGIN 5

IdgenDate
idgen_series_period(const IdgenSeriesFormat *format, IdgenDate date)
{
	return (IdgenDate){format->reset >= IDGEN_RESET_YEAR ? date.year : 1,
					   format->reset >= IDGEN_RESET_MONTH ? date.month : 1,
					   format->reset >= IDGEN_RESET_DAY ? date.day : 1};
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
	IdgenDate first = idgen_series_period(format, date);

	return (((first.year - 1) * 12 + first.month - 1) * 31 + first.day - 1) * SPAN + n;
}

bool
idgen_series_split(const IdgenSeriesFormat *format, int64_t id, IdgenNumber *number)
{
	int index = format->reset == IDGEN_RESET_NEVER ? 0 : (int) (id / SPAN);

	number->date = idgen_series_period(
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
