/*
 * callers.c
 *		Which defaults and triggers draw from which series.
 *
 * No catalog is indexed by a function's arguments, so finding the callers of one
 * series means reading those of all.  A session remembers what it has read of each,
 * or a migration that creates many series would read them all for each.
 */
#include "postgres/series/series.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/indexing.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/hsearch.h"
#include "utils/rel.h"
#include "utils/syscache.h"

/* The first call of idgen_number in an expression. */
typedef struct Call
{
	const Node *node;
	List *arguments; /* in their order, with defaults */
} Call;

/* A row of pg_depend.  A caller that is replaced gets a new one, even if it keeps its OID. */
typedef struct CallerKey
{
	Oid catalog;
	Oid object;
	TransactionId written_by;
	BlockNumber block;
	uint32 offset;
} CallerKey;

typedef struct Caller
{
	CallerKey key;
	Oid table;        /* InvalidOid for a domain */
	uint32 name_hash; /* of its series */
} Caller;

static HTAB *known;

static bool
find_call(Node *node, void *context)
{
	Call *call = context;

	if (node == NULL)
		return false;
	if (IsA(node, FuncExpr))
	{
		const FuncExpr *function = (const FuncExpr *) node;
		HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function->funcid));
		Form_pg_proc proc;

		if (!HeapTupleIsValid(row))
			return false;
		proc = (Form_pg_proc) GETSTRUCT(row);
		if (proc->pronamespace == idgen_objects()->api_schema && proc->prolang == ClanguageId &&
			strcmp(NameStr(proc->proname), "idgen_number") == 0)
			*call = (Call){node, expand_function_arguments(function->args, false, TEXTOID, row)};
		ReleaseSysCache(row);
	}
	return call->node != NULL || expression_tree_walker(node, find_call, context);
}

/* An argument of the call, or 0 unless it is a constant text. */
static Datum
constant_of(const Call *call, int number)
{
	const Const *argument;

	if (number >= list_length(call->arguments))
		return 0;
	argument = (const Const *) strip_implicit_coercions(list_nth(call->arguments, number));
	return IsA(argument, Const) && argument->constlen == -1 && !argument->constisnull
			   ? argument->constvalue
			   : 0;
}

PG_FUNCTION_INFO_V1(idgen_pg_series_call);
Datum
idgen_pg_series_call(PG_FUNCTION_ARGS)
{
	Node *stored = strip_implicit_coercions(stringToNode(TextDatumGetCString(PG_GETARG_DATUM(0))));
	IdgenRow row = {0};
	Call call = {0};

	if (IsA(stored, CoerceViaIO))
		stored = (Node *) ((CoerceViaIO *) stored)->arg;
	(void) find_call(stored, &call);
	for (int i = 0; i < 2; i++)
		idgen_row_put(&row, constant_of(&call, i) != 0, constant_of(&call, i));
	idgen_row_put(&row, true, BoolGetDatum(call.node == stored));
	return idgen_row_finish(fcinfo, &row);
}

static uint32
hash_name(const char *name)
{
	return hash_bytes((const unsigned char *) name, (int) strlen(name));
}

/* Finds the caller's table and series in its row of pg_trigger, pg_attrdef or pg_type. */
static void
read_caller(Caller *caller, HeapTuple row, TupleDesc columns)
{
	bool is_domain = caller->key.catalog == TypeRelationId;
	Call call = {0};
	bool null;
	Datum value;

	if (caller->key.catalog == TriggerRelationId)
	{
		const char *arguments = VARDATA_ANY(
			DatumGetByteaPP(idgen_column_value(row, Anum_pg_trigger_tgargs, columns, &null)));

		caller->table = ((Form_pg_trigger) GETSTRUCT(row))->tgrelid;
		if (((Form_pg_trigger) GETSTRUCT(row))->tgnargs >= 2)
			caller->name_hash = hash_name(arguments + strlen(arguments) + 1);
		return;
	}
	if (!is_domain)
		caller->table = ((Form_pg_attrdef) GETSTRUCT(row))->adrelid;
	value = idgen_column_value(row, is_domain ? Anum_pg_type_typdefaultbin : Anum_pg_attrdef_adbin,
							   columns, &null);
	if (!null && find_call(stringToNode(TextDatumGetCString(value)), &call) &&
		constant_of(&call, 0) != 0)
		caller->name_hash = hash_name(TextDatumGetCString(constant_of(&call, 0)));
}

static const Caller *
find_caller(HeapTuple dependency)
{
	Form_pg_depend depend = (Form_pg_depend) GETSTRUCT(dependency);
	Caller caller = {.key = {depend->classid, depend->objid,
							 HeapTupleHeaderGetRawXmin(dependency->t_data),
							 ItemPointerGetBlockNumber(&dependency->t_self),
							 ItemPointerGetOffsetNumber(&dependency->t_self)}};
	Caller *entry = hash_search(known, &caller.key, HASH_FIND, NULL);
	Relation catalog;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	if (entry != NULL)
		return entry;
	catalog = table_open(depend->classid, AccessShareLock);
	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(depend->objid));
	scan = systable_beginscan(catalog,
							  depend->classid == TriggerRelationId ? TriggerOidIndexId
							  : depend->classid == TypeRelationId  ? TypeOidIndexId
																   : AttrDefaultOidIndexId,
							  true, NULL, 1, &key);
	if ((row = systable_getnext(scan)) != NULL)
		read_caller(&caller, row, RelationGetDescr(catalog));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);

	entry = hash_search(known, &caller.key, HASH_ENTER, NULL);
	*entry = caller;
	return entry;
}

/* Adds the defaults, domains and triggers that call the extension's function of this name. */
static List *
add_callers(List *callers, const char *function)
{
	CatCList *functions = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(function));
	Relation depends = table_open(DependRelationId, AccessShareLock);

	for (int i = 0; i < functions->n_members; i++)
	{
		Form_pg_proc proc = (Form_pg_proc) GETSTRUCT(&functions->members[i]->tuple);
		ScanKeyData keys[2];
		SysScanDesc scan;
		HeapTuple row;

		if (proc->pronamespace != idgen_objects()->api_schema || proc->prolang != ClanguageId)
			continue;
		ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
					ObjectIdGetDatum(ProcedureRelationId));
		ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
					ObjectIdGetDatum(proc->oid));
		scan = systable_beginscan(depends, DependReferenceIndexId, true, NULL, 2, keys);
		while ((row = systable_getnext(scan)) != NULL)
		{
			Oid catalog = ((Form_pg_depend) GETSTRUCT(row))->classid;

			if (catalog == TriggerRelationId || catalog == AttrDefaultRelationId ||
				catalog == TypeRelationId)
				callers = lappend(callers, (void *) find_caller(row));
		}
		systable_endscan(scan);
	}
	table_close(depends, AccessShareLock);
	ReleaseSysCacheList(functions);
	return callers;
}

/* Every caller, or those that may name a series together with the others on their tables. */
static List *
list_callers(const char *name)
{
	static int last_count;
	uint32 hash = name == NULL ? 0 : hash_name(name);
	List *tables = NIL;
	List *wanted = NIL;
	ListCell *cell;
	List *all;

	/* Most of what is remembered is of callers that are gone. */
	if (known != NULL && hash_get_num_entries(known) > 2 * (int64) last_count + 100)
	{
		hash_destroy(known);
		known = NULL;
	}
	if (known == NULL)
		known = hash_create("idgen callers of series", 16,
							&(HASHCTL){.keysize = sizeof(CallerKey), .entrysize = sizeof(Caller)},
							HASH_ELEM | HASH_BLOBS);
	all = add_callers(add_callers(NIL, "idgen_number"), "idgen_set_number");
	last_count = list_length(all);
	if (name == NULL)
		return all;

	foreach (cell, all)
		if (((const Caller *) lfirst(cell))->name_hash == hash)
			tables = lappend_oid(tables, ((const Caller *) lfirst(cell))->table);
	foreach (cell, all)
	{
		const Caller *caller = lfirst(cell);

		if (caller->name_hash == hash || list_member_oid(tables, caller->table))
			wanted = lappend(wanted, lfirst(cell));
	}
	return wanted;
}

bool
idgen_series_may_have_callers(const char *name)
{
	return list_callers(name) != NIL;
}

/* The arguments are a catalog, and a series' name or NULL.  Returns an array of the callers' OIDs.
 */
PG_FUNCTION_INFO_V1(idgen_pg_series_callers);
Datum
idgen_pg_series_callers(PG_FUNCTION_ARGS)
{
	List *callers = list_callers(PG_ARGISNULL(1) ? NULL : TextDatumGetCString(PG_GETARG_DATUM(1)));
	Datum *objects = palloc(list_length(callers) * sizeof(Datum));
	ListCell *cell;
	int count = 0;

	foreach (cell, callers)
	{
		const Caller *caller = lfirst(cell);

		if (!PG_ARGISNULL(0) && caller->key.catalog == PG_GETARG_OID(0))
			objects[count++] = ObjectIdGetDatum(caller->key.object);
	}
	PG_RETURN_ARRAYTYPE_P(construct_array(objects, count, OIDOID, sizeof(Oid), true, TYPALIGN_INT));
}
