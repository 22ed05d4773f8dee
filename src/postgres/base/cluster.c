/*
 * cluster.c
 *		This database's place in a Citus cluster.
 *
 * Citus exports no symbols, so this reads its catalogs.  Citus invalidates a relation
 * whenever it changes one of their rows, so what was read holds until a relation changes.
 */
#include "postgres/base/cluster.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_namespace.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/resowner.h"

/* The longest outlasts deadlock_timeout, and is shorter than a worker waits for a batch. */
#define FIRST_TURN_MS 50
#define LONGEST_TURN_MS 2000

typedef struct Scan
{
	Relation table;
	SysScanDesc rows;
	HeapTuple row;
} Scan;

/* As of `changes`, a value of idgen_relation_changes. */
static struct
{
	uint64 changes;
	int32 group;
	bool has_workers;
	bool lists_coordinator;
} nodes;

static struct
{
	uint64 changes;
	List *with_shards;
	List *remote;
} tables;

static Scan
begin_scan(const char *catalog)
{
	Relation table = table_open(get_relname_relid(catalog, PG_CATALOG_NAMESPACE), AccessShareLock);

	return (Scan){table, systable_beginscan(table, InvalidOid, false, NULL, 0, NULL), NULL};
}

/* Ends the scan when it returns false. */
static bool
next_row(Scan *scan)
{
	scan->row = systable_getnext(scan->rows);
	if (scan->row != NULL)
		return true;
	systable_endscan(scan->rows);
	table_close(scan->table, AccessShareLock);
	return false;
}

/* By name, since the columns differ between releases of Citus. */
static Datum
column(const Scan *scan, const char *name)
{
	AttrNumber number = get_attnum(RelationGetRelid(scan->table), name);
	bool null;

	if (number == InvalidAttrNumber)
		elog(ERROR, "%s has no column \"%s\"", RelationGetRelationName(scan->table), name);
	return idgen_column_value(scan->row, number, RelationGetDescr(scan->table), &null);
}

static void
read_nodes(void)
{
	nodes.group = IDGEN_NO_GROUP;
	nodes.has_workers = nodes.lists_coordinator = false;
	if (!OidIsValid(get_relname_relid("pg_dist_local_group", PG_CATALOG_NAMESPACE)))
		return;

	for (Scan scan = begin_scan("pg_dist_node"); next_row(&scan);)
		if (DatumGetInt32(column(&scan, "groupid")) == IDGEN_COORDINATOR_GROUP)
			nodes.lists_coordinator = true;
		else
			nodes.has_workers = true;
	for (Scan scan = begin_scan("pg_dist_local_group"); next_row(&scan);)
		nodes.group = DatumGetInt32(column(&scan, "groupid"));

	/* A server that has yet to be added is in group 0 too, and knows of no node. */
	if (nodes.group == IDGEN_COORDINATOR_GROUP && !nodes.has_workers && !nodes.lists_coordinator)
		nodes.group = IDGEN_NO_GROUP;
}

int32
idgen_citus_group(void)
{
	if (nodes.changes != idgen_relation_changes)
	{
		uint64 changes = idgen_relation_changes;

		/* This starts the count of changes. */
		(void) idgen_span();
		nodes.changes = 0;
		read_nodes();
		nodes.changes = changes;
	}
	return nodes.group;
}

bool
idgen_citus_lists_coordinator(void)
{
	return idgen_citus_group() != IDGEN_NO_GROUP && nodes.lists_coordinator;
}

/*
 * A table that is not distributed by a column is a reference table, a table of one
 * shard, or a local one.  The last has no colocation group, and stays on the coordinator.
 * A write to the coordinator's own copy of a reference table commits in two phases.
 */
static bool
is_remote(const Scan *scan)
{
	if (DatumGetChar(column(scan, "partmethod")) != 'n')
		return true;
	if (DatumGetChar(column(scan, "repmodel")) == 't')
		return !nodes.lists_coordinator;
	return DatumGetInt32(column(scan, "colocationid")) != 0;
}

static void
read_tables(void)
{
	static MemoryContext context;
	uint64 changes = idgen_relation_changes;

	if (tables.changes == changes)
		return;
	if (context == NULL)
		context = AllocSetContextCreate(TopMemoryContext, "idgen tables", ALLOCSET_SMALL_SIZES);
	tables.changes = 0;
	tables.with_shards = tables.remote = NIL;
	MemoryContextReset(context);
	for (Scan scan = begin_scan("pg_dist_partition"); next_row(&scan);)
	{
		Oid table = DatumGetObjectId(column(&scan, "logicalrelid"));
		bool remote = nodes.has_workers && is_remote(&scan);
		MemoryContext caller = MemoryContextSwitchTo(context);

		tables.with_shards = lappend_oid(tables.with_shards, table);
		if (remote)
			tables.remote = lappend_oid(tables.remote, table);
		MemoryContextSwitchTo(caller);
	}
	tables.changes = changes;
}

bool
idgen_citus_has_shards(Oid table)
{
	if (idgen_citus_group() == IDGEN_NO_GROUP)
		return false;
	read_tables();
	return list_member_oid(tables.with_shards, table);
}

const List *
idgen_citus_remote_tables(void)
{
	if (idgen_citus_group() == IDGEN_NO_GROUP)
		return NIL;
	read_tables();
	return tables.remote;
}

/* False if the time ran out.  A subtransaction that commits leaves its lock to its parent. */
static bool
lock_within(Oid sequence, LOCKMODE mode, int milliseconds)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		set_config_option("lock_timeout", psprintf("%d", milliseconds), PGC_USERSET, PGC_S_SESSION,
						  GUC_ACTION_SAVE, true, 0, false);
		LockRelationOid(sequence, mode);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	if (error != NULL && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
		ReThrowError(error);
	return error == NULL;
}

/*
 * A transaction that has drawn here may be waiting for a worker, whose request for a batch
 * would queue behind us.  No deadlock detector sees that circle.  So we leave the queue now
 * and then, which lets such requests through.  Under a lock_timeout, the last wait is plain.
 */
void
idgen_citus_lock_in_turns(Oid sequence, LOCKMODE mode)
{
	int64 waited = 0;

	if (ConditionalLockRelationOid(sequence, mode))
		return;
	for (int turn = FIRST_TURN_MS; LockTimeout == 0 || waited + turn < LockTimeout;
		 turn = Min(turn * 2, LONGEST_TURN_MS))
	{
		if (lock_within(sequence, mode, turn))
			return;
		waited += turn;
	}
	LockRelationOid(sequence, mode);
}
