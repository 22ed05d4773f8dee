/*
 * unplanned.c
 *		The sequence calls that the planner's hook does not see.
 *
 * The arguments of CALL and EXECUTE are rewritten here.  COPY and ALTER TABLE keep
 * the server's nextval, under which COPY inserts rows in groups.  That never
 * collides with our batches, but on a copy of the server it must start above the
 * jump.  What remains is rare, such as a CHECK constraint or an argument's default,
 * and the server tells us of each such call as it prepares it.
 */
#include "postgres/serving/serving.h"

#include "access/table.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_type.h"
#include "commands/copy.h"
#include "commands/extension.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/pquery.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"
#include "utils/rel.h"

#include "postgres/counter/jump.h"

static ProcessUtility_hook_type next_utility;
static object_access_hook_type next_access;

/* How many calls of the server's nextval the running utility statement is known to prepare. */
static int expected_calls;

/* What a COPY's defaults draw from. */
typedef struct Defaults
{
	List *sequences;
	int calls; /* of nextval, as opposed to identity draws */
} Defaults;

/* An argument such as 'name'::text is resolved as COPY will resolve it. */
static Oid
sequence_in(Node *argument)
{
	const Const *value;

	if (contain_volatile_functions(argument))
		return InvalidOid;
	value = (Const *) evaluate_expr((Expr *) argument, REGCLASSOID, -1, InvalidOid);
	return value->constisnull ? InvalidOid : DatumGetObjectId(value->constvalue);
}

static bool
find_draws(Node *node, void *context)
{
	Defaults *defaults = context;

	if (node == NULL)
		return false;
	if (IsA(node, NextValueExpr))
		defaults->sequences = lappend_oid(defaults->sequences, ((NextValueExpr *) node)->seqid);
	else if (IsA(node, FuncExpr) && ((FuncExpr *) node)->funcid == F_NEXTVAL)
	{
		Oid sequence = sequence_in(linitial(((FuncExpr *) node)->args));

		if (get_rel_relkind(sequence) == RELKIND_SEQUENCE)
		{
			defaults->sequences = lappend_oid(defaults->sequences, sequence);
			defaults->calls++;
		}
	}
	return expression_tree_walker(node, find_draws, context);
}

/* From PostgreSQL 16 a marker in the data can ask for the default of a column that is listed. */
static bool
has_default_marker(const CopyStmt *copy)
{
	ListCell *cell;

	foreach (cell, copy->options)
		if (strcmp(lfirst_node(DefElem, cell)->defname, "default") == 0)
			return true;
	return false;
}

static bool
is_listed(const CopyStmt *copy, const char *column)
{
	ListCell *cell;

	foreach (cell, copy->attlist)
		if (strcmp(strVal(lfirst(cell)), column) == 0)
			return true;
	return copy->attlist == NIL;
}

/* It takes the lock that COPY will take, and leaves every complaint to COPY. */
static Defaults
defaults_of(const CopyStmt *copy)
{
	Defaults defaults = {0};
	Oid oid = RangeVarGetRelid(copy->relation, RowExclusiveLock, true);
	Relation table;

	if (!OidIsValid(oid))
		return defaults;
	table = table_open(oid, NoLock);
	for (int i = 0; i < RelationGetNumberOfAttributes(table); i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(table), i);

		if (!column->attisdropped && !column->attgenerated &&
			(!is_listed(copy, NameStr(column->attname)) || has_default_marker(copy)))
			(void) find_draws(build_column_default(table, i + 1), &defaults);
	}
	table_close(table, NoLock);
	return defaults;
}

/* Returns false if the COPY draws from no sequence.  Otherwise idgen_copy_ends must follow. */
static bool
prepare_copy(const CopyStmt *copy, int *calls)
{
	Defaults defaults;
	ListCell *cell;

	if (!copy->is_from || !idgen_can_serve())
		return false;
	defaults = defaults_of(copy);
	if (defaults.sequences == NIL)
		return false;
	foreach (cell, defaults.sequences)
	{
		IdgenKnown *known = idgen_known(lfirst_oid(cell));

		idgen_known_refresh(known);
		if (known->is_served && !XactReadOnly)
			idgen_jump_sequence(known->sequence);
	}
	idgen_copy_begins(defaults.sequences);
	*calls = defaults.calls;
	return true;
}

/* Returns the statement to run. */
static PlannedStmt *
rewrite_arguments(PlannedStmt *plan, bool read_only_tree)
{
	if (read_only_tree)
		plan = copyObjectImpl(plan);
	if (IsA(plan->utilityStmt, CallStmt))
		idgen_rewrite_calls((Node *) ((CallStmt *) plan->utilityStmt)->funcexpr);
	else
		idgen_rewrite_raw_calls((Node *) ((ExecuteStmt *) plan->utilityStmt)->params);
	return plan;
}

/* Is this a CALL or an EXECUTE with an argument that could hold a call? */
static bool
has_computed_arguments(const Node *statement)
{
	const List *arguments = IsA(statement, CallStmt)      ? ((CallStmt *) statement)->funcexpr->args
							: IsA(statement, ExecuteStmt) ? ((ExecuteStmt *) statement)->params
														  : NIL;
	ListCell *cell;

	foreach (cell, arguments)
		if (!IsA(lfirst(cell), Const) && !IsA(lfirst(cell), A_Const) && !IsA(lfirst(cell), Param))
			return true;
	return false;
}

/* COPY and ALTER TABLE.  What the latter draws for old rows is no new key, and outdates nothing. */
static pg_noinline void
run_with_defaults(PlannedStmt *plan, const char *source, bool read_only_tree,
				  ProcessUtilityContext context, ParamListInfo parameters,
				  QueryEnvironment *environment, DestReceiver *receiver,
				  QueryCompletion *completion)
{
	const int outer_calls = expected_calls;
	int calls = IsA(plan->utilityStmt, CopyStmt) ? 0 : PG_INT32_MAX;
	volatile bool is_watched =
		IsA(plan->utilityStmt, CopyStmt) && prepare_copy((CopyStmt *) plan->utilityStmt, &calls);

	expected_calls = calls;
	PG_TRY();
	{
		next_utility(plan, source, read_only_tree, context, parameters, environment, receiver,
					 completion);
	}
	PG_FINALLY();
	{
		expected_calls = outer_calls;
		if (is_watched)
			idgen_copy_ends();
	}
	PG_END_TRY();
	idgen_catch_up();
}

static void
run_utility(PlannedStmt *plan, const char *source, bool read_only_tree,
			ProcessUtilityContext context, ParamListInfo parameters, QueryEnvironment *environment,
			DestReceiver *receiver, QueryCompletion *completion)
{
	const Node *statement = plan->utilityStmt;
	ProcessUtility_hook_type run = IsA(statement, CopyStmt) || IsA(statement, AlterTableStmt)
									   ? run_with_defaults
									   : next_utility;
	bool is_discard = IsA(statement, DiscardStmt);
	uint64 discards = idgen_discards;

	if (has_computed_arguments(statement))
		plan = rewrite_arguments(plan, read_only_tree);
	run(plan, source, read_only_tree, context, parameters, environment, receiver, completion);
	if (is_discard && idgen_discards != discards)
		idgen_forget_values();
}

static pg_noinline void
on_builtin_call(Oid function)
{
	bool reads = function == F_CURRVAL || function == F_LASTVAL;

	/* After DROP EXTENSION all calls are the server's, and it may be behind what we drew. */
	if (!idgen_can_serve())
	{
		idgen_leave_to_server();
		return;
	}
	if (function == F_NEXTVAL && !XactReadOnly && !IsInParallelMode())
		idgen_jump_all();
	if (function == F_NEXTVAL && expected_calls > 0)
		expected_calls--;
	else
		idgen_yield_to_server(reads);
}

static pg_noinline void
on_extension_drop(Oid extension)
{
	if (extension == get_extension_oid("idgen", true))
		idgen_preload_set(false);
}

static void
on_object_access(ObjectAccessType access, Oid catalog, Oid object, int part, void *argument)
{
	if (access == OAT_FUNCTION_EXECUTE &&
		(object == F_NEXTVAL || object == F_CURRVAL || object == F_LASTVAL ||
		 object == F_SETVAL_REGCLASS_INT8 || object == F_SETVAL_REGCLASS_INT8_BOOL))
		on_builtin_call(object);
	else if (access == OAT_DROP && catalog == ExtensionRelationId)
		on_extension_drop(object);
	if (next_access != NULL)
		next_access(access, catalog, object, part, argument);
}

/* The statement that loads the library may already have prepared a call of the server's lastval. */
static bool
statement_reads_lastval(void)
{
	const char *text = ActivePortal != NULL && ActivePortal->status == PORTAL_ACTIVE
						   ? ActivePortal->sourceText
						   : NULL;

	for (; text != NULL && *text != '\0'; text++)
		if (pg_strncasecmp(text, "lastval", strlen("lastval")) == 0 &&
			(text == ActivePortal->sourceText || text[-1] != '_'))
			return true;
	return false;
}

void
idgen_serving_start(void)
{
	idgen_rewrite_start();
	next_utility = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = run_utility;
	next_access = object_access_hook;
	object_access_hook = on_object_access;

	/* Plans from before the library was loaded call the server's functions. */
	ResetPlanCache();
	if (statement_reads_lastval())
		idgen_expect_stale_reader();
}
