/*
 * citus.h
 *		What the generators need in a Citus cluster.  Outside one, each of these returns at once.
 *
 * Tags, series and mask keys live on the coordinator.  A worker holds a *mirror* of
 * each that it has used; sql/install/76_citus.sql says how those are kept true.
 */
#ifndef IDGEN_POSTGRES_CITUS_H
#define IDGEN_POSTGRES_CITUS_H

#include "postgres/base/cluster.h"
#include "postgres/store/store.h"

/* counter/citus_node.c, which is there because it must know of restores. */

/* Does the cluster give this server its node id? */
extern bool idgen_citus_gives_node_id(const IdgenSettings *settings);

/* If so: that id, or IDGEN_NODE_UNSET on a standby, where the layout cannot hold it, and on a
 * worker that has no address at which to ask for the cluster's offset. */
extern int32 idgen_citus_node_id(const IdgenLayout *layout);

/* The same, with an error instead. */
extern int32 idgen_citus_require_node_id(const IdgenLayout *layout);

/* The cluster's offset as this node has recorded it, or else -1. */
extern int64 idgen_citus_offset(bool may_obtain);

/* After the coordinator's snowflakes were advanced. */
extern void idgen_citus_snowflakes_advanced(int64 past);

/* remote.c: commands for other nodes, which run there as the extension's owner. */

/* Runs in a transaction of its own on a group's primary.  Returns its one value, or "". */
extern char *idgen_citus_ask(int32 group, const char *command);

/* On the coordinator, runs the call of a function on every worker, now or at the commit. */
extern void idgen_citus_tell(const char *call);
extern void idgen_citus_tell_at_commit(const char *call);

/* mirrors.c */

/* A tag is a mirror if its shared_as says so.  Both are false for NULL. */
extern bool idgen_citus_is_mirror(const char *shared_as);
extern bool idgen_citus_is_stale(const char *shared_as);

/*
 * Before a mirror is read.  A worker that was promoted or copied may have lost the news of a
 * change, so it outdates all its mirrors, once.  True on such a worker: there, a snapshot may
 * still show the old ones.
 */
extern bool idgen_citus_renew_mirrors(void);

/*
 * On a worker, fetches the mirror of a "tag", a "series" or a "mask key", or fails.  The
 * caller looks for it again, and counts its `tries` from 0.  False on any other server.
 */
extern bool idgen_citus_fetch(const char *kind, const char *name, int tries);

/* IdgenStore's allocate, for a mirror. */
extern IdgenStatus idgen_citus_allocate(const char *tag, int64 reserved, int32 min_count,
										int32 count, IdgenBatch *batch);

/* Before a tag is changed or moved: fails for a mirror. */
extern void idgen_citus_check_own(const char *tag, const char *shared_as);

/* After a tag's grants have changed, and after it was advanced. */
extern void idgen_citus_tag_changed(const char *tag);
extern void idgen_citus_tag_advanced(const char *tag);

/* gapless.c: once in each span that draws from a gapless series.  Fails if it could repeat. */
extern void idgen_citus_check_gapless(const char *series);

/* shards.c */

/*
 * Citus gives each worker's copy of a sequence a range from 2^48 up.  A counter that is
 * below those neither jumps into them, nor is compared with the rows that they filled.
 */
extern int64 idgen_citus_range_end(int64 position);

/* Does this CREATE SUBSCRIPTION move or split shards?  That copies no counter. */
extern bool idgen_citus_moves_shard(const Node *statement);

/* The values that are wanted of a column: those from low to high that are start plus strides. */
typedef struct IdgenShardSearch
{
	int64 low;
	int64 high;
	int64 start;
	int64 increment;
	bool full_scan;
	bool wants_all; /* or else the largest is enough */
	void (*visit)(int64 value, void *argument);
	void *argument;
} IdgenShardSearch;

/* For a table that has shards.  False if it gave up on one. */
extern bool idgen_citus_search(Oid table, const char *column, const IdgenShardSearch *search);

#endif
