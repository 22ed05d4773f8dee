/*
 * coordinator.h
 *		A coordinator, and the network between it and the servers.
 */
#ifndef IDGEN_SIMULATED_COORDINATOR_H
#define IDGEN_SIMULATED_COORDINATOR_H

#include "coordinator/witness.h"
#include "simulator/scheduler.h"

#define ALL_ATTACHED (-1)

typedef struct Coordinator
{
	bool adds;
	bool compares_versions; /* as ZooKeeper does; otherwise contents */
	int lose_one_in;        /* messages; 0 for none */
	int64_t latency_us;     /* at most, each way */
	int64_t clock_offset_ms;
	int64_t down_until_us;

	bool has_replica; /* it is then a pair, as of Redis */
	int required;     /* replicas that a write waits for, or ALL_ATTACHED */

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
	bool is_busy;
} Connection;

extern Coordinator coordinator;

extern const IdgenBackend *coordinator_connect(Connection *connection, IdgenWitness *witness);

/* Each takes a pair one step further, or does nothing if it does not apply. */
extern void coordinator_disturb_replica(void);
extern void coordinator_fail_over(bool old_primary_lives);
extern void coordinator_restart_old_primary(void);
extern void coordinator_rejoin(void);

/* Empty, healthy, and like any one of the real back ends. */
extern void coordinator_create(bool has_replica);

/* Loses every record, and every write that is on its way. */
extern void coordinator_wipe(void);

/* Copies the records, and returns the number of "health" in that backup. */
extern int64_t coordinator_back_up(void);

/* Starts as a new process from the last backup.  If it is not durable, it says so. */
extern void coordinator_restore(bool is_durable);

#endif
