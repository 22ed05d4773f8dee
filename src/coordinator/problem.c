/*
 * problem.c
 *		What each problem means, in the words that every server's errors use.
 */
#include "coordinator/problem.h"

static const struct
{
	const char *message;
	const char *hint;
} texts[] = {
	[IDGEN_FLEET_OK] = {"no error", ""},
	[IDGEN_FLEET_BAD_SETTING] =
		{"the coordinator's settings are not valid",
		 "Correct what the detail names, here or at the coordinator.  A URL begins with postgresql://, mysql://, redis:// or zookeeper://, and any password goes in the coordinator's password file."},
	[IDGEN_FLEET_NOT_BUILT] = {"this kind of coordinator is not installed",
							   "Install the package, then build and install idgen again."},
	[IDGEN_FLEET_UNREACHABLE] = {"could not use the coordinator",
								 "Service resumes once the coordinator answers and takes writes."},
	[IDGEN_FLEET_BAD_RECORD] =
		{"the coordinator holds a record that this version of idgen cannot read",
		 "Upgrade idgen, or give the fleet a place at the coordinator that nothing else writes to."},
	[IDGEN_FLEET_FOUNDING] = {"the fleet is being set up at the coordinator", "Try again."},
	[IDGEN_FLEET_RECOVERING] =
		{"the coordinator may have lost its leases",
		 "Service resumes by itself once the old leases have run out.  Unless it has just failed over, make the coordinator's storage durable."},
	[IDGEN_FLEET_LAYOUT_DIFFERS] = {"the snowflake layout differs from the fleet's",
									"Give every server of a fleet the same layout."},
	[IDGEN_FLEET_POOL_FULL] =
		{"every node id is leased",
		 "Stop a server or wait for a lease to run out; a larger fleet needs a layout with more node bits."},
	[IDGEN_FLEET_NODE_HELD] =
		{"another server holds this node id",
		 "Set another node id, or none to be given a free one, or wait for that lease to run out."},
	[IDGEN_FLEET_GATHERING] = {"the coordinator may have lost writes", "Try again."},
	[IDGEN_FLEET_NEEDS_ROOM] = {"the shared counter must jump", "Try again."},
	[IDGEN_FLEET_COUNTER_LOST] =
		{"the coordinator has lost a shared counter",
		 "Find the tag's largest max_id on all the servers that share it, and pass that to idgen_advance_segment() on one of them.  It must not be below an ID that this message names."},
	[IDGEN_FLEET_COUNTER_DIFFERS] =
		{"the tag's settings differ from those of its shared counter",
		 "Give the tag the counter's start, increment and max_value, or share it under another name."},
	[IDGEN_FLEET_RANGE_ENDED] = {"the shared counter has reached the end of its range",
								 "Share the tag under a new name, with a larger max_value."},
};

const char *
idgen_fleet_message(IdgenFleetStatus status)
{
	return texts[status].message;
}

const char *
idgen_fleet_hint(IdgenFleetStatus status)
{
	return texts[status].hint;
}
