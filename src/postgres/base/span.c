/*
 * span.c
 *		How long a session may rely on what it has locked and checked.
 *
 * A span is at most one statement of one user.  It also ends with a transaction,
 * a failed subtransaction or any change to a relation.  Locks, privileges and
 * stored limits are checked once in each span, not for every ID.
 *
 * A permit outlasts a span.  The server answers a question of privilege from its
 * caches of the sequence, of roles and of the database, and a permit is kept until
 * the messages that empty those caches arrive.  So it is exactly as fresh.
 */
#include "postgres/base/base.h"

#include "tcop/utility.h"
#include "utils/inval.h"
#include "utils/syscache.h"

IdgenSpan idgen_current_span = {.number = 1};
uint64 idgen_relation_changes = 1;

void
idgen_span_end(void)
{
	idgen_current_span.number++;
}

static void
on_transaction_event(XactEvent event, void *argument)
{
	idgen_span_end();
}

static void
on_subtransaction_event(SubXactEvent event, SubTransactionId own, SubTransactionId parent,
						void *argument)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		idgen_span_end();
}

static void
on_relation_change(Datum argument, Oid relation)
{
	idgen_relation_changes++;
	idgen_span_end();
}

uint64
idgen_span(void)
{
	static bool listening;
	IdgenSpan *span = &idgen_current_span;

	if (!listening)
	{
		RegisterXactCallback(on_transaction_event, NULL);
		RegisterSubXactCallback(on_subtransaction_event, NULL);
		CacheRegisterRelcacheCallback(on_relation_change, 0);
		listening = true;
	}
	if (span->statement != GetCurrentStatementStartTimestamp() || span->user != GetUserId())
		*span = (IdgenSpan){span->number + 1, GetCurrentStatementStartTimestamp(), GetUserId()};
	return span->number;
}

static uint64 role_changes;

static void
on_role_change(Datum argument, IdgenCacheId cache, uint32 hash)
{
	role_changes++;
}

bool
idgen_permit_check(IdgenPermit *permit, Oid sequence, AclMode mode)
{
	static bool listening;
	IdgenPermit wanted = {sequence, GetUserId(), idgen_relation_changes + role_changes};

	if (permit->sequence == sequence && permit->user == wanted.user &&
		permit->changes == wanted.changes)
		return true;
	if (!listening)
	{
		(void) idgen_span();
		CacheRegisterSyscacheCallback(AUTHOID, on_role_change, 0);
		CacheRegisterSyscacheCallback(AUTHMEMROLEMEM, on_role_change, 0);
		CacheRegisterSyscacheCallback(DATABASEOID, on_role_change, 0);
		listening = true;
	}
	if (pg_class_aclcheck(sequence, wanted.user, mode) != ACLCHECK_OK)
		return false;
	*permit = wanted;
	return true;
}

uint64 idgen_discards = 1;

static ProcessUtility_hook_type next_hook;

static void
run_utility(PlannedStmt *plan, const char *source, bool read_only_tree,
			ProcessUtilityContext context, ParamListInfo parameters, QueryEnvironment *environment,
			DestReceiver *receiver, QueryCompletion *completion)
{
	const DiscardStmt *discard = (DiscardStmt *) plan->utilityStmt;
	bool forgets = IsA(discard, DiscardStmt) &&
				   (discard->target == DISCARD_ALL || discard->target == DISCARD_SEQUENCES);

	next_hook(plan, source, read_only_tree, context, parameters, environment, receiver, completion);
	if (forgets)
	{
		idgen_discards++;
		idgen_span_end();
	}
}

void
idgen_discard_listen(void)
{
	next_hook = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = run_utility;
}
