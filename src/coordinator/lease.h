/*
 * lease.h
 *		Takes, keeps and gives back the lease of a node id.
 *
 * keeper.h decides when to call these.
 */
#ifndef IDGEN_LEASE_H
#define IDGEN_LEASE_H

#include "coordinator/health.h"
#include "core/node.h"
#include "core/snowflake.h"

/*
 * An empty coordinator may be a new one or one that lost everything.  Holders
 * look at their records every IDGEN_WATCH_MS, and the first grant waits this long for
 * one of them to say which it is.
 */
#define IDGEN_FOUNDING_MS 2000

/* What a server keeps over a restart; all zero at its first start. */
typedef struct IdgenLeaseMemory
{
	int64_t fleet;         /* the fleet's random id: finding another proves a loss */
	int64_t ttl_ms;        /* the longest lease that the fleet allows */
	int64_t node;          /* one more than the id to try first */
	int64_t health_number; /* these two are as in IdgenWitness */
	int64_t place;
	int64_t incarnation; /* these two are the lessee's, for its next run */
	int64_t holder;
} IdgenLeaseMemory;

typedef struct IdgenLessee
{
	/* The server sets these, and zeroes the rest.  Release before changing layout or wanted. */
	const IdgenHost *host;
	const IdgenBackend *backend;
	IdgenSnowflake *snowflake;
	IdgenLayout layout;
	int32_t wanted; /* a node id that is set by hand, or IDGEN_NODE_UNSET */
	int64_t ttl_ms;
	int64_t incarnation; /* of the data directory, or 0 if that is not known */
	int64_t holder;      /* not 0, and new for each run of each server */
	int64_t predecessor; /* 0, or a holder that is surely dead and whose marks this server has */
	IdgenLeaseMemory memory;

	/* The outcome of the last step. */
	bool held; /* the lease may have run out all the same: it says so itself */
	IdgenLease lease;
	IdgenProblem problem;
	bool searching; /* the step was cut short, and the problem is still the one before */
	int64_t due_us; /* on the monotonic clock */

	IdgenHealth health; /* as last read */

	int64_t fleet; /* the fleet's id and the era, when the lease was last written */
	int64_t era;
	int64_t expires; /* the lease's end by the coordinator's clock */
	int64_t renew_us;
	int64_t search_from;
	int64_t searched;
	int64_t spare_node; /* the free id whose last lease ends least far in our future */
	int64_t spare_after_ms;
	bool spare_is_doubtful; /* a server that we cannot hear of may have it */
} IdgenLessee;

/* Does whatever is due, in a bounded number of operations.  Calling it early does no harm. */
extern void idgen_lessee_step(IdgenLessee *lessee, int64_t next_ms);

/* At an operator's word, makes this server's ttl_ms the fleet's, also for forgotten leases. */
extern bool idgen_lessee_reopen(IdgenLessee *lessee, IdgenProblem *problem);

/* Ends the lease in this server, and then frees the id if the coordinator can be reached. */
extern void idgen_lessee_release(IdgenLessee *lessee);

#endif
