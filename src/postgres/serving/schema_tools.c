/*
 * schema_tools.c
 *		Letting tools that drop whatever they do not know finish their work.
 *
 * An ORM's schema push drops every table, view or schema that its model lacks,
 * ours too.  PostgreSQL refuses that for an extension's objects, and the push
 * stops halfway.  So these are taken out of such a statement before it runs.
 */
#include "postgres/serving/serving.h"

#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "commands/event_trigger.h"
#include "commands/extension.h"
#include "utils/lsyscache.h"

/* A tag's sequence is no member.  Tools add CASCADE, so without that it may be dropped on purpose.
 */
static bool
is_ours(const DropStmt *drop, Node *name)
{
	bool is_schema = drop->removeType == OBJECT_SCHEMA;
	Oid object = is_schema
					 ? get_namespace_oid(strVal(name), true)
					 : RangeVarGetRelid(makeRangeVarFromNameList((List *) name), NoLock, true);

	if (!OidIsValid(object))
		return false;
	if (drop->removeType == OBJECT_SEQUENCE && drop->behavior == DROP_CASCADE &&
		get_rel_namespace(object) == get_namespace_oid(IDGEN_SCHEMA, false))
		return true;
	return getExtensionOfObject(is_schema ? NamespaceRelationId : RelationRelationId, object) ==
		   get_extension_oid("idgen", false);
}

/* The event trigger before DROP TABLE, VIEW, SEQUENCE and SCHEMA.  It gets the statement's own
 * copy. */
PG_FUNCTION_INFO_V1(idgen_pg_spare_own_objects);
Datum
idgen_pg_spare_own_objects(PG_FUNCTION_ARGS)
{
	DropStmt *drop;
	ListCell *cell;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("not called as an event trigger"));
	drop = (DropStmt *) ((EventTriggerData *) fcinfo->context)->parsetree;
	if (creating_extension || !IsA(drop, DropStmt) || drop->concurrent)
		PG_RETURN_VOID();
	foreach (cell, drop->objects)
		if (is_ours(drop, lfirst(cell)))
		{
			ereport(WARNING, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
					errmsg("\"%s\" belongs to extension \"idgen\", and is not dropped",
						   drop->removeType == OBJECT_SCHEMA ? strVal(lfirst(cell))
															 : NameListToString(lfirst(cell))),
					errhint("To remove idgen, use DROP EXTENSION."));
			drop->objects = foreach_delete_current(drop->objects, cell);
		}
	PG_RETURN_VOID();
}
