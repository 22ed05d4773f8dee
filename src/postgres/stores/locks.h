/*
 * locks.h
 *		The two locks on a stored limit: on its sequence, and around each reservation.
 */
#ifndef IDGEN_LOCKS_H
#define IDGEN_LOCKS_H

#include "postgres/compat.h"

#include "storage/lockdefs.h"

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

#endif
