/*
 * tag_objects.c
 *		Keeping a tag's row and its sequence together under restores and DROP EXTENSION.
 *
 * A tag's sequence is an ordinary object, so that dumps carry it with its grants.
 * No column owns it, since tools take an owned sequence for that column's counter.
 */
#include "postgres/base/compat.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_type.h"
#include "commands/event_trigger.h"
#include "commands/extension.h"
#include "commands/trigger.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/rel.h"

#include "postgres/counter/counter.h"

static bool
is_tag_sequence(const char *name)
{
	size_t prefix = strlen("tag_");

	return strncmp(name, "tag_", prefix) == 0 &&
		   strlen(name) == strlen(idgen_tag_sequence_name("").data) &&
		   strspn(name + prefix, "0123456789abcdef") == strlen(name) - prefix;
}

/* idgen's functions insert after switching to the extension's owner.  A restore does not switch. */
static bool
is_own_insert(void)
{
	return InLocalUserIdChange() && GetUserId() == idgen_objects()->owner;
}

PG_FUNCTION_INFO_V1(idgen_pg_tag_changed);
Datum
idgen_pg_tag_changed(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) ||
		RelationGetRelid(trigger->tg_relation) != idgen_objects()->tags)
		elog(ERROR, "not called as the trigger of the table of tags");
	if (TRIGGER_FIRED_BY_INSERT(trigger->tg_event))
	{
		bool null;
		Datum name = idgen_column_value(trigger->tg_trigtuple, 1,
										RelationGetDescr(trigger->tg_relation), &null);

		if (!is_own_insert() && idgen_objects()->is_updated)
			idgen_execute_as_owner("SELECT idgen_private.receive_tag($1, $2)", 2,
								   (Oid[]){TEXTOID, REGROLEOID},
								   (Datum[]){name, ObjectIdGetDatum(GetUserId())});
	}
	CacheInvalidateRelcache(trigger->tg_relation);
	return PointerGetDatum(NULL);
}

/* Makes the tags' sequences go with the extension, without a lock for each until then. */
static void
tie_sequences_to_extension(void)
{
	Relation classes = table_open(RelationRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(classes, InvalidOid, false, NULL, 0, NULL);
	ObjectAddress extension = {ExtensionRelationId, get_extension_oid("idgen", false), 0};
	HeapTuple row;

	while ((row = systable_getnext(scan)) != NULL)
	{
		Form_pg_class relation = (Form_pg_class) GETSTRUCT(row);

		if (relation->relnamespace == idgen_objects()->schema &&
			relation->relkind == RELKIND_SEQUENCE && is_tag_sequence(NameStr(relation->relname)))
			recordDependencyOn(&(ObjectAddress){RelationRelationId, relation->oid, 0}, &extension,
							   DEPENDENCY_AUTO_EXTENSION);
	}
	systable_endscan(scan);
	table_close(classes, AccessShareLock);
}

static bool
drops_idgen(const Node *statement)
{
	ListCell *cell;

	if (IsA(statement, DropStmt) && ((DropStmt *) statement)->removeType == OBJECT_EXTENSION)
		foreach (cell, ((DropStmt *) statement)->objects)
			if (strcmp(strVal(lfirst(cell)), "idgen") == 0)
				return true;
	return false;
}

/* The name of the tag's sequence that the database's owner is creating, as a restore does. */
static const char *
restored_by_owner(const Node *statement)
{
	const RangeVar *name =
		IsA(statement, CreateSeqStmt) ? ((CreateSeqStmt *) statement)->sequence : NULL;

	if (name == NULL || name->schemaname == NULL || strcmp(name->schemaname, IDGEN_SCHEMA) != 0 ||
		((CreateSeqStmt *) statement)->if_not_exists || !is_tag_sequence(name->relname) ||
		superuser() || !has_privs_of_role(GetUserId(), ROLE_PG_DATABASE_OWNER))
		return NULL;
	return name->relname;
}

/*
 * The event trigger at both ends of CREATE SEQUENCE, and at the start of DROP EXTENSION.
 *
 * A function in the private schema could run as a superuser, so the database's owner has
 * the right to create there only inside that one statement, which runs no code of theirs.
 */
PG_FUNCTION_INFO_V1(idgen_pg_tag_sequence_event);
Datum
idgen_pg_tag_sequence_event(PG_FUNCTION_ARGS)
{
	const EventTriggerData *event = (EventTriggerData *) fcinfo->context;
	const char *name;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("this function can only be called as an event trigger"));
	name = restored_by_owner(event->parsetree);
	if (drops_idgen(event->parsetree))
		tie_sequences_to_extension();
	else if (name != NULL && strcmp(event->event, "ddl_command_start") == 0)
		idgen_execute_as_owner("GRANT CREATE ON SCHEMA idgen_private TO pg_database_owner", 0, NULL,
							   NULL);
	else if (name != NULL)
		idgen_execute_as_owner("SELECT idgen_private.take_sequence($1, $2)", 2,
							   (Oid[]){TEXTOID, REGROLEOID},
							   (Datum[]){CStringGetTextDatum(name), ObjectIdGetDatum(GetUserId())});
	CommandCounterIncrement();
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(idgen_pg_sequence_name);
Datum
idgen_pg_sequence_name(PG_FUNCTION_ARGS)
{
	Name name = palloc(sizeof(NameData));

	*name = idgen_tag_sequence_name(TextDatumGetCString(PG_GETARG_DATUM(0)));
	PG_RETURN_NAME(name);
}
