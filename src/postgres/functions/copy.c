/*
 * copy.c
 *		Lets COPY FROM insert many rows at a time into a table whose defaults are ours.
 *
 * COPY inserts row by row if a default is volatile, since it might read the
 * table, and makes an exception only for nextval.  So while COPY prepares its
 * defaults we hand it a twin of the function that is declared STABLE.  It
 * evaluates that for every row all the same.
 *
 * Anywhere else the twin could repeat an ID: a plan or ADD COLUMN may evaluate
 * a stable function once for all rows.  Hence the narrow test below.
 */
#include "postgres/compat.h"

#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/supportnodes.h"
#include "tcop/pquery.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "postgres/session/objects.h"

/*
 * Whatever a COPY runs in turn, such as a trigger, and whatever runs a COPY, such
 * as a function, does so under an error context.
 */
static bool
copy_is_preparing(const SupportRequestSimplify *request)
{
	const Node *statement;

	if (request->root != NULL || error_context_stack != NULL || ActivePortal == NULL ||
		ActivePortal->status != PORTAL_ACTIVE || list_length(ActivePortal->stmts) != 1)
		return false;
	statement = linitial_node(PlannedStmt, ActivePortal->stmts)->utilityStmt;
	return statement != NULL && IsA(statement, CopyStmt) && ((const CopyStmt *) statement)->is_from;
}

PG_FUNCTION_INFO_V1(idgen_pg_copy_support);
Datum
idgen_pg_copy_support(PG_FUNCTION_ARGS)
{
	const SupportRequestSimplify *request = (SupportRequestSimplify *) PG_GETARG_POINTER(0);
	FuncCandidateList twin;
	FuncExpr *call;

	if (!IsA(request, SupportRequestSimplify) || !copy_is_preparing(request) ||
		pg_proc_aclcheck(request->fcall->funcid, GetUserId(), ACL_EXECUTE) != ACLCHECK_OK)
		PG_RETURN_POINTER(NULL);
	twin = FuncnameGetCandidates(
		list_make2(makeString(IDGEN_SCHEMA),
				   makeString(psprintf("copy_%s", get_func_name(request->fcall->funcid)))),
		list_length(request->fcall->args), NIL, false, false, false, false);
	if (twin == NULL)
		PG_RETURN_POINTER(NULL);
	call = copyObjectImpl(request->fcall);
	call->funcid = twin->oid;
	PG_RETURN_POINTER(call);
}
