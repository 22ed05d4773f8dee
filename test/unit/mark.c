/*
 * Marks keep snowflakes rising over restarts, failed writes and changes of settings.
 */
#include "rig.h"

#include "core/markfile.h"

static Server server;

static int64_t
ahead_ms(int64_t id)
{
	return server_time_of(&server, id) - rig_wall_ms();
}

static bool
is_durable(int64_t id)
{
	return id >= 0 && id <= server.disks[0].durable.limit && id <= server.disks[1].durable.limit;
}

static void
ids_rise_over_a_restart(int64_t back_ms)
{
	int64_t last;

	server_create(&server, "twitter", RIG_START_MS);
	last = server_draw_above(&server, 0, 1000, 1400000);
	rig_set_clock(rig_wall_ms() - back_ms);
	server_restart(&server);
	TAP_OK(last > 0 && server_draw_above(&server, last, 1000, 0) > 0,
		   "IDs rise over a restart with the clock %" PRId64 " ms back", back_ms);
}

static void
either_mark_suffices(int lost)
{
	int64_t last;

	server_create(&server, "twitter", RIG_START_MS);
	last = server_draw(&server);
	disk_init(&server.disks[lost]);
	rig_set_clock(rig_wall_ms() - 2000);
	server_restart(&server);
	TAP_OK(server_draw(&server) > last, "IDs rise when mark %d is left behind", lost);
}

static void
a_crash_loop_gains_no_time(void)
{
	int64_t most_ms = 0;

	server_create(&server, "twitter", RIG_START_MS);
	for (int i = 0; i < 500; i++)
	{
		most_ms = idgen_max(most_ms, ahead_ms(server_draw(&server)));
		rig_pass_ms(250);
		server_restart(&server);
	}
	TAP_OK(most_ms > 0 && most_ms <= 5000, "500 quick restarts leave IDs %d ms ahead",
		   (int) most_ms);
}

static void
marks_are_extended_seldom(bool has_no_worker, int syncs)
{
	bool covered = true;

	server_create(&server, "twitter", RIG_START_MS);
	server.has_no_worker = has_no_worker;
	for (int i = 0; i < 6000; i++)
	{
		covered &= is_durable(server_draw(&server));
		rig_pass_ms(10);
	}
	TAP_OK(covered, "every ID is below both marks, %s a worker",
		   has_no_worker ? "without" : "with");
	TAP_INT(server.disks[0].syncs, syncs, "at %d syncs a minute", syncs);
}

static void
a_failed_operation_issues_nothing(int disk, int operation)
{
	int64_t last;
	int64_t id;

	server_create(&server, "twitter", RIG_START_MS);
	last = server_draw(&server);
	rig_pass_ms(10000);
	server.disks[disk].fail_in = operation;
	TAP_INT(server_draw(&server), -IDGEN_STORE_FAILED,
			"mark %d: failing operation %d fails the call", disk, operation);
	id = server_draw(&server);
	TAP_OK(id > last && is_durable(id) && ahead_ms(id) == 0, "and the next is durable and on time");
}

static void
slow_syncs_do_not_starve_a_call(void)
{
	int64_t last = 0;
	bool served = true;

	server_create(&server, "twitter", RIG_START_MS);
	server.has_no_worker = true;
	server.disks[0].sync_ms = server.disks[1].sync_ms = IDGEN_MARK_LEAD_MS + 1000;
	for (int i = 0; i < 5; i++)
	{
		int64_t began_ms = rig_wall_ms();
		int64_t id = server_draw(&server);

		served &= id > last && is_durable(id) && server_time_of(&server, id) >= began_ms;
		last = id;
	}
	TAP_OK(served, "calls end although each sync outlasts the mark's lead");

	server.disks[0].sync_ms = server.disks[1].sync_ms = 0;
	TAP_INT(ahead_ms(server_draw(&server)), 0, "and time is honest again once syncs are quick");
}

static void
a_restored_mark_raises_ids(void)
{
	int64_t dumped;

	server_create(&server, "twitter", RIG_START_MS);
	dumped = server_draw(&server) + (INT64_C(2000) << 22);
	TAP_OK(idgen_receipt_peek(&server.marks[1].receipt, &server.disks[1].written),
		   "a server knows its own mark");
	disk_overwrite(&server.disks[1], dumped);
	TAP_OK(!idgen_receipt_peek(&server.marks[1].receipt, &server.disks[1].written),
		   "and notices a restored one, even below its own");
	server_extend(&server, 1);
	TAP_OK(server_draw(&server) > dumped, "IDs exceed the restored mark");
}

static void
a_new_node_id_begins_a_new_tick(int32_t node)
{
	int64_t last;
	int64_t id;

	server_create(&server, "twitter", RIG_START_MS);
	last = server_draw(&server);
	server.rules.lease.node = node;
	server.statement++;
	id = server_draw(&server);
	TAP_OK(id > last && is_durable(id) && ahead_ms(id) == 1 &&
			   idgen_layout_node_of(&server.rules.layout, id) == node,
		   "a change from node 5 to %d takes effect in the next tick", node);
	TAP_INT(idgen_layout_node_of(&server.rules.layout, server.disks[1].durable.limit), node,
			"and the mark names the new node");
}

/* A caller may have checked the old limit, and be about to issue up to it. */
static void
a_mark_never_goes_down(void)
{
	int64_t limit;

	server_create(&server, "twitter", RIG_START_MS);
	server_draw(&server);
	limit = server.disks[0].durable.limit;
	rig_set_clock(rig_wall_ms() - 60000);
	server.rules.lease.node = 4;
	TAP_OK(server_extend(&server, 0) == IDGEN_OK && server.disks[0].durable.limit > limit,
		   "a mark does not go down with the clock and the node id");
}

static void
a_mark_covers_whole_ticks_only(void)
{
	int64_t tick;

	server_create(&server, "twitter", RIG_START_MS);
	server_draw(&server);
	idgen_add(&server.marks[0].limit, -1);
	tick = idgen_layout_tick_of(&server.rules.layout, server.disks[0].durable.limit);
	TAP_INT(idgen_mark_state(&server.marks[0], &server.rules,
							 idgen_layout_fingerprint(&server.rules.layout), tick, rig_wall_ms()),
			IDGEN_MARK_SHORT,
			"a limit inside a tick, as another layout's can be, does not cover it");
}

static void
a_layout_may_only_raise_ids(bool restart)
{
	const char *how = restart ? "restart" : "reload";
	int64_t last;

	server_create(&server, "pgedge", RIG_START_MS);
	last = server_draw(&server);
	server.rules.layout = layout_of("js53");
	server.statement++;
	if (restart)
		server_restart(&server);
	TAP_INT(server_draw(&server), -IDGEN_LAYOUT_BEHIND, "a %s to a lower layout is refused", how);
	server.rules.layout = layout_of("pgedge");
	last = server_draw_above(&server, last, 10, 0);
	TAP_OK(last > 0, "the old layout still works");
	server.rules.layout = layout_of("twitter");
	server.statement++;
	last = server_draw_above(&server, last, 10, 0);
	TAP_OK(is_durable(last) && last > 0 && ahead_ms(last) <= 1, "and a higher one starts on time");
}

static void
a_reset_forgets_the_future(void)
{
	server_create(&server, "twitter", RIG_START_MS + 3650 * DAY_MS);
	server_draw(&server);
	rig_set_clock(RIG_START_MS);
	server_restart(&server);
	TAP_OK(ahead_ms(server_draw(&server)) > 3649 * DAY_MS, "a wrong clock leaves the mark ahead");
	for (int i = 0; i < 2; i++)
		idgen_mark_disown(&server.marks[i], server.disks[i].written.limit);
	idgen_mark_reset_snowflake(&server.snowflake, &server.rules);
	TAP_INT(ahead_ms(server_draw(&server)), 1, "a reset brings IDs back to the clock");
	server_restart(&server);
	TAP_OK(ahead_ms(server_draw(&server)) <= 5000, "for good");
}

static void
the_file_shows_any_damage(void)
{
	IdgenStored stored = {.limit = INT64_C(1541815603606036480), .layout = 12345};
	IdgenStored read;
	char text[IDGEN_MARKFILE_SIZE];
	size_t length = idgen_markfile_format(&stored, text);
	int accepted = 0;

	TAP_STR(text, "idgen 1 1541815603606036480 12345 ea9a5ee09de86fc6\n", "format 1 is fixed");
	TAP_OK(idgen_markfile_parse(text, &read) && read.limit == stored.limit &&
			   read.layout == stored.layout,
		   "a mark file is read back");
	for (size_t i = 0; i <= length; i++)
		for (int byte = 0; byte < 256; byte++)
		{
			char damaged[IDGEN_MARKFILE_SIZE] = {0};

			memcpy(damaged, text, length);
			damaged[i] = (char) byte;
			accepted += damaged[i] != text[i] && idgen_markfile_parse(damaged, &read);
		}
	TAP_INT(accepted, 0, "no changed, missing or added byte is accepted");

	stored = (IdgenStored){.limit = INT64_MAX, .layout = INT64_MAX};
	idgen_markfile_format(&stored, text);
	TAP_OK(idgen_markfile_parse(text, &read) && read.limit == INT64_MAX, "the largest mark fits");
}

int
main(void)
{
	ids_rise_over_a_restart(0);
	ids_rise_over_a_restart(2000);
	ids_rise_over_a_restart(365 * DAY_MS);
	either_mark_suffices(0);
	either_mark_suffices(1);
	a_crash_loop_gains_no_time();
	marks_are_extended_seldom(false, 40);
	marks_are_extended_seldom(true, 20);
	for (int operation = 0; operation < 8; operation++)
		a_failed_operation_issues_nothing(operation / 4, operation % 4 + 1);
	slow_syncs_do_not_starve_a_call();
	a_restored_mark_raises_ids();
	a_new_node_id_begins_a_new_tick(4);
	a_new_node_id_begins_a_new_tick(6);
	a_mark_never_goes_down();
	a_mark_covers_whole_ticks_only();
	a_layout_may_only_raise_ids(false);
	a_layout_may_only_raise_ids(true);
	a_reset_forgets_the_future();
	the_file_shows_any_damage();
	return tap_done();
}
