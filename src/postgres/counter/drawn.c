/*
 * drawn.c
 *		The sequences that queries have passed to idgen_nextval.
 *
 * Nothing else in the catalogs may say that such a sequence is idgen's, and a copy
 * must jump it before a plain nextval or an ALTER hides that it has to.  Rows hold
 * names, which mean the same in a restored dump and on a logical subscriber.  A row
 * that is rolled back, or outdated by a rename, is written again by the next reservation.
 */
#include "postgres/counter/jump.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "postgres/counter/served.h"

typedef struct Row
{
	NameData schema;
	NameData sequence;
} Row;

/* NULL under an earlier release's SQL objects. */
static Relation
open_rows(LOCKMODE mode)
{
	Oid table = get_relname_relid("drawn", idgen_objects()->schema);

	return OidIsValid(table) ? table_open(table, mode) : NULL;
}

static bool
has_row(Relation table, const Row *row)
{
	ScanKeyData keys[2];
	SysScanDesc scan;
	bool found;

	ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_NAMEEQ, NameGetDatum(&row->schema));
	ScanKeyInit(&keys[1], 2, BTEqualStrategyNumber, F_NAMEEQ, NameGetDatum(&row->sequence));
	scan = systable_beginscan(table, get_relname_relid("drawn_names", idgen_objects()->schema),
							  true, SnapshotSelf, lengthof(keys), keys);
	found = systable_getnext(scan) != NULL;
	systable_endscan(scan);
	return found;
}

/* The index is not unique, so this waits for no other transaction. */
void
idgen_note_drawn(Oid sequence)
{
	Relation table = idgen_is_served(sequence) ? NULL : open_rows(RowExclusiveLock);
	Row row;

	if (table == NULL)
		return;
	namestrcpy(&row.schema, get_namespace_name(get_rel_namespace(sequence)));
	namestrcpy(&row.sequence, get_rel_name(sequence));
	if (!has_row(table, &row))
		CatalogTupleInsert(table, heap_form_tuple(RelationGetDescr(table),
												  (Datum[]){NameGetDatum(&row.schema),
															NameGetDatum(&row.sequence)},
												  (bool[2]){0}));
	table_close(table, RowExclusiveLock);
}

List *
idgen_drawn_sequences(void)
{
	Relation table = open_rows(AccessShareLock);
	List *sequences = NIL;
	SysScanDesc scan;
	HeapTuple tuple;

	if (table == NULL)
		return NIL;
	scan = systable_beginscan(table, InvalidOid, false, SnapshotSelf, 0, NULL);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		const Row *row = (Row *) GETSTRUCT(tuple);
		Oid sequence = get_relname_relid(NameStr(row->sequence),
										 get_namespace_oid(NameStr(row->schema), true));

		if (OidIsValid(sequence) && idgen_ordinary_is_batched(sequence))
			sequences = lappend_oid(sequences, sequence);
	}
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	return sequences;
}
