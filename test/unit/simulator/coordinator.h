/*
 * coordinator.h
 *		A coordinator, and the network between it and the servers.
 */
#ifndef IDGEN_SIMULATED_COORDINATOR_H
#define IDGEN_SIMULATED_COORDINATOR_H

#include "coordinator/backend.h"
#include "simulator/scheduler.h"

typedef struct Coordinator
{
	IdgenBackend backend;
	bool compares_versions; /* as ZooKeeper does; otherwise contents */
	int lose_one_in;        /* messages; 0 for none */
	int64_t latency_us;     /* at most, each way */
	int64_t clock_offset_ms;
	int64_t down_until_us;

	int64_t reads; /* of records and of the time */
	int64_t writes;
	int records;
} Coordinator;

extern Coordinator coordinator;

/* Empty, healthy, and like any one of the real back ends. */
extern void coordinator_create(void);

/* Loses every record, and every write that is on its way. */
extern void coordinator_wipe(void);

/* The highest number that a shared counter ever held. */
extern int64_t coordinator_highest_counter(void);

#endif
