/*
 * jump.h
 *		The jump that a copy's counters make, and the watch that keeps standbys within it.
 */
#ifndef IDGEN_POSTGRES_JUMP_H
#define IDGEN_POSTGRES_JUMP_H

#include "postgres/counter/counter.h"

/* jump.c.  These do nothing in recovery, and are cheap unless a jump is due. */

/* Jumps every counter that this database is known to have, if it is a copy that has yet to. */
extern void idgen_jump_all(void);

/* Would that do anything?  A standby answers for the primary whose WAL it has. */
extern bool idgen_jump_is_due(void);

/* Before a locked counter issues IDs: the same, and then its own jump if that passed it over. */
extern void idgen_jump_before_draw(IdgenCounter *counter);

/*
 * Around any other write to its page, which would hide that it was passed over.  These make no
 * jump for the database, which may yet be waived, but keep one from beginning in between.
 */
extern bool idgen_jump_before_write(IdgenCounter *counter);
extern void idgen_jump_after_write(bool was_due);

/* Before plain nextval runs on a sequence that idgen serves.  Locks it as nextval does. */
extern void idgen_jump_sequence(Oid sequence);

/* For a sequence that idgen begins to serve, after idgen_jump_all: it owes nothing so far. */
extern void idgen_jump_exempt(Oid sequence);

/* Why a database's counters jump. */
typedef enum IdgenCause
{
	IDGEN_CAUSE_NONE,
	IDGEN_CAUSE_SWITCHOVER,
	IDGEN_CAUSE_COPY, /* of the whole server; see IdgenLineage */
	IDGEN_CAUSE_RESTORE,
	IDGEN_CAUSE_SUBSCRIPTION
} IdgenCause;

/*
 * Notes that a restore or a subscription has made this database a copy.  With no cause, notes
 * only a subscription that was there before idgen.
 */
extern void idgen_jump_owe(IdgenCause cause);

/* Set while this session loads a dump's rows: its setval calls would undo a jump. */
extern bool idgen_jump_is_put_off;

/* The jump that is due on a primary. */
extern IdgenCause idgen_jump_cause(void);

/* The origin has stopped for good.  Returns false if the counters had jumped already. */
extern bool idgen_jump_waive(void);

/* Why the counters jumped, or will, away from an origin that may still run; or NULL. */
extern const char *idgen_jump_origin(bool *has_jumped);

/* The counters that are not shared, tags first, in the caller's memory.  Leaves no lock. */
extern List *idgen_local_counters(void);

/* drawn.c: the OIDs of the sequences that idgen has drawn from, where it does not serve them. */

extern void idgen_note_drawn(Oid sequence);
extern List *idgen_drawn_sequences(void);

/* records.c: what a database keeps about its jumps. */

typedef struct IdgenSettled
{
	bool elsewhere;    /* it was written in another cluster, from which pg_upgrade has brought it */
	bool had_standbys; /* as 0.2.0 noted it */
	TimeLineID timeline;
	int dumps; /* the rows of skip_owed that 0.2.0 had jumped for */

	/* With `is_complete` false, the SQL objects are older or the rest was never written. */
	bool is_complete;
	XLogRecPtr position; /* a counter whose page is older has yet to jump ... */
	IdgenCause cause;    /* ... for this */
	bool is_under_way;   /* idgen_jump_all began at that position, and has not finished */
	bool has_origin;     /* counters jumped away from a server that may still run */
	IdgenCause owed;     /* a restore or a subscription since */
	bool is_subscribed;
	XLogRecPtr lsn; /* of the record itself */
} IdgenSettled;

/* The sequence whose reservation lock guards the record.  InvalidOid under 0.1.0's SQL objects. */
extern Oid idgen_settled_sequence(void);
extern IdgenSettled idgen_settled_read(void);
extern void idgen_settled_write(const IdgenSettled *settled);

typedef struct IdgenMarginRecord
{
	int32 margin;
	int32
		earlier; /* the least that a standby may have which lacks this record; INT32_MAX if unset */
	XLogRecPtr lsn;
} IdgenMarginRecord;

/* The margin that the last primary had in force.  With no record, this server's setting. */
extern IdgenMarginRecord idgen_margin_read(void);

/* Records this server's setting, if that differs. */
extern void idgen_margin_record(void);

/* The largest margin by which the database has jumped, where an unset one is larger than any. */
extern int32 idgen_margin_of_last_jump(void);
extern void idgen_margin_inherit(int32 margin);

/* The same in IDs, where an unset one counts as a switchover's. */
extern int32 idgen_margin_inherited(void);

/* room.c: how large a counter's IDs may get. */

/* What a series adds to its tag. */
typedef struct IdgenSeriesShape
{
	const char *name;
	bool is_gapless; /* so its tag counts nothing */
	int other_chars; /* in each number, besides the digits of n */
} IdgenSeriesShape;

/* The series layer sets this.  It completes the rules; false unless the tag is a series'. */
extern bool (*idgen_series_shape_hook)(const char *tag, IdgenJumpRules *rules,
									   IdgenSeriesShape *shape);

/*
 * A counter with the end of its room.  Unless `is_exact`, that may be a minute old, and the
 * counter must be locked for drawing.  False for a tag that counts nothing.
 */
extern bool idgen_counter_position(IdgenCounter *counter, const IdgenPage *page, int64 margin,
								   bool is_exact, IdgenPosition *position);

/* watch.c */

/*
 * Under the counter's lock, between the flush of a reservation and its use.  The pages are
 * the sequence's before and after it.  Waits or reports, as idgen.on_standby_lag says, if a
 * standby would not jump past it.
 */
extern void idgen_watch_reservation(IdgenCounter *counter, const IdgenPage *before,
									const IdgenPage *after);

/* For an alter, under its lock: a standby that lacks the new rules would jump by the old ones. */
extern void idgen_watch_new_rules(IdgenCounter *tag);

/* The same where shared_as changes. */
extern void idgen_watch_new_counter(IdgenCounter *tag);

/* How many reservations have gone beyond the margin since the server started. */
extern int64 idgen_watch_overruns(void);

/* The counter that has used most of its margin, for a standby that has the WAL up to `position`. */
typedef struct IdgenWorst
{
	XLogRecPtr position;
	double used;
	Oid database; /* InvalidOid if none has used any */
	Oid sequence;
} IdgenWorst;

extern IdgenWorst idgen_watch_worst(XLogRecPtr position);

#endif
