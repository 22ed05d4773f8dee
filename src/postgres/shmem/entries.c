/*
 * entries.c
 *		The shared memory behind each sequence: a tag's batches, or a database's mark.
 *
 * A chained hash table in a dynamic area, since the server's own cannot be
 * scanned in version 14.  Sessions remember what they find in it, so its one
 * lock and its fixed number of buckets are off the path of a draw.
 *
 * Nothing tells us of a rolled-back create, a dropped extension or a dropped
 * database, so each new entry pays for looking at a few old ones.
 */
#include "postgres/shmem/shmem.h"

#include "access/xlog.h"
#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#define BUCKETS 8192
#define SWEPT_PER_CREATE 4

typedef struct Table
{
	LWLock lock;
	bool has_area;
	dsa_handle area;
	int64 count;
	IdgenAtomic frees;
	IdgenAtomic sweep_from;
	dsa_pointer buckets[BUCKETS];
} Table;

static Table *table;
static dsa_area *area;

static void
attach(void)
{
	MemoryContext context;

	if (area != NULL)
		return;
	if (table == NULL)
		table = idgen_shmem_area(IDGEN_AREA_ENTRIES, sizeof(Table), NULL);

	context = MemoryContextSwitchTo(TopMemoryContext);
	LWLockAcquire(&table->lock, LW_EXCLUSIVE);
	if (table->has_area)
		area = dsa_attach(table->area);
	else
	{
		area = dsa_create(table->lock.tranche);
		dsa_pin(area);
		table->area = dsa_get_handle(area);
		table->has_area = true;
	}
	dsa_pin_mapping(area);
	LWLockRelease(&table->lock);
	MemoryContextSwitchTo(context);
}

static void
lock_table(LWLockMode mode)
{
	attach();
	LWLockAcquire(&table->lock, mode);
}

/* NULL at the end of a chain. */
static IdgenEntry *
at(dsa_pointer pointer)
{
	return dsa_get_address(area, pointer);
}

/* The link that leads to an entry, or the one at the end of its chain. */
static dsa_pointer *
find_link(Oid database, Oid sequence)
{
	dsa_pointer *link = &table->buckets[murmurhash32(murmurhash32(database) ^ sequence) % BUCKETS];
	IdgenEntry *entry;

	Assert(LWLockHeldByMe(&table->lock));
	while ((entry = at(*link)) != NULL &&
		   (entry->database != database || entry->sequence != sequence))
		link = &entry->next;
	return link;
}

static void
free_entry(Oid database, Oid sequence)
{
	dsa_pointer *link;
	dsa_pointer pointer;

	lock_table(LW_EXCLUSIVE);
	link = find_link(database, sequence);
	pointer = *link;
	if (DsaPointerIsValid(pointer))
	{
		*link = at(pointer)->next;
		table->count--;
		idgen_add(&table->frees, 1);
		dsa_free(area, pointer);
	}
	LWLockRelease(&table->lock);
	idgen_span_end();
}

/* Frees an entry if its database or its sequence is certainly gone. */
static void
free_if_dropped(Oid database, Oid sequence)
{
	if (database != MyDatabaseId)
	{
		/* It may be newer than this transaction's view of the catalog. */
		AcceptInvalidationMessages();
		if (!SearchSysCacheExists1(DATABASEOID, ObjectIdGetDatum(database)))
			free_entry(database, sequence);
	}
	else if (!RecoveryInProgress() && !SearchSysCacheExists1(RELOID, ObjectIdGetDatum(sequence)) &&
			 ConditionalLockRelationOid(sequence, ExclusiveLock))
	{
		/* Whoever was still creating it would have held a lock. */
		if (!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(sequence)))
			free_entry(database, sequence);
		UnlockRelationOid(sequence, ExclusiveLock);
	}
}

/* Looks at the next few entries, in turn around the table. */
static void
sweep(int how_many)
{
	List *databases = NIL;
	List *sequences = NIL;
	int64 bucket;

	lock_table(LW_SHARED);
	bucket = idgen_load(&table->sweep_from);
	for (int seen = 0; seen < BUCKETS && list_length(sequences) < how_many; seen++)
	{
		for (IdgenEntry *entry = at(table->buckets[bucket]); entry; entry = at(entry->next))
		{
			databases = lappend_oid(databases, entry->database);
			sequences = lappend_oid(sequences, entry->sequence);
		}
		bucket = (bucket + 1) % BUCKETS;
	}
	idgen_store(&table->sweep_from, bucket);
	LWLockRelease(&table->lock);

	for (int i = 0; i < list_length(sequences); i++)
		free_if_dropped(list_nth_oid(databases, i), list_nth_oid(sequences, i));
	list_free(databases);
	list_free(sequences);
}

/* Under the table's exclusive lock. */
static IdgenEntry *
find_or_add(Oid database, Oid sequence, bool is_mark)
{
	dsa_pointer *link = find_link(database, sequence);
	IdgenEntry *entry;

	Assert(LWLockHeldByMeInMode(&table->lock, LW_EXCLUSIVE));
	entry = at(*link);

	/* One of the other kind is left from a dropped sequence whose OID has come round again. */
	if (entry == NULL || entry->is_mark != is_mark)
	{
		if (entry == NULL)
		{
			*link = dsa_allocate0(area, sizeof(IdgenEntry));
			table->count++;
		}
		entry = at(*link);
		*entry = (IdgenEntry){
			.next = entry->next, .database = database, .sequence = sequence, .is_mark = is_mark};
		if (is_mark)
			idgen_mark_init(&entry->mark);
		else
			idgen_segment_init(&entry->segment);
	}
	return entry;
}

static IdgenEntry *
create_entry(Oid sequence, bool is_mark)
{
	IdgenEntry *entry;

	sweep(SWEPT_PER_CREATE);
	lock_table(LW_EXCLUSIVE);
	entry = find_or_add(MyDatabaseId, sequence, is_mark);
	LWLockRelease(&table->lock);
	return entry;
}

void
idgen_entry_restore(Oid database, Oid sequence, const IdgenStopped *stopped,
					const IdgenNumbering *numbering, const IdgenTrail *trail)
{
	const IdgenEntry *found;

	lock_table(LW_EXCLUSIVE);
	found = at(*find_link(database, sequence));
	if (found == NULL || !found->is_mark)
	{
		IdgenEntry *entry = find_or_add(database, sequence, false);

		entry->is_local = true;
		entry->stopped = *stopped;
		entry->trail = *trail;
		idgen_numbering_set(&entry->numbering, numbering);
	}
	LWLockRelease(&table->lock);
}

IdgenEntry *
idgen_entry_get(IdgenEntryRef *ref, Oid sequence, bool is_mark)
{
	IdgenEntry *entry;

	if (ref->entry != NULL && ref->sequence == sequence && ref->frees == idgen_load(&table->frees))
		return ref->entry;

	lock_table(LW_SHARED);
	entry = at(*find_link(MyDatabaseId, sequence));
	LWLockRelease(&table->lock);
	if (entry == NULL || entry->is_mark != is_mark)
		entry = create_entry(sequence, is_mark);
	*ref = (IdgenEntryRef){entry, sequence, idgen_load(&table->frees)};
	return entry;
}

void
idgen_entry_copy(Oid sequence, IdgenEntry *copy)
{
	IdgenEntry *entry;

	memset(copy, 0, sizeof(*copy));
	idgen_segment_init(&copy->segment);
	lock_table(LW_SHARED);
	entry = at(*find_link(MyDatabaseId, sequence));
	if (entry != NULL && !entry->is_mark)
		memcpy(copy, entry, sizeof(*copy));
	LWLockRelease(&table->lock);
}

void
idgen_entry_set_error(Oid sequence, const char *message)
{
	IdgenEntry *entry;
	int length = pg_mbcliplen(message, (int) strlen(message), sizeof(entry->last_error) - 1);

	lock_table(LW_EXCLUSIVE);
	entry = at(*find_link(MyDatabaseId, sequence));
	if (entry != NULL)
		strlcpy(entry->last_error, message, length + 1);
	LWLockRelease(&table->lock);
}

void
idgen_entry_free(Oid sequence)
{
	free_entry(MyDatabaseId, sequence);
}

void
idgen_entries_visit(bool marks, void (*visit)(IdgenEntry *entry, void *argument), void *argument)
{
	lock_table(LW_SHARED);
	for (int bucket = 0; bucket < BUCKETS; bucket++)
		for (IdgenEntry *entry = at(table->buckets[bucket]); entry; entry = at(entry->next))
			if (entry->is_mark == marks)
				visit(entry, argument);
	LWLockRelease(&table->lock);
}

static void
discard_unless_local(IdgenEntry *entry, void *argument)
{
	if (!entry->is_local)
		idgen_segment_discard(&entry->segment);
}

void
idgen_entries_discard_shared(void)
{
	idgen_entries_visit(false, discard_unless_local, NULL);
}

int64
idgen_entries_count(int64 *bytes)
{
	int64 count;

	lock_table(LW_SHARED);
	count = table->count;
	LWLockRelease(&table->lock);
	*bytes = count * (int64) sizeof(IdgenEntry);
	return count;
}
