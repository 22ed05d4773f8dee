/*
 * locks.c
 *		The two locks on a stored limit: on its sequence, and around each reservation.
 */
#include "postgres/base/cluster.h"

#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/lock.h"
#include "tcop/utility.h"
#include "utils/resowner.h"

/* SQL's advisory locks have 1 or 2 here, so they never meet ours. */
#define LOCK_CLASS 0x1D6E

#define POLL_US 1000
#define POLLS 30000

static LOCKTAG
reservation_tag(Oid database, Oid sequence)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, OidIsValid(sequence) ? database : InvalidOid, 0, sequence,
						 LOCK_CLASS);
	return tag;
}

bool
idgen_reservation_lock(Oid sequence, bool give_way)
{
	LOCKTAG tag = reservation_tag(MyDatabaseId, sequence);

	/* The processes of a parallel query would all be granted it at once. */
	PreventCommandIfParallelMode("a reservation of IDs");

	/*
	 * Citus takes it for a deadlock when one connection of a statement waits for another.  So
	 * there we poll, and queue only after so long that a true deadlock is likely.
	 */
	for (int polls = 0;; polls++)
	{
		bool queues = !give_way && (polls == POLLS || idgen_citus_group() == IDGEN_NO_GROUP);

		if (LockAcquire(&tag, ExclusiveLock, false, !queues) != LOCKACQUIRE_NOT_AVAIL)
			return true;
		if (give_way)
			return false;
		idgen_sleep(IDGEN_WAIT_COORDINATOR, POLL_US);
	}
}

void
idgen_reservation_unlock(Oid sequence)
{
	LOCKTAG tag = reservation_tag(MyDatabaseId, sequence);

	LockRelease(&tag, ExclusiveLock, false);
}

bool
idgen_reservation_try_lock_in(Oid database, Oid sequence)
{
	LOCKTAG tag = reservation_tag(database, sequence);

	return LockAcquire(&tag, ExclusiveLock, true, true) != LOCKACQUIRE_NOT_AVAIL;
}

void
idgen_reservation_unlock_in(Oid database, Oid sequence)
{
	LOCKTAG tag = reservation_tag(database, sequence);

	LockRelease(&tag, ExclusiveLock, true);
}

bool
idgen_sequence_lock(Oid sequence, LOCKMODE mode, bool give_way)
{
	ResourceOwner owner = CurrentResourceOwner;
	bool locked = true;

	if (mode == RowExclusiveLock)
		CurrentResourceOwner = TopTransactionResourceOwner;
	if (give_way)
		locked = ConditionalLockRelationOid(sequence, mode);
	else if (mode >= ShareLock && idgen_citus_group() == IDGEN_COORDINATOR_GROUP)
		idgen_citus_lock_in_turns(sequence, mode);
	else
		LockRelationOid(sequence, mode);
	CurrentResourceOwner = owner;
	return locked;
}
