/*
 * rewrite.c
 *		Replacing the server's sequence functions with ours, before a query is planned.
 *
 * By then views, rules, defaults and policies have been expanded.  Every call is
 * replaced, and finds out when it runs whether its sequence is served.  So no plan
 * depends on what is adopted, and we see the draws of plain sequences too, which
 * outdate our lastval.
 */
#include "postgres/serving/serving.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_language.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "nodes/supportnodes.h"
#include "optimizer/planner.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

/* Ours have the same names and arguments, in our private schema. */
static const struct
{
	Oid function;
	const char *name;
	int count;
	Oid types[3];
} builtins[] = {{F_NEXTVAL, "nextval", 1, {REGCLASSOID}},
				{F_CURRVAL, "currval", 1, {REGCLASSOID}},
				{F_LASTVAL, "lastval", 0, {0}},
				{F_SETVAL_REGCLASS_INT8, "setval", 2, {REGCLASSOID, INT8OID}},
				{F_SETVAL_REGCLASS_INT8_BOOL, "setval", 3, {REGCLASSOID, INT8OID, BOOLOID}}};

/* Our functions in this database.  An OID is invalid if calls cannot be replaced by it. */
typedef struct Functions
{
	uint64 changes;
	Oid replacements[lengthof(builtins)];
	Oid identity;
	Oid key;
} Functions;

#define REMEMBERED_ANSWERS 64

/* What could_hide_a_call said of a function, while function_changes had this value. */
typedef struct Answer
{
	Oid function;
	bool could_hide;
	uint64 changes;
} Answer;

static uint64 function_changes = 1;
static planner_hook_type next_planner;
static needs_fmgr_hook_type next_needs_hook;

static void
on_function_change(Datum argument, IdgenCacheId cache, uint32 hash)
{
	function_changes++;
}

/* A plan serves every role, so it must not call, or replace, what some role may not execute. */
static bool
is_for_everyone(Oid function)
{
	return pg_proc_aclcheck(function, ACL_ID_PUBLIC, ACL_EXECUTE) == ACLCHECK_OK;
}

/* Where idgen is not installed anyone could have made the schema, but no function in C. */
static Oid
find_function(Oid schema, const char *name, int count, const Oid *types)
{
	HeapTuple row =
		SearchSysCache3(PROCNAMEARGSNSP, CStringGetDatum(name),
						PointerGetDatum(buildoidvector(types, count)), ObjectIdGetDatum(schema));
	Oid function = InvalidOid;

	if (!HeapTupleIsValid(row))
		return InvalidOid;
	if (((Form_pg_proc) GETSTRUCT(row))->prolang == ClanguageId)
		function = ((Form_pg_proc) GETSTRUCT(row))->oid;
	ReleaseSysCache(row);
	return OidIsValid(function) && is_for_everyone(function) ? function : InvalidOid;
}

static const Functions *
our_functions(void)
{
	static Functions known;
	Functions found = {.changes = function_changes};
	Oid schema;

	if (likely(known.changes == function_changes))
		return &known;
	schema = get_namespace_oid(IDGEN_SCHEMA, true);
	found.identity = find_function(schema, "identity", 2, (Oid[]){REGCLASSOID, INTERNALOID});
	for (size_t i = 0; i < lengthof(builtins) && OidIsValid(found.identity); i++)
		if (is_for_everyone(builtins[i].function))
			found.replacements[i] =
				find_function(schema, builtins[i].name, builtins[i].count, builtins[i].types);
	found.key = find_function(schema, "key", 2, (Oid[]){INT8OID, REGCLASSOID});
	known = found;
	return &known;
}

bool
idgen_can_serve(void)
{
	return OidIsValid(our_functions()->identity);
}

static FuncExpr *
make_call(Oid function, Oid type, List *arguments)
{
	return makeFuncExpr(function, type, arguments, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
}

static Const *
make_regclass(Oid relation)
{
	return makeConst(REGCLASSOID, -1, InvalidOid, sizeof(Oid), ObjectIdGetDatum(relation), false,
					 true);
}

/* What a walk has met. */
typedef struct Walk
{
	const Query *query; /* the innermost */
	bool has_identity;
} Walk;

/*
 * 0.2.0 adopted a column to a tag with a bare call of idgen_segment.  Only the
 * tag's name, which is the column's, tells that from a default that a user wrote.
 */
static bool
is_tag_of_column(const FuncExpr *call, const Query *query)
{
	const Const *argument = list_length(call->args) == 1 ? linitial(call->args) : NULL;
	List *names;
	char *tag;

	if (query == NULL || query->resultRelation == 0 || argument == NULL || !IsA(argument, Const) ||
		argument->consttype != TEXTOID || argument->constisnull)
		return false;
	tag = TextDatumGetCString(argument->constvalue);
	return strchr(tag, '.') != NULL && SplitIdentifierString(tag, '.', &names) &&
		   list_length(names) == 3 && OidIsValid(get_namespace_oid(linitial(names), true)) &&
		   strcmp(get_func_name(call->funcid), "idgen_segment") == 0;
}

/* Returns whether the call's arguments need no visit. */
static bool
replace_call(FuncExpr *call, const Walk *walk)
{
	if (call->funcid >= FirstNormalObjectId)
	{
		if (call->funcid == our_functions()->key)
			return true;
		if (!OidIsValid(our_functions()->key) || !is_tag_of_column(call, walk->query))
			return false;
		*call = *make_call(our_functions()->key, INT8OID,
						   list_make2(copyObjectImpl(call), make_regclass(InvalidOid)));
		return true;
	}
	for (size_t i = 0; i < lengthof(builtins); i++)
		if (call->funcid == builtins[i].function && OidIsValid(our_functions()->replacements[i]))
			call->funcid = our_functions()->replacements[i];
	return false;
}

static bool replace_calls(Node *node, void *context);

static pg_noinline bool
replace_calls_below(Node *node, Walk *walk)
{
	if (IsA(node, Query))
	{
		const Query *outer = walk->query;

		walk->query = (Query *) node;
		(void) query_tree_walker((Query *) node, replace_calls, walk, 0);
		walk->query = outer;
		return false;
	}
	if (IsA(node, NextValueExpr))
		walk->has_identity = true;
	else if (IsA(node, FuncExpr) && ((FuncExpr *) node)->funcresulttype == INT8OID &&
			 replace_call((FuncExpr *) node, walk))
		return false;
	return expression_tree_walker(node, replace_calls, walk);
}

/* Every statement pays for this, and most of its calls are for an empty field or a leaf. */
static bool
replace_calls(Node *node, void *context)
{
	if (node == NULL || IsA(node, Var) || IsA(node, Const) || IsA(node, RangeTblRef))
		return false;
	return replace_calls_below(node, context);
}

/* The argument of type internal keeps users from calling it, for it checks no privilege. */
static Node *
identity_call(const NextValueExpr *draw)
{
	FuncExpr *call = make_call(
		our_functions()->identity, INT8OID,
		list_make2(make_regclass(draw->seqid), makeNullConst(INTERNALOID, -1, InvalidOid)));

	if (draw->typeId == INT8OID)
		return (Node *) call;
	return (Node *) makeFuncExpr(draw->typeId == INT4OID ? F_INT4_INT8 : F_INT2_INT8, draw->typeId,
								 list_make1(call), InvalidOid, InvalidOid, COERCE_IMPLICIT_CAST);
}

static Node *
replace_identities(Node *node, void *context)
{
	if (node == NULL)
		return NULL;
	if (IsA(node, NextValueExpr))
		return identity_call((NextValueExpr *) node);
	if (IsA(node, Query))
		return (Node *) query_tree_mutator((Query *) node, replace_identities, context,
										   QTW_DONT_COPY_QUERY);
	return expression_tree_mutator(node, replace_identities, context);
}

static PlannedStmt *
plan_query(Query *query, IDGEN_PLANNER_PARAMETERS)
{
	Walk walk = {.query = query};

	(void) query_tree_walker(query, replace_calls, &walk, 0);
	if (unlikely(walk.has_identity) && idgen_can_serve())
		(void) replace_identities((Node *) query, NULL);
	return next_planner(query, IDGEN_PLANNER_ARGUMENTS);
}

void
idgen_rewrite_calls(Node *expression)
{
	Walk walk = {0};

	(void) replace_calls(expression, &walk);
}

/*
 * The planner support function of idgen_nextval and of a key's default.  In a
 * session that has not loaded the library, it does so while the first such
 * statement is being planned, and replaces the calls that the planner has yet to read.
 */
PG_FUNCTION_INFO_V1(idgen_pg_first_plan);
Datum
idgen_pg_first_plan(PG_FUNCTION_ARGS)
{
	const SupportRequestSimplify *request = (SupportRequestSimplify *) PG_GETARG_POINTER(0);
	static bool is_done;

	if (!is_done && IsA(request, SupportRequestSimplify) && request->root != NULL)
	{
		for (const PlannerInfo *level = request->root; level != NULL; level = level->parent_root)
			idgen_rewrite_calls((Node *) level->parse);
		is_done = true;
	}
	PG_RETURN_POINTER(NULL);
}

/* Could this name, unqualified, mean any function but the server's? */
static bool
is_overloaded(const char *name)
{
	CatCList *functions = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
	Oid own_schema = get_namespace_oid(IDGEN_SCHEMA, false);
	bool found = false;

	for (int i = 0; i < functions->n_members; i++)
	{
		Oid schema = ((Form_pg_proc) GETSTRUCT(&functions->members[i]->tuple))->pronamespace;

		found |= schema != PG_CATALOG_NAMESPACE && schema != own_schema;
	}
	ReleaseSysCacheList(functions);
	return found;
}

static void
replace_raw_call(FuncCall *call)
{
	char *name = strVal(llast(call->funcname));

	for (size_t i = 0; i < lengthof(builtins); i++)
		if (strcmp(name, builtins[i].name) == 0 && list_length(call->args) == builtins[i].count &&
			OidIsValid(our_functions()->replacements[i]) &&
			(list_length(call->funcname) == 1
				 ? !is_overloaded(name)
				 : strcmp(strVal(linitial(call->funcname)), "pg_catalog") == 0))
			call->funcname = list_make2(makeString(pstrdup(IDGEN_SCHEMA)), makeString(name));
}

static bool
replace_raw_calls(Node *node, void *context)
{
	if (node == NULL || IsA(node, A_Const))
		return false;
	if (IsA(node, FuncCall))
		replace_raw_call((FuncCall *) node);
	return raw_expression_tree_walker(node, replace_raw_calls, context);
}

void
idgen_rewrite_raw_calls(Node *expression)
{
	(void) replace_raw_calls(expression, NULL);
}

/* The column is a function's text, or its analyzed body.  A needless "yes" only costs inlining. */
static bool
mentions_builtin(HeapTuple function, AttrNumber column)
{
	bool null;
	Datum datum = SysCacheGetAttr(PROCOID, function, column, &null);
	bool found = false;
	char *body;

	if (null)
		return false;
	body = TextDatumGetCString(datum);
	for (char *letter = body; *letter != '\0'; letter++)
		*letter = (char) pg_ascii_tolower((unsigned char) *letter);
	for (size_t i = 0; i < lengthof(builtins) && !found; i++)
	{
		char number[NAMEDATALEN];

		if (column == Anum_pg_proc_prosqlbody)
			snprintf(number, sizeof(number), ":funcid %u ", builtins[i].function);
		found = strstr(body, column == Anum_pg_proc_prosqlbody ? number : builtins[i].name) != NULL;
	}
	pfree(body);
	return found;
}

static pg_noinline bool
could_hide_a_call(Oid function)
{
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	bool result;

	if (!HeapTupleIsValid(row))
		return false;
	result = ((Form_pg_proc) GETSTRUCT(row))->prolang == SQLlanguageId &&
			 (mentions_builtin(row, Anum_pg_proc_prosrc) ||
			  mentions_builtin(row, Anum_pg_proc_prosqlbody));
	ReleaseSysCache(row);
	return result && idgen_can_serve();
}

/*
 * The planner inlines SQL functions after our hook has run, except those that this
 * names.  The server also asks for each function that a statement calls, so the
 * answers are remembered.
 */
static bool
must_not_be_inlined(Oid function)
{
	static Answer answers[REMEMBERED_ANSWERS];
	Answer *answer = &answers[function % REMEMBERED_ANSWERS];
	uint64 changes = function_changes;

	if (next_needs_hook != NULL && next_needs_hook(function))
		return true;
	if (function < FirstNormalObjectId)
		return false;
	if (answer->function != function || answer->changes != changes)
	{
		bool could_hide = could_hide_a_call(function);

		*answer = (Answer){function, could_hide, changes};
	}
	return answer->could_hide;
}

void
idgen_rewrite_start(void)
{
	CacheRegisterSyscacheCallback(PROCOID, on_function_change, 0);
	next_planner = planner_hook ? planner_hook : standard_planner;
	planner_hook = plan_query;
	next_needs_hook = needs_fmgr_hook;
	needs_fmgr_hook = must_not_be_inlined;
}
