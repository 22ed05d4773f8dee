/*
 * node.c
 *		The node id of a member of a Citus cluster.
 *
 * Citus gives each node a group that no other has, so no message is needed.  But a
 * copy of a node has its origin's group, as a promoted standby does, and a clone until
 * Citus renumbers it.  So a group owns two ids: its number, and that plus half of the
 * layout's ids.  Each copy takes the one that its origin did not.
 *
 * The database's mark tells which that was: it has the node id of the last server that
 * drew here, and the LSN of its page tells whether that was before the copy.
 */
#include "postgres/citus/citus.h"

#include "access/timeline.h"
#include "access/xlog.h"

bool
idgen_citus_gives_node_id(const IdgenSettings *settings)
{
	return settings->node == IDGEN_NODE_UNSET && settings->coordinator[0] == '\0' &&
		   idgen_citus_group() != IDGEN_NO_GROUP;
}

static int32
half_of_ids(const IdgenLayout *layout)
{
	return (int32) ((Min(idgen_layout_max_node(layout), PG_INT32_MAX) + 1) / 2);
}

/* A promotion counts even if this server lacks the marks of the primary that it made. */
static int
copies_since(XLogRecPtr position)
{
	int promotions = 0;
	ListCell *cell;

	foreach (cell, idgen_timeline_history())
		promotions += ((TimeLineHistoryEntry *) lfirst(cell))->begin > position;
	return promotions > 0 ? promotions : idgen_lineage().copied_at > position;
}

int32
idgen_citus_node_id(const IdgenLayout *layout)
{
	static struct
	{
		uint64 changes;
		IdgenLayout layout;
		int32 node;
	} known;
	uint64 changes = idgen_relation_changes;
	int32 group = idgen_citus_group();
	int32 half = half_of_ids(layout);
	IdgenPage mark;
	bool was_upper;

	if (known.changes == changes && memcmp(&known.layout, layout, sizeof(*layout)) == 0)
		return known.node;
	if (group == IDGEN_NO_GROUP || group >= half || RecoveryInProgress())
		return IDGEN_NODE_UNSET;

	mark = idgen_page_glance(idgen_objects()->mark);
	was_upper = mark.value >= 0 && idgen_layout_node_of(layout, mark.value) == group + half;
	known.node = group + (was_upper + copies_since(mark.lsn)) % 2 * half;
	known.layout = *layout;
	known.changes = changes;
	return known.node;
}

int32
idgen_citus_require_node_id(const IdgenLayout *layout)
{
	int32 node = idgen_citus_node_id(layout);

	if (node != IDGEN_NODE_UNSET)
		return node;
	if (idgen_citus_group() >= half_of_ids(layout))
		ereport(
			ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
			errmsg("the snowflake layout has no node id for Citus group %d", idgen_citus_group()),
			errdetail("Each group needs two ids, so the layout holds %d groups.",
					  half_of_ids(layout)),
			errhint("Give every node an idgen.layout with more bits for the node, or give "
					"every node an idgen.node_id of its own."));
	ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
			errmsg("cannot issue snowflakes on a standby of a Citus node"),
			errhint("The cluster's node ids are for primaries, so draw there."));
	pg_unreachable();
}

void
idgen_citus_snowflakes_advanced(int64 past)
{
	idgen_citus_tell(psprintf("idgen_private.advance_snowflake(%lld)", (long long) past));
}
