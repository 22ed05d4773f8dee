/*
 * status.c
 *		The functions behind the views.  They change nothing and wait for no coordinator.
 */
#include "postgres/compat.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "postgres/fleet/fleet.h"
#include "postgres/session/objects.h"
#include "postgres/session/tag.h"
#include "postgres/shared/server.h"
#include "postgres/shared/settings.h"
#include "postgres/stores/sequence.h"

#define MAX_COLUMNS 12
#define UNIX_TO_POSTGRES_MS                                                                        \
	((int64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY * 1000)

typedef struct Row
{
	int count;
	Datum values[MAX_COLUMNS];
	bool nulls[MAX_COLUMNS];
} Row;

static void
put(Row *row, bool known, Datum value)
{
	row->values[row->count] = value;
	row->nulls[row->count++] = !known;
}

static void
put_text(Row *row, const char *text)
{
	bool known = text != NULL && text[0] != '\0';

	put(row, known, known ? CStringGetTextDatum(text) : 0);
}

static void
put_interval(Row *row, bool known, int64 microseconds)
{
	Interval *interval = palloc0(sizeof(Interval));

	interval->time = microseconds;
	put(row, known, IntervalPGetDatum(interval));
}

static void
put_time(Row *row, bool known, int64 unix_ms)
{
	TimestampTz time = DT_NOEND;

	if (known && unix_ms - UNIX_TO_POSTGRES_MS < END_TIMESTAMP / 1000)
		time = (unix_ms - UNIX_TO_POSTGRES_MS) * 1000;
	put(row, known, TimestampTzGetDatum(time));
}

static Datum
finish(FunctionCallInfo fcinfo, Row *row)
{
	TupleDesc columns;

	if (get_call_result_type(fcinfo, NULL, &columns) != TYPEFUNC_COMPOSITE ||
		columns->natts != row->count)
		elog(ERROR, "the function's SQL definition does not match the library");
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), row->values, row->nulls));
}

/*
 * A view's functions run with its reader's rights, so everyone may execute ours.
 * This way a grant on the view is all that a reader needs.
 */
static void
check_may_read(const char *view)
{
	Oid relation = get_relname_relid(view, idgen_objects()->api_schema);

	if (pg_class_aclcheck(relation, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for view %s", view),
				errhint("The database's owner can grant SELECT on it."));
}

/* With no lock left behind, since a view reads every tag's. */
static bool
read_limit(Oid sequence, int64 *limit)
{
	IdgenStored stored = {.limit = IDGEN_NONE};
	bool found;

	LockRelationOid(sequence, AccessShareLock);
	found = idgen_sequence_try_read(sequence, &stored);
	UnlockRelationOid(sequence, AccessShareLock);
	*limit = stored.limit;
	return found;
}

static int64
ahead_by_us(const IdgenSettings *settings)
{
	IdgenSnowflake *snowflake = &idgen_server()->snowflake;
	int64 last_ms = idgen_snowflake_last_ms(snowflake, &settings->layout);
	int64 now_ms =
		idgen_clock_read(&snowflake->clock, &idgen_host, (int64) settings->max_clock_jump_s * 1000)
			.ms;

	return last_ms > now_ms ? Min(last_ms - now_ms, PG_INT64_MAX / 1000) * 1000 : 0;
}

PG_FUNCTION_INFO_V1(idgen_pg_status);
Datum
idgen_pg_status(PG_FUNCTION_ARGS)
{
	const IdgenSettings settings = *idgen_settings();
	const IdgenLayout *layout = &settings.layout;
	const IdgenClock *clock = &idgen_server()->snowflake.clock;
	bool has_layout = settings.layout_problem[0] == '\0';
	bool is_sound = has_layout && settings.node_problem[0] == '\0';
	bool is_set = settings.node != IDGEN_NODE_UNSET || settings.node_problem[0] != '\0';
	IdgenFleetHealth fleet = {.node = IDGEN_NODE_UNSET};
	int32 node = Max(settings.node, 0);
	char text[IDGEN_LAYOUT_TEXT_SIZE] = "";
	Row row = {0};

	check_may_read("idgen_status");
	if (settings.coordinator[0] != '\0')
	{
		fleet = idgen_fleet_status();
		node = is_set ? settings.node : fleet.node;
	}
	if (has_layout)
		idgen_layout_format(layout, text);

	put(&row, is_sound && node != IDGEN_NODE_UNSET, Int32GetDatum(node));
	put_text(&row, is_set ? "setting" : settings.coordinator[0] != '\0' ? "lease" : "default");
	put_text(&row, text);
	put_time(&row, has_layout,
			 has_layout ? idgen_layout_time_of(layout, idgen_layout_max_tick(layout) + 1) : 0);
	put_interval(&row, has_layout, has_layout ? ahead_by_us(&settings) : 0);
	put(&row, true, Int64GetDatum(idgen_load(&clock->rollbacks)));
	put(&row, true, Int64GetDatum(idgen_load(&clock->jumps)));
	put_time(&row, fleet.node != IDGEN_NODE_UNSET, fleet.expires_ms);
	put_text(&row, fleet.error);
	return finish(fcinfo, &row);
}

PG_FUNCTION_INFO_V1(idgen_pg_snowflake_state);
Datum
idgen_pg_snowflake_state(PG_FUNCTION_ARGS)
{
	const IdgenSettings *settings = idgen_settings();
	int64 last = idgen_load(&idgen_server()->snowflake.word.last);
	int64 mark;
	Row row = {0};

	read_limit(idgen_objects()->mark, &mark);
	put(&row, last >= 0, Int64GetDatum(last));
	put(&row, mark >= 0, Int64GetDatum(mark));
	if (settings->layout_problem[0] != '\0')
		put_text(&row, psprintf("invalid idgen.layout: %s", settings->layout_problem));
	else
		put_text(&row,
				 settings->node_problem[0] ? psprintf("idgen.%s", settings->node_problem) : NULL);
	return finish(fcinfo, &row);
}

/* The arguments are the tag, its start, its increment and its max_value. */
PG_FUNCTION_INFO_V1(idgen_pg_segment_state);
Datum
idgen_pg_segment_state(PG_FUNCTION_ARGS)
{
	Oid sequence = idgen_tag_find_sequence(TextDatumGetCString(PG_GETARG_DATUM(0)));
	IdgenTagRules rules = {.start = PG_GETARG_INT64(1),
						   .increment = PG_GETARG_INT32(2),
						   .max_value = PG_GETARG_INT64(3)};
	int64 limit = IDGEN_NONE;
	bool exists = OidIsValid(sequence) && read_limit(sequence, &limit);
	IdgenEntry entry;
	const IdgenSegment *segment = &entry.segment;
	int64 cached;
	int64 left;
	Row row = {0};

	check_may_read("idgen_segments");
	if (!exists || !idgen_entry_copy(sequence, &entry))
	{
		idgen_segment_init(&entry.segment);
		strlcpy(entry.last_error, exists ? "" : "the tag's sequence is missing",
				sizeof(entry.last_error));
	}
	cached = idgen_segment_cached(segment);
	left = idgen_tag_ids_above(&rules, limit);

	put(&row, limit >= 0, Int64GetDatum(limit));
	put(&row, idgen_load(&segment->step) > 0, Int32GetDatum((int32) idgen_load(&segment->step)));
	put(&row, true, Int64GetDatum(cached));
	put(&row, exists, Int64GetDatum(left + Min(cached, PG_INT64_MAX - left)));
	put(&row, true, Int64GetDatum(idgen_load(&segment->prefetches)));
	put(&row, true, Int64GetDatum(idgen_load(&segment->stalls)));
	put_interval(&row, true, idgen_load(&segment->stall_us));
	put_text(&row, entry.last_error);
	return finish(fcinfo, &row);
}

/* The arguments are the tag and which of its two batches, 0 or 1. */
PG_FUNCTION_INFO_V1(idgen_pg_cached_batch);
Datum
idgen_pg_cached_batch(PG_FUNCTION_ARGS)
{
	Oid sequence = idgen_tag_find_sequence(TextDatumGetCString(PG_GETARG_DATUM(0)));
	IdgenEntry entry;
	IdgenBatch batch = {0};
	bool known = idgen_entry_copy(sequence, &entry) &&
				 idgen_segment_unissued(&entry.segment, PG_GETARG_INT32(1) != 0, &batch);
	Row row = {0};

	put(&row, known, Int64GetDatum(batch.first));
	put(&row, known, Int64GetDatum(batch.last));
	return finish(fcinfo, &row);
}

PG_FUNCTION_INFO_V1(idgen_pg_memory);
Datum
idgen_pg_memory(PG_FUNCTION_ARGS)
{
	int64 entries = idgen_entries_count();
	Row row = {0};

	put(&row, true, Int64GetDatum(entries));
	put(&row, true, Int64GetDatum(entries * IDGEN_ENTRY_BYTES));
	return finish(fcinfo, &row);
}
