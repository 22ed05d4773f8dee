/*
 * fleet.h
 *		The record that names a fleet, and fixes its layout and the length of its leases.
 */
#ifndef IDGEN_COORDINATOR_FLEET_H
#define IDGEN_COORDINATOR_FLEET_H

#include "coordinator/backend.h"

/* Times are the coordinator's, except for `floor`, which is a time of IDs. */
typedef struct IdgenFleet
{
	int64_t id;
	int64_t layout;
	int64_t ttl;    /* no lease is longer */
	int64_t since;  /* no id is granted from then, */
	int64_t closed; /* for this long */
	int64_t floor;  /* after a loss, where the forgotten leases are taken to have ended */
} IdgenFleet;

/* All zero if the fleet is not founded yet. */
extern bool idgen_fleet_read(const IdgenBackend *backend, IdgenFleet *fleet, IdgenProblem *problem);

#endif
