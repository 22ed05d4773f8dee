/*
 * base.h
 *		The lowest layer: what every other part of the extension needs from the server.
 */
#ifndef IDGEN_POSTGRES_BASE_H
#define IDGEN_POSTGRES_BASE_H

#include "postgres/base/compat.h"

#include "access/htup.h"
#include "access/tupdesc.h"
#include "access/xact.h"
#include "access/xlogdefs.h"
#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "postmaster/bgworker.h"
#include "storage/lockdefs.h"
#include "utils/acl.h"

#include "core/status.h"

/* process.c: waiting, and starting workers. */

/* What pg_stat_activity shows, under names of their own from PostgreSQL 17. */
typedef enum IdgenWait
{
	IDGEN_WAIT_CLOCK,       /* for a clock that went back, or in a paced burst */
	IDGEN_WAIT_STANDBY,     /* for a standby to confirm a reservation */
	IDGEN_WAIT_COORDINATOR, /* for a lease or a shared counter, or on Citus for a reservation */
	IDGEN_WAIT_SETTINGS,    /* for the worker that reads the server's settings */
	IDGEN_WAIT_DEBUG_DELAY,
	IDGEN_WAIT_WORKER_IDLE,
	IDGEN_WAITS
} IdgenWait;

/* The number to give WaitLatch and its like.  The first call for each can fail. */
extern uint32 idgen_wait_event(IdgenWait wait);

/* May return early.  Obeys cancels and timeouts. */
extern void idgen_sleep(IdgenWait wait, int64 microseconds);

/* False if no slot is free.  `handle` may be NULL.  The worker is never restarted. */
extern bool idgen_launch(const char *name, const char *function, bool needs_database,
						 Datum argument, BackgroundWorkerHandle **handle);

/* span.c: how long a session relies on what it has locked and checked. */

typedef struct IdgenSpan
{
	uint64 number; /* never 0 */
	TimestampTz statement;
	Oid user;
} IdgenSpan;

extern IdgenSpan idgen_current_span;

/*
 * Rises whenever a relation may have been created, altered or dropped.  What was
 * looked up after idgen_span() holds, under a lock, while this stays the same.
 */
extern uint64 idgen_relation_changes;

/* Returns the number of the current span. */
extern uint64 idgen_span(void);

extern void idgen_span_end(void);

/* For fast paths, which go the long way after a "no". */
static inline bool
idgen_span_lasts(uint64 number)
{
	return number == idgen_current_span.number &&
		   idgen_current_span.statement == GetCurrentStatementStartTimestamp();
}

/* The same where a counter's privileges were checked. */
static inline bool
idgen_span_allows_draws(uint64 number)
{
	return idgen_span_lasts(number) && idgen_current_span.user == GetUserId() && !XactReadOnly;
}

/*
 * Rises with each DISCARD ALL and DISCARD SEQUENCES.  A last ID counts only while
 * this is what it was at the draw.  Each rise also ends the span.
 */
extern uint64 idgen_discards;

extern void idgen_discard_listen(void);

/* Zero it first. */
typedef struct IdgenPermit
{
	Oid sequence;
	Oid user;
	uint64 changes; /* to relations and roles, before the look-up */
} IdgenPermit;

/*
 * Has the current user any of these privileges?  The answer is always that of
 * pg_class_aclcheck.  Ask a permit about one mode only.
 */
extern bool idgen_permit_check(IdgenPermit *permit, Oid sequence, AclMode mode);

/* objects.c: the extension's private objects in this database. */

#define IDGEN_SCHEMA "idgen_private"

typedef struct IdgenObjects
{
	uint64 version;  /* changes whenever a row of the table of tags may have */
	bool is_updated; /* they are those of this library's release */
	Oid api_schema;  /* where the extension was created */
	Oid schema;
	Oid owner;
	Oid tags;
	Oid tags_index;
	Oid mark;
	Oid mark_layout;
} IdgenObjects;

/* Cheap.  Fails if the installed SQL objects need a newer library. */
extern const IdgenObjects *idgen_objects(void);

/* For what an earlier release's SQL objects cannot do.  Column defaults must not need this. */
extern void idgen_require_update(void);

extern Oid idgen_relation_owner(Oid relation);

/* Runs one statement as the extension's owner, and returns its row count.  Datum 0 is NULL text. */
extern uint64 idgen_execute_as_owner(const char *sql, int count, Oid *types, Datum *values);

/* locks.c */

/*
 * A draw's lock, RowExclusiveLock, lasts until the transaction ends, as that of
 * nextval does.  Any other goes with a subtransaction that is rolled back.
 */
extern bool idgen_sequence_lock(Oid sequence, LOCKMODE mode, bool give_way);

/*
 * The lock around each read-then-write of a limit; with InvalidOid, that of the
 * mark file.  It is heavyweight, so waits can be cancelled, deadlocks are
 * detected, and an error or an exit frees it.
 */
extern bool idgen_reservation_lock(Oid sequence, bool give_way);
extern void idgen_reservation_unlock(Oid sequence);

/* The same for a process with no database and no transaction.  It never waits. */
extern bool idgen_reservation_try_lock_in(Oid database, Oid sequence);
extern void idgen_reservation_unlock_in(Oid database, Oid sequence);

/* timeline.c */

/* On a standby, the one that it is replaying.  The others need a primary. */
extern TimeLineID idgen_timeline(void);

/* Its TimeLineHistoryEntry and those of the timelines that it came from, newest first. */
extern List *idgen_timeline_history(void);

/* Where in the WAL an earlier timeline was left. */
extern XLogRecPtr idgen_timeline_end(TimeLineID timeline);

/* Which of a range of `count` node ids, from 0, this timeline has. */
extern int32 idgen_timeline_node(int32 count);

/* errors.c */

/* Raises the error for a status other than IDGEN_OK.  `tag` is NULL unless one is concerned. */
extern void idgen_check_status(IdgenStatus status, const char *tag);

/* names.c */

extern char *idgen_trimmed(const char *name);

/* A name in the table's first column that differs from this one only in case or spaces, or NULL. */
extern char *idgen_find_lookalike(Oid table_id, const char *name);

/* row.c: reading a table's row, and building the one that a function behind a view returns. */

/*
 * Use this in place of heap_getattr, which is inlined: in the headers of 15.20 it calls
 * a function that 15.18 lacks, so the library would not load there.
 */
extern Datum idgen_column_value(HeapTuple row, int number, TupleDesc columns, bool *null);

#define IDGEN_MAX_COLUMNS 12

/* Zero it to begin. */
typedef struct IdgenRow
{
	int count;
	Datum values[IDGEN_MAX_COLUMNS];
	bool nulls[IDGEN_MAX_COLUMNS];
} IdgenRow;

/* Each adds a column, which is NULL unless it is known, or for text unless it has some. */
extern void idgen_row_put(IdgenRow *row, bool known, Datum value);
extern void idgen_row_put_text(IdgenRow *row, const char *text);
extern void idgen_row_put_interval(IdgenRow *row, bool known, int64 microseconds);
extern void idgen_row_put_time(IdgenRow *row, bool known, int64 unix_ms);

extern Datum idgen_row_finish(FunctionCallInfo fcinfo, IdgenRow *row);

/*
 * A view's functions run with its reader's rights, so everyone may execute ours.
 * This way a grant on the view is all that a reader needs.
 */
extern void idgen_check_may_read(const char *view);

#endif
