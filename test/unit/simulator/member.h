/*
 * member.h
 *		A server's dealings with its coordinator, through the shipped keeper and counter.
 */
#ifndef IDGEN_MEMBER_H
#define IDGEN_MEMBER_H

#include "coordinator/counter.h"
#include "coordinator/waiting.h"
#include "coordinator/witness.h"
#include "simulator/coordinator.h"
#include "simulator/server.h"

/* A server's membership is always the first part of one of these.  A crash loses the rest. */
typedef struct Member
{
	Membership membership;
	int32_t wanted_at_boot;
	IdgenKeeper keeper;
	IdgenKeeperStatus status; /* as published */
	IdgenLeaseRequests requests;
	IdgenWitness witness;
	Connection for_leases;
	Connection for_counters;
} Member;

static inline Member *
member_of(const Server *server)
{
	return (Member *) server->membership;
}

/* Starts the process that keeps the server's lease. */
extern void member_start(Server *server);

/* Has it give the lease back and end.  `process` is NULL after that. */
extern void member_stop(Server *server);

/* Asks for a lease and waits as a real server does. */
extern IdgenStatus member_await_lease(Server *server, IdgenLease *lease);

/* Makes a call about the server's tag, which is shared. */
extern IdgenFleetStatus member_call(IdgenCounterCall *call);

/* IdgenStore.allocate */
extern IdgenStatus member_allocate(void *context, const IdgenTagRules *rules, int64_t reserved,
								   int32_t min_count, int32_t count, IdgenBatch *batch);

#endif
