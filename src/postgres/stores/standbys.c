/*
 * standbys.c
 *		Waiting until the synchronous standbys have a reservation.
 */
#include "postgres/stores/standbys.h"

#include "replication/walsender.h"

#include "postgres/session/wait.h"
#include "postgres/shared/settings.h"

#define STATUS_IS_KNOWN 1
#define STATUS_HAS_STANDBYS 2

/* Call with SyncRepLock held.  Until the checkpointer has said, this process's setting counts. */
static bool
has_synchronous_standbys(void)
{
	static long release;
	uint8 status = *(const uint8 *) &WalSndCtl->IDGEN_SYNC_STANDBYS_BYTE;

	if (release == 0)
		release = strtol(GetConfigOption("server_version_num", false, false), NULL, 10);
	if (status & STATUS_IS_KNOWN)
		return release < IDGEN_SYNC_FLAGS_SINCE || (status & STATUS_HAS_STANDBYS) != 0;
	return SyncRepStandbyNames != NULL && SyncRepStandbyNames[0] != '\0';
}

static bool
standbys_have(XLogRecPtr position)
{
	bool have;

	if (max_wal_senders == 0 || !idgen_settings()->synchronous_reserve)
		return true;
	LWLockAcquire(SyncRepLock, LW_SHARED);
	have = !has_synchronous_standbys() || WalSndCtl->lsn[SYNC_REP_WAIT_FLUSH] >= position;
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
		idgen_sleep(IDGEN_WAIT_STANDBY, nap_us);
	error_context_stack = context.previous;
}
