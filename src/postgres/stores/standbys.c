/*
 * standbys.c
 *		Waiting until the synchronous standbys have a reservation.
 */
#include "postgres/stores/standbys.h"

#include "replication/walsender.h"

#include "postgres/session/wait.h"
#include "postgres/shared/settings.h"

static bool
standbys_have(XLogRecPtr position)
{
	bool have;

	if (max_wal_senders == 0 || !idgen_settings()->synchronous_reserve)
		return true;
	LWLockAcquire(SyncRepLock, LW_SHARED);
	have = !idgen_sync_standbys_defined() || WalSndCtl->lsn[SYNC_REP_WAIT_FLUSH] >= position;
	LWLockRelease(SyncRepLock);
	return have;
}

static void
explain_wait(void *argument)
{
	errcontext("idgen is waiting for a synchronous standby to confirm a reservation");
}

/*
 * SyncRepWaitForLSN will not do: it returns after a cancel as if the standbys
 * had answered, and does not wait at all under the caller's synchronous_commit.
 */
void
idgen_standbys_wait(XLogRecPtr position)
{
	ErrorContextCallback context = {.previous = error_context_stack, .callback = explain_wait};

	error_context_stack = &context;
	for (int64 nap_us = 50; !standbys_have(position); nap_us = Min(nap_us * 5 / 4, 20000))
		idgen_nap(nap_us);
	error_context_stack = context.previous;
}
