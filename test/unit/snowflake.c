/*
 * Snowflakes on a scripted clock: their order, their time, their pace and their ends.
 */
#include "rig.h"

static Server server;

static void
every_preset_issues_its_fields(void)
{
	static const char *const presets[] = {"twitter",   "shardingsphere", "pgedge", "discord",
										  "instagram", "sonyflake",      "js53",   "baidu"};

	for (int i = 0; i < LENGTH(presets); i++)
	{
		const IdgenLayout *layout = &server.rules.layout;
		int64_t at_ms = layout_of(presets[i]).epoch_ms + 1000 * DAY_MS;
		int64_t id;

		server_create(&server, presets[i], at_ms);
		server.rules.lease.node = (int32_t) idgen_layout_max_node(layout);
		id = server_draw(&server);
		TAP_INT(server_time_of(&server, id), at_ms, "%s: an ID holds the time", presets[i]);
		id = server_draw_above(&server, id, 30000, 10);
		TAP_OK(id > 0 && idgen_layout_node_of(layout, id) == server.rules.lease.node,
			   "%s: a burst rises through many ticks and keeps the highest node id", presets[i]);
	}
	server_create(&server, "baidu", RIG_START_MS);
	TAP_INT(server_draw(&server), -IDGEN_LAYOUT_ENDED, "baidu has ended");
}

static void
nothing_wraps(const char *name)
{
	IdgenLayout layout = layout_of(name);
	int64_t last_ms = idgen_layout_time_of(&layout, idgen_layout_max_tick(&layout));
	int64_t last = 0;
	int64_t id;

	server_create(&server, name, layout.epoch_ms - 1);
	TAP_INT(server_draw(&server), -IDGEN_BEFORE_EPOCH, "%s: no ID before the epoch", name);
	rig_pass_ms(1);
	id = server_draw(&server);
	TAP_OK(id >= 0 && server_time_of(&server, id) == layout.epoch_ms, "%s: the first tick issues",
		   name);

	server_create(&server, name, last_ms - 2 * (int64_t) layout.tick_ms);
	while ((id = server_draw(&server)) > last)
		last = id;
	TAP_INT(id, -IDGEN_LAYOUT_ENDED, "%s: a burst rises until the layout ends", name);
	TAP_INT(server_time_of(&server, last), last_ms, "%s: the last tick issues", name);
	server_restart(&server);
	TAP_INT(server_draw(&server), -IDGEN_LAYOUT_ENDED, "%s: a restart does not reopen it", name);

	server_create(&server, name, last_ms + layout.tick_ms);
	TAP_INT(server_draw(&server), -IDGEN_LAYOUT_ENDED, "%s: no ID after the last tick", name);
	rig_set_clock(last_ms - DAY_MS);
	TAP_INT(server_time_of(&server, server_draw(&server)), last_ms - DAY_MS,
			"%s: and the failure leaves no trace", name);
}

static void
time_is_honest(void)
{
	bool honest = true;

	server_create(&server, "twitter", RIG_START_MS);
	for (int statement = 0; statement < 5000; statement++)
	{
		int64_t began_ms;

		rig.monotonic_ns += rig_below(3000000);
		began_ms = rig_wall_ms();
		server.statement++;
		for (int64_t rows = rig_below(40); rows > 0; rows--)
		{
			int64_t ms = server_time_of(&server, server_draw(&server));

			honest &=
				ms >= began_ms && ms > rig_wall_ms() - RIG_STAMP_MS && ms <= rig_wall_ms() + 1;
			rig.monotonic_ns += rig_below(300000);
		}
	}
	TAP_OK(honest, "an ID's time is near the clock, and not before its statement");
}

/* Draws flat out.  Returns the share of the layout's rate, or 0 if an ID did not rise. */
static double
flood(int64_t ms, int64_t *most_ahead_ms)
{
	const IdgenLayout *layout = &server.rules.layout;
	int64_t capacity = ms / layout->tick_ms << layout->sequence_bits;
	int64_t until_us = rig_monotonic_us() + ms * 1000;
	int64_t count = 0;
	int64_t last = -1;

	for (*most_ahead_ms = 0; rig_monotonic_us() < until_us; count++)
	{
		int64_t id = server_draw(&server);

		if (id <= last)
			return 0;
		last = id;
		*most_ahead_ms = idgen_max(*most_ahead_ms, server_time_of(&server, id) - rig_wall_ms());
		rig.monotonic_ns += 20;
	}
	return (double) count / (double) capacity;
}

static void
bursts_are_paced(const char *layout, int64_t max_drift_ms, int64_t ms)
{
	int64_t ahead_ms;
	double share;

	server_create(&server, layout, RIG_START_MS);
	server.rules.max_drift_ms = max_drift_ms;

	/* With nothing to borrow, a tick that is slept through is lost. */
	server.oversleep_us = max_drift_ms > 0 ? 150 : 0;
	flood(ms / 4, &ahead_ms);
	TAP_INT(ahead_ms, max_drift_ms, "%s: a burst borrows a max_drift of %d ms", layout,
			(int) max_drift_ms);
	share = flood(ms, &ahead_ms);
	TAP_OK(share >= 0.99 && share < 1.01 && ahead_ms <= max_drift_ms,
		   "%s: and goes on at %.1f%% of the layout's rate, no further ahead", layout, share * 100);
}

static void
ids_far_ahead_flow_at_the_layouts_rate(void)
{
	int64_t ahead_ms;
	double share;

	server_create(&server, "js53", RIG_START_MS);
	server.oversleep_us = 150;
	server_draw(&server);
	rig_set_clock(rig_wall_ms() - 60000);
	share = flood(1000, &ahead_ms);
	TAP_OK(share >= 0.99 && ahead_ms <= 60002,
		   "after a rollback IDs flow at %.1f%% of the rate, and get no further ahead",
		   share * 100);
}

/* Returns the last ID before the clock goes back. */
static int64_t
roll_back(IdgenRollbackPolicy policy, int64_t by_ms)
{
	int64_t last;

	server_create(&server, "twitter", RIG_START_MS);
	server.rules.on_rollback = policy;
	last = server_draw(&server);
	rig_set_clock(rig_wall_ms() - by_ms);
	server.statement++;
	return last;
}

static void
rollback_policies_are_obeyed(void)
{
	int64_t last = roll_back(IDGEN_ROLLBACK_CONTINUE, 10000);
	int64_t began_us = rig_monotonic_us();

	TAP_OK(server_draw_above(&server, last, 100, 0) > 0 && rig_monotonic_us() == began_us,
		   "continue: IDs rise without a wait");

	last = roll_back(IDGEN_ROLLBACK_WAIT, 100);
	TAP_OK(server_draw(&server) > last, "wait: a short rollback is sat out");
	TAP_INT(rig_wall_ms(), RIG_START_MS, "wait: until the clock is back");

	roll_back(IDGEN_ROLLBACK_WAIT, 10000);
	began_us = rig_monotonic_us();
	TAP_INT(server_draw(&server), -IDGEN_CLOCK_ROLLED_BACK, "wait: a long one fails");
	TAP_INT(rig_monotonic_us() - began_us, 1000000, "wait: after max_clock_wait");

	last = roll_back(IDGEN_ROLLBACK_ERROR, 1);
	TAP_INT(server_draw(&server), -IDGEN_CLOCK_ROLLED_BACK, "error: one ms is enough to fail");
	rig_pass_ms(1);
	TAP_OK(server_draw(&server) > last, "error: IDs resume once the clock is back");

	last = roll_back(IDGEN_ROLLBACK_ERROR, 0);
	server_restart(&server);
	TAP_OK(server_draw(&server) > last, "error: starting above a mark is no rollback");
}

static void
a_jump_of_ten_years_leaves_no_trace(void)
{
	server_create(&server, "twitter", RIG_START_MS);
	server_draw(&server);
	rig_pass_ms(5000);
	rig.offset_ms += 3650 * DAY_MS;
	TAP_INT(server_time_of(&server, server_draw(&server)), RIG_START_MS + 5000,
			"a jump of ten years is not believed");
	rig.offset_ms -= 3650 * DAY_MS;
	rig_pass_ms(5000);
	server_restart(&server);
	TAP_INT(server_time_of(&server, server_draw(&server)), RIG_START_MS + 10000,
			"and reaches no mark");
}

static void
a_draw_for_a_shard_lands_in_it(const char *layout)
{
	bool right = true;
	int64_t last = -1;
	int32_t most;

	server_create(&server, layout, RIG_START_MS);
	most = (int32_t) idgen_min(idgen_snowflake_max_shards(&server.rules.layout), INT32_MAX);
	for (int i = 0; i < 20000; i++)
	{
		int32_t shards = i % 3 == 0 ? most : (int32_t) rig_below(idgen_min(most, 20 + i)) + 1;
		int32_t shard = (int32_t) rig_below(shards);
		int64_t id = server_draw_for(&server, shard, shards);

		right &= id > last && id % shards == shard &&
				 idgen_layout_node_of(&server.rules.layout, id) == 5;
		last = id;
		rig.monotonic_ns += rig_below(400000);
	}
	TAP_OK(right, "%s: draws for a shard rise, and land in it", layout);
}

static void
bad_shards_are_refused(void)
{
	static const int32_t bad[][2] = {{-1, 4}, {4, 4}, {0, 0}, {0, -1}, {0, 4097}, {1, 1}};

	server_create(&server, "twitter", RIG_START_MS);
	for (int i = 0; i < LENGTH(bad); i++)
		TAP_INT(server_draw_for(&server, bad[i][0], bad[i][1]), -IDGEN_BAD_SHARDS,
				"there is no shard %d of %d", bad[i][0], bad[i][1]);
	server_create(&server, "sonyflake", RIG_START_MS);
	TAP_INT(server_draw_for(&server, 0, 2), -IDGEN_BAD_SHARDS,
			"a layout that ends in the node has no shards");
}

static void
a_lease_bounds_its_ids(void)
{
	int64_t last = 0;
	int64_t id;

	server_create(&server, "js53", RIG_START_MS);
	server.rules.lease = (IdgenLease){5, RIG_START_MS + 10, RIG_START_MS + 20, INT64_MAX, 1};
	TAP_INT(server_time_of(&server, server_draw(&server)), RIG_START_MS + 11,
			"a lease begins above its last holder");
	while ((id = server_draw(&server)) > last)
		last = id;
	TAP_OK(id == -IDGEN_NEED_LEASE && server_time_of(&server, last) == RIG_START_MS + 20,
		   "and a burst stops at its end");

	server.rules.lease.until_ms = INT64_MAX;
	server.rules.lease.deadline_us = rig_monotonic_us() + 8000;
	last = server_draw(&server);
	rig_pass_ms(8);
	TAP_OK(last > 0 && server_draw(&server) == -IDGEN_NEED_LEASE, "it ends at its deadline too");

	server.rules.lease.deadline_us = INT64_MAX;
	last = server_draw(&server);
	TAP_INT(idgen_snowflake_retire(&server.snowflake, &server.rules.layout, 1),
			server_time_of(&server, last), "retiring tells how far IDs got");
	TAP_INT(server_draw(&server), -IDGEN_NEED_LEASE, "and stops even the fast path");
	server.rules.lease.term = 2;
	TAP_OK(server_draw(&server) > last, "a later term issues again");

	server_create(&server, "epoch=1970-01-01, tick=1ms, time=43, node=8, sequence=12",
				  RIG_START_MS);
	server.rules.lease.after_ms = INT64_MAX;
	TAP_INT(server_draw(&server), -IDGEN_LAYOUT_ENDED, "no ID follows a lease without an end");
}

static void
advancing_only_raises(void)
{
	int64_t past;

	server_create(&server, "twitter", RIG_START_MS);
	past = server_draw(&server) + (INT64_C(60000) << 22) + 12345;
	idgen_snowflake_advance(&server.snowflake, &server.rules, past);
	idgen_snowflake_advance(&server.snowflake, &server.rules, -7);
	TAP_INT(idgen_snowflake_advance(&server.snowflake, &server.rules, INT64_MAX),
			IDGEN_LAYOUT_ENDED, "an advance to the layout's end is refused");
	TAP_OK(server_draw(&server) > past, "IDs exceed an advance");
	TAP_OK(idgen_snowflake_last_ms(&server.snowflake, &server.rules.layout) < RIG_START_MS + 60003,
		   "and go on just above it");
}

static void
no_randomness_is_an_error(void)
{
	server_create(&server, "twitter", RIG_START_MS);
	rig.random_fails = true;
	TAP_INT(server_draw(&server), -IDGEN_NO_RANDOMNESS, "a session needs random bytes to begin");
	rig.random_fails = false;
}

int
main(void)
{
	every_preset_issues_its_fields();
	nothing_wraps("twitter");
	nothing_wraps("sonyflake");
	nothing_wraps("js53");
	time_is_honest();
	bursts_are_paced("twitter", 50, 400);
	bursts_are_paced("js53", 1000, 2000);
	bursts_are_paced("js53", 0, 1000);
	bursts_are_paced("sonyflake", 1000, 10000);
	ids_far_ahead_flow_at_the_layouts_rate();
	rollback_policies_are_obeyed();
	a_jump_of_ten_years_leaves_no_trace();
	a_draw_for_a_shard_lands_in_it("twitter");
	a_draw_for_a_shard_lands_in_it("js53");
	a_draw_for_a_shard_lands_in_it("epoch=2026-01-01, tick=1s, time=29, node=3, sequence=31");
	bad_shards_are_refused();
	a_lease_bounds_its_ids();
	advancing_only_raises();
	no_randomness_is_an_error();
	return tap_done();
}
