/*
 * catalog.c
 *		The extension's private objects in this database.
 */
#include "postgres/catalog.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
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

#include "postgres/scope.h"

static IdgenCatalog catalog;
static uint64 changes = 1;

static void
on_relation_change(Datum argument, Oid relation)
{
	if (relation == InvalidOid || relation == catalog.tags || catalog.version != changes)
		changes++;
}

/* Returns the extension's schema. */
static Oid
check_installed_version(void)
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
		installed = TextDatumGetCString(
			heap_getattr(row, Anum_pg_extension_extversion, RelationGetDescr(extensions), &null));
	}
	systable_endscan(scan);
	table_close(extensions, AccessShareLock);

	if (installed == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("extension \"idgen\" is not installed in this database"),
				errhint("Run CREATE EXTENSION idgen."));
	if (strcmp(installed, IDGEN_VERSION) != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("idgen's library is version %s, but its SQL objects are version %s",
					   IDGEN_VERSION, installed),
				errhint("Run ALTER EXTENSION idgen UPDATE if the library is newer. Otherwise "
						"install the newer library and reconnect, or restart if it is preloaded."));
	return schema;
}

static Oid
find_relation(const char *name)
{
	Oid relation = get_relname_relid(name, catalog.schema);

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

const IdgenCatalog *
idgen_catalog(void)
{
	static bool listening;

	if (!listening)
	{
		CacheRegisterRelcacheCallback(on_relation_change, 0);
		listening = true;
	}
	while (catalog.version != changes)
	{
		uint64 version = changes;

		catalog.api_schema = check_installed_version();
		catalog.schema = get_namespace_oid(IDGEN_SCHEMA, false);
		catalog.tags = find_relation("tag");
		catalog.tags_index = find_relation("tag_pkey");
		catalog.mark = find_relation("snowflake_mark");
		catalog.mark_layout = find_relation("snowflake_layout");
		catalog.owner = idgen_relation_owner(catalog.tags);
		catalog.version = version;
	}
	return &catalog;
}

uint64
idgen_catalog_execute(const char *sql, int count, Oid *types, Datum *values)
{
	Oid owner = idgen_catalog()->owner;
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
	idgen_scope_end();
	return rows;
}
