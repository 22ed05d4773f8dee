/*
 * fleet.c
 *		What the generators ask of the coordinator.
 */
#include "postgres/fleet.h"

#include "core/node.h"

static void
refuse(void)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("this build of idgen cannot reach a coordinator"),
			errhint("Unset idgen.coordinator."));
}

bool
idgen_fleet_address_has_password(const char *address)
{
	return strchr(address, '@') != NULL;
}

IdgenLease
idgen_fleet_lease(void)
{
	refuse();
	return (IdgenLease){0};
}

void
idgen_fleet_await_lease(const IdgenLease *lease)
{
	refuse();
}

IdgenFleetStatus
idgen_fleet_status(void)
{
	return (IdgenFleetStatus){.node = IDGEN_NODE_UNSET};
}

IdgenStatus
idgen_fleet_allocate(const char *shared_as, const IdgenTagRules *rules, int64 reserved,
					 int32 min_count, int32 count, IdgenBatch *batch)
{
	refuse();
	return IDGEN_STORE_FAILED;
}

void
idgen_fleet_join(const char *shared_as, const IdgenTagRules *rules, int64 reserved)
{
	refuse();
}

void
idgen_fleet_advance(const char *shared_as, const IdgenTagRules *rules, int64 reserved, int64 past)
{
	refuse();
}
