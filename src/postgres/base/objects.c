/*
 * objects.c
 *		The extension's private objects in this database.
 *
 * The library serves the SQL objects of its own release.  Those of an earlier one
 * get their column defaults served, since the server is restarted before ALTER
 * EXTENSION runs.  Those of a later one are refused.
 */
#include "postgres/base/base.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#define RELEASE_PARTS 3

static IdgenObjects objects;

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

/* Fails unless this library can serve them.  Returns the schema in which they were created. */
static Oid
check_version(void)
{
	Relation extensions = table_open(ExtensionRelationId, AccessShareLock);
	const char *installed = NULL;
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
		installed = TextDatumGetCString(idgen_column_value(row, Anum_pg_extension_extversion,
														   RelationGetDescr(extensions), &null));
	}
	systable_endscan(scan);
	table_close(extensions, AccessShareLock);

	if (installed == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("extension \"idgen\" is not installed in this database"),
				errhint("Run CREATE EXTENSION idgen."));
	if (release_number(installed) > release_number(IDGEN_VERSION))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("idgen's library is version %s, but its SQL objects are version %s",
					   IDGEN_VERSION, installed),
				errhint("Install the newer library, and restart the server."));
	objects.is_updated = strcmp(installed, IDGEN_VERSION) == 0;
	return schema;
}

static uint64 changes = 1;

static void
on_relation_change(Datum argument, Oid relation)
{
	if (relation == InvalidOid || relation == objects.tags || objects.version != changes)
		changes++;
}

static Oid
find_relation(const char *name)
{
	Oid relation = get_relname_relid(name, objects.schema);

	if (!OidIsValid(relation))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("relation \"%s.%s\" is missing", IDGEN_SCHEMA, name),
				errhint("If it was renamed or moved, put it back."));
	return relation;
}

Oid
idgen_relation_owner(Oid relation)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));
	Oid owner;

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for relation %u", relation);
	owner = ((Form_pg_class) GETSTRUCT(row))->relowner;
	ReleaseSysCache(row);
	return owner;
}

const IdgenObjects *
idgen_objects(void)
{
	static bool listening;

	if (!listening)
	{
		CacheRegisterRelcacheCallback(on_relation_change, 0);
		listening = true;
	}

	/* One pass only: a change during it leaves the version behind, so the next call looks again. */
	if (objects.version != changes)
	{
		uint64 version = changes;

		objects.api_schema = check_version();
		objects.schema = get_namespace_oid(IDGEN_SCHEMA, false);
		objects.tags = find_relation("tag");
		objects.tags_index = find_relation("tag_pkey");
		objects.mark = find_relation("snowflake_mark");
		objects.mark_layout = find_relation("snowflake_layout");
		objects.owner = idgen_relation_owner(objects.tags);
		objects.version = version;
	}
	return &objects;
}

void
idgen_require_update(void)
{
	if (!idgen_objects()->is_updated)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("idgen's SQL objects in this database are older than its library"),
				errhint("Have a superuser run ALTER EXTENSION idgen UPDATE."));
}

uint64
idgen_execute_as_owner(const char *sql, int count, Oid *types, Datum *values)
{
	Oid owner = idgen_objects()->owner;
	bool was_creating_extension = creating_extension;
	char *nulls = palloc0(count + 1);
	int level = NewGUCNestLevel();
	uint64 rows;
	int security;
	Oid user;

	for (int i = 0; i < count; i++)
		nulls[i] = types[i] == TEXTOID && values[i] == 0 ? 'n' : ' ';

	/* An error undoes these two by itself. */
	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(owner, security | SECURITY_LOCAL_USERID_CHANGE);
	set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);

	/* A tag's sequence that became a member of another extension would be left out of dumps. */
	creating_extension = false;
	PG_TRY();
	{
		SPI_connect();
		if (SPI_execute_with_args(sql, count, types, values, nulls, false, 0) < 0)
			elog(ERROR, "could not run \"%s\"", sql);
	}
	PG_FINALLY();
	{
		creating_extension = was_creating_extension;
	}
	PG_END_TRY();
	rows = SPI_processed;
	SPI_finish();

	AtEOXact_GUC(true, level);
	SetUserIdAndSecContext(user, security);
	idgen_span_end();
	return rows;
}
