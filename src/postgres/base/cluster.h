/*
 * cluster.h
 *		This database's place in a Citus cluster.
 */
#ifndef IDGEN_POSTGRES_CLUSTER_H
#define IDGEN_POSTGRES_CLUSTER_H

#include "postgres/base/base.h"

#define IDGEN_NO_GROUP (-1)
#define IDGEN_COORDINATOR_GROUP 0

/*
 * Citus's number for this node and its standbys: 0 on the coordinator, and more on a
 * worker.  Cheap, unless a relation has changed since the last call.
 */
extern int32 idgen_citus_group(void);

/* Does pg_dist_node have the coordinator's address? */
extern bool idgen_citus_lists_coordinator(void);

/* Are the table's rows in shards, which leaves the table itself empty? */
extern bool idgen_citus_has_shards(Oid table);

/* The tables whose rows another node may commit by itself.  Good until the next call. */
extern const List *idgen_citus_remote_tables(void);

/* On the coordinator, locks a tag against draws without holding up the workers' refills. */
extern void idgen_citus_lock_in_turns(Oid sequence, LOCKMODE mode);

#endif
