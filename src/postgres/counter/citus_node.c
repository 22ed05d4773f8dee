/*
 * citus_node.c
 *		The node id of a member of a Citus cluster.
 *
 * Citus gives each node a group that no other has, so no message is needed.  But a
 * copy of a node has its origin's group, as a promoted standby does, and a clone until
 * Citus renumbers it.  So a group owns two ids, one in each half of the layout's.
 * Each copy takes the one that its origin did not.
 *
 * The database's mark tells which that was: it has the node id of the last server that
 * drew here, and the LSN of its page tells whether that was before the copy.
 *
 * Every cluster numbers its groups from 0, so each shifts them round the half by an
 * *offset* of its own.  The coordinator draws it once, and each worker asks for it once.
 * It never changes, since a node could then take an id that another still uses.  A dump
 * leaves it out, but has the coordinator's mark, so a restored cluster can keep away.
 */
#include "postgres/citus/citus.h"

#include "access/timeline.h"
#include "access/xlog.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "postgres/counter/jump.h"

/*
 * An offset is a fraction of the half, so it suits any layout.  idgen_private.citus_offset
 * holds it, with the group that recorded it: a server may join another cluster.
 */
#define WHOLE (INT64CONST(1) << 30)
#define IS_RESTORED WHOLE
#define GROUP_SHIFT 31
#define NO_OFFSET (-1)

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

/* A restored cluster begins at least a quarter of the half away from its origin, on either side. */
static int32
groups_held(const IdgenLayout *layout, int64 offset)
{
	return offset != NO_OFFSET && (offset & IS_RESTORED) ? half_of_ids(layout) / 4
														 : half_of_ids(layout);
}

static int64
draw_offset(void)
{
	IdgenLayout layout = idgen_settings()->layout;
	int32 half = idgen_settings()->layout_problem[0] == '\0' ? half_of_ids(&layout) : 0;
	IdgenSettled settled = idgen_settled_read();
	int64 mark = idgen_page_glance(idgen_objects()->mark).value;
	int64 origin;
	uint32 random;

	/* The same in each database of a server, and away from 0, which serves until the update. */
	if (mark < 0 || half == 0 ||
		(settled.owed != IDGEN_CAUSE_RESTORE && settled.cause != IDGEN_CAUSE_RESTORE))
		return WHOLE / 8 + (int64) ((uint64) idgen_incarnation().node_draw % (WHOLE / 4 * 3));

	if (!idgen_host.random(&random, sizeof(random)))
		idgen_check_status(IDGEN_NO_RANDOMNESS, NULL);
	origin = idgen_layout_node_of(&layout, mark) % half * WHOLE / half;
	return (origin + WHOLE / 4 + random % (WHOLE / 2)) % WHOLE | IS_RESTORED;
}

static int64
ask_for_offset(const char *query)
{
	return strtoll(idgen_citus_ask(IDGEN_COORDINATOR_GROUP, query), NULL, 10);
}

static int64
obtain_offset(void)
{
	int64 offset = NO_OFFSET;

	if (idgen_citus_group() != IDGEN_COORDINATOR_GROUP)
		return idgen_citus_lists_coordinator()
				   ? ask_for_offset("SELECT idgen_private.send_offset()")
				   : NO_OFFSET;

	/* A coordinator that was promoted may have lost the offset that its workers have. */
	if (idgen_lineage().began_at != InvalidXLogRecPtr && idgen_citus_lists_coordinator())
		offset = ask_for_offset("SELECT idgen_private.workers_offset()");
	return offset != NO_OFFSET ? offset : draw_offset();
}

static int64
offset_in(const IdgenPage *page)
{
	return page->is_called && page->value >> GROUP_SHIFT == idgen_citus_group()
			   ? page->value & (IS_RESTORED | (WHOLE - 1))
			   : NO_OFFSET;
}

int64
idgen_citus_offset(bool may_obtain)
{
	Oid record = get_relname_relid("citus_offset", idgen_objects()->schema);
	IdgenPage page;
	int64 offset;

	/* The SQL objects of an earlier release have no record. */
	if (!OidIsValid(record))
		return 0;
	page = idgen_page_glance(record);
	if (offset_in(&page) != NO_OFFSET || !may_obtain || (offset = obtain_offset()) == NO_OFFSET)
		return offset_in(&page);

	/* The first to write wins. */
	LockRelationOid(record, RowExclusiveLock);
	do
		page = idgen_page_read(record);
	while (offset_in(&page) == NO_OFFSET &&
		   !idgen_page_swap(record, &page, (int64) idgen_citus_group() << GROUP_SHIFT | offset));
	page = idgen_page_read(record);
	UnlockRelationOid(record, RowExclusiveLock);
	XLogFlush(page.lsn);
	return offset_in(&page);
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
	int64 offset;
	int32 lower;

	if (known.changes == changes && memcmp(&known.layout, layout, sizeof(*layout)) == 0)
		return known.node;
	if (group == IDGEN_NO_GROUP || group >= half || RecoveryInProgress())
		return IDGEN_NODE_UNSET;
	offset = idgen_citus_offset(true);
	if (offset == NO_OFFSET || group >= groups_held(layout, offset))
		return IDGEN_NODE_UNSET;

	lower = (int32) ((group + offset % WHOLE * half / WHOLE) % half);
	mark = idgen_page_glance(idgen_objects()->mark);
	was_upper = mark.value >= 0 && idgen_layout_node_of(layout, mark.value) == lower + half;
	known.node = lower + (was_upper + copies_since(mark.lsn)) % 2 * half;
	known.layout = *layout;
	known.changes = changes;
	return known.node;
}

int32
idgen_citus_require_node_id(const IdgenLayout *layout)
{
	int32 node = idgen_citus_node_id(layout);
	int32 groups;

	if (node != IDGEN_NODE_UNSET)
		return node;
	groups = groups_held(layout, idgen_citus_offset(false));
	if (idgen_citus_group() >= groups)
		ereport(
			ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
			errmsg("the snowflake layout has no node id for Citus group %d", idgen_citus_group()),
			errdetail("The layout holds %d groups: each needs two ids, and a cluster that was "
					  "restored from a dump has a quarter of them.",
					  groups),
			errhint("Give every node an idgen.layout with more bits for the node, or give "
					"every node an idgen.node_id of its own."));
	if (!RecoveryInProgress())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this Citus worker cannot ask the coordinator for its node id"),
				errhint("On the coordinator, run SELECT citus_set_coordinator_host(...) with "
						"the name by which the workers reach it."));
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
