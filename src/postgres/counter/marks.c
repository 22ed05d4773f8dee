/*
 * marks.c
 *		The two marks below which a session issues snowflakes.
 */
#include "postgres/counter/marks.h"

#include "access/xlog.h"

#include "postgres/citus/citus.h"
#include "postgres/fleet/fleet.h"
#include "postgres/store/store.h"

void
idgen_snowflake_rules(IdgenSnowflakeRules *rules)
{
	const IdgenSettings *settings = idgen_snowflake_settings();

	for (;;)
	{
		*rules = (IdgenSnowflakeRules){
			.host = &idgen_host,
			.layout = settings->layout,
			.lease = idgen_lease_forever(settings->coordinator[0] ? 0 : idgen_node_id(settings)),
			.on_rollback = (IdgenRollbackPolicy) settings->on_clock_rollback,
			.max_clock_wait_ms = settings->max_clock_wait_ms,
			.max_clock_jump_ms = (int64) settings->max_clock_jump_s * 1000,
			.max_drift_ms = settings->max_drift_ms};
		if (settings->coordinator[0] == '\0')
		{
			if (idgen_citus_gives_node_id(settings))
				rules->lease.node = idgen_citus_require_node_id(&rules->layout);
			return;
		}

		/* A lease is for one layout, which may have changed during the wait for it. */
		rules->lease = idgen_fleet_lease();
		settings = idgen_snowflake_settings();
		if (memcmp(&rules->layout, &settings->layout, sizeof(IdgenLayout)) == 0)
			return;
	}
}

static void
check_standby_differs(const IdgenSnowflakeRules *rules, int64 mark, int64 layout)
{
	if (idgen_settings()->nodes > 1)
		ereport(
			ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
			errmsg("cannot issue snowflakes on a standby whose idgen.node_id is a range"),
			errhint(
				"The range's ids are for primaries, so draw there. Standbys can issue snowflakes "
				"if each member has an id of its own, or a coordinator leases them."));
	if (mark < 0 || layout != idgen_layout_fingerprint(&rules->layout))
		ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				errmsg("cannot issue snowflakes on a standby whose primary has recorded no node id "
					   "under this layout"),
				errhint("Give both the same idgen.layout, and call idgen_snowflake() once in this "
						"database on the primary."));
	if (idgen_layout_node_of(&rules->layout, mark) == rules->lease.node)
		ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				errmsg("cannot issue snowflakes on a standby that has its primary's node id, %d",
					   rules->lease.node),
				errhint("Set another idgen.node_id on the standby, and reload it."));
}

static bool
is_too_far(const IdgenSnowflakeRules *rules, int64 mark)
{
	return idgen_mark_is_too_far(&idgen_server()->snowflake, &rules->layout, mark,
								 idgen_system_wall_ms());
}

static void
heed_primary(const IdgenMarks *marks, IdgenEntry *entry, const IdgenSnowflakeRules *rules)
{
	int64 mark = idgen_sequence_read(marks->sequence).limit;
	int64 layout = idgen_sequence_read_layout(marks->layout_sequence, &rules->layout);

	/* A coordinator knows better: the node id on record may have been leased anew. */
	if (idgen_settings()->coordinator[0] == '\0')
		check_standby_differs(rules, mark, layout);

	/*
	 * Our node id may be that of an earlier primary, so go on above the primary's
	 * mark.  Do so only once for each node id: the mark leads the clock, and doing
	 * it at every call would keep the standby's IDs in the future.
	 */
	if (idgen_load(&entry->heeded_as) != (int64) rules->lease.node + 1 &&
		layout == idgen_layout_fingerprint(&rules->layout))
	{
		if (is_too_far(rules, mark))
			idgen_check_status(IDGEN_MARK_TOO_FAR, NULL);
		idgen_snowflake_raise(&idgen_server()->snowflake, mark);
		idgen_store(&entry->heeded_as, (int64) rules->lease.node + 1);
	}
}

static IdgenEntry *
lock_marks(IdgenMarks *marks)
{
	static IdgenEntryRef ref;
	const IdgenObjects *objects;
	IdgenEntry *entry;

	do
	{
		marks->sequence = idgen_objects()->mark;
		idgen_sequence_lock(marks->sequence, RowExclusiveLock, false);
		objects = idgen_objects();
	} while (marks->sequence != objects->mark);

	/* The mark's lock keeps both sequences from being dropped. */
	marks->layout_sequence = objects->mark_layout;
	entry = idgen_entry_get(&ref, marks->sequence, true);
	marks->marks[0] = &idgen_server()->file_mark;
	marks->marks[1] = &entry->mark;
	marks->count = RecoveryInProgress() ? 1 : 2;
	return entry;
}

const IdgenMarks *
idgen_marks_open(const IdgenSnowflakeRules *rules)
{
	static IdgenMarks marks;
	static uint64 checked_span;
	uint64 span = idgen_span();
	IdgenEntry *entry;

	/* A standby checks every time: it may be promoted, or be given another node id. */
	if (span == checked_span && marks.count == 2)
		return &marks;

	entry = lock_marks(&marks);
	if (marks.count == 1)
		heed_primary(&marks, entry, rules);
	else
	{
		static IdgenPage page;
		static uint64 read_at;
		uint64 changes = idgen_relation_changes;
		IdgenStored stored;

		if (read_at != changes || !idgen_page_is_unchanged(&page))
			page = idgen_page_read(marks.sequence);
		read_at = changes;
		stored = idgen_stored_in(&page);

		/* A restore's setval sends no invalidation. */
		if (!idgen_receipt_peek(&entry->mark.receipt, &stored))
			idgen_marks_extend(&marks, rules, false);
		checked_span = span;
	}
	return &marks;
}

void
idgen_marks_extend(const IdgenMarks *marks, const IdgenSnowflakeRules *rules, bool give_way)
{
	IdgenSequence sequence = {.limit = marks->sequence,
							  .layout = marks->layout_sequence,
							  .own_layout = &rules->layout,
							  .give_way = give_way};
	IdgenStore stores[] = {idgen_file_store(give_way), idgen_sequence_store(&sequence)};

	idgen_launch_stop_worker();
	for (int i = 0; i < Min(marks->count, (int) lengthof(stores)); i++)
	{
		IdgenStatus status;

		do
			status =
				idgen_mark_extend(marks->marks[i], &stores[i], &idgen_server()->snowflake, rules);
		while (idgen_sequence_must_retry(&sequence));
		if (status != IDGEN_STORE_FAILED || !give_way)
			idgen_check_status(status, NULL);
	}
}

void
idgen_marks_accept(const IdgenSnowflakeRules *rules, int64 past)
{
	IdgenMarks marks;
	int64 mark;

	lock_marks(&marks);
	mark = idgen_sequence_read(marks.sequence).limit;
	if (mark <= past && is_too_far(rules, mark) &&
		idgen_sequence_read_layout(marks.layout_sequence, &rules->layout) ==
			idgen_layout_fingerprint(&rules->layout))
		idgen_snowflake_raise(&idgen_server()->snowflake, mark);
}

static void
disown_own_write(IdgenEntry *entry, void *argument)
{
	idgen_mark_disown(&entry->mark, idgen_load(&entry->mark.receipt.limit));
}

void
idgen_marks_reset(const IdgenSnowflakeRules *rules)
{
	IdgenStore file = idgen_file_store(false);
	IdgenStored stored;
	IdgenMarks marks;

	lock_marks(&marks);
	idgen_reservation_lock(InvalidOid, false);
	idgen_reservation_lock(marks.sequence, false);

	file.read(file.context, &stored);
	idgen_entries_visit(true, disown_own_write, NULL);
	idgen_mark_disown(marks.marks[0], stored.limit);
	idgen_mark_disown(marks.marks[1], idgen_sequence_read(marks.sequence).limit);
	idgen_mark_reset_snowflake(&idgen_server()->snowflake, rules);
	idgen_marks_extend(&marks, rules, false);

	idgen_reservation_unlock(marks.sequence);
	idgen_reservation_unlock(InvalidOid);
}
