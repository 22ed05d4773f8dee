/*
 * tag.c
 *		Finding a tag: its sequence, its settings and its entry in shared memory.
 *
 * Whoever changes a tag's settings holds a lock on its sequence that conflicts
 * with a draw's, and invalidates the table of tags.  So settings that are read
 * under the lock, with no regard to the snapshot, hold until the transaction
 * ends.  Commit callbacks could not do that: they miss COMMIT PREPARED.
 */
#include "postgres/session/tag.h"

#include <openssl/sha.h>

#include "access/detoast.h"
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "common/hashfn.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "postgres/session/objects.h"
#include "postgres/session/scope.h"
#include "postgres/session/tag_cache.h"
#include "postgres/stores/locks.h"

#define HASH_BYTES 16

/* The columns of idgen_private.tag. */
enum
{
	COLUMN_TAG,
	COLUMN_START,
	COLUMN_INCREMENT,
	COLUMN_STEP,
	COLUMN_MAX_STEP,
	COLUMN_PREFETCH,
	COLUMN_MAX_VALUE,
	COLUMN_SHARED_AS,
	COLUMNS
};

char *
idgen_name_argument(FunctionCallInfo fcinfo, int number, const char *what)
{
	char *name = NULL;

	if (PG_ARGISNULL(number))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("%s must not be null", what),
				errhint("Give a name of 1 to %d characters.", IDGEN_TAG_MAX_CHARS));
	if (toast_raw_datum_size(PG_GETARG_DATUM(number)) - VARHDRSZ < IDGEN_TAG_SIZE)
		name = TextDatumGetCString(PG_GETARG_DATUM(number));
	if (name == NULL || name[0] == '\0' || pg_mbstrlen(name) > IDGEN_TAG_MAX_CHARS)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s is %s", what, name && name[0] == '\0' ? "empty" : "too long"),
				errhint("Give a name of 1 to %d characters.", IDGEN_TAG_MAX_CHARS));
	return name;
}

/* From the tag alone, so that a data-only restore cannot give a tag another's counter. */
NameData
idgen_tag_sequence_name(const char *name)
{
	const char *utf8 = pg_server_to_any(name, (int) strlen(name), PG_UTF8);
	unsigned char hash[SHA256_DIGEST_LENGTH];
	NameData result = {"tag_"};
	SHA256_CTX state;

	/* The server's sha256() sets up OpenSSL's providers, which would slow each new connection. */
	SHA256_Init(&state);
	SHA256_Update(&state, utf8, strlen(utf8));
	SHA256_Final(hash, &state);
	hex_encode((const char *) hash, HASH_BYTES, result.data + strlen(result.data));
	return result;
}

Oid
idgen_tag_find_sequence(const char *name)
{
	NameData sequence_name = idgen_tag_sequence_name(name);

	return get_relname_relid(sequence_name.data, idgen_objects()->schema);
}

uint64
idgen_tag_counter_key(const char *shared_as)
{
	if (shared_as == NULL)
		return 0;
	return hash_bytes_extended((const unsigned char *) shared_as, (int) strlen(shared_as), 0) | 1;
}

static void
take_settings(IdgenTag *tag, HeapTuple row, TupleDesc columns, MemoryContext context)
{
	Datum values[COLUMNS];
	bool nulls[COLUMNS];
	char *shared_as = NULL;

	for (int i = 0; i < COLUMNS; i++)
		values[i] = heap_getattr(row, i + 1, columns, &nulls[i]);
	if (!nulls[COLUMN_SHARED_AS])
		shared_as = MemoryContextStrdup(context, TextDatumGetCString(values[COLUMN_SHARED_AS]));
	if (tag->shared_as != NULL)
		pfree(tag->shared_as);
	tag->shared_as = shared_as;
	tag->rules = (IdgenTagRules){.start = DatumGetInt64(values[COLUMN_START]),
								 .max_value = DatumGetInt64(values[COLUMN_MAX_VALUE]),
								 .increment = DatumGetInt32(values[COLUMN_INCREMENT]),
								 .step = DatumGetInt32(values[COLUMN_STEP]),
								 .max_step = DatumGetInt32(values[COLUMN_MAX_STEP]),
								 .prefetch = DatumGetFloat4(values[COLUMN_PREFETCH]),
								 .counter = idgen_tag_counter_key(shared_as)};
}

/* Fills in `tag` unless it is NULL. */
static bool
read_row(const char *name, IdgenTag *tag)
{
	Relation table = table_open(idgen_objects()->tags, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, COLUMN_TAG + 1, BTEqualStrategyNumber, F_TEXTEQ, CStringGetTextDatum(name));
	scan = systable_beginscan(table, idgen_objects()->tags_index, true, SnapshotSelf, 1, &key);
	row = systable_getnext(scan);
	if (row != NULL && tag != NULL)
		take_settings(tag, row, RelationGetDescr(table), TopMemoryContext);
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	return row != NULL;
}

bool
idgen_tag_has_row(const char *name)
{
	return read_row(name, NULL);
}

List *
idgen_tags_list(void)
{
	Relation table = table_open(idgen_objects()->tags, AccessShareLock);
	SysScanDesc scan = systable_beginscan(table, InvalidOid, false, SnapshotSelf, 0, NULL);
	List *tags = NIL;
	HeapTuple row;

	while ((row = systable_getnext(scan)) != NULL)
	{
		bool null;
		char *name =
			TextDatumGetCString(heap_getattr(row, COLUMN_TAG + 1, RelationGetDescr(table), &null));
		IdgenTag *tag = palloc0(offsetof(IdgenTag, name) + strlen(name) + 1);

		memcpy(tag->name, name, strlen(name) + 1);
		take_settings(tag, row, RelationGetDescr(table), CurrentMemoryContext);
		tag->sequence = idgen_tag_find_sequence(name);
		if (OidIsValid(tag->sequence))
			tags = lappend(tags, tag);
	}
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	return tags;
}

static IdgenTag *
remember(const char *name)
{
	IdgenTag *tag = idgen_tag_recall(name, strlen(name));

	if (tag == NULL)
	{
		NameData sequence_name = idgen_tag_sequence_name(name);

		tag = idgen_tag_cache_add(name);
		tag->sequence_name = sequence_name;
	}
	return tag;
}

/* InvalidOid if there is none, or if we give way. */
static Oid
lock_sequence(const IdgenTag *tag, LOCKMODE mode, bool give_way)
{
	Oid locked = InvalidOid;

	for (bool first = true;; first = false)
	{
		Oid sequence = get_relname_relid(tag->sequence_name.data, idgen_objects()->schema);

		if (!first && sequence == locked)
			return sequence;
		if (!OidIsValid(sequence))
			AcceptInvalidationMessages();
		else if (!idgen_sequence_lock(sequence, mode, give_way))
			return InvalidOid;
		locked = sequence;
	}
}

Oid
idgen_tag_lock_sequence(const char *name, LOCKMODE mode)
{
	IdgenTag *tag = remember(name);
	Oid sequence = lock_sequence(tag, mode, false);

	idgen_tag_cache_remove(tag);
	return sequence;
}

static IdgenTag *
open_tag(const char *name, LOCKMODE mode, bool give_way)
{
	IdgenTag *tag = remember(name);
	Oid sequence = lock_sequence(tag, mode, give_way);
	uint64 version = idgen_objects()->version;

	if (OidIsValid(sequence) && sequence == tag->sequence && version == tag->objects_version)
		return tag;

	/* A tag that was dropped and created again is another tag. */
	if (sequence != tag->sequence)
		tag->discards = 0;
	if (!OidIsValid(sequence) || !read_row(name, tag))
	{
		idgen_tag_cache_remove(tag);
		return NULL;
	}
	tag->sequence = sequence;
	tag->objects_version = version;
	return tag;
}

IdgenTag *
idgen_tag_open(const char *name, LOCKMODE mode)
{
	IdgenTag *tag = open_tag(name, mode, false);

	if (tag == NULL)
		idgen_tag_report_missing(name);
	return tag;
}

IdgenTag *
idgen_tag_try_open(const char *name)
{
	return open_tag(name, RowExclusiveLock, true);
}

IdgenEntry *
idgen_tag_entry(IdgenTag *tag)
{
	return idgen_entry_get(&tag->entry, tag->sequence, false);
}
