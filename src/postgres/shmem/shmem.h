/*
 * shmem.h
 *		Shared memory: the one block, and the entries of counters and marks.
 */
#ifndef IDGEN_POSTGRES_SHMEM_H
#define IDGEN_POSTGRES_SHMEM_H

#include "postgres/base/base.h"

#include "utils/dsa.h"

#include "core/margin.h"
#include "core/mark.h"
#include "core/nextval.h"

/* block.c */

typedef enum IdgenArea
{
	IDGEN_AREA_SERVER,
	IDGEN_AREA_SETTINGS,
	IDGEN_AREA_ENTRIES,
	IDGEN_AREA_INCARNATION,
	IDGEN_AREA_FLEET,
	IDGEN_AREA_PREFETCH,
	IDGEN_AREA_STOP,
	IDGEN_AREA_WATCH,
	IDGEN_AREAS
} IdgenArea;

/*
 * Returns an area of the block, which must begin with an LWLock.  The first caller in
 * the server finds it zeroed with the lock ready, and runs `init`, which may be NULL
 * and must not fail.  Fails if another release of idgen has drawn in this server.
 */
extern void *idgen_shmem_area(IdgenArea area, size_t size, void (*init)(void *area));

/* Call while the library is preloaded. */
extern void idgen_shmem_preload(void);

/* The words that all databases share.  They need no lock. */
typedef struct IdgenServer
{
	LWLock lock;
	IdgenSnowflake snowflake;
	IdgenMark file_mark;
	IdgenWord uuid_word;
} IdgenServer;

extern IdgenServer *idgen_server(void);

/* The clocks and the randomness that the core is handed. */
extern const IdgenHost idgen_host;

/* entries.c */

/*
 * What stands behind one sequence: a counter's batches, or a database's mark.  It may
 * be used while the sequence is locked in RowExclusiveLock mode or stronger, and is
 * freed only under a lock that conflicts with that.
 */
typedef struct IdgenEntry
{
	dsa_pointer next;
	Oid database;
	Oid sequence;
	bool is_mark;
	union
	{
		IdgenSegment segment;
		IdgenMark mark;
	};
	IdgenAtomic heeded_as; /* marks only: 1 more than the node id that heeded it in recovery */
	char last_error[208];  /* of the last prefetch; under the table's lock */

	/* The rest is a counter's, and changes under its reservation lock. */
	bool is_local;            /* not shared, as of its last reservation */
	TransactionId altered_in; /* the last transaction that gave a tag new rules */
	IdgenTrail trail;
	IdgenStopped stopped;           /* its unissued IDs at the last clean stop */
	IdgenSharedNumbering numbering; /* an ordinary sequence's */
	int64 room_end;                 /* as the catalogs had it ... */
	int64 room_read_us;             /* ... at this time; 0 if they were never asked */
} IdgenEntry;

/* A session's memory of where an entry is.  Zero it to begin. */
typedef struct IdgenEntryRef
{
	IdgenEntry *entry;
	Oid sequence;
	int64 frees;
} IdgenEntryRef;

/* Finds or creates the entry of a locked sequence of this database. */
extern IdgenEntry *idgen_entry_get(IdgenEntryRef *ref, Oid sequence, bool is_mark);

/* Needs no lock on the sequence, so the figures are only fit for display.  Blank if it has none. */
extern void idgen_entry_copy(Oid sequence, IdgenEntry *copy);

extern void idgen_entry_set_error(Oid sequence, const char *message);
extern void idgen_entry_free(Oid sequence);

/* Calls a function for each mark, or each counter, of every database.  None is freed meanwhile. */
extern void idgen_entries_visit(bool marks, void (*visit)(IdgenEntry *entry, void *argument),
								void *argument);

/* Before any counter's first reservation: gives one what it had at the last clean stop. */
extern void idgen_entry_restore(Oid database, Oid sequence, const IdgenStopped *stopped,
								const IdgenNumbering *numbering, const IdgenTrail *trail);

/* Gives up the batches in memory of every counter that is not known to be local. */
extern void idgen_entries_discard_shared(void);

/* Counts those of dropped sequences too, until they are freed. */
extern int64 idgen_entries_count(int64 *bytes);

#endif
