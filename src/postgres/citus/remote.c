/*
 * remote.c
 *		Running commands on other nodes, over Citus's own connections.
 *
 * Each command gets a new connection and commits by itself, so a rollback here undoes
 * nothing there.  Citus's deadlock detector cannot see these waits, so every function
 * that is called this way sets a lock_timeout.
 */
#include "postgres/citus/citus.h"

#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

/* It calls no PL/pgSQL, as run_command_on_coordinator would, so a parallel query can run it. */
static const char ask_query[] =
	"SELECT success, result FROM pg_dist_node, "
	"master_run_on_worker(ARRAY[nodename], ARRAY[nodeport], ARRAY[$2], false) "
	"WHERE groupid = $1 AND noderole = 'primary' "
	"AND nodecluster = current_setting('citus.cluster_name')";

/* The calls that wait for this transaction's commit, in its memory; NULL if there are none. */
static StringInfo pending;

/* Returns NULL if the group has no primary. */
static char *
run_query(int32 group, const char *command, bool *succeeded)
{
	MemoryContext caller = CurrentMemoryContext;
	char *result = NULL;
	bool null;

	PushActiveSnapshot(ActiveSnapshotSet() ? GetActiveSnapshot() : GetTransactionSnapshot());
	SPI_connect();
	if (SPI_execute_with_args(ask_query, 2, (Oid[]){INT4OID, TEXTOID},
							  (Datum[]){Int32GetDatum(group), CStringGetTextDatum(command)}, NULL,
							  true, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not run \"%s\"", ask_query);
	if (SPI_processed > 0)
	{
		HeapTuple row = SPI_tuptable->vals[0];

		*succeeded = DatumGetBool(SPI_getbinval(row, SPI_tuptable->tupdesc, 1, &null));
		result = MemoryContextStrdup(caller, SPI_getvalue(row, SPI_tuptable->tupdesc, 2));
	}
	SPI_finish();
	PopActiveSnapshot();
	return result;
}

char *
idgen_citus_ask(int32 group, const char *command)
{
	Oid owner = idgen_objects()->owner;
	int level = NewGUCNestLevel();
	bool succeeded = false;
	char *result;
	int security;
	Oid user;

	/* Citus connects as the current user.  An error undoes these two by itself. */
	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(owner, security | SECURITY_LOCAL_USERID_CHANGE);
	set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
	result = run_query(group, command, &succeeded);
	AtEOXact_GUC(true, level);
	SetUserIdAndSecContext(user, security);

	if (result == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("Citus has no address for the node of group %d", group),
				group == IDGEN_COORDINATOR_GROUP
					? errhint("On the coordinator, run SELECT citus_set_coordinator_host(...) with "
							  "the name by which the workers reach it.")
					: errhint("Use only the nodes that pg_dist_node lists on the coordinator."));
	if (!succeeded)
		ereport(ERROR, errcode(ERRCODE_SYSTEM_ERROR),
				group == IDGEN_COORDINATOR_GROUP
					? errmsg("idgen's request to the Citus coordinator failed: %s", result)
					: errmsg("idgen's request to the Citus worker of group %d failed: %s", group,
							 result),
				errhint("Try again when the node can be reached, and no open transaction uses or "
						"changes the same tag. Remove a node that is gone with "
						"citus_remove_node()."));
	return result;
}

static void
run_on_workers(const char *function, const char *statements)
{
	idgen_execute_as_owner(psprintf("SELECT idgen_private.%s($1)", function), 1, (Oid[]){TEXTOID},
						   (Datum[]){CStringGetTextDatum(statements)});
}

static bool
has_workers_to_tell(void)
{
	return idgen_citus_group() == IDGEN_COORDINATOR_GROUP && idgen_objects()->is_updated;
}

void
idgen_citus_tell(const char *call)
{
	if (has_workers_to_tell())
		run_on_workers("tell_workers", psprintf("PERFORM %s;", call));
}

/* Citus registered its callback earlier, so this one runs before any node has committed. */
static void
on_transaction_event(XactEvent event, void *argument)
{
	StringInfo statements = pending;

	pending = NULL;
	if (statements != NULL && (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE))
	{
		PushActiveSnapshot(GetTransactionSnapshot());
		if (OidIsValid(get_extension_oid("idgen", true)))
			run_on_workers("outdate_mirrors", statements->data);
		PopActiveSnapshot();
	}
}

/* A call stays when its savepoint is rolled back, which costs a worker only a new mirror. */
void
idgen_citus_tell_at_commit(const char *call)
{
	static bool listening;
	MemoryContext caller;

	if (!has_workers_to_tell())
		return;
	if (!listening)
	{
		RegisterXactCallback(on_transaction_event, NULL);
		listening = true;
	}
	caller = MemoryContextSwitchTo(TopTransactionContext);
	if (pending == NULL)
		pending = makeStringInfo();
	MemoryContextSwitchTo(caller);
	appendStringInfoString(pending, psprintf("PERFORM %s;", call));
}
