/*
 * tag.c
 *		Finding a tag: its sequence, its settings and its entry in shared memory.
 *
 * Whoever changes a tag's settings holds a lock on its sequence that conflicts
 * with a draw's, and invalidates the table of tags.  So settings that are read
 * under the lock, with no regard to the snapshot, hold until the transaction
 * ends.  Commit callbacks could not do that: they miss COMMIT PREPARED.
 */
#include "postgres/counter/counter.h"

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
#include "utils/syscache.h"

#include "postgres/citus/citus.h"

#define FIRST_BUCKETS 16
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

/*
 * The tags that this session has met, in a chained hash table.  PostgreSQL's simplehash
 * is left damaged by an allocation that fails, and its dynahash is too slow for each row.
 */
static MemoryContext tags_context;
static IdgenCounter **buckets;
static uint32 bucket_count; /* a power of two */
static uint32 tag_count;
static IdgenCounter *last_recalled;

static void
report_denied(const IdgenCounter *tag)
{
	ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied for tag \"%s\"", tag->name),
			errhint("The database's owner can run SELECT idgen_grant_segment(%s, %s);",
					quote_literal_cstr(tag->name),
					quote_literal_cstr(GetUserNameFromId(GetUserId(), false))));
}

static char *
describe(const IdgenCounter *tag)
{
	return psprintf("tag \"%s\"", tag->name);
}

static bool
is_current(IdgenCounter *tag, bool reread)
{
	IdgenStored stored = idgen_stored_in(&tag->page);

	if (stored.limit == PG_INT64_MAX && !tag->page.is_called)
		idgen_tag_report_unrestored(tag->name);
	return idgen_segment_is_current(&tag->entry->segment, &tag->rules, &stored);
}

/* A tag's page holds its limit as it is. */
static bool
read_limit(IdgenCounter *tag, const IdgenPage *page, IdgenStored *stored)
{
	return true;
}

static int64
prepare_write(IdgenCounter *tag, int64 limit)
{
	return limit;
}

static int64
version_of(const IdgenPage *page)
{
	return idgen_stored_in(page).version;
}

static IdgenPosition
position_of(const IdgenCounter *tag, const IdgenPage *page, int64 margin)
{
	return (IdgenPosition){page->value, idgen_jump_rules(&tag->rules, margin)};
}

static const IdgenCounterKind tag_kind = {ACL_USAGE,  report_denied, describe,   is_current,
										  read_limit, prepare_write, version_of, position_of};

static IdgenCounter *
new_tag(MemoryContext context, const char *name)
{
	size_t length = strlen(name);
	IdgenCounter *tag = MemoryContextAllocZero(context, sizeof(IdgenCounter) + length + 1);

	tag->kind = &tag_kind;
	tag->name_length = length;
	memcpy(tag->name, name, length + 1);
	return tag;
}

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
take_settings(IdgenCounter *tag, HeapTuple row, TupleDesc columns, MemoryContext context)
{
	Datum values[COLUMNS];
	bool nulls[COLUMNS];
	char *shared_as = NULL;

	for (int i = 0; i < COLUMNS; i++)
		values[i] = idgen_column_value(row, i + 1, columns, &nulls[i]);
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
read_row(const char *name, IdgenCounter *tag)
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
		char *name = TextDatumGetCString(
			idgen_column_value(row, COLUMN_TAG + 1, RelationGetDescr(table), &null));
		IdgenCounter *tag = new_tag(CurrentMemoryContext, name);

		take_settings(tag, row, RelationGetDescr(table), CurrentMemoryContext);
		tag->sequence = idgen_tag_find_sequence(name);
		if (OidIsValid(tag->sequence))
			tags = lappend(tags, tag);
	}
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	return tags;
}

static IdgenCounter **
bucket_of(const char *name, size_t length)
{
	return &buckets[hash_bytes((const unsigned char *) name, (int) length) & (bucket_count - 1)];
}

static bool
has_name(const IdgenCounter *tag, const char *name, size_t length)
{
	return tag->name_length == length && memcmp(tag->name, name, length) == 0;
}

IdgenCounter *
idgen_tag_recall(const char *name, size_t length)
{
	IdgenCounter *tag = last_recalled;

	if (tag != NULL && has_name(tag, name, length))
		return tag;
	tag = tag_count > 0 ? *bucket_of(name, length) : NULL;
	while (tag != NULL && !has_name(tag, name, length))
		tag = tag->next;
	return last_recalled = tag;
}

static void
link_tag(IdgenCounter *tag)
{
	IdgenCounter **bucket = bucket_of(tag->name, tag->name_length);

	tag->next = *bucket;
	*bucket = tag;
}

/* Frees the tag, and so ends the span, in which call sites may point to it. */
static void
forget(IdgenCounter *tag)
{
	IdgenCounter **link = bucket_of(tag->name, tag->name_length);

	while (*link != tag)
		link = &(*link)->next;
	*link = tag->next;
	tag_count--;
	last_recalled = NULL;
	idgen_span_end();
	if (tag->shared_as != NULL)
		pfree(tag->shared_as);
	pfree(tag);
}

/* Nothing tells us which tags other sessions drop, so we look whenever the table is full. */
static void
make_room(void)
{
	IdgenCounter **old = buckets;
	uint32 old_count = bucket_count;

	for (uint32 i = 0; i < old_count; i++)
		for (IdgenCounter *tag = old[i], *next; tag != NULL; tag = next)
		{
			next = tag->next;
			if (!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(tag->sequence)))
				forget(tag);
		}
	if (tag_count < old_count / 2)
		return;

	if (tags_context == NULL)
		tags_context =
			AllocSetContextCreate(TopMemoryContext, "idgen tags", ALLOCSET_DEFAULT_SIZES);
	buckets = MemoryContextAllocZero(tags_context,
									 Max(old_count * 2, FIRST_BUCKETS) * sizeof(IdgenCounter *));
	bucket_count = Max(old_count * 2, FIRST_BUCKETS);
	for (uint32 i = 0; i < old_count; i++)
		for (IdgenCounter *tag = old[i], *next; tag != NULL; tag = next)
		{
			next = tag->next;
			link_tag(tag);
		}
	if (old != NULL)
		pfree(old);
}

/* Finds a tag among those that the session has met, or adds it with nothing but its names. */
static IdgenCounter *
remember(const char *name)
{
	IdgenCounter *tag = idgen_tag_recall(name, strlen(name));

	if (tag == NULL)
	{
		NameData sequence_name = idgen_tag_sequence_name(name);

		if (tag_count == bucket_count)
			make_room();
		tag = new_tag(tags_context, name);
		tag->sequence_name = sequence_name;
		link_tag(tag);
		tag_count++;
	}
	return tag;
}

/* Locks the sequence that has the name once the lock is had.  InvalidOid if none, or busy. */
static Oid
lock_sequence(const IdgenCounter *tag, LOCKMODE mode, bool give_way)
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
	IdgenCounter *tag = remember(name);
	Oid sequence = lock_sequence(tag, mode, false);

	forget(tag);
	return sequence;
}

static IdgenCounter *
open_tag(const char *name, LOCKMODE mode, bool give_way)
{
	IdgenCounter *tag = remember(name);
	uint64 changes;
	uint64 version;
	Oid sequence;

	(void) idgen_span();
	changes = idgen_relation_changes;
	sequence = lock_sequence(tag, mode, give_way);
	version = idgen_objects()->version;

	/* After a change to any relation, the page that a draw saw may be of another file. */
	if (tag->relation_changes != idgen_relation_changes)
		tag->page.lsn = InvalidXLogRecPtr;
	if (OidIsValid(sequence) && sequence == tag->sequence && version == tag->objects_version)
	{
		tag->relation_changes = changes;
		return tag;
	}

	/* A tag that was dropped and created again is another tag. */
	if (sequence != tag->sequence)
		tag->discards = 0;
	if (!OidIsValid(sequence) || !read_row(name, tag))
	{
		forget(tag);
		return NULL;
	}
	tag->sequence = sequence;
	tag->objects_version = version;
	tag->relation_changes = changes;
	return tag;
}

IdgenCounter *
idgen_tag_open(const char *name, LOCKMODE mode)
{
	IdgenCounter *tag = open_tag(name, mode, false);

	for (int tries = 0; (tag == NULL || idgen_citus_is_stale(tag->shared_as)) &&
						idgen_citus_fetch("tag", name, tries);
		 tries++)
		tag = open_tag(name, mode, false);
	if (tag == NULL)
		idgen_tag_report_missing(name);
	return tag;
}

IdgenCounter *
idgen_tag_try_open(const char *name)
{
	return open_tag(name, RowExclusiveLock, true);
}
