/*
 * status.c
 *		The functions behind the views.  They change nothing and wait for no coordinator.
 */
#include "postgres/base/compat.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "postgres/citus/citus.h"
#include "postgres/fleet/fleet.h"
#include "postgres/counter/counter.h"
#include "postgres/counter/stop.h"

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
	bool is_cluster = idgen_citus_gives_node_id(&settings);
	IdgenFleetHealth fleet = {.node = IDGEN_NODE_UNSET};
	int32 node = is_sound && settings.coordinator[0] == '\0' ? idgen_node_id(&settings) : 0;
	char text[IDGEN_LAYOUT_TEXT_SIZE] = "";
	IdgenRow row = {0};

	idgen_check_may_read("idgen_status");
	if (is_sound && is_cluster)
		node = idgen_citus_node_id(layout);
	if (settings.coordinator[0] != '\0')
	{
		fleet = idgen_fleet_status();
		node = is_set ? settings.node : fleet.node;
	}
	if (has_layout)
		idgen_layout_format(layout, text);

	idgen_row_put(&row, is_sound && node != IDGEN_NODE_UNSET, Int32GetDatum(node));
	idgen_row_put_text(&row, is_set                            ? "setting"
							 : settings.coordinator[0] != '\0' ? "lease"
							 : is_cluster                      ? "cluster"
															   : "random");
	idgen_row_put_text(&row, text);
	idgen_row_put_time(&row, has_layout,
					   has_layout ? idgen_layout_time_of(layout, idgen_layout_max_tick(layout) + 1)
								  : 0);
	idgen_row_put_interval(&row, has_layout, has_layout ? ahead_by_us(&settings) : 0);
	idgen_row_put(&row, true, Int64GetDatum(idgen_load(&clock->rollbacks)));
	idgen_row_put(&row, true, Int64GetDatum(idgen_load(&clock->jumps)));
	idgen_row_put_time(&row, fleet.node != IDGEN_NODE_UNSET, fleet.expires_ms);
	idgen_row_put_text(&row, fleet.error);
	return idgen_row_finish(fcinfo, &row);
}

PG_FUNCTION_INFO_V1(idgen_pg_snowflake_state);
Datum
idgen_pg_snowflake_state(PG_FUNCTION_ARGS)
{
	const IdgenSettings *settings = idgen_settings();
	int64 last = idgen_load(&idgen_server()->snowflake.word.last);
	int64 mark;
	IdgenRow row = {0};

	read_limit(idgen_objects()->mark, &mark);
	idgen_row_put(&row, last >= 0, Int64GetDatum(last));
	idgen_row_put(&row, mark >= 0, Int64GetDatum(mark));
	if (settings->layout_problem[0] != '\0')
		idgen_row_put_text(&row, psprintf("invalid idgen.layout: %s", settings->layout_problem));
	else
		idgen_row_put_text(
			&row, settings->node_problem[0] ? psprintf("idgen.%s", settings->node_problem) : NULL);
	return idgen_row_finish(fcinfo, &row);
}

/* `left` counts the IDs above the limit, and is negative if that is not known. */
static Datum
counter_row(FunctionCallInfo fcinfo, const IdgenEntry *entry, bool has_limit, int64 limit,
			int64 left)
{
	const IdgenSegment *segment = &entry->segment;
	int64 cached = idgen_segment_cached(segment);
	IdgenRow row = {0};

	idgen_row_put(&row, has_limit, Int64GetDatum(limit));
	idgen_row_put(&row, idgen_load(&segment->step) > 0,
				  Int32GetDatum((int32) idgen_load(&segment->step)));
	idgen_row_put(&row, true, Int64GetDatum(cached));
	idgen_row_put(&row, left >= 0, Int64GetDatum(left + Min(cached, PG_INT64_MAX - Max(left, 0))));
	idgen_row_put(&row, true, Int64GetDatum(idgen_load(&segment->prefetches)));
	idgen_row_put(&row, true, Int64GetDatum(idgen_load(&segment->stalls)));
	idgen_row_put_interval(&row, true, idgen_load(&segment->stall_us));
	idgen_row_put_text(&row, entry->last_error);
	return idgen_row_finish(fcinfo, &row);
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

	idgen_check_may_read("idgen_segments");
	idgen_counter_peek(exists ? sequence : InvalidOid, &entry);
	if (!exists)
		strlcpy(entry.last_error, "the tag's sequence is missing", sizeof(entry.last_error));
	return counter_row(fcinfo, &entry, limit >= 0, limit,
					   exists ? idgen_tag_ids_above(&rules, limit) : -1);
}

/* Of a sequence on which idgen_nextval is plain nextval, it knows nothing. */
PG_FUNCTION_INFO_V1(idgen_pg_sequence_state);
Datum
idgen_pg_sequence_state(PG_FUNCTION_ARGS)
{
	Oid sequence = PG_GETARG_OID(0);
	IdgenSequenceState state = {0};
	IdgenEntry entry;
	bool is_batched;

	idgen_check_may_read("idgen_sequences");
	LockRelationOid(sequence, AccessShareLock);
	is_batched = idgen_ordinary_is_batched(sequence);
	if (is_batched)
	{
		IdgenPage page = idgen_page_read(sequence);

		state = idgen_ordinary_state(sequence, &page);
	}
	UnlockRelationOid(sequence, AccessShareLock);
	idgen_counter_peek(is_batched ? sequence : InvalidOid, &entry);
	return counter_row(fcinfo, &entry, is_batched, idgen_nextval_limit(&state),
					   is_batched ? idgen_nextval_left(&state) : -1);
}

static void
list_sequence(IdgenEntry *entry, void *sequences)
{
	if (entry->database == MyDatabaseId && idgen_load(&entry->numbering.increment) != 0)
		*(List **) sequences = lappend_oid(*(List **) sequences, entry->sequence);
}

/* The argument asks for those in defaults alone.  Others may repeat, or have been dropped. */
PG_FUNCTION_INFO_V1(idgen_pg_nextval_sequences);
Datum
idgen_pg_nextval_sequences(PG_FUNCTION_ARGS)
{
	List *sequences = idgen_ordinary_in_defaults();
	ArrayBuildState *array = initArrayResult(OIDOID, CurrentMemoryContext, false);
	ListCell *cell;

	idgen_check_may_read("idgen_sequences");
	idgen_stop_load();
	if (!PG_GETARG_BOOL(0))
		idgen_entries_visit(false, list_sequence, &sequences);
	foreach (cell, sequences)
		accumArrayResult(array, ObjectIdGetDatum(lfirst_oid(cell)), false, OIDOID,
						 CurrentMemoryContext);
	return makeArrayResult(array, CurrentMemoryContext);
}

/* The arguments are the tag and which of its two batches, 0 or 1. */
PG_FUNCTION_INFO_V1(idgen_pg_cached_batch);
Datum
idgen_pg_cached_batch(PG_FUNCTION_ARGS)
{
	Oid sequence = idgen_tag_find_sequence(TextDatumGetCString(PG_GETARG_DATUM(0)));
	IdgenEntry entry;
	IdgenBatch batch = {0};
	IdgenRow row = {0};
	bool known;

	idgen_counter_peek(sequence, &entry);
	known = idgen_segment_unissued(&entry.segment, PG_GETARG_INT32(1) != 0, &batch);
	idgen_row_put(&row, known, Int64GetDatum(batch.first));
	idgen_row_put(&row, known, Int64GetDatum(batch.last));
	return idgen_row_finish(fcinfo, &row);
}

PG_FUNCTION_INFO_V1(idgen_pg_memory);
Datum
idgen_pg_memory(PG_FUNCTION_ARGS)
{
	int64 bytes;
	int64 entries = idgen_entries_count(&bytes);
	IdgenRow row = {0};

	idgen_row_put(&row, true, Int64GetDatum(entries));
	idgen_row_put(&row, true, Int64GetDatum(bytes));
	return idgen_row_finish(fcinfo, &row);
}
