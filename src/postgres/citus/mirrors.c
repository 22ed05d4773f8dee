/*
 * mirrors.c
 *		A worker's mirrors of the coordinator's tags, series and mask keys.
 *
 * The mirror of a tag is a shared tag whose counter is the coordinator's tag.  So it
 * issues from batches in memory like any other, and only a refill sends a message.
 */
#include "postgres/citus/citus.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xlog.h"
#include "common/hashfn.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

/* The two values of a mirror's shared_as.  idgen_private.is_mirror knows them too. */
#define MIRROR "idgen: the Citus coordinator"
#define STALE_MIRROR MIRROR " (stale)"

/* A fetch is repeated when the coordinator has changed the original meanwhile. */
#define MAX_TRIES 10

/* This session has seen that the mirrors were renewed since the server became what it is. */
static bool has_seen_renewal;

static bool
may_have_lost_changes(void)
{
	return idgen_citus_group() > IDGEN_COORDINATOR_GROUP && !RecoveryInProgress() &&
		   idgen_lineage().began_at != InvalidXLogRecPtr && idgen_objects()->is_updated;
}

bool
idgen_citus_is_stale(const char *shared_as)
{
	return idgen_citus_is_mirror(shared_as) &&
		   (strcmp(shared_as, STALE_MIRROR) == 0 || (!has_seen_renewal && may_have_lost_changes()));
}

bool
idgen_citus_is_mirror(const char *shared_as)
{
	return shared_as != NULL &&
		   (strcmp(shared_as, MIRROR) == 0 || strcmp(shared_as, STALE_MIRROR) == 0);
}

static void
report_missing(const char *kind, const char *name)
{
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("%s \"%s\" does not exist", kind, name),
			errdetail("This is a Citus worker, which uses what the coordinator has committed."),
			errhint("Create it on the coordinator, and commit that before a worker needs it."));
}

/* It arrives in a transaction of its own, so it survives the caller's, and locks nothing there. */
static void
ask_for_mirror(const char *kind, const char *name)
{
	const char *answer = idgen_citus_ask(IDGEN_COORDINATOR_GROUP,
										 psprintf("SELECT idgen_private.send_mirror(%d, %s, %s)",
												  idgen_citus_group(), quote_literal_cstr(kind),
												  quote_literal_cstr(name)));

	if (strcmp(answer, "t") != 0)
		report_missing(kind, name);
}

static void
report_not_reached(const char *what)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("%s did not arrive from the Citus coordinator", what),
			errhint("Check that pg_dist_node on the coordinator has this server's address for "
					"group %d.",
					idgen_citus_group()));
}

static bool
is_renewed(int64 began_at)
{
	Relation table =
		table_open(get_relname_relid("mirrors_renewed", idgen_objects()->schema), AccessShareLock);
	SysScanDesc scan = systable_beginscan(table, InvalidOid, false, SnapshotSelf, 0, NULL);
	bool found = false;
	HeapTuple row;
	bool null;

	while (!found && (row = systable_getnext(scan)) != NULL)
		found =
			DatumGetInt64(idgen_column_value(row, 1, RelationGetDescr(table), &null)) == began_at;
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	return found;
}

/* The request goes by way of the coordinator, which is the first to know a new address. */
static void
ask_for_renewal(int64 began_at)
{
	char *command = psprintf("SELECT idgen_private.renew_mirrors(%lld)", (long long) began_at);

	if (idgen_citus_lists_coordinator())
		(void) idgen_citus_ask(IDGEN_COORDINATOR_GROUP,
							   psprintf("SELECT idgen_private.ask_node(%d, %s)",
										idgen_citus_group(), quote_literal_cstr(command)));
	else
		(void) idgen_citus_ask(idgen_citus_group(), command);
}

bool
idgen_citus_renew_mirrors(void)
{
	int64 began_at;

	if (!may_have_lost_changes())
		return false;
	if (has_seen_renewal)
		return true;
	began_at = (int64) idgen_lineage().began_at;
	if (!is_renewed(began_at))
	{
		ask_for_renewal(began_at);
		if (!is_renewed(began_at))
			report_not_reached("what this worker may have missed before it took over");
	}
	AcceptInvalidationMessages();
	has_seen_renewal = true;
	return true;
}

bool
idgen_citus_fetch(const char *kind, const char *name, int tries)
{
	Oid lock;

	if (idgen_citus_group() <= IDGEN_COORDINATOR_GROUP || !idgen_objects()->is_updated)
		return false;
	if (RecoveryInProgress())
		ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				errmsg("%s \"%s\" has not reached this standby of a Citus worker", kind, name),
				errhint("Use it once on the worker itself, which fetches it."));
	if (!has_seen_renewal && idgen_citus_renew_mirrors())
		return true;
	if (tries >= MAX_TRIES)
		report_not_reached(psprintf("%s \"%s\"", kind, name));

	/* Of the many connections of one statement, only the first asks.  The others wait for it. */
	lock = hash_bytes((const unsigned char *) name, (int) strlen(name)) | 1U << 31;
	if (IsInParallelMode())
		ask_for_mirror(kind, name);
	else
	{
		bool is_first = idgen_reservation_lock(lock, true);

		if (!is_first)
			idgen_reservation_lock(lock, false);
		if (is_first || tries > 0)
			ask_for_mirror(kind, name);
		idgen_reservation_unlock(lock);
	}
	AcceptInvalidationMessages();
	return true;
}

IdgenStatus
idgen_citus_allocate(const char *tag, int64 reserved, int32 min_count, int32 count,
					 IdgenBatch *batch)
{
	char *answer;

	if (idgen_citus_group() <= IDGEN_COORDINATOR_GROUP)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("tag \"%s\" belongs to a Citus cluster of which this server is no worker", tag),
			errhint("Draw from it in that cluster."));
	answer =
		idgen_citus_ask(IDGEN_COORDINATOR_GROUP,
						psprintf("SELECT idgen_private.send_batch(%s, %lld, %d, %d)",
								 quote_literal_cstr(tag), (long long) reserved, min_count, count));
	if (answer[0] == '\0')
		return IDGEN_RANGE_ENDED;
	batch->first = strtoll(answer, &answer, 10);
	batch->last = strtoll(answer, &answer, 10);
	batch->increment = (int32) strtol(answer, &answer, 10);
	if (answer[0] != '\0' || batch->last < batch->first || batch->increment <= 0)
		elog(ERROR, "the Citus coordinator sent a malformed batch");
	return IDGEN_OK;
}

void
idgen_citus_check_own(const char *tag, const char *shared_as)
{
	if (idgen_citus_is_mirror(shared_as))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot change tag \"%s\" on a Citus worker", tag),
				errhint("Run this on the coordinator, which does it for every node."));
}

void
idgen_citus_tag_changed(const char *tag)
{
	idgen_citus_tell_at_commit(
		psprintf("idgen_private.outdate_tag(%s, false)", quote_literal_cstr(tag)));
}

void
idgen_citus_tag_advanced(const char *tag)
{
	idgen_citus_tell(psprintf("idgen_private.discard_batches(%s)", quote_literal_cstr(tag)));
}
