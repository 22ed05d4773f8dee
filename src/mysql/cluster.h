/*
 * cluster.h
 *		This server as a member of Galera or of Group Replication.
 */
#ifndef IDGEN_MYSQL_CLUSTER_H
#define IDGEN_MYSQL_CLUSTER_H

#include "mysql/query.h"

/* As the engine starts: begins to follow the cluster, if this server can be in one. */
extern void idgen_cluster_start(void);

/*
 * Brings the answers below up to date.  A worker calls it before each reservation of IDs,
 * outside a transaction.  It fails on a member that is cut off from the majority.
 */
extern bool idgen_cluster_visit(IdgenQuery *query);

/* After a commit, which may have waited until a minority was forced to go on. */
extern bool idgen_cluster_visit_if_slow(int64_t began_us, IdgenQuery *query);

/* A reservation counts only if this is the same at its end as before it read the row. */
extern int64_t idgen_cluster_era(void);

/* The name under which all members write tags' rows; 0 unless this server is a member. */
extern uint64_t idgen_cluster_name(void);

/* That name, or else the incarnation's. */
extern uint64_t idgen_cluster_signature(void);

/* The node id that the cluster has given this server, or IDGEN_NODE_UNSET. */
extern int32_t idgen_cluster_node(void);

/* After a visit: fails if this server is a member, and is given no node id. */
extern bool idgen_cluster_require_node(IdgenQuery *query);

/* After an advance: returns once the other members have given up their batches. */
extern bool idgen_cluster_void_batches(IdgenError *error);

#endif
