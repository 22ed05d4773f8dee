/*
 * member.c
 *		A server's dealings with its coordinator, through the shipped lessee and counter.
 */
#include "simulator/member.h"

#include <string.h>

#include "simulator/coordinator.h"

static void
step(Server *server)
{
	Membership *membership = server->membership;
	IdgenLessee *lessee = &membership->lessee;
	int64_t term = lessee->lease.term;
	int64_t now_ms = idgen_clock_read(&server->snowflake.clock, &server_host, DAY_MS).ms;

	idgen_lessee_step(
		lessee, idgen_max(now_ms, idgen_snowflake_last_ms(&server->snowflake, &lessee->layout)));
	if (lessee->lease.term != term)
	{
		TRACE("server %d leases node %d", server->number, lessee->lease.node);
		counts[COUNT_LEASES]++;
	}
	if (lessee->problem.status != IDGEN_FLEET_OK)
		TRACE("server %d: %s", server->number, lessee->problem.detail);
	membership->saved = lessee->memory;
	membership->held = lessee->held;
	if (lessee->held)
		server->rules.lease = lessee->lease;
	if (server->caller_count > 0)
		announce(&membership->held);
}

static void
run_lessee(void *argument)
{
	Server *server = argument;
	Membership *membership = server->membership;

	while (!membership->stopping)
	{
		step(server);
		if (!membership->stopping)
			await(membership,
				  idgen_max(membership->lessee.due_us - server_monotonic_us(server), 0));
	}
	idgen_lessee_release(&membership->lessee);
	membership->held = false;
	membership->process = NULL;
}

void
member_start(Server *server)
{
	Membership *membership = server->membership;

	membership->lessee = (IdgenLessee){.host = &server_host,
									   .backend = &coordinator.backend,
									   .snowflake = &server->snowflake,
									   .layout = server->rules.layout,
									   .wanted = membership->wanted,
									   .ttl_ms = membership->ttl_ms,
									   .holder = (int64_t) (random_bits() >> 2) + 1,
									   .predecessor = membership->last_holder,
									   .memory = membership->saved};
	membership->last_holder = membership->lessee.holder;
	membership->held = membership->stopping = false;
	server->rules.lease = (IdgenLease){0};
	membership->process = spawn(run_lessee, server, server);
}

void
member_stop(Server *server)
{
	server->membership->stopping = true;
	announce(server->membership);
}

IdgenStatus
member_await_lease(Server *server, IdgenLease *lease)
{
	Membership *membership = server->membership;

	if (membership == NULL)
		violation("a server with a node id of its own is asked for a lease");
	if (membership->held)
		announce(membership);
	await(&membership->held, SECOND);
	*lease = server->rules.lease;
	return membership->held ? IDGEN_OK : IDGEN_NEED_LEASE;
}

IdgenFleetStatus
member_call(IdgenCounterCall *call)
{
	memcpy(call->name, "order", sizeof("order"));
	call->rules = ((Server *) this_machine())->tag;
	return idgen_counter_call(&coordinator.backend, call) ? IDGEN_FLEET_OK : call->problem.status;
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
