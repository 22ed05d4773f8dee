/*
 * store.h
 *		Durable limits: in the page of a sequence or in a file, and on the standbys.
 *
 * A sequence is not transactional, so a caller can reserve inside its own
 * transaction, even the one that created the tag.  It follows the WAL to
 * standbys, and goes through pg_dump and pg_upgrade.
 */
#ifndef IDGEN_POSTGRES_STORE_H
#define IDGEN_POSTGRES_STORE_H

#include "postgres/shmem/shmem.h"

#include "access/xlogdefs.h"
#include "lib/stringinfo.h"
#include "storage/buf_internals.h"
#include "utils/relcache.h"

#include "core/incarnation.h"
#include "core/layout.h"
#include "core/margin.h"
#include "core/nextval.h"
#include "core/store.h"
#include "postgres/shmem/settings.h"

/* page.c: the one page of a sequence. */

typedef struct IdgenPage
{
	int64 value;
	bool is_called; /* if not, `value` has yet to be issued */
	int64 ahead;    /* the values beyond that which plain nextval has logged in advance */
	Oid file;       /* ALTER SEQUENCE and TRUNCATE replace it */
	XLogRecPtr lsn; /* of its last logged write; 0 if wal_level has spared it that */

	/* Where the buffer has that LSN, while it holds the page; see idgen_page_may_differ. */
	const volatile uint64 *lsn_at;
	uint64 lsn_bytes;
	Buffer buffer;
	BufferTag buffer_tag;
} IdgenPage;

/* For all of these the sequence must be locked.  Reading is false if it has been dropped. */
extern bool idgen_page_try_read(Oid sequence, IdgenPage *page);
extern IdgenPage idgen_page_read(Oid sequence);

/*
 * Is the page certainly as it was read?  It costs far less than reading again.  No
 * relation may have changed since, or the sequence could have another file.
 */
extern bool idgen_page_is_unchanged(const IdgenPage *page);

/*
 * Sets the value and updates `page`, unless the sequence has changed since `page`
 * was read.  The write is logged and not flushed.
 */
extern bool idgen_page_swap(Oid sequence, IdgenPage *page, int64 value);

/* Logs the page as it is, which gives it a new LSN. */
extern void idgen_page_touch(Oid sequence);

/* Sets the value, whatever it was. */
extern void idgen_page_set(Oid sequence, int64 value);

/* Reads a sequence of ours that is locked only for that long. */
extern IdgenPage idgen_page_glance(Oid sequence);

/* False while wal_level = minimal spares a file that is new in this transaction the WAL. */
extern bool idgen_page_is_logged(Oid sequence);

/* Raises another file of a sequence to its first value from `value` up, and flushes that. */
extern void idgen_page_raise_in_file(Relation sequence, Oid file, int64 increment, int64 max_value,
									 int64 value);

/*
 * True after any logged write, and when the buffer has been given to another page.
 *
 * It takes no lock and no pin, which is sound: shared buffers stay mapped, an aligned
 * read of the LSN can at worst differ needlessly, and no other page ever has this one's
 * LSN while it is locked, since a record that writes a sequence writes nothing else.
 */
static inline bool
idgen_page_may_differ(const IdgenPage *page)
{
	return *page->lsn_at != page->lsn_bytes;
}

/* sequence.c: a limit that is kept in a sequence. */

/* The context of a store.  Its callbacks raise their errors, and fail when busy or overtaken. */
typedef struct IdgenSequence
{
	Oid limit;
	Oid layout;                    /* a mark's second sequence */
	const IdgenLayout *own_layout; /* with that */
	bool give_way;                 /* fail rather than wait for another's reservation */

	IdgenPage page; /* as it was last read or written */
	bool overtaken; /* by a setval or nextval, between a read and its write */
} IdgenSequence;

extern IdgenStore idgen_sequence_store(IdgenSequence *sequence);

/* After a call into the core: did it fail only because it was overtaken? */
extern bool idgen_sequence_must_retry(IdgenSequence *sequence);

/* The LSN tells our own write from a restore's of the same value. */
static inline IdgenStored
idgen_stored_in(const IdgenPage *page)
{
	return (IdgenStored){.limit = page->value, .version = (int64) page->lsn};
}

/* The sequence must be locked.  Leaves the layout alone.  False if it has been dropped. */
extern bool idgen_sequence_try_read(Oid sequence, IdgenStored *stored);
extern IdgenStored idgen_sequence_read(Oid sequence);

/* The fingerprint in a mark's second sequence, or 0.  It is locked only for that long. */
extern int64 idgen_sequence_read_layout(Oid sequence, const IdgenLayout *own_layout);

/* files.c */

/* Its callbacks raise their errors.  With give_way, it fails rather than wait for its lock. */
extern IdgenStore idgen_file_store(bool give_way);

/* Stored as it is: the file is only ever read on the machine that wrote it. */
typedef struct IdgenStopRecord
{
	Oid database;
	Oid sequence;
	IdgenStopped stopped;
	IdgenNumbering numbering;
	IdgenTrail trail;
} IdgenStopRecord;

extern void idgen_stopfile_write(const StringInfoData *records);

/* Removes the file, after passing on its records if they are of this timeline. */
extern void idgen_stopfile_take(void (*restore)(const IdgenStopRecord *record));

/* incarnation.c: whether this server's data is a copy, and since when. */

typedef enum IdgenCopyReason
{
	IDGEN_NO_COPY,
	IDGEN_COPY_OF_FILES,
	IDGEN_COPY_AFTER_REBOOT,
	IDGEN_COPY_BY_RECOVERY /* a promotion that was not planned, or a recovery to a point in time */
} IdgenCopyReason;

/* Positions in the WAL.  A page with a lower LSN was written before the event. */
typedef struct IdgenLineage
{
	XLogRecPtr copied_at; /* where this server's data last became a copy; 0 if it never did */
	IdgenCopyReason reason;
	XLogRecPtr began_at; /* the same, counting planned switchovers too */
	XLogRecPtr known_at; /* where the file that keeps all this was first made */
} IdgenLineage;

/* These two are cheap, but for the first call in a server.  On a standby only the second serves. */
extern IdgenLineage idgen_lineage(void);
extern IdgenIncarnation idgen_incarnation(void);

/* The node id of this server's snowflakes, unless a coordinator leases one: set, or else drawn. */
extern int32 idgen_node_id(const IdgenSettings *settings);

/* Starts the worker that will see the server stop, unless it runs. */
extern void idgen_launch_stop_worker(void);

/* For that worker: notes that it begins or ends.  False if another has begun already. */
extern bool idgen_note_stop_worker(bool runs);

/* For the same: notes in the file that the server runs, or has stopped cleanly. */
extern void idgen_incarnation_note(bool is_stopping);

/* For pg_upgrade's new cluster, so that a copy which is made before its first ID can tell. */
extern void idgen_incarnation_found(void);

/* standbys.c */

/* Returns once they have flushed the WAL up to `position`, or at once if there are none. */
extern void idgen_standbys_wait(XLogRecPtr position);

typedef struct IdgenReplica
{
	XLogRecPtr position; /* it has flushed the WAL up to here */
	bool is_connected;
	char name[NAMEDATALEN + 32]; /* for messages, as in: slot "b" */
} IdgenReplica;

/* False if there is none. */
extern bool idgen_slowest_replica(IdgenReplica *slowest);

#endif
