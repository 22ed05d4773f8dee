/*
 * upsert.c
 *		What ON CONFLICT DO UPDATE does with the number of the row that it discards.
 *
 * That number goes to the next row, so a copy of it would be a repeat.  The plan shows a
 * copy whatever expression makes it, and never takes an equal value for one.
 */
#include "postgres/series/upsert.h"

#include "catalog/partition.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

/* In a finished plan EXCLUDED is the inner row, and its column 0 is the whole of it. */
static bool
reads_excluded(Node *node, void *column)
{
	const Var *var = (const Var *) node;

	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return var->varno == INNER_VAR &&
			   (var->varattno == 0 || var->varattno == *(AttrNumber *) column);
	return expression_tree_walker(node, reads_excluded, column);
}

static void
check_plan(const PlannedStmt *statement, const Plan *plan, Oid table, const char *column)
{
	const ModifyTable *upsert = (const ModifyTable *) plan;
	ListCell *expression;
	ListCell *assigned;
	AttrNumber number;
	Oid target;

	if (plan == NULL || !IsA(plan, ModifyTable) || upsert->onConflictSet == NIL)
		return;
	target = rt_fetch(upsert->nominalRelation, statement->rtable)->relid;
	if (target != table && !list_member_oid(get_partition_ancestors(table), target))
		return;
	number = get_attnum(target, column);
	forboth(expression, upsert->onConflictSet, assigned, upsert->onConflictCols)
	{
		if (lfirst_int(assigned) != number && reads_excluded(lfirst(expression), &number))
			ereport(
				ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
				errmsg("this upsert would copy the number of a row that it discards into "
					   "another column, \"%s\"",
					   get_attname(target, (AttrNumber) lfirst_int(assigned), false)),
				errdetail("The next row gets that number."),
				errhint("In DO UPDATE, read \"%s\" from the table and not from EXCLUDED.", column));
	}
}

void
idgen_upsert_refuse_copies(const PlannedStmt *statement, Oid table, const char *column)
{
	ListCell *with_query;

	check_plan(statement, statement->planTree, table, column);
	foreach (with_query, statement->subplans)
		check_plan(statement, lfirst(with_query), table, column);
}
