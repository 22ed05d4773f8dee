/*
 * scope.c
 *		How long a session may rely on what it has locked and checked.
 */
#include "postgres/session/scope.h"

#include "utils/inval.h"

IdgenScope idgen_current_scope = {.number = 1};
uint64 idgen_relation_changes = 1;

void
idgen_scope_end(void)
{
	idgen_current_scope.number++;
}

static void
on_transaction_event(XactEvent event, void *argument)
{
	idgen_scope_end();
}

static void
on_subtransaction_event(SubXactEvent event, SubTransactionId own, SubTransactionId parent,
						void *argument)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		idgen_scope_end();
}

static void
on_relation_change(Datum argument, Oid relation)
{
	idgen_relation_changes++;
	idgen_scope_end();
}

uint64
idgen_scope(void)
{
	static bool listening;
	IdgenScope *scope = &idgen_current_scope;

	if (!listening)
	{
		RegisterXactCallback(on_transaction_event, NULL);
		RegisterSubXactCallback(on_subtransaction_event, NULL);
		CacheRegisterRelcacheCallback(on_relation_change, 0);
		listening = true;
	}
	if (scope->statement != GetCurrentStatementStartTimestamp() || scope->user != GetUserId())
		*scope = (IdgenScope){scope->number + 1, GetCurrentStatementStartTimestamp(), GetUserId()};
	return scope->number;
}
