/*
 * prefetch.c
 *		The background worker that makes reservations before they are needed.
 */
#include "postgres/base/compat.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timeout.h"

#include "postgres/counter/counter.h"
#include "postgres/counter/marks.h"
#include "postgres/counter/prefetch.h"

/* Well within the five seconds that DROP DATABASE waits for us. */
#define REQUEST_TIMEOUT_MS 2500

PGDLLEXPORT void idgen_worker_main(Datum ticket);

static void
prefetch_marks(void)
{
	IdgenSnowflakeRules rules;

	idgen_snowflake_rules(&rules);
	idgen_marks_extend(idgen_marks_open(&rules), &rules, true);
}

static void
prefetch_batch(IdgenCounter *counter)
{
	IdgenStatus status = counter != NULL ? idgen_counter_prefetch(counter) : IDGEN_STORE_FAILED;

	if (status == IDGEN_OK)
		idgen_entry_set_error(counter->sequence, "");
	else if (status != IDGEN_STORE_FAILED && status != IDGEN_RANGE_ENDED)
		idgen_check_status(status, counter->name);
}

static void
serve(const IdgenRequest *request)
{
	SetCurrentStatementStartTimestamp();
	enable_timeout_after(STATEMENT_TIMEOUT, REQUEST_TIMEOUT_MS);
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());

	/* What we cannot see is dropped, or not committed yet, and is left to its own session. */
	if (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(request->sequence)))
	{
		bool is_mark = request->sequence == idgen_objects()->mark;

		pgstat_report_activity(STATE_RUNNING, is_mark ? "extending marks" : "fetching a batch");
		if (is_mark)
			prefetch_marks();
		else if (request->tag[0] != '\0')
			prefetch_batch(idgen_tag_try_open(request->tag));
		else if (idgen_sequence_lock(request->sequence, RowExclusiveLock, true) &&
				 idgen_ordinary_is_batched(request->sequence))
			prefetch_batch(idgen_sequence_recall(request->sequence));
	}
	PopActiveSnapshot();
	CommitTransactionCommand();
}

static void
recover_from_error(const IdgenRequest *request, MemoryContext context)
{
	ErrorData *error;

	HOLD_INTERRUPTS();
	MemoryContextSwitchTo(context);
	error = CopyErrorData();
	EmitErrorReport();
	FlushErrorState();
	AbortOutOfAnyTransaction();
	MemoryContextSwitchTo(context);
	idgen_entry_set_error(request->sequence,
						  error->context ? psprintf("%s: %s", error->context, error->message)
										 : error->message);
	idgen_prefetch_drop_stale();
	MemoryContextReset(context);
	RESUME_INTERRUPTS();
}

/*
 * DROP DATABASE ... WITH (FORCE) refuses to end a superuser's process, so we count
 * as the owner's.  This runs first in the transaction that connects us, whose lock
 * still keeps a drop out.  Connecting as the owner would need its right to log in.
 * The server reads roleId only to decide who may signal a process, and to count a
 * role's connections, in which workers do not count.
 */
static void
belong_to_database_owner(XactEvent event, void *argument)
{
	HeapTuple row;

	if (event != XACT_EVENT_PRE_COMMIT)
		return;
	row = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));
	if (HeapTupleIsValid(row))
	{
		MyProc->roleId = ((Form_pg_database) GETSTRUCT(row))->datdba;
		ReleaseSysCache(row);
	}
}

void
idgen_worker_main(Datum ticket)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "idgen worker", ALLOCSET_SMALL_SIZES);
	Oid database = idgen_prefetch_begin(ticket);
	IdgenRequest request;

	if (!OidIsValid(database))
		return;
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	RegisterXactCallback(belong_to_database_owner, NULL);
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, BGWORKER_BYPASS_ALLOWCONN);

	/* A reservation has been flushed and confirmed before its commit, which carries nothing. */
	SetConfigOption("synchronous_commit", "off", PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_OVERRIDE);

	while (idgen_prefetch_next(&request))
	{
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
		PG_TRY();
		{
			serve(&request);
		}
		PG_CATCH();
		{
			recover_from_error(&request, context);
		}
		PG_END_TRY();
		disable_all_timeouts(false);
		QueryCancelPending = false;
		pgstat_report_activity(STATE_IDLE, NULL);
	}
}
