/*
 * names.c
 *		Names as people type them, with stray spaces or in another letter case.
 */
#include "postgres/base/base.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

char *
idgen_trimmed(const char *name)
{
	size_t length;

	while (scanner_isspace(*name))
		name++;
	for (length = strlen(name); length > 0 && scanner_isspace(name[length - 1]);)
		length--;
	return pnstrdup(name, length);
}

char *
idgen_find_lookalike(Oid table_id, const char *name)
{
	Relation table = table_open(table_id, AccessShareLock);
	SysScanDesc scan = systable_beginscan(table, InvalidOid, false, SnapshotSelf, 0, NULL);
	char *wanted = idgen_trimmed(name);
	char *found = NULL;
	HeapTuple row;

	while (found == NULL && (row = systable_getnext(scan)) != NULL)
	{
		bool null;
		char *other =
			TextDatumGetCString(idgen_column_value(row, 1, RelationGetDescr(table), &null));

		if (strcmp(other, name) != 0 && pg_strcasecmp(idgen_trimmed(other), wanted) == 0)
			found = other;
	}
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	return found;
}
