/*
 * tagtable.c
 *		What must follow a change to the table of tags, even one by a restore or a subscription.
 */
#include "postgres/base/compat.h"

#include "access/htup_details.h"
#include "catalog/dependency.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "commands/tablecmds.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/rel.h"

#include "postgres/counter/counter.h"

/*
 * What OWNED BY does, without a lock for each of perhaps very many tags.  A
 * dump leaves it out, and DROP EXTENSION needs it.  pg_upgrade keeps it, but
 * only if the two have one owner.
 */
static void
attach_sequence(Relation table, Oid sequence)
{
	ObjectAddress dependent;
	ObjectAddress column;

	if (idgen_relation_owner(sequence) != table->rd_rel->relowner)
		ATExecChangeOwner(sequence, table->rd_rel->relowner, true, AccessExclusiveLock);
	ObjectAddressSet(dependent, RelationRelationId, sequence);
	ObjectAddressSubSet(column, RelationRelationId, RelationGetRelid(table), 1);
	deleteDependencyRecordsForClass(RelationRelationId, sequence, RelationRelationId,
									DEPENDENCY_AUTO);
	recordDependencyOn(&dependent, &column, DEPENDENCY_AUTO);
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
		Datum name =
			heap_getattr(trigger->tg_trigtuple, 1, RelationGetDescr(trigger->tg_relation), &null);
		Oid sequence = idgen_tag_find_sequence(TextDatumGetCString(name));

		if (OidIsValid(sequence))
			attach_sequence(trigger->tg_relation, sequence);

		if (!is_own_insert() && idgen_objects()->is_updated)
			idgen_execute_as_owner("SELECT idgen_private.receive_tag($1, $2)", 2,
								   (Oid[]){TEXTOID, REGROLEOID},
								   (Datum[]){name, ObjectIdGetDatum(GetUserId())});
	}
	CacheInvalidateRelcache(trigger->tg_relation);
	return PointerGetDatum(NULL);
}

PG_FUNCTION_INFO_V1(idgen_pg_sequence_name);
Datum
idgen_pg_sequence_name(PG_FUNCTION_ARGS)
{
	Name name = palloc(sizeof(NameData));

	*name = idgen_tag_sequence_name(TextDatumGetCString(PG_GETARG_DATUM(0)));
	PG_RETURN_NAME(name);
}
