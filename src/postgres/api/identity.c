/*
 * identity.c
 *		Turning an identity column into one that merely owns its sequence.
 *
 * ALTER TABLE ... DROP IDENTITY drops the sequence.  A copy would have another
 * OID, so a session that was about to call nextval on it would fail, and views
 * and defaults that name it would be in the way.  This makes the same change to
 * the column, and leaves the sequence as a serial's.
 */
#include "postgres/base/compat.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_class.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "postgres/base/base.h"

static void
check_owner(Oid table)
{
	const char *name = get_rel_name(table);

	if (name == NULL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("%u is not a table", table),
				errhint("Name the table that holds the key."));
	if (!has_privs_of_role(GetUserId(), idgen_relation_owner(table)))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of table %s", name),
				errhint("idgen_adopt alters the table with its caller's rights."));
}

/* From PostgreSQL 17 on, a partition has its parent's identity and no sequence of its own. */
static void
release_sequence(Oid table, AttrNumber number)
{
	ListCell *cell;

	foreach (cell, getOwnedSequences(table))
	{
		ObjectAddress sequence;
		ObjectAddress column;
		Oid owner;
		int32 owner_column;

		if (!sequenceIsOwned(lfirst_oid(cell), DEPENDENCY_INTERNAL, &owner, &owner_column) ||
			owner_column != number)
			continue;
		ObjectAddressSet(sequence, RelationRelationId, lfirst_oid(cell));
		ObjectAddressSubSet(column, RelationRelationId, table, number);
		deleteDependencyRecordsForClass(RelationRelationId, sequence.objectId, RelationRelationId,
										DEPENDENCY_INTERNAL);
		recordDependencyOn(&sequence, &column, DEPENDENCY_AUTO);
	}
}

PG_FUNCTION_INFO_V1(idgen_pg_release_identity);
Datum
idgen_pg_release_identity(PG_FUNCTION_ARGS)
{
	Oid oid = PG_GETARG_OID(0);
	Relation table;
	HeapTuple row;

	/* Checked before the lock, so that a stranger cannot queue for it, and again under it. */
	PreventCommandIfReadOnly("idgen_adopt()");
	check_owner(oid);
	table = table_open(oid, AccessExclusiveLock);
	check_owner(oid);
	CheckTableNotInUse(table, "ALTER TABLE");

	row = SearchSysCacheCopyAttName(oid, NameStr(*PG_GETARG_NAME(1)));
	if (HeapTupleIsValid(row) && ((Form_pg_attribute) GETSTRUCT(row))->attidentity != '\0')
	{
		Form_pg_attribute column = (Form_pg_attribute) GETSTRUCT(row);
		Relation attributes = table_open(AttributeRelationId, RowExclusiveLock);

		column->attidentity = '\0';
		CatalogTupleUpdate(attributes, &row->t_self, row);
		table_close(attributes, RowExclusiveLock);
		release_sequence(oid, column->attnum);
		InvokeObjectPostAlterHook(RelationRelationId, oid, column->attnum);
		CommandCounterIncrement();
	}
	table_close(table, NoLock);
	PG_RETURN_VOID();
}
