/*
 * fleet.c
 *		What the generators ask of the coordinator.
 */
#include "postgres/fleet/fleet.h"

#include "mb/pg_wchar.h"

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

void (*idgen_shared_room_hook)(const char *shared_as, int64 limit, IdgenJumpRules *room);

bool
idgen_fleet_call(const char *shared_as, IdgenCounterCall *call)
{
	IdgenFleetRequest request = {.kind = IDGEN_REQUEST_COUNTER, .call = *call};

	/* So that databases of different encodings mean one counter by one name. */
	const char *name = pg_server_to_any(shared_as, (int) strlen(shared_as), PG_UTF8);

	if (!idgen_fleet_is_configured())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("counter \"%s\" cannot be shared without a coordinator", shared_as),
				errhint("Set idgen.coordinator in the server's configuration, and reload it."));
	if (strlcpy(request.call.name, name, sizeof(request.call.name)) >= sizeof(request.call.name))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the name of counter \"%s\" is too long", shared_as),
				errhint("Use at most 128 characters."));
	if (!idgen_fleet_run(&request) && request.problem.status == IDGEN_FLEET_NEEDS_ROOM)
	{
		request.call.room = idgen_jump_rules(&call->rules, IDGEN_MARGIN_UNSET);
		idgen_shared_room_hook(shared_as, request.call.last, &request.call.room);
		(void) idgen_fleet_run(&request);
	}
	*call = request.call;
	call->problem = request.problem;
	return call->problem.status == IDGEN_FLEET_OK;
}

/* Makes the call, and raises an error for any problem but `tolerated`. */
static IdgenCounterCall
call_counter(const char *shared_as, IdgenCounterCall call, IdgenFleetStatus tolerated)
{
	if (!idgen_fleet_call(shared_as, &call) && call.problem.status != tolerated)
		idgen_fleet_report(&call.problem, psprintf("shared counter \"%s\"", shared_as));
	return call;
}

IdgenStatus
idgen_fleet_allocate(const char *shared_as, const IdgenTagRules *rules, int64 reserved,
					 int32 min_count, int32 count, IdgenBatch *batch)
{
	IdgenCounterCall call = {IDGEN_COUNTER_ALLOCATE, .rules = *rules, .reserved = reserved,
							 .min_count = min_count, .count = count};

	*batch = call_counter(shared_as, call, IDGEN_FLEET_OK).batch;
	return IDGEN_OK;
}

void
idgen_fleet_join(const char *shared_as, const IdgenTagRules *rules, int64 reserved)
{
	IdgenCounterCall call = {IDGEN_COUNTER_JOIN, .rules = *rules, .reserved = reserved};

	(void) call_counter(shared_as, call, IDGEN_FLEET_OK);
}

int64
idgen_fleet_last(const char *shared_as, const IdgenTagRules *rules, int64 reserved)
{
	IdgenCounterCall call = {IDGEN_COUNTER_VERIFY, .rules = *rules, .reserved = reserved};

	call = call_counter(shared_as, call, IDGEN_FLEET_COUNTER_DIFFERS);
	return call.problem.status == IDGEN_FLEET_OK ? Max(call.last, reserved) : reserved;
}

void
idgen_fleet_advance(const char *shared_as, const IdgenTagRules *rules, int64 reserved, int64 past)
{
	IdgenCounterCall call = {IDGEN_COUNTER_ADVANCE, .rules = *rules, .reserved = reserved,
							 .past = past};
	int64 until_us;

	(void) call_counter(shared_as, call, IDGEN_FLEET_OK);
	until_us = idgen_system_monotonic_us() + (int64) IDGEN_NEWS_MS * 1000;
	for (int64 left_us; (left_us = until_us - idgen_system_monotonic_us()) > 0;)
		idgen_sleep(IDGEN_WAIT_COORDINATOR, left_us);
}

void
idgen_fleet_raise(const char *shared_as, const IdgenTagRules *rules, int64 reserved, int64 past)
{
	IdgenCounterCall call = {IDGEN_COUNTER_RAISE, .rules = *rules, .reserved = reserved,
							 .past = past};

	(void) call_counter(shared_as, call, IDGEN_FLEET_OK);
}

PG_FUNCTION_INFO_V1(idgen_pg_reopen_fleet);
Datum
idgen_pg_reopen_fleet(PG_FUNCTION_ARGS)
{
	IdgenFleetRequest request = {.kind = IDGEN_REQUEST_REOPENING};

	if (!idgen_fleet_is_configured())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this server has no coordinator"),
				errhint("Call this on a server that has idgen.coordinator set."));
	if (!idgen_fleet_run(&request))
		idgen_fleet_report(&request.problem, "could not reopen the fleet");
	PG_RETURN_VOID();
}
