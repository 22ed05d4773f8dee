/*
 * counters.c
 *		The shared memory behind each sequence: a tag's batches, or a database's mark.
 *
 * A chained hash table in a dynamic area, since the server's own cannot be
 * scanned in version 14.  Sessions remember what they find in it, so its one
 * lock and its fixed number of buckets are off the path of a draw.
 *
 * Nothing tells us of a rolled-back create, a dropped extension or a dropped
 * database, so each new counter pays for looking at a few old ones.
 */
#include "postgres/counters.h"

#include "access/xlog.h"
#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "postgres/scope.h"
#include "postgres/shared.h"

#define BUCKETS 8192
#define SWEPT_PER_CREATE 4

_Static_assert(sizeof(IdgenCounter) <= IDGEN_COUNTER_BYTES, "a counter must fit its allocation");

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
		table = idgen_shared_attach("idgen counters", sizeof(Table), NULL);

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
static IdgenCounter *
at(dsa_pointer pointer)
{
	return dsa_get_address(area, pointer);
}

/* The link that leads to a counter, or the one at the end of its chain. */
static dsa_pointer *
find_link(Oid database, Oid sequence)
{
	dsa_pointer *link = &table->buckets[murmurhash32(murmurhash32(database) ^ sequence) % BUCKETS];
	IdgenCounter *counter;

	while ((counter = at(*link)) != NULL &&
		   (counter->database != database || counter->sequence != sequence))
		link = &counter->next;
	return link;
}

static void
free_counter(Oid database, Oid sequence)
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
	idgen_scope_end();
}

static void
free_if_dropped(Oid database, Oid sequence)
{
	if (database != MyDatabaseId)
	{
		/* It may be newer than this transaction's view of the catalog. */
		AcceptInvalidationMessages();
		if (!SearchSysCacheExists1(DATABASEOID, ObjectIdGetDatum(database)))
			free_counter(database, sequence);
	}
	else if (!RecoveryInProgress() && !SearchSysCacheExists1(RELOID, ObjectIdGetDatum(sequence)) &&
			 ConditionalLockRelationOid(sequence, ExclusiveLock))
	{
		/* Whoever was still creating it would have held a lock. */
		if (!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(sequence)))
			free_counter(database, sequence);
		UnlockRelationOid(sequence, ExclusiveLock);
	}
}

/* Looks at the next few counters, in turn around the table. */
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
		for (IdgenCounter *counter = at(table->buckets[bucket]); counter;
			 counter = at(counter->next))
		{
			databases = lappend_oid(databases, counter->database);
			sequences = lappend_oid(sequences, counter->sequence);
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

static IdgenCounter *
create_counter(Oid sequence, bool is_mark)
{
	IdgenCounter *counter;
	dsa_pointer *link;

	sweep(SWEPT_PER_CREATE);
	lock_table(LW_EXCLUSIVE);
	link = find_link(MyDatabaseId, sequence);
	counter = at(*link);

	/* One of the other kind is left from a dropped sequence whose OID has come round again. */
	if (counter == NULL || counter->is_mark != is_mark)
	{
		if (counter == NULL)
		{
			*link = dsa_allocate0(area, IDGEN_COUNTER_BYTES);
			table->count++;
		}
		counter = at(*link);
		counter->database = MyDatabaseId;
		counter->sequence = sequence;
		counter->is_mark = is_mark;
		if (is_mark)
			idgen_mark_init(&counter->mark);
		else
			idgen_segment_init(&counter->segment);
	}
	LWLockRelease(&table->lock);
	return counter;
}

IdgenCounter *
idgen_counter_get(IdgenCounterRef *ref, Oid sequence, bool is_mark)
{
	IdgenCounter *counter;

	if (ref->counter != NULL && ref->sequence == sequence &&
		ref->frees == idgen_load(&table->frees))
		return ref->counter;

	lock_table(LW_SHARED);
	counter = at(*find_link(MyDatabaseId, sequence));
	LWLockRelease(&table->lock);
	if (counter == NULL || counter->is_mark != is_mark)
		counter = create_counter(sequence, is_mark);
	*ref = (IdgenCounterRef){counter, sequence, idgen_load(&table->frees)};
	return counter;
}

bool
idgen_counter_copy(Oid sequence, IdgenCounter *copy)
{
	IdgenCounter *counter;

	lock_table(LW_SHARED);
	counter = at(*find_link(MyDatabaseId, sequence));
	if (counter != NULL)
		memcpy(copy, counter, sizeof(*copy));
	LWLockRelease(&table->lock);
	return counter != NULL;
}

void
idgen_counter_set_error(Oid sequence, const char *message)
{
	IdgenCounter *counter;
	int length = pg_mbcliplen(message, (int) strlen(message), sizeof(counter->last_error) - 1);

	lock_table(LW_EXCLUSIVE);
	counter = at(*find_link(MyDatabaseId, sequence));
	if (counter != NULL)
		strlcpy(counter->last_error, message, length + 1);
	LWLockRelease(&table->lock);
}

void
idgen_counter_free(Oid sequence)
{
	free_counter(MyDatabaseId, sequence);
}

void
idgen_counters_visit_marks(void (*visit)(IdgenMark *mark))
{
	lock_table(LW_SHARED);
	for (int bucket = 0; bucket < BUCKETS; bucket++)
		for (IdgenCounter *counter = at(table->buckets[bucket]); counter;
			 counter = at(counter->next))
			if (counter->is_mark)
				visit(&counter->mark);
	LWLockRelease(&table->lock);
}

int64
idgen_counters_sweep(void)
{
	int64 count;

	sweep(PG_INT32_MAX);
	lock_table(LW_SHARED);
	count = table->count;
	LWLockRelease(&table->lock);
	return count;
}
