/*
 * fleet.c
 *		What the generators ask of the coordinator.
 */
#include "postgres/fleet/fleet.h"

#include "postgres/fleet/errors.h"
#include "postgres/fleet/request.h"
#include "postgres/store/store.h"

static bool
has_lease(const IdgenKeeperStatus *status)
{
	const IdgenSettings *settings = idgen_settings();

	return idgen_keeper_has_lease(status, &settings->layout, settings->node);
}

/* Waits for a lease, which must be better than `spent` unless that is NULL. */
static IdgenLease
await_lease(const IdgenLease *spent)
{
	IdgenFleetWait wait = idgen_fleet_begin_wait(true);

	wait.spent = spent;
	wait.request = idgen_fleet_request_lease(spent != NULL);
	do
	{
		const IdgenKeeperStatus *status = idgen_fleet_keeper_status();
		IdgenKeeperSettings settings = idgen_fleet_keeper_settings(idgen_settings());
		IdgenLeaseAnswer answer =
			idgen_wait_answer(&wait, status, &settings, idgen_system_monotonic_us());

		if (answer == IDGEN_LEASE_GRANTED)
		{
			ConditionVariableCancelSleep();
			return status->lease;
		}
		if (answer == IDGEN_LEASE_REFUSED)
			break;

		/* The settings may change under a wait. */
		if (idgen_snowflake_settings()->coordinator[0] == '\0')
		{
			ConditionVariableCancelSleep();
			return idgen_lease_forever(idgen_node_id(idgen_settings()));
		}
	} while (idgen_fleet_wait(&wait));

	ConditionVariableCancelSleep();
	idgen_fleet_report(&wait.problem, "no lease of a node id");
	pg_unreachable();
}

IdgenLease
idgen_fleet_lease(void)
{
	const IdgenKeeperStatus *status = idgen_fleet_keeper_status();

	return has_lease(status) ? status->lease : await_lease(NULL);
}

void
idgen_fleet_await_lease(const IdgenLease *lease)
{
	(void) await_lease(lease);
}

IdgenFleetHealth
idgen_fleet_status(void)
{
	IdgenFleetWait wait = idgen_fleet_begin_wait(true);
	IdgenFleetHealth health = {.node = IDGEN_NODE_UNSET};
	const IdgenKeeperStatus *status;
	int64 left_ms;

	while (((status = idgen_fleet_keeper_status())->settings_id !=
				idgen_fleet_keeper_settings(idgen_settings()).id ||
			status->problem.status == IDGEN_FLEET_FOUNDING) &&
		   idgen_fleet_is_configured() && idgen_fleet_wait(&wait))
		;
	ConditionVariableCancelSleep();

	left_ms = (status->lease.deadline_us - idgen_system_monotonic_us()) / 1000;
	if (has_lease(status) && left_ms > 0)
	{
		health.node = status->lease.node;
		health.expires_ms = idgen_system_wall_ms() + left_ms;
	}
	if (wait.problem.status != IDGEN_FLEET_OK)
		health.error = idgen_fleet_describe(&wait.problem);
	else if (status->problem.status != IDGEN_FLEET_OK)
		health.error = idgen_fleet_describe(&status->problem);
	else if (has_lease(status) && left_ms <= 0)
		health.error = "the lease has run out, and the coordinator has not answered yet";
	return health;
}

static void
report_counter(const IdgenFleetRequest *request, const char *shared_as)
{
	idgen_fleet_report(&request->call.problem, psprintf("shared counter \"%s\"", shared_as));
}

IdgenStatus
idgen_fleet_allocate(const char *shared_as, const IdgenTagRules *rules, int64 reserved,
					 int32 min_count, int32 count, IdgenBatch *batch)
{
	IdgenFleetRequest request =
		idgen_fleet_counter_request(IDGEN_COUNTER_ALLOCATE, shared_as, rules, reserved);

	request.call.min_count = min_count;
	request.call.count = count;
	if (idgen_fleet_run(&request))
	{
		*batch = request.call.batch;
		return IDGEN_OK;
	}

	/* The caller knows the tag, and so can spell out the call that mends it. */
	if (request.call.problem.status != IDGEN_FLEET_COUNTER_LOST)
		report_counter(&request, shared_as);
	return IDGEN_COUNTER_LOST;
}

void
idgen_fleet_join(const char *shared_as, const IdgenTagRules *rules, int64 reserved)
{
	IdgenFleetRequest request =
		idgen_fleet_counter_request(IDGEN_COUNTER_JOIN, shared_as, rules, reserved);

	if (!idgen_fleet_run(&request))
		report_counter(&request, shared_as);
}

int64
idgen_fleet_last(const char *shared_as, const IdgenTagRules *rules, int64 reserved)
{
	IdgenFleetRequest request =
		idgen_fleet_counter_request(IDGEN_COUNTER_VERIFY, shared_as, rules, reserved);

	if (idgen_fleet_run(&request))
		return Max(request.call.last, reserved);
	if (request.call.problem.status != IDGEN_FLEET_COUNTER_DIFFERS)
		report_counter(&request, shared_as);
	return reserved;
}

void
idgen_fleet_advance(const char *shared_as, const IdgenTagRules *rules, int64 reserved, int64 past)
{
	IdgenFleetRequest request =
		idgen_fleet_counter_request(IDGEN_COUNTER_ADVANCE, shared_as, rules, reserved);
	int64 until_us;

	request.call.past = past;
	if (!idgen_fleet_run(&request))
		report_counter(&request, shared_as);

	/* Other servers may hold batches from the time of the loss, and give them up meanwhile. */
	until_us =
		request.call.mended ? idgen_system_monotonic_us() + (int64) IDGEN_DISCARD_MS * 1000 : 0;
	for (int64 left_us; (left_us = until_us - idgen_system_monotonic_us()) > 0;)
		idgen_sleep(IDGEN_WAIT_COORDINATOR, left_us);

	/* One of them may have remembered more than `past`, and stopped the counter. */
	(void) idgen_fleet_last(shared_as, rules, reserved);
}

void
idgen_fleet_raise(const char *shared_as, const IdgenTagRules *rules, int64 reserved, int64 past)
{
	IdgenFleetRequest request =
		idgen_fleet_counter_request(IDGEN_COUNTER_ADVANCE, shared_as, rules, reserved);

	/* A worker of 0.1.0 does not know the flag, and would mend a counter that is lost. */
	(void) idgen_fleet_last(shared_as, rules, reserved);
	request.call.only_raises = true;
	request.call.past = past;
	if (!idgen_fleet_run(&request))
		report_counter(&request, shared_as);
}

PG_FUNCTION_INFO_V1(idgen_pg_reopen_fleet);
Datum
idgen_pg_reopen_fleet(PG_FUNCTION_ARGS)
{
	IdgenFleetRequest request = {.is_inspection = true, .reopens = true};

	if (!idgen_fleet_is_configured())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this server has no coordinator"),
				errhint("Call this on a server that has idgen.coordinator set."));
	if (!idgen_fleet_run(&request))
		idgen_fleet_report(&request.call.problem, "could not reopen the fleet");
	if (!request.call.mended)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the coordinator's worker still runs idgen 0.1.0"),
				errhint("Restart the server, or call this on another."));
	PG_RETURN_VOID();
}
