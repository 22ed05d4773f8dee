/*
 * single.c
 *		One server, whose clock, disks and processes fail while an operator changes things.
 *
 * Each run allows only some kinds of fault.  That leaves runs in which the
 * promises about gaps and time apply, and lets rare faults meet undisturbed.
 */
#include "simulator/scenarios.h"
#include "simulator/server.h"

#define FAULTS 60

/* Small fields overflow often.  The first three can follow each other, with IDs still rising. */
static const char *const layouts[] = {
	"epoch=2020-01-01, tick=1ms, time=41, node=4, sequence=2",
	"epoch=2020-01-01, tick=1ms, time=41, node=2, sequence=4",
	"epoch=2020-01-01, tick=1ms, time=41, sequence=3, node=3",
	"epoch=2020-01-01, tick=10ms, time=39, node=2, sequence=3",
	"twitter",
	"sonyflake",
	"js53",
};

static Server server;
static int64_t highest_offset_us;
static unsigned allowed_faults;
static unsigned allowed_operations;

static int
any_allowed(unsigned allowed, int kinds)
{
	int kind = (int) below(kinds);

	return (allowed >> kind & 1) != 0 ? kind : -1;
}

static void
choose_steps(IdgenTagRules *tag)
{
	tag->increment = (int32_t) ANY_OF(1, 1, 2, 7);
	tag->step = (int32_t) any_scale(16);
	tag->max_step = tag->step * (int32_t) ANY_OF(1, 1, 4);
	tag->prefetch = (float) ANY_OF(0, 20, 20, 90, 100) / 100;
}

static bool
is_anyone_drawing(Generator generator)
{
	for (int i = 0; i < server.caller_count; i++)
		if (server.callers[i].drawing == generator)
			return true;
	return false;
}

/* An ID of the tag near those being issued. */
static int64_t
near_the_tag(void)
{
	int64_t id = idgen_max(server.segments.highest, server.tag.start);

	return idgen_max(id + idgen_min(below(60) - 10, INT64_MAX - id), 0);
}

static int64_t
near_the_clock(const IdgenLayout *layout)
{
	int64_t tick = idgen_layout_tick_at(layout, server_wall_ms(&server) + any_scale(6000) - 100);

	return idgen_layout_compose(layout, tick, 0, 0) + below(idgen_layout_compose(layout, 1, 0, 0));
}

static void
record_range(const IdgenBatch *batch)
{
	for (int64_t i = (batch->last - batch->first) / batch->increment; i >= 0; i--)
	{
		ledger_add_unordered(&server.segments, batch->first + i * batch->increment);
		server.segments_since_boot++;
	}
}

static void
reserve_range(Caller *caller)
{
	IdgenStore store = server_tag_store(&server);
	IdgenBatch batch;

	/* The excuse stands if the call does not end well. */
	caller->drawing = SEGMENTS;
	server.gaps_excused++;
	if (idgen_segment_reserve(&server.segment, &store, &server.tag, (int32_t) any_scale(20),
							  &batch) != IDGEN_OK)
		return;
	server.gaps_excused--;
	record_range(&batch);
	if (batch.last > server.tag_disk.durable.limit)
		violation("a range up to %" PRId64 " is above the durable limit", batch.last);
}

static void
advance_tag(Caller *caller)
{
	IdgenStore store = server_tag_store(&server);
	int64_t past = near_the_tag();

	TRACE("the tag is advanced past %" PRId64, past);
	caller->drawing = SEGMENTS;
	server.gaps_excused++;
	if (idgen_segment_advance(&server.segment, &store, &server.tag, past) == IDGEN_OK)
		server.segments.highest = idgen_max(server.segments.highest, past);
}

/* A server's locks keep this apart from draws. */
static void
alter_tag(Caller *caller)
{
	(void) caller;
	if (is_anyone_drawing(SEGMENTS) || server.prefetching || server.tag_has_other_writers)
		return;
	TRACE("the tag is altered");
	server.gaps_excused++;
	choose_steps(&server.tag);
	if (one_in(2))
		server.tag.start = idgen_min(near_the_tag(), server.tag.max_value);
}

/*
 * Between statements, puts in a dump whose IDs reach `limit`.  The core cannot
 * tell one that equals a write which was abandoned or killed half way.
 */
static void
restore(Disk *disk, const IdgenReceipt *receipt, Generator generator, Ledger *ledger, int64_t limit)
{
	disk_lock(disk);
	limit = idgen_max(limit, generator == SEGMENTS ? disk->written.limit : ledger->highest);
	if (!is_anyone_drawing(generator) && limit != atomic_load(&receipt->writing))
	{
		disk_overwrite(disk, limit);
		ledger->highest = idgen_max(ledger->highest, limit);
	}
	disk_release(disk, this_process());
}

/* Where the store has other writers, one of them reserves instead. */
static void
write_to_tag(Caller *caller)
{
	Disk *disk = &server.tag_disk;
	IdgenBatch batch;

	(void) caller;
	server.gaps_excused++;
	if (!server.tag_has_other_writers)
	{
		restore(disk, &server.segment.receipt, SEGMENTS, &server.segments, near_the_tag());
		return;
	}
	disk_lock(disk);
	if (idgen_tag_batch_above(&server.tag, disk->written.limit, 1, 5, &batch) == IDGEN_OK)
	{
		disk_overwrite(disk, batch.last);
		record_range(&batch);
	}
	disk_release(disk, this_process());
}

static void
restore_mark(Caller *caller)
{
	int database = caller->database;

	server.time_is_disturbed = true;
	if (!server.layout_has_changed)
		restore(&server.mark_disks[database], &server.marks[database].receipt, SNOWFLAKES,
				&server.database_snowflakes[database], near_the_clock(&server.rules.layout));
}

static void
advance_snowflake(Caller *caller)
{
	IdgenSnowflakeRules rules = server.rules;
	int64_t past = near_the_clock(&rules.layout);

	TRACE("snowflakes are advanced past %" PRId64, past);
	server.time_is_disturbed = true;
	if (idgen_snowflake_advance(&server.snowflake, &rules, past) == IDGEN_OK &&
		server_extend(&server, FILE_MARK, &rules) == IDGEN_OK &&
		server_extend(&server, caller->database, &rules) == IDGEN_OK)
		server.snowflakes.highest = idgen_max(server.snowflakes.highest, past);
}

static bool
operate(Caller *caller)
{
	static void (*const operations[])(Caller *) = {reserve_range, advance_tag,  alter_tag,
												   write_to_tag,  restore_mark, advance_snowflake};
	int kind = one_in(4) ? any_allowed(allowed_operations, LENGTH(operations)) : -1;

	if (kind < 0)
		return false;
	counts[COUNT_CHANGES]++;
	operations[kind](caller);
	return true;
}

static void
set_clock(int64_t offset_us)
{
	TRACE("the clock is set %" PRId64 " us from the truth", offset_us);
	counts[COUNT_CLOCK_FAULTS]++;
	server.time_is_disturbed = true;
	server.frozen_wall_ms = 0;
	server.wall_offset_us = offset_us;
	highest_offset_us = idgen_max(highest_offset_us, offset_us);
}

static void
step_clock(void)
{
	int64_t by_us = any_scale(10 * SECOND);

	set_clock(server.wall_offset_us + (one_in(3) ? by_us : -by_us));
}

static void
set_clock_wildly(void)
{
	set_clock(ANY_OF(-100, 0, 0, 2, 3650) * DAY_MS * MS);
}

static void
freeze_clock(void)
{
	set_clock(server.wall_offset_us);
	server.frozen_wall_ms = server_wall_ms(&server);
}

/* No server restarts quicker than this. */
static void
reboot(void)
{
	sleep_us(150 * MS + any_scale(5 * SECOND));
	if (server.time_is_disturbed && one_in(2))
		step_clock();
	server_boot(&server);
}

static void
crash(void)
{
	server_crash(&server, one_in(2));
	reboot();
}

/* A synchronous standby has what was synced in each database, but not the mark file. */
static void
promote(void)
{
	Disk *file = &server.mark_disks[FILE_MARK];

	server_crash(&server, true);
	TRACE("a standby is promoted");
	counts[COUNT_PROMOTIONS]++;
	*file = disk_new(file->name, file->faults, false);
	server.snowflakes = ledger_open(server.snowflakes.name);
	reboot();
}

static void
kill_one(void)
{
	server_kill_one(&server);
}

static void
change_node(void)
{
	counts[COUNT_CHANGES]++;
	server.time_is_disturbed = true;
	server.rules.lease.node = (int32_t) below(4);
	TRACE("the node id becomes %d", server.rules.lease.node);
}

static void
change_layout(void)
{
	const char *layout = layouts[below(one_in(8) ? LENGTH(layouts) : 3)];

	TRACE("the layout becomes %s", layout);
	counts[COUNT_CHANGES]++;
	server.time_is_disturbed = server.layout_has_changed = true;
	server.rules.layout = layout_of(layout);
}

static void
create(void)
{
	server_create(&server, 0, layout_of(layouts[below(LENGTH(layouts))]));
	server.operate = operate;
	server.rules.on_rollback = one_in(2) ? IDGEN_ROLLBACK_CONTINUE : (IdgenRollbackPolicy) below(3);
	server.tag_has_other_writers = one_in(8);
	choose_steps(&server.tag);
	server.tag.start = one_in(8) ? INT64_MAX - below(1000) : below(3);
	server.tag.max_value = server.tag.start < 3 && one_in(8) ? 3 + below(1000) : INT64_MAX;
	highest_offset_us = server.wall_offset_us;
}

void
simulate_single(void)
{
	static void (*const faults[])(void) = {crash,       promote,      kill_one,
										   step_clock,  freeze_clock, set_clock_wildly,
										   change_node, change_layout};

	ledger_forget_all();
	world.tempo_us = ANY_OF(100, 2 * MS, 50 * MS, SECOND);
	world.freeze_one_in = (int) ANY_OF(0, 100, 1000);
	allowed_faults = (unsigned) (one_in(3) ? below(8) : below(256));
	allowed_operations = (unsigned) (one_in(2) ? below(2) : below(64));
	create();
	server_boot(&server);

	for (int i = 0; i < FAULTS; i++)
	{
		int kind = any_allowed(allowed_faults, LENGTH(faults));

		/* Often just as the callers are in the middle of their statements. */
		pause_about(world.tempo_us);
		sleep_us(any_scale(200));
		if (kind >= 0)
			faults[kind]();
	}

	/* Under the policy "continue", IDs must flow even if the clock stays behind. */
	TRACE("the faults heal");
	world.healed = true;
	server.frozen_wall_ms = 0;
	if (server.rules.on_rollback != IDGEN_ROLLBACK_CONTINUE)
		server.wall_offset_us = highest_offset_us;
	if (!server_await_progress(&server, world.now_us + 40 * SECOND))
		violation("a caller gets no IDs although the faults have healed");
}
