/*
 * watch.h
 *		A primary's watch over how far its counters are ahead of its standbys.
 */
#ifndef IDGEN_WATCH_H
#define IDGEN_WATCH_H

#include "postgres/compat.h"

#include "postgres/failover/replicas.h"
#include "postgres/failover/skip.h"

/*
 * Under the counter's lock, between the flush of a reservation and its use.  The
 * pages are the sequence's before and after it.  Waits or reports, as
 * idgen.on_standby_lag says, if a standby would not skip past it.
 */
extern void idgen_watch_reservation(IdgenTrail *trail, Oid sequence, const IdgenTag *tag,
									const IdgenPage *before, const IdgenPage *after);

/*
 * The same for a shared tag that has a trail, which it has only after an alter.  A
 * standby that lacks the alter would draw from another counter, whatever its margin.
 */
extern void idgen_watch_shared(IdgenTrail *trail, const IdgenTag *tag, const IdgenPage *after);

/* For an alter, under its lock: a standby that lacks the new rules would skip by the old ones. */
extern void idgen_watch_new_rules(IdgenTag *tag);

/* The same where shared_as changes. */
extern void idgen_watch_new_counter(IdgenTag *tag);

/* After a reservation: one in the alter's own transaction does not show that a standby has that. */
extern void idgen_watch_until_commit(IdgenAnnex *annex);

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
