/*
 * entries.h
 *		The shared memory behind each sequence: a tag's batches, or a database's mark.
 *
 * An entry may be used while its sequence is locked in RowExclusiveLock mode
 * or stronger, and is freed only under a lock that conflicts with that.
 */
#ifndef IDGEN_ENTRIES_H
#define IDGEN_ENTRIES_H

#include "postgres/compat.h"

#include "utils/dsa.h"

#include "core/margin.h"
#include "core/mark.h"
#include "core/nextval.h"

/* What each takes of shared memory: one of the sizes that the allocator serves without waste. */
#define IDGEN_ENTRY_BYTES 512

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
	dsa_pointer annex;     /* in space that 0.1.0 leaves zero */
} IdgenEntry;

/* What a counter has beyond that.  Sessions of 0.1.0 share the entries, and know nothing of this.
 */
typedef struct IdgenAnnex
{
	int format;
	bool is_local;            /* not shared, as of its last reservation */
	TransactionId altered_in; /* the last transaction that gave a tag new rules */
	IdgenTrail trail;
	IdgenStopped stopped;

	/* For idgen_nextval: its numbering, and the last limit that it wrote, and where in the WAL. */
	IdgenSharedNumbering numbering;
	int64 written;
	XLogRecPtr written_at;
} IdgenAnnex;

/* A session's memory of where an entry is.  Zero it to begin. */
typedef struct IdgenEntryRef
{
	IdgenEntry *entry;
	Oid sequence;
	int64 frees;
} IdgenEntryRef;

/* Finds or creates the entry of a locked sequence of this database. */
extern IdgenEntry *idgen_entry_get(IdgenEntryRef *ref, Oid sequence, bool is_mark);

/* Finds or creates the annex of a counter's entry. */
extern IdgenAnnex *idgen_entry_annex(IdgenEntry *entry);

/* Needs no lock on the sequence, and gives figures that are only fit for display. */
extern bool idgen_entry_copy(Oid sequence, IdgenEntry *copy);
extern void idgen_entry_copy_annex(Oid sequence, IdgenAnnex *copy);

extern void idgen_entry_set_error(Oid sequence, const char *message);
extern void idgen_entry_free(Oid sequence);

/* Calls a function, which must not fail or wait, for the mark of each database that has drawn. */
extern void idgen_entries_visit_marks(void (*visit)(IdgenMark *mark));

/* The same for each counter that has an annex, in any database.  None is freed meanwhile. */
extern void idgen_entries_visit_counters(void (*visit)(IdgenEntry *entry, IdgenAnnex *annex,
													   void *argument),
										 void *argument);

/* Before any counter's first reservation: gives one what it had at the last clean stop. */
extern void idgen_entry_restore(Oid database, Oid sequence, const IdgenStopped *stopped,
								const IdgenNumbering *numbering, const IdgenTrail *trail);

/* Gives up the batches in memory of every counter that is not known to be local. */
extern void idgen_entries_discard_shared(void);

/* Counts those of dropped sequences too, until they are freed. */
extern int64 idgen_entries_count(int64 *bytes);

#endif
