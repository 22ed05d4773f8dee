/*
 * registry.c
 *		Changing what is served, and following it through renames.
 */
#include "postgres/serving/serving.h"

#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "commands/event_trigger.h"
#include "commands/trigger.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "postgres/counter/jump.h"

/* A row, and what its names meant before a statement that may change them. */
typedef struct Named
{
	IdgenServedRow row;
	Oid schema;
	Oid sequence;
} Named;

/* `state` is "true", "false", or NULL to remove the row.  The table's trigger does the replacing.
 */
static void
write_row(const char *schema, const char *sequence, const char *state)
{
	(void) idgen_execute_as_owner(
		"INSERT INTO idgen_private.served VALUES ($1::name, $2::name, $3::boolean)", 3,
		(Oid[]){TEXTOID, TEXTOID, TEXTOID},
		(Datum[]){CStringGetTextDatum(schema), CStringGetTextDatum(sequence),
				  state ? CStringGetTextDatum(state) : (Datum) 0});
}

static bool
may_decide(Oid schema, Oid sequence)
{
	HeapTuple row = SearchSysCache1(NAMESPACEOID, ObjectIdGetDatum(schema));
	Oid schema_owner = ROLE_PG_DATABASE_OWNER;

	if (HeapTupleIsValid(row))
	{
		schema_owner = ((Form_pg_namespace) GETSTRUCT(row))->nspowner;
		ReleaseSysCache(row);
	}
	return has_privs_of_role(GetUserId(), ROLE_PG_DATABASE_OWNER) ||
		   has_privs_of_role(GetUserId(), schema_owner) ||
		   (OidIsValid(sequence) && has_privs_of_role(GetUserId(), idgen_relation_owner(sequence)));
}

/* On a copy, a sequence that idgen had nothing to do with owes no jump.  `before` is sorted. */
static void
exempt_newcomers(const List *before)
{
	ListCell *cell;
	int next = 0;

	foreach (cell, idgen_served_sequences())
	{
		Oid sequence = lfirst_oid(cell);

		while (next < list_length(before) && list_nth_oid(before, next) < sequence)
			next++;

		/* Adoption waits for no lock.  A sequence that is being altered may then jump needlessly.
		 */
		if ((next == list_length(before) || list_nth_oid(before, next) != sequence) &&
			ConditionalLockRelationOid(sequence, RowExclusiveLock))
		{
			idgen_jump_exempt(sequence);
			UnlockRelationOid(sequence, RowExclusiveLock);
		}
	}
}

/* The arguments are those of a row, with a NULL state to remove it. */
PG_FUNCTION_INFO_V1(idgen_pg_serve);
Datum
idgen_pg_serve(PG_FUNCTION_ARGS)
{
	const char *schema_name;
	const char *name;
	List *before;
	bool exempts;
	Oid schema;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("a name must not be null"),
				errhint("Use idgen_adopt() or idgen_adopt_schema()."));
	PreventCommandIfReadOnly("idgen_adopt()");
	schema_name = NameStr(*PG_GETARG_NAME(0));
	name = NameStr(*PG_GETARG_NAME(1));
	schema = get_namespace_oid(schema_name, true);
	if (!may_decide(schema, get_relname_relid(name, schema)))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				name[0] != '\0' ? errmsg("must be owner of sequence %s.%s", schema_name, name)
								: errmsg("must be owner of schema %s", schema_name),
				errhint("The owner of the database or of the schema can adopt it."));

	/* Two first adoptions at once would both insert the row. */
	LockDatabaseObject(NamespaceRelationId, idgen_objects()->schema, 1, ExclusiveLock);

	/* A sequence must make its jump before it leaves. */
	idgen_jump_all();
	exempts = !PG_ARGISNULL(2) && PG_GETARG_BOOL(2) &&
			  !idgen_is_stand_in(get_relname_relid(name, schema)) &&
			  idgen_settled_read().cause != IDGEN_CAUSE_NONE;
	before = exempts ? idgen_ordinary_in_defaults() : NIL;
	write_row(schema_name, name, PG_ARGISNULL(2) ? NULL : PG_GETARG_BOOL(2) ? "true" : "false");
	if (exempts)
		exempt_newcomers(before);
	PG_RETURN_VOID();
}

static void
update_preload(void)
{
	idgen_preload_set(
		idgen_execute_as_owner("SELECT WHERE idgen_private.needs_preload()", 0, NULL, NULL) > 0);
}

/* After each row of idgen_private.served, whether adoption, a restore or replication wrote it. */
PG_FUNCTION_INFO_V1(idgen_pg_served_changed);
Datum
idgen_pg_served_changed(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("not called as a trigger"));
	CacheInvalidateRelcache(((TriggerData *) fcinfo->context)->tg_relation);
	update_preload();
	return PointerGetDatum(NULL);
}

PG_FUNCTION_INFO_V1(idgen_pg_update_preload);
Datum
idgen_pg_update_preload(PG_FUNCTION_ARGS)
{
	PreventCommandIfReadOnly("changing session_preload_libraries");
	update_preload();
	PG_RETURN_VOID();
}

static List *
resolve_rows(void)
{
	List *all = NIL;
	ListCell *cell;

	foreach (cell, idgen_served_rows())
	{
		Named *named = palloc(sizeof(Named));

		named->row = *(IdgenServedRow *) lfirst(cell);
		named->schema = get_namespace_oid(NameStr(named->row.schema), true);
		named->sequence = get_relname_relid(NameStr(named->row.sequence), named->schema);
		all = lappend(all, named);
	}
	return all;
}

static void
follow(const Named *named)
{
	bool is_sequence = OidIsValid(named->sequence);
	const char *old_schema = NameStr(named->row.schema);
	const char *old_name = NameStr(named->row.sequence);
	const char *name = is_sequence ? get_rel_name(named->sequence) : old_name;
	const char *schema =
		get_namespace_name(is_sequence ? get_rel_namespace(named->sequence) : named->schema);

	if (name == NULL || schema == NULL ||
		(strcmp(name, old_name) == 0 && strcmp(schema, old_schema) == 0))
		return;
	write_row(schema, name, named->row.is_served ? "true" : "false");
	write_row(old_schema, old_name, NULL);
}

/*
 * The event trigger at the start and end of statements that can rename what is served.
 * It also fires before those that can drop the extension, merely to load the library,
 * whose hook must then take it out of session_preload_libraries.
 */
PG_FUNCTION_INFO_V1(idgen_pg_follow_names);
Datum
idgen_pg_follow_names(PG_FUNCTION_ARGS)
{
	static MemoryContext context;
	static List *before;
	const EventTriggerData *event = (EventTriggerData *) fcinfo->context;
	ListCell *cell;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("not called as an event trigger"));
	if (!IsA(event->parsetree, RenameStmt) && !IsA(event->parsetree, AlterObjectSchemaStmt))
		PG_RETURN_VOID();
	if (context == NULL)
		context = AllocSetContextCreate(TopMemoryContext, "idgen renames", ALLOCSET_SMALL_SIZES);

	if (strcmp(event->event, "ddl_command_start") == 0)
	{
		MemoryContext caller = MemoryContextSwitchTo(context);

		before = NIL;
		MemoryContextReset(context);
		before = resolve_rows();
		MemoryContextSwitchTo(caller);
	}
	else
	{
		List *rows = before;

		before = NIL;
		foreach (cell, rows)
			follow(lfirst(cell));
	}
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(idgen_pg_is_served);
Datum
idgen_pg_is_served(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(idgen_is_served(PG_GETARG_OID(0)));
}
