/*
 * discard.c
 *		Forgetting a session's last IDs when a pooler hands it to the next client.
 */
#include "postgres/session/discard.h"

#include "tcop/utility.h"

#include "postgres/session/scope.h"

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
		idgen_scope_end();
	}
}

void
idgen_discard_listen(void)
{
	next_hook = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = run_utility;
}
