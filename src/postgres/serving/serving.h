/*
 * serving.h
 *		Serving PostgreSQL's own sequences: answering nextval, currval, lastval and identity draws.
 *
 * The server has no hook in nextval, so the planner's hook replaces each call
 * with one of ours (rewrite.c).  Ours draw from batches if the sequence is served,
 * and call the server's otherwise (functions.c).
 *
 * The invariant: no function returns a currval or lastval that a later draw has
 * outdated.  The server cannot be told of our values, so we keep those that are
 * newer than its own (values.c).  A few expressions never pass the planner, and
 * there the server's functions still run (unplanned.c).  We read back what COPY
 * has drawn.  Before any other such call, both sides forget what they hold, so a
 * stale read becomes an error.
 */
#ifndef IDGEN_SERVING_H
#define IDGEN_SERVING_H

#include "postgres/counter/counter.h"
#include "postgres/counter/served.h"

#include "nodes/parsenodes.h"

/* unplanned.c: installs the hooks, after idgen_discard_listen.  It cannot fail. */
extern void idgen_serving_start(void);

/* rewrite.c */

extern void idgen_rewrite_start(void);

/* Does this database have the functions that replace the server's? */
extern bool idgen_can_serve(void);

/* These replace the calls in place: in an analyzed expression, and in a raw one. */
extern void idgen_rewrite_calls(Node *expression);
extern void idgen_rewrite_raw_calls(Node *expression);

/* values.c */

/* What a session knows of one sequence.  Like the server's own, it lasts as long as the session. */
typedef struct IdgenKnown
{
	Oid sequence;
	bool is_ours; /* `value` is its currval, and the server's is older */
	int64 value;
	IdgenCounter *counter; /* NULL while it has only been drawn from plainly */

	/* As they were found when idgen_relation_changes had this value. */
	uint64 relation_changes;
	bool is_served;
	bool is_stand_in;

	/* The server's currval, as it was last read for a COPY. */
	bool server_has_value;
	int64 server_value;
} IdgenKnown;

typedef struct IdgenLast
{
	IdgenKnown *ours;  /* the sequence of lastval, or NULL if the server knows that */
	int64 idgen_value; /* for idgen_lastval, which plain sequences leave alone */
	bool has_idgen_value;
	bool needs_care; /* the server's functions may be running, so draws must take the long way */
} IdgenLast;

extern IdgenLast idgen_last;

extern IdgenKnown *idgen_known(Oid sequence);

/* Brings what depends on the catalogs up to date. */
extern void idgen_known_refresh(IdgenKnown *known);

/* For a draw of ours.  The short way is for when no care is needed. */
extern int64 idgen_note_draw(IdgenKnown *known, int64 value);

static inline int64
idgen_note_draw_quickly(IdgenKnown *known, int64 value)
{
	known->is_ours = true;
	known->value = value;
	idgen_last.ours = known;
	idgen_last.has_idgen_value = true;
	return idgen_last.idgen_value = value;
}

/* For a draw by the server's nextval, after idgen_catch_up.  It may count for idgen_lastval. */
extern int64 idgen_note_plain_draw(IdgenKnown *known, int64 value, bool is_idgens);

/* Must served sequences be left to the server's nextval for now? */
extern bool idgen_must_draw_plainly(void);

/* Before any value is read: takes over what COPY has drawn since the last call. */
extern void idgen_catch_up(void);

/* Around a COPY whose defaults draw from these sequences, in this order. */
extern void idgen_copy_begins(List *sequences);
extern void idgen_copy_ends(void);

/* One of the server's functions is about to be called where we cannot see it. */
extern void idgen_yield_to_server(bool it_reads);

/* The same for a lastval that was prepared before the library was loaded.  It cannot fail. */
extern void idgen_expect_stale_reader(void);

/* The same where nothing is served any more, so that we will not draw again. */
extern void idgen_leave_to_server(void);

/* After DISCARD SEQUENCES or DISCARD ALL. */
extern void idgen_forget_values(void);

/* progress.c: true once in five seconds of a statement, for a notice.  Zero `shown_at` first. */
extern bool idgen_progress_is_due(TimestampTz *shown_at);

/* preload.c */

/* Adds the library to this database's session_preload_libraries, or takes it out. */
extern void idgen_preload_set(bool is_wanted);

#endif
