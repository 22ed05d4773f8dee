/*
 * defaults.c
 *		Which generators a column's default calls, read from its expression tree.
 *
 * The health check runs this with a superuser's rights, so it evaluates nothing
 * but PostgreSQL's own casts of a constant.
 */
#include "postgres/base/compat.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "postgres/base/base.h"

/* What a generator's argument names. */
typedef enum Source
{
	SOURCE_NONE,
	SOURCE_TAG,
	SOURCE_SEQUENCE
} Source;

typedef struct Generator
{
	const char *function;
	const char *name; /* as idgen_adopt calls it */
	Source source;
} Generator;

static const Generator plain_nextval = {"nextval", "serial", SOURCE_SEQUENCE};
static const Generator generators[] = {{"idgen_snowflake", "snowflake", SOURCE_NONE},
									   {"idgen_snowflake_for_shard", "snowflake", SOURCE_NONE},
									   {"idgen_segment", "segment", SOURCE_TAG},
									   {"idgen_nextval", "sequence", SOURCE_SEQUENCE}};

/* The columns of the result. */
enum
{
	COLUMN_GENERATOR,
	COLUMN_TAG,
	COLUMN_SEQUENCE,
	COLUMN_DIRECT,
	COLUMNS
};

typedef struct Search
{
	const Node *stored; /* the expression without the casts around it */
	Oid home;           /* the schema of the default's table */
	TupleDesc columns;
	List *rows;
} Search;

/* NULL for any other function.  Only a superuser can create one in C. */
static const Generator *
generator_of(Oid function)
{
	const Generator *found = NULL;
	Oid schema = idgen_objects()->api_schema;
	Form_pg_proc proc;
	HeapTuple row;

	if (function == F_NEXTVAL)
		return &plain_nextval;
	row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(row))
		return NULL;
	proc = (Form_pg_proc) GETSTRUCT(row);
	if (proc->pronamespace == schema && proc->prolang == ClanguageId)
		for (size_t i = 0; i < lengthof(generators); i++)
			if (strcmp(NameStr(proc->proname), generators[i].function) == 0)
				found = &generators[i];
	ReleaseSysCache(row);
	return found;
}

static bool
is_builtin_cast(const Node *node)
{
	const FuncExpr *call = (const FuncExpr *) node;

	return IsA(node, FuncExpr) && call->funcid < FirstNormalObjectId &&
		   (call->funcformat == COERCE_EXPLICIT_CAST || call->funcformat == COERCE_IMPLICIT_CAST);
}

/* The call in which adoption wraps a generator.  It returns its first argument. */
static bool
is_key_call(const Node *node)
{
	return IsA(node, FuncExpr) &&
		   get_func_namespace(((FuncExpr *) node)->funcid) == idgen_objects()->schema &&
		   strcmp(get_func_name(((FuncExpr *) node)->funcid), "key") == 0;
}

static Node *
without_casts(Node *node)
{
	for (;;)
	{
		if (is_builtin_cast(node) || is_key_call(node))
			node = linitial(((FuncExpr *) node)->args);
		else if (IsA(node, RelabelType))
			node = (Node *) ((RelabelType *) node)->arg;
		else if (IsA(node, CoerceViaIO))
			node = (Node *) ((CoerceViaIO *) node)->arg;
		else if (IsA(node, CoerceToDomain))
			node = (Node *) ((CoerceToDomain *) node)->arg;
		else
			return node;
	}
}

/* An argument as a constant, or NULL.  Casts between string types count, and cannot fail. */
static const Const *
constant_of(Node *node)
{
	const Const *inner;
	FuncExpr *cast;

	check_stack_depth();
	if (IsA(node, Const))
		return ((Const *) node)->constisnull ? NULL : (Const *) node;
	if (IsA(node, NamedArgExpr))
		return constant_of((Node *) ((NamedArgExpr *) node)->arg);
	if (IsA(node, RelabelType))
		return constant_of((Node *) ((RelabelType *) node)->arg);
	if (IsA(node, CollateExpr))
		return constant_of((Node *) ((CollateExpr *) node)->arg);
	if (IsA(node, CoerceToDomain))
		return constant_of((Node *) ((CoerceToDomain *) node)->arg);
	if (!is_builtin_cast(node) || TypeCategory(exprType(node)) != TYPCATEGORY_STRING)
		return NULL;

	cast = (FuncExpr *) node;
	inner = constant_of(linitial(cast->args));
	if (inner == NULL || TypeCategory(inner->consttype) != TYPCATEGORY_STRING)
		return NULL;
	cast = copyObjectImpl(cast);
	linitial(cast->args) = copyObjectImpl(inner);
	node = eval_const_expressions(NULL, (Node *) cast);
	return IsA(node, Const) ? (Const *) node : NULL;
}

/* Old schemas have nextval('name'::text), which each session resolves by its own search path. */
static const Const *
sequence_in_text(Node *argument, Oid home)
{
	const Const *name = IsA(argument, FuncExpr) && ((FuncExpr *) argument)->funcid == F_REGCLASS
							? constant_of(linitial(((FuncExpr *) argument)->args))
							: NULL;
	Oid sequence;
	List *names;

	if (name == NULL ||
		!SplitIdentifierString(TextDatumGetCString(name->constvalue), '.', &names) || names == NIL)
		return NULL;
	if (list_length(names) > 1)
		home = get_namespace_oid(list_nth(names, list_length(names) - 2), true);
	sequence = get_relname_relid(llast(names), home);
	if (!OidIsValid(sequence) && list_length(names) == 1)
		sequence = get_relname_relid(llast(names), get_namespace_oid("public", true));
	if (get_rel_relkind(sequence) != RELKIND_SEQUENCE)
		return NULL;
	return makeConst(REGCLASSOID, -1, InvalidOid, sizeof(Oid), ObjectIdGetDatum(sequence), false,
					 true);
}

static void
add_call(Search *search, FuncExpr *call, const Generator *generator)
{
	const Const *argument =
		generator->source == SOURCE_NONE ? NULL : constant_of(linitial(call->args));
	Datum values[COLUMNS] = {[COLUMN_GENERATOR] = CStringGetTextDatum(generator->name),
							 [COLUMN_DIRECT] = BoolGetDatum((Node *) call == search->stored)};
	bool nulls[COLUMNS] = {[COLUMN_TAG] = true, [COLUMN_SEQUENCE] = true};

	if (argument == NULL && generator->source == SOURCE_SEQUENCE)
		argument = sequence_in_text(linitial(call->args), search->home);
	if (argument != NULL)
	{
		int column = generator->source == SOURCE_TAG ? COLUMN_TAG : COLUMN_SEQUENCE;

		values[column] = argument->constvalue;
		nulls[column] = false;
	}
	search->rows = lappend(search->rows, heap_form_tuple(search->columns, values, nulls));
}

static bool
find_calls(Node *node, void *search)
{
	if (node == NULL)
		return false;
	if (IsA(node, FuncExpr))
	{
		const Generator *generator = generator_of(((FuncExpr *) node)->funcid);

		if (generator != NULL)
			add_call(search, (FuncExpr *) node, generator);
	}
	return expression_tree_walker(node, find_calls, search);
}

/* The argument is a pg_node_tree, which only the server can make. */
PG_FUNCTION_INFO_V1(idgen_pg_generator_calls);
Datum
idgen_pg_generator_calls(PG_FUNCTION_ARGS)
{
	FuncCallContext *context;
	List *rows;
	HeapTuple row;

	if (SRF_IS_FIRSTCALL())
	{
		MemoryContext caller;
		Search search = {.home = PG_NARGS() > 1 ? PG_GETARG_OID(1) : InvalidOid};
		Node *expression;

		context = SRF_FIRSTCALL_INIT();
		caller = MemoryContextSwitchTo(context->multi_call_memory_ctx);
		if (get_call_result_type(fcinfo, NULL, &search.columns) != TYPEFUNC_COMPOSITE ||
			search.columns->natts != COLUMNS)
			elog(ERROR, "the function's SQL definition does not match the library");
		search.columns = BlessTupleDesc(search.columns);
		expression = stringToNode(TextDatumGetCString(PG_GETARG_DATUM(0)));
		if (expression != NULL)
			search.stored = without_casts(expression);
		find_calls(expression, &search);
		context->user_fctx = search.rows;
		MemoryContextSwitchTo(caller);
	}

	context = SRF_PERCALL_SETUP();
	rows = context->user_fctx;
	if (context->call_cntr == (uint64) list_length(rows))
		SRF_RETURN_DONE(context);
	row = list_nth(rows, (int) context->call_cntr);
	SRF_RETURN_NEXT(context, HeapTupleGetDatum(row));
}
