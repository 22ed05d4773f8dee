/*
 * missing.c
 *		The error for a tag that lacks its row, its sequence or both.
 */
#include "postgres/session/tag.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "postgres/session/objects.h"

static char *
trimmed(const char *name)
{
	size_t length;

	while (scanner_isspace(*name))
		name++;
	for (length = strlen(name); length > 0 && scanner_isspace(name[length - 1]);)
		length--;
	return pnstrdup(name, length);
}

/* A tag that differs from this name only in letter case or surrounding spaces, or NULL. */
static char *
find_lookalike(const char *name)
{
	Relation table = table_open(idgen_objects()->tags, AccessShareLock);
	SysScanDesc scan = systable_beginscan(table, InvalidOid, false, SnapshotSelf, 0, NULL);
	char *wanted = trimmed(name);
	char *found = NULL;
	HeapTuple row;

	while (found == NULL && (row = systable_getnext(scan)) != NULL)
	{
		bool null;
		char *other = TextDatumGetCString(heap_getattr(row, 1, RelationGetDescr(table), &null));

		if (strcmp(other, name) != 0 && pg_strcasecmp(trimmed(other), wanted) == 0)
			found = other;
	}
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	return found;
}

void
idgen_tag_report_missing(const char *name)
{
	bool has_row = idgen_tag_has_row(name);
	char *literal = quote_literal_cstr(name);
	char *lookalike;
	bool has_sequence;

	AcceptInvalidationMessages();
	has_sequence = OidIsValid(idgen_tag_find_sequence(name));
	if (has_row && !has_sequence)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the sequence of tag \"%s\" is missing", name),
				errdetail("Without it, nothing tells which IDs have been issued."),
				errhint("Restore it, or run idgen_import_state() with the origin's state. Failing "
						"that, run SELECT idgen_drop_segment(%s) and create the tag with a start "
						"above every ID in use.",
						literal));
	if (has_sequence && !has_row)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("tag \"%s\" has a sequence but no settings", name),
				errdetail("A restore of the schema without the data leaves it so."),
				errhint("Restore the data of %s.tag. Failing that, run SELECT "
						"idgen_drop_segment(%s) and create the tag with a start above every ID in "
						"use.",
						IDGEN_SCHEMA, literal));
	lookalike = find_lookalike(name);
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("tag \"%s\" does not exist", name),
			lookalike ? errdetail("Tag \"%s\" does, but letter case and spaces count.", lookalike)
					  : 0,
			errhint("Create it with SELECT idgen_create_segment(%s);", literal));
}
