/*
 * batched.c
 *		The counter of a series that is not gapless: its tag, which has a range for each period.
 */
#include "postgres/series/counters.h"

#include <sys/stat.h>

#include "access/xlog_internal.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"

#include "postgres/citus/citus.h"
#include "postgres/counter/jump.h"
#include "postgres/fleet/fleet.h"

/* For how long after a promotion the old primary may still begin a period. */
#define OLD_PRIMARY_SECONDS 3600

extern PGDLLEXPORT Datum idgen_pg_advance_segment(PG_FUNCTION_ARGS);

static void
report_end(const IdgenSeries *series)
{
	ereport(ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
			errmsg("series \"%s\" has run out of numbers", series->name),
			errhint("A period's numbers end at %lld.",
					(long long) idgen_series_max_number(&series->format)));
}

/* The tag's own hints name functions and a view that do not apply to a series. */
static void
explain_error(void *argument)
{
	const IdgenSeries *series = argument;
	const IdgenCounter *tag = idgen_tag_recall(series->tag, strlen(series->tag));

	if (geterrcode() == ERRCODE_DATA_CORRUPTED && tag != NULL && tag->shared_as != NULL)
		errhint("Find the largest last_value of the latest period in idgen_series_counters among "
				"all servers that share it, and run SELECT idgen_advance_series(%s, that_value).",
				quote_literal_cstr(series->name));
	else if (geterrcode() == ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED)
		errhint("If a restore has left it without its counter, finish the restore or import the "
				"origin's state. Failing that, drop the series and create it again.");
	errcontext("series \"%s\"", series->name);
}

static pg_noinline int64
open_and_draw(IdgenSeries *series)
{
	IdgenCounter *tag = idgen_tag_recall(series->tag, strlen(series->tag));
	int64 id;

	if (tag == NULL || !idgen_counter_reopen(tag))
		tag = idgen_tag_open(series->tag, RowExclusiveLock);
	id = idgen_tag_draw_as(tag, false); /* the series has checked them */
	series->counter = tag;
	series->counter_span = tag->span;
	return id;
}

static inline int64
next_id(IdgenSeries *series)
{
	int64 id;

	if (likely(idgen_span_lasts(series->counter_span) &&
			   idgen_segment_try(&series->counter->entry->segment, &series->counter->window, &id)))
		return id;
	return open_and_draw(series);
}

static int64
floor_at(const IdgenSeries *series, pg_time_t second)
{
	return idgen_series_floor(&series->format, idgen_series_date_at(series, second), series->start);
}

/*
 * A promotion jumps in the period in which it happens.  If it came just
 * before this one, the old primary may have begun this one too: it may have run on
 * for a while, or had a faster clock.  So each such promotion jumps the margin
 * again.  A timeline's history file tells when it began.
 */
static int64
margin_for_period(const IdgenSeries *series, int64 floor)
{
	int64 margin = Min(idgen_margin_inherited(), idgen_series_max_margin(&series->format));
	int64 total = 0;

	for (TimeLineID timeline = idgen_timeline(); timeline > 1; timeline--)
	{
		char path[MAXPGPATH];
		struct stat history;

		TLHistoryFilePath(path, timeline);
		if (stat(path, &history) != 0)
			continue;
		if (floor_at(series, history.st_mtime + OLD_PRIMARY_SECONDS) < floor)
			break;
		if (floor_at(series, history.st_mtime) < floor)
			total += margin;
	}
	return total;
}

/* Several sessions may do this for one period.  That is harmless: it never moves back. */
static pg_noinline void
begin_period(const IdgenSeries *series, int64 floor)
{
	IdgenCounter *tag = idgen_tag_open(series->tag, RowExclusiveLock);

	/* Other servers may have begun this period, so they keep their batches. */
	if (tag->shared_as != NULL && !idgen_citus_is_mirror(tag->shared_as))
		idgen_fleet_raise(tag->shared_as, &tag->rules, idgen_sequence_read(tag->sequence).limit,
						  floor);
	idgen_jump_before_draw(tag);
	if (tag->shared_as == NULL)
		floor += margin_for_period(series, floor);
	idgen_check_status(idgen_counter_advance(tag, floor), tag->name);
}

void
idgen_batched_draw(IdgenSeries *series, IdgenNumber *number)
{
	int64 floor = idgen_series_floor(&series->format, number->date, series->start);
	ErrorContextCallback context = {error_context_stack, explain_error, series};
	int64 id;

	error_context_stack = &context;
	while (unlikely((id = next_id(series)) <= floor))
		begin_period(series, floor);
	error_context_stack = context.previous;
	if (unlikely(!idgen_series_split(&series->format, id, number)))
		report_end(series);
}

void
idgen_batched_advance(IdgenSeries *series, const IdgenNumber *past)
{
	const IdgenSeriesFormat *format = &series->format;
	ErrorContextCallback context = {error_context_stack, explain_error, series};

	error_context_stack = &context;

	/* An advance into a period would otherwise spare it the margin that it may be owed. */
	if (idgen_timeline() > 1 && idgen_tag_open(series->tag, RowExclusiveLock)->shared_as == NULL)
		begin_period(series, idgen_series_floor(format, idgen_series_today(series), series->start));
	if (past->n >= 0)
		DirectFunctionCall2(idgen_pg_advance_segment, CStringGetTextDatum(series->tag),
							Int64GetDatum(idgen_series_id(format, past->date, past->n)));
	error_context_stack = context.previous;
}

bool
idgen_batched_position(const IdgenSeries *series, IdgenNumber *position)
{
	IdgenStored stored = {.limit = IDGEN_NONE};

	if (!OidIsValid(series->sequence))
		return false;
	LockRelationOid(series->sequence, AccessShareLock);
	(void) idgen_sequence_try_read(series->sequence, &stored);
	UnlockRelationOid(series->sequence, AccessShareLock);

	/* The largest value stands for a counter that a restore has yet to set. */
	if (stored.limit < 0 || stored.limit == PG_INT64_MAX)
		return false;
	(void) idgen_series_split(&series->format, stored.limit, position);
	return series->format.reset == IDGEN_RESET_NEVER || position->date.year > 1;
}

IdgenNumber
idgen_batched_current(IdgenSeries *series)
{
	const IdgenSeriesFormat *format = &series->format;
	IdgenNumber position;
	IdgenDate today;

	series->stamp = -1;
	today = idgen_series_today(series);
	if (idgen_batched_position(series, &position) &&
		idgen_series_id(format, position.date, position.n) >
			idgen_series_floor(format, today, series->start))
		return position;
	return (IdgenNumber){.date = idgen_series_period(format, today), .n = series->start - 1};
}
