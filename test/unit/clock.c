/*
 * What a server believes when its wall clock is stepped.
 */
#include "rig.h"

static IdgenClock believed;

static IdgenTime
read_clock(void)
{
	return idgen_clock_read(&believed, &rig_host, DAY_MS);
}

static void
start(void)
{
	rig_set_clock(RIG_START_MS);
	memset(rig.reports, 0, sizeof(rig.reports));
	idgen_clock_init(&believed, rig_wall_ms(), rig_monotonic_us());
	read_clock();
}

static int
reports(void)
{
	return rig.reports[IDGEN_CLOCK_ROLLBACK] + rig.reports[IDGEN_CLOCK_JUMP];
}

static void
a_healthy_clock_is_believed(void)
{
	start();
	rig_pass_ms(400 * DAY_MS);
	TAP_INT(read_clock().ms, rig_wall_ms(), "a long idle time is no jump");
	rig.offset_ms += DAY_MS;
	TAP_INT(read_clock().ms, rig_wall_ms(), "nor is a step of max_clock_jump");
	TAP_INT(reports(), 0, "and neither is reported");
}

static void
a_rollback_is_counted_once(void)
{
	start();
	rig.offset_ms -= 100;
	TAP_INT(read_clock().behind_ms, 100, "a rollback is measured");
	for (int i = 0; i < 60; i++)
	{
		rig_pass_ms(1);
		read_clock();
	}
	TAP_INT(read_clock().behind_ms, 40, "and shrinks as time passes");
	TAP_OK(reports() == 1 && rig.reported_ms == 100 && idgen_load(&believed.rollbacks) == 1,
		   "it is reported and counted once");
	rig_pass_ms(40);
	TAP_INT(read_clock().behind_ms, 0, "it ends when the clock has caught up");

	rig.offset_ms -= 30 * DAY_MS;
	read_clock();
	rig.offset_ms += 30 * DAY_MS;
	TAP_OK(read_clock().ms == rig_wall_ms() && rig.reports[IDGEN_CLOCK_JUMP] == 0,
		   "mending a long rollback is no jump");
}

static void
a_jump_is_not_believed(void)
{
	start();
	rig.offset_ms += DAY_MS + 1;
	TAP_INT(read_clock().ms, RIG_START_MS, "a step over max_clock_jump is not believed");
	rig_pass_ms(500);
	TAP_INT(read_clock().ms, RIG_START_MS + 500, "time goes on from the last good reading");
	TAP_OK(reports() == 1 && rig.reported_ms == DAY_MS + 1 && idgen_load(&believed.jumps) == 1,
		   "it is reported and counted once");
	rig.offset_ms -= DAY_MS + 1;
	TAP_OK(read_clock().behind_ms == 0 && reports() == 1, "mending it is no rollback");

	rig.offset_ms += 9 * DAY_MS;
	read_clock();
	TAP_INT(idgen_load(&believed.jumps), 2, "a second jump is counted too");
	idgen_clock_believe(&believed, &rig_host);
	TAP_INT(read_clock().ms, rig_wall_ms(), "until the server is told to believe it");
}

static void
the_systems_clocks_run(void)
{
	int64_t stamp = idgen_system_stamp();
	int64_t began_us = idgen_system_monotonic_us();

	TAP_OK(llabs(idgen_system_wall_ms() / 1000 - time(NULL)) < 60, "the wall clock is Unix ms");
	while (idgen_system_monotonic_us() < began_us + 50000 && idgen_system_stamp() == stamp)
		continue;
	TAP_OK(idgen_system_stamp() != stamp, "the stamp changes as time passes");
}

int
main(void)
{
	a_healthy_clock_is_believed();
	a_rollback_is_counted_once();
	a_jump_is_not_believed();
	the_systems_clocks_run();
	return tap_done();
}
