/*
 * masking.c
 *		SQL functions that mask and unmask IDs with a stored key.
 *
 * The key is read from its table directly, without a check of privileges: a
 * role that was given EXECUTE may use a secret that it may not see.
 */
#include "postgres/base/compat.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "access/xact.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "core/mask.h"
#include "postgres/base/base.h"
#include "postgres/citus/citus.h"

#define MAX_NAME_CHARS 128

/* The columns of idgen_private.mask_key. */
enum
{
	KEY_NAME,
	KEY_SECRET,
	KEY_BITS,
	KEY_DIGITS,
	KEY_COLUMNS
};

/* The key that a call site used last. */
typedef struct KeyCache
{
	IdgenMask mask;
	text *name;        /* NULL unless the mask is prepared */
	CommandId command; /* PL/pgSQL keeps a call site while its transaction replaces keys */
	MemoryContextCallback on_reset;
} KeyCache;

PG_FUNCTION_INFO_V1(idgen_pg_mask);
PG_FUNCTION_INFO_V1(idgen_pg_unmask);
PG_FUNCTION_INFO_V1(idgen_pg_random_secret);

/* Returns NULL, or what is wrong with the row. */
static const char *
prepare_from_row(IdgenMask *mask, HeapTuple row, TupleDesc columns)
{
	Datum values[KEY_COLUMNS];
	bool nulls[KEY_COLUMNS];
	bytea *secret;

	if (columns->natts != KEY_COLUMNS)
		return "its table has been altered";
	heap_deform_tuple(row, columns, values, nulls);
	secret = DatumGetByteaPP(values[KEY_SECRET]);
	return idgen_mask_prepare(mask, (unsigned char *) VARDATA_ANY(secret),
							  VARSIZE_ANY_EXHDR(secret), nulls[KEY_BITS] ? 10 : 2,
							  DatumGetInt32(values[nulls[KEY_BITS] ? KEY_DIGITS : KEY_BITS]));
}

/* PL/pgSQL checks a domain without a snapshot, after a COMMIT. */
static Snapshot
current_snapshot(void)
{
	return ActiveSnapshotSet() ? GetActiveSnapshot() : GetTransactionSnapshot();
}

static CommandId
current_command(void)
{
	return ActiveSnapshotSet() ? GetActiveSnapshot()->curcid : GetCurrentCommandId(false);
}

static void
load_key(IdgenMask *mask, text *name)
{
	Oid schema = idgen_objects()->schema;
	Relation table = table_open(get_relname_relid("mask_key", schema), AccessShareLock);
	Oid index = get_relname_relid("mask_key_pkey", schema);
	Snapshot snapshot = RegisterSnapshot(current_snapshot());
	Snapshot first = idgen_citus_renew_mirrors() ? SnapshotSelf : snapshot;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;
	const char *problem;

	ScanKeyInit(&key, KEY_NAME + 1, BTEqualStrategyNumber, F_TEXTEQ, PointerGetDatum(name));
	scan = systable_beginscan(table, index, true, first, 1, &key);
	row = systable_getnext(scan);

	/* A Citus worker's mirror of the key is newer than the snapshot. */
	for (int tries = 0; row == NULL && idgen_citus_fetch("mask key", text_to_cstring(name), tries);
		 tries++)
	{
		systable_endscan(scan);
		scan = systable_beginscan(table, index, true, SnapshotSelf, 1, &key);
		row = systable_getnext(scan);
	}
	if (row == NULL)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
						errmsg("mask key \"%.*s\" does not exist",
							   pg_mbcharcliplen(VARDATA_ANY(name), (int) VARSIZE_ANY_EXHDR(name),
												MAX_NAME_CHARS),
							   VARDATA_ANY(name)),
						errhint("Names are matched exactly. Create a new key with "
								"idgen_create_mask_key().")));
	errno = 0;
	problem = prepare_from_row(mask, row, RelationGetDescr(table));
	if (problem != NULL && errno == ENOMEM)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"),
				errdetail("OpenSSL could not set up a mask key."));
	if (problem != NULL)
		elog(ERROR, "could not use mask key \"%s\": %s", text_to_cstring(name), problem);
	systable_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(table, AccessShareLock);
}

static void
release_key(void *mask)
{
	idgen_mask_release(mask);
}

static const IdgenMask *
key_of(FmgrInfo *function, text *name)
{
	KeyCache *cache = function->fn_extra;

	if (cache == NULL)
	{
		cache = MemoryContextAllocZero(function->fn_mcxt, sizeof(KeyCache));
		cache->on_reset.func = release_key;
		cache->on_reset.arg = &cache->mask;
		MemoryContextRegisterResetCallback(function->fn_mcxt, &cache->on_reset);
		function->fn_extra = cache;
	}
	if (cache->name != NULL)
	{
		if (cache->command == current_command() && VARSIZE_ANY(cache->name) == VARSIZE_ANY(name) &&
			memcmp(cache->name, name, VARSIZE_ANY(name)) == 0)
			return &cache->mask;
		pfree(cache->name);
		cache->name = NULL;
	}
	idgen_mask_release(&cache->mask);
	load_key(&cache->mask, name);
	cache->command = current_command();
	cache->name = MemoryContextAlloc(function->fn_mcxt, VARSIZE_ANY(name));
	memcpy(cache->name, name, VARSIZE_ANY(name));
	return &cache->mask;
}

static Datum
permute(FunctionCallInfo fcinfo, bool (*direction)(const IdgenMask *, int64_t, int64_t *))
{
	int64 value = PG_GETARG_INT64(0);
	text *name = PG_GETARG_TEXT_PP(1);
	const IdgenMask *mask = key_of(fcinfo->flinfo, name);
	int64_t result;

	if (value < 0 || value > mask->max)
		ereport(ERROR, (errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
						errmsg("%lld is outside the domain of mask key \"%s\"", (long long) value,
							   text_to_cstring(name)),
						errdetail("The domain is 0 to %lld.", (long long) mask->max),
						errhint("Larger numbers need a key with more bits or digits.")));
	if (!direction(mask, value, &result))
		elog(ERROR, "OpenSSL could not encrypt a block");
	PG_RETURN_INT64(result);
}

Datum
idgen_pg_mask(PG_FUNCTION_ARGS)
{
	return permute(fcinfo, idgen_mask_encrypt);
}

Datum
idgen_pg_unmask(PG_FUNCTION_ARGS)
{
	return permute(fcinfo, idgen_mask_decrypt);
}

Datum
idgen_pg_random_secret(PG_FUNCTION_ARGS)
{
	char secret[32];

	if (!pg_strong_random(secret, sizeof(secret)))
		elog(ERROR, "could not generate random values");
	PG_RETURN_BYTEA_P(cstring_to_text_with_len(secret, sizeof(secret)));
}
