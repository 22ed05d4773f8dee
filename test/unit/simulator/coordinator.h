/*
 * coordinator.h
 *		A coordinator, and the network between it and the servers.
 */
#ifndef IDGEN_SIMULATED_COORDINATOR_H
#define IDGEN_SIMULATED_COORDINATOR_H

#include "coordinator/counter.h"
#include "simulator/scheduler.h"

typedef struct Coordinator
{
	bool adds;
	bool compares_versions; /* as ZooKeeper does; otherwise contents */
	int lose_one_in;        /* messages; 0 for none */
	int64_t latency_us;     /* at most, each way */
	int64_t clock_offset_ms;
	int64_t down_until_us;

	bool has_replica; /* it is then a pair, as of Redis */
	int required;     /* as in IdgenPrimary */

	int64_t reads; /* of records and of the time */
	int64_t writes;
	int records;
} Coordinator;

/* Stands for a link: one process at a time may use it. */
typedef struct Connection
{
	IdgenBackend backend;
	IdgenCounterCache cache;
	IdgenPrimary described;
	int64_t last_write;
	bool is_busy;
} Connection;

extern Coordinator coordinator;

extern const IdgenBackend *coordinator_connect(Connection *connection);

/* Each takes a pair one step further, or does nothing if it does not apply. */
extern void coordinator_disturb_replica(void);
extern void coordinator_fail_over(bool old_primary_lives);
extern void coordinator_restart_old_primary(void);
extern void coordinator_rejoin(void);

/* Empty, healthy, and like any one of the real back ends. */
extern void coordinator_create(bool has_replica);

/* Loses every record, and every write that is on its way. */
extern void coordinator_wipe(void);

/* The highest number that a shared counter ever held. */
extern int64_t coordinator_highest_counter(void);

#endif
