/*
 * served.c
 *		Which ordinary sequences this database has idgen serve.
 *
 * A sequence's own row decides.  Without one its schema's row does, unless the
 * sequence belongs to an extension.  Rows hold names, which mean the same in a
 * restored dump and on a logical subscriber.
 */
#include "postgres/counter/served.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_sequence.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "postgres/counter/counter.h"

enum
{
	COLUMN_SCHEMA = 1,
	COLUMN_SEQUENCE
};

/* NULL if the extension is absent or older. */
static Relation
open_rows(void)
{
	Oid schema = get_namespace_oid(IDGEN_SCHEMA, true);
	Oid table = OidIsValid(schema) ? get_relname_relid("served", schema) : InvalidOid;

	if (!OidIsValid(table) || !OidIsValid(getExtensionOfObject(RelationRelationId, table)))
		return NULL;
	return try_relation_open(table, AccessShareLock);
}

/* As in a catalog, the columns have fixed widths and are never null. */
static IdgenServedRow
unpack(HeapTuple row)
{
	Assert(!HeapTupleHasNulls(row));
	return *(IdgenServedRow *) GETSTRUCT(row);
}

List *
idgen_served_rows(void)
{
	Relation table = open_rows();
	List *rows = NIL;
	SysScanDesc scan;
	HeapTuple row;

	if (table == NULL)
		return NIL;
	scan = systable_beginscan(table, InvalidOid, false, SnapshotSelf, 0, NULL);
	while ((row = systable_getnext(scan)) != NULL)
	{
		IdgenServedRow *copy = palloc(sizeof(IdgenServedRow));

		*copy = unpack(row);
		rows = lappend(rows, copy);
	}
	systable_endscan(scan);
	relation_close(table, AccessShareLock);
	return rows;
}

/* False if there is no such row. */
static bool
find_row(Relation table, const char *schema, const char *sequence, bool *is_served)
{
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&keys[0], COLUMN_SCHEMA, BTEqualStrategyNumber, F_NAMEEQ, CStringGetDatum(schema));
	ScanKeyInit(&keys[1], COLUMN_SEQUENCE, BTEqualStrategyNumber, F_NAMEEQ,
				CStringGetDatum(sequence));
	scan = systable_beginscan(table, get_relname_relid("served_pkey", RelationGetNamespace(table)),
							  true, SnapshotSelf, lengthof(keys), keys);
	row = systable_getnext(scan);
	if (row != NULL)
		*is_served = unpack(row).is_served;
	systable_endscan(scan);
	return row != NULL;
}

static bool
is_served_by(Relation table, Oid sequence)
{
	const char *name = get_rel_name(sequence);
	const char *schema = get_namespace_name(get_rel_namespace(sequence));
	bool is_served = false;

	if (name == NULL || schema == NULL)
		return false;
	if (!find_row(table, schema, name, &is_served) && find_row(table, schema, "", &is_served))
		is_served = is_served && !OidIsValid(getExtensionOfObject(RelationRelationId, sequence));
	return is_served && idgen_ordinary_is_batched(sequence) && !idgen_is_stand_in(sequence);
}

bool
idgen_is_served(Oid sequence)
{
	Relation table = open_rows();
	bool is_served;

	if (table == NULL)
		return false;
	is_served = is_served_by(table, sequence);
	relation_close(table, AccessShareLock);
	return is_served;
}

List *
idgen_served_sequences(void)
{
	List *sequences = NIL;
	Relation table = idgen_served_rows() == NIL ? NULL : open_rows();
	Relation catalog;
	SysScanDesc scan;
	HeapTuple row;

	if (table == NULL)
		return NIL;
	catalog = table_open(SequenceRelationId, AccessShareLock);
	scan = systable_beginscan(catalog, SequenceRelidIndexId, true, NULL, 0, NULL);
	while ((row = systable_getnext(scan)) != NULL)
	{
		Oid sequence = ((Form_pg_sequence) GETSTRUCT(row))->seqrelid;

		if (is_served_by(table, sequence))
			sequences = lappend_oid(sequences, sequence);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	relation_close(table, AccessShareLock);
	list_sort(sequences, list_oid_cmp);
	return sequences;
}

bool
idgen_is_stand_in(Oid sequence)
{
	HeapTuple row = SearchSysCache1(SEQRELID, ObjectIdGetDatum(sequence));
	bool is_stand_in;

	if (!HeapTupleIsValid(row))
		return false;
	is_stand_in = ((Form_pg_sequence) GETSTRUCT(row))->seqincrement == PG_INT64_MAX;
	ReleaseSysCache(row);
	return is_stand_in;
}
