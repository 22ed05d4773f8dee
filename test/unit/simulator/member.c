/*
 * member.c
 *		A server's dealings with its coordinator, through the shipped keeper and counter.
 */
#include "simulator/member.h"

#include <string.h>

static IdgenKeeperSettings
settings_of(const Server *server)
{
	return (IdgenKeeperSettings){.id = 1,
								 .can_lease = true,
								 .layout = server->rules.layout,
								 .wanted = member_of(server)->wanted_at_boot,
								 .ttl_ms = server->membership->ttl_ms,
								 .max_clock_jump_ms = DAY_MS};
}

static bool
identify(void *context, IdgenLessee *lessee, IdgenProblem *problem)
{
	Membership *membership = ((Server *) context)->membership;

	(void) problem;
	lessee->holder = (int64_t) (random_bits() >> 2) + 1;
	lessee->predecessor = membership->last_holder;
	lessee->memory = membership->saved;
	membership->last_holder = lessee->holder;
	return true;
}

static bool
save(void *context, const IdgenLeaseMemory *memory, IdgenProblem *problem)
{
	(void) problem;
	((Server *) context)->membership->saved = *memory;
	return true;
}

static void
publish(void *context, const IdgenKeeperStatus *status)
{
	Server *server = context;
	Member *member = member_of(server);

	counts[COUNT_LEASES] += status->lease.term != member->status.lease.term;
	member->status = *status;
	server->membership->held = status->held;
	if (status->held)
		server->rules.lease = status->lease;
	if (server->caller_count > 0)
		announce(&member->status);
}

static void
write_log(void *context, const char *message, const IdgenProblem *problem)
{
	TRACE("server %d: %s. %s", ((Server *) context)->number, message,
		  problem != NULL ? problem->detail : "");
}

static void
discard(void *context)
{
	Server *server = context;

	if (server->caller_count > 0)
		idgen_segment_discard(&server->segment);
}

static void
run_keeper(void *argument)
{
	Server *server = argument;
	Member *member = member_of(server);
	IdgenKeeper *keeper = &member->keeper;
	IdgenKeeperSettings settings = settings_of(server);

	idgen_keeper_follow(keeper, &settings);
	while (!server->membership->stopping)
	{
		if (idgen_keeper_accept(keeper, &member->requests))
			idgen_keeper_step(keeper);
		if (!server->membership->stopping)
			await(member, idgen_max(idgen_keeper_due_us(keeper, &member->requests) -
										server_monotonic_us(server),
									0));
	}
	idgen_keeper_stop(keeper);
	server->membership->process = NULL;
}

void
member_start(Server *server)
{
	static const IdgenKeeperServer callbacks = {identify, save, publish, write_log, discard};
	Membership *membership = server->membership;
	Member *member = member_of(server);

	idgen_witness_forget(&member->witness);
	*member =
		(Member){.membership = *membership,
				 .wanted_at_boot = membership->wanted,
				 .keeper = {.server = &callbacks,
							.context = server,
							.lessee = {.host = &server_host, .snowflake = &server->snowflake}}};
	member->keeper.lessee.backend = coordinator_connect(&member->for_leases, &member->witness);
	coordinator_connect(&member->for_counters, &member->witness);
	membership->held = membership->stopping = false;
	server->rules.lease = (IdgenLease){0};
	membership->process = spawn(run_keeper, server, server);
}

void
member_stop(Server *server)
{
	server->membership->stopping = true;
	announce(member_of(server));
}

/* A caller that has a lease comes here only if that did not cover its ID. */
IdgenStatus
member_await_lease(Server *server, IdgenLease *lease)
{
	Member *member = member_of(server);
	IdgenFleetWait wait = {.began_us = server_monotonic_us(server), .is_for_lease = true};
	IdgenKeeperSettings settings;

	if (member == NULL)
		violation("a server with a node id of its own is asked for a lease");
	settings = settings_of(server);
	wait.deadline_us = wait.began_us + IDGEN_LEASE_WAIT_US;
	wait.spent = member->status.held ? lease : NULL;
	wait.request = idgen_keeper_request(&member->requests, member->status.held);
	announce(member);
	for (;;)
	{
		int64_t now_us = server_monotonic_us(server);
		IdgenLeaseAnswer answer = idgen_wait_answer(&wait, &member->status, &settings, now_us);

		if (answer == IDGEN_LEASE_GRANTED)
			break;
		if (answer == IDGEN_LEASE_REFUSED ||
			!idgen_wait_has_time(&wait, &member->status, settings.id, now_us))
			return IDGEN_NEED_LEASE;
		await(&member->status, 100 * MS);
	}
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it takes a NULL `spent` for the lease */
	*lease = member->status.lease;
	return IDGEN_OK;
}

IdgenFleetStatus
member_call(IdgenCounterCall *call)
{
	Server *server = this_machine();
	Connection *connection = &member_of(server)->for_counters;
	Connection another;

	if (connection->is_busy)
		coordinator_connect(connection = &another, &member_of(server)->witness);
	memcpy(call->name, "order", sizeof("order"));
	call->rules = server->tag;
	connection->is_busy = true;
	while (!idgen_counter_call(&connection->backend, call) &&
		   call->problem.status == IDGEN_FLEET_NEEDS_ROOM)
		call->room = idgen_jump_rules(&call->rules, IDGEN_MARGIN_UNSET);
	if (call->news[0] != '\0')
		TRACE("server %d: %s", server->number, call->news);
	connection->is_busy = false;
	return call->problem.status;
}

IdgenStatus
member_allocate(void *context, const IdgenTagRules *rules, int64_t reserved, int32_t min_count,
				int32_t count, IdgenBatch *batch)
{
	IdgenCounterCall call = {IDGEN_COUNTER_ALLOCATE, .reserved = reserved, .min_count = min_count,
							 .count = count};
	IdgenFleetStatus status = member_call(&call);

	(void) context;
	(void) rules;
	if (status == IDGEN_FLEET_OK)
	{
		*batch = call.batch;
		return IDGEN_OK;
	}
	return status == IDGEN_FLEET_COUNTER_LOST ? IDGEN_COUNTER_LOST : IDGEN_STORE_FAILED;
}
