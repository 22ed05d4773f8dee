/*
 * version.c
 *		Whether this library can serve the SQL objects that are installed in this database.
 *
 * It serves those of every earlier release, since a package is replaced before
 * ALTER EXTENSION runs.  It serves those of a later release if they say that
 * they need nothing newer, since sessions keep their library over an update.
 */
#include "postgres/session/version.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_proc.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "postgres/session/objects.h"

#define RELEASE_PARTS 3

/* A release as one number that sorts as releases do.  Text that is none is newer than any. */
static int64
release_number(const char *text)
{
	int64 number = 0;

	for (int part = 0; part < RELEASE_PARTS; part++)
	{
		char *end;
		long value = strtol(text, &end, 10);

		if (end == text || value < 0 || value > PG_UINT16_MAX)
			return PG_INT64_MAX;
		number = number << 16 | value;
		text = end + (*end == '.');
	}
	return number;
}

/* The release in the body of idgen_private.library_needed(), or NULL. */
static char *
library_needed(void)
{
	HeapTuple row = SearchSysCache3(PROCNAMEARGSNSP, CStringGetDatum("library_needed"),
									PointerGetDatum(buildoidvector(NULL, 0)),
									ObjectIdGetDatum(get_namespace_oid(IDGEN_SCHEMA, false)));
	char *quote;
	bool null;

	if (!HeapTupleIsValid(row))
		return NULL;
	quote = strchr(
		TextDatumGetCString(SysCacheGetAttr(PROCNAMEARGSNSP, row, Anum_pg_proc_prosrc, &null)),
		'\'');
	ReleaseSysCache(row);
	return quote ? pnstrdup(quote + 1, strcspn(quote + 1, "'")) : NULL;
}

Oid
idgen_version_check(void)
{
	Relation extensions = table_open(ExtensionRelationId, AccessShareLock);
	const char *installed = NULL;
	const char *needed;
	Oid schema = InvalidOid;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;
	bool null;

	ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
				CStringGetDatum("idgen"));
	scan = systable_beginscan(extensions, ExtensionNameIndexId, true, NULL, 1, &key);
	row = systable_getnext(scan);
	if (HeapTupleIsValid(row))
	{
		schema = ((Form_pg_extension) GETSTRUCT(row))->extnamespace;
		installed = TextDatumGetCString(
			heap_getattr(row, Anum_pg_extension_extversion, RelationGetDescr(extensions), &null));
	}
	systable_endscan(scan);
	table_close(extensions, AccessShareLock);

	if (installed == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("extension \"idgen\" is not installed in this database"),
				errhint("Run CREATE EXTENSION idgen."));
	if (release_number(installed) <= release_number(IDGEN_VERSION))
		return schema;

	needed = library_needed();
	if (needed == NULL || release_number(needed) > release_number(IDGEN_VERSION))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("idgen's library is version %s, but its SQL objects of version %s need "
					   "version %s",
					   IDGEN_VERSION, installed, needed ? needed : installed),
				errhint("Install the newer library and reconnect, or restart if it is preloaded."));
	return schema;
}
