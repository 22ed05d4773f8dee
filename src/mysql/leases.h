/*
 * leases.h
 *		The thread that runs this server's lease keeper, and the callers' waits for it.
 */
#ifndef IDGEN_MYSQL_LEASES_H
#define IDGEN_MYSQL_LEASES_H

#include "mysql/settings.h"

/* Starts the thread if a coordinator is set. */
extern void idgen_leases_start(void);

/* Once the settings are withdrawn: waits a few seconds at most for the lease to be given back. */
extern void idgen_leases_stop(void);

/* The lease for these settings, if there is one.  It may have run out: it says so itself. */
extern bool idgen_leases_get(const IdgenConfig *config, IdgenLease *lease);

/* Waits for a better lease than this thread last got, or fails with the reason that none comes. */
extern bool idgen_leases_await(const IdgenConfig *config, int64_t deadline_us, IdgenError *error);

/* Has the keeper make this server's lease_ttl the fleet's, and waits for that. */
extern bool idgen_leases_reopen(IdgenError *error);

/* Fails with whatever went wrong in the last contact with the coordinator. */
extern bool idgen_leases_check(const IdgenConfig *config, IdgenError *error);

#endif
