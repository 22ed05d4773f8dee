/*
 * keeper.h
 *		Keeps a server's lease: decides when to step it, and publishes the outcome.
 *
 * One thread or process of a server runs this:
 *
 *		IdgenKeeper keeper = {.server = ..., .context = ..., .lessee = {.host, .snowflake}};
 *		while (running)
 *			if (idgen_keeper_follow(&keeper, the settings))
 *				keeper.lessee.backend = the coordinator that they name;
 *			if (idgen_keeper_accept(&keeper, requests), under the requests' lock)
 *				idgen_keeper_step(&keeper);
 *			sleep until idgen_keeper_due_us(&keeper, requests), or until a request is made;
 *		idgen_keeper_stop(&keeper);
 *
 * Callers read the status that it publishes, and wait as waiting.h says.
 */
#ifndef IDGEN_KEEPER_H
#define IDGEN_KEEPER_H

#include "coordinator/lease.h"

typedef struct IdgenKeeperSettings
{
	uint64_t id;    /* not 0; changes with the coordinator and with the next three */
	bool can_lease; /* false if the layout or the node id is malformed */
	IdgenLayout layout;
	int32_t wanted; /* a node id that is set by hand, or IDGEN_NODE_UNSET */
	int64_t ttl_ms;
	int64_t max_clock_jump_ms;
} IdgenKeeperSettings;

/* What the keeper last found.  PostgreSQL keeps this and the next in shared memory. */
typedef struct IdgenKeeperStatus
{
	bool held;
	IdgenLease lease;
	IdgenLayout layout; /* the settings that the lease was taken under */
	int32_t wanted;

	uint64_t settings_id; /* the settings that the rest is true of; 0 before the first step */
	uint64_t answered;    /* how many of the requests it answers */
	IdgenProblem problem;
	int64_t failing_since_us; /* 0 unless the coordinator is out of reach */
} IdgenKeeperStatus;

/* Callers' requests for a step, guarded by a lock of the server's. */
typedef struct IdgenLeaseRequests
{
	uint64_t count;
	bool falls_short; /* a draw found that the lease ends before the snowflake's word */
} IdgenLeaseRequests;

typedef struct IdgenKeeperServer
{
	/* As idgen_identity_begin and idgen_identity_save. */
	bool (*identify)(void *context, IdgenLessee *lessee, IdgenProblem *problem);
	bool (*save)(void *context, const IdgenLeaseMemory *memory, IdgenProblem *problem);

	void (*publish)(void *context, const IdgenKeeperStatus *status);

	/* A line for the log.  With a problem it is a warning. */
	void (*log)(void *context, const char *message, const IdgenProblem *problem);

	/* Gives up the batches of every shared tag, since another server may have had them too. */
	void (*discard)(void *context);
} IdgenKeeperServer;

typedef struct IdgenKeeper
{
	/* The server sets these, with the lessee's host and snowflake, and zeroes the rest. */
	const IdgenKeeperServer *server;
	void *context;
	IdgenLessee lessee;

	IdgenKeeperSettings settings;
	IdgenKeeperStatus status;
	IdgenLeaseMemory saved;
	IdgenLeaseRequests accepted;
	int64_t accept_after_us;
	IdgenHealth heeded; /* the health record as of the last step */
	int to_remind;      /* 0, or one more than the index of the witness's next counter to tell of */
	int64_t discard_us; /* 0, or when to discard once more */
} IdgenKeeper;

/* Returns the number that the status's `answered` will reach. */
static inline uint64_t
idgen_keeper_request(IdgenLeaseRequests *requests, bool falls_short)
{
	requests->falls_short |= falls_short;
	return ++requests->count;
}

/* Gives back a lease that does not suit the settings.  Returns whether their id is new. */
extern bool idgen_keeper_follow(IdgenKeeper *keeper, const IdgenKeeperSettings *settings);

/* The monotonic time of the next step. */
extern int64_t idgen_keeper_due_us(const IdgenKeeper *keeper, const IdgenLeaseRequests *requests);

/* Returns whether a step is due, and if so takes on the requests.  Does no I/O. */
extern bool idgen_keeper_accept(IdgenKeeper *keeper, IdgenLeaseRequests *requests);

extern void idgen_keeper_step(IdgenKeeper *keeper);

/* Tells the keeper how another call to the coordinator ended, which may begin or end an outage. */
extern void idgen_keeper_note_call(IdgenKeeper *keeper, const IdgenProblem *problem,
								   int64_t began_us);

/* Gives the lease back, and publishes an empty status. */
extern void idgen_keeper_stop(IdgenKeeper *keeper);

#endif
