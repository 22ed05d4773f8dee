/*
 * standbys.c
 *		Waiting for the synchronous standbys, and finding the slowest of all.
 *
 * For the second we ask the functions behind pg_replication_slots and
 * pg_stat_replication, and find their columns by name.  Minor releases have changed
 * the structs in which the server keeps the same facts.
 */
#include "postgres/store/store.h"

#include "catalog/pg_authid.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "replication/slot.h"
#include "replication/walsender.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/pg_lsn.h"
#include "utils/tuplestore.h"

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

typedef struct Search
{
	IdgenReplica *slowest;
	List *other_senders; /* the process IDs of those whose client is no physical standby */
} Search;

static bool
get(TupleTableSlot *row, const char *column, Datum *value)
{
	int number = SPI_fnumber(row->tts_tupleDescriptor, column);
	bool null;

	if (number <= 0)
		elog(ERROR, "this server does not report \"%s\" of its standbys", column);
	*value = slot_getattr(row, number, &null);
	return !null;
}

static void
consider(Search *search, Datum lsn, bool is_connected, const char *name)
{
	if (search->slowest->position == 0 || DatumGetLSN(lsn) < search->slowest->position)
	{
		search->slowest->position = DatumGetLSN(lsn);
		search->slowest->is_connected = is_connected;
		strlcpy(search->slowest->name, name, sizeof(search->slowest->name));
	}
}

static bool
has_text(TupleTableSlot *row, const char *column, const char *wanted)
{
	Datum value;

	return get(row, column, &value) && strcmp(TextDatumGetCString(value), wanted) == 0;
}

/*
 * A physical slot's restart_lsn is what its standby last reported as flushed.  A
 * temporary one is a backup's, or has a sender that stands for it.  One that has
 * lost its WAL has no position, but its standby can still be promoted.
 */
static void
look_at_slot(Search *search, TupleTableSlot *row)
{
	Datum pid;
	bool is_active = get(row, "active_pid", &pid);
	Datum position;
	Datum value;

	if (!has_text(row, "slot_type", "physical"))
	{
		if (is_active)
			search->other_senders = lappend_int(search->other_senders, DatumGetInt32(pid));
		return;
	}
	if (is_active && list_member_int(search->other_senders, DatumGetInt32(pid)))
		return;
	if (has_text(row, "wal_status", "lost"))
		position = LSNGetDatum(1);
	else if (!get(row, "restart_lsn", &position))
		return;
	if (get(row, "temporary", &value) && !DatumGetBool(value) && get(row, "slot_name", &value))
		consider(search, position, is_active,
				 psprintf("slot \"%s\"", NameStr(*DatumGetName(value))));
}

/* pg_basebackup and pg_receivewal report what they have written, but replay nothing. */
static void
look_for_tool(Search *search, TupleTableSlot *row)
{
	Datum value;
	Datum pid;

	if (get(row, "pid", &pid) && get(row, "reply_time", &value) && !get(row, "replay_lsn", &value))
		search->other_senders = lappend_int(search->other_senders, DatumGetInt32(pid));
}

static void
look_at_sender(Search *search, TupleTableSlot *row)
{
	Datum value;
	Datum pid;

	if (get(row, "pid", &pid) && !list_member_int(search->other_senders, DatumGetInt32(pid)) &&
		get(row, "flush_lsn", &value))
		consider(search, value, true, psprintf("the standby of WAL sender %d", DatumGetInt32(pid)));
}

static void
for_each_row(Oid function, void (*look)(Search *, TupleTableSlot *), Search *search)
{
	LOCAL_FCINFO(call, 0);
	ReturnSetInfo result = {.type = T_ReturnSetInfo,
							.econtext = CreateStandaloneExprContext(),
							.allowedModes = SFRM_Materialize};
	TupleTableSlot *row;
	FmgrInfo info;

	fmgr_info(function, &info);
	InitFunctionCallInfoData(*call, &info, 0, InvalidOid, NULL, (Node *) &result);
	(void) FunctionCallInvoke(call);
	row = MakeSingleTupleTableSlot(result.setDesc, &TTSOpsMinimalTuple);
	while (tuplestore_gettupleslot(result.setResult, true, false, row))
		look(search, row);
	ExecDropSingleTupleTableSlot(row);
	tuplestore_end(result.setResult);
}

bool
idgen_slowest_replica(IdgenReplica *slowest)
{
	Search search = {slowest, NIL};
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "idgen replicas", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	int security;
	Oid user;

	/* Senders' positions are hidden from other roles.  An error undoes this by itself. */
	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, security | SECURITY_LOCAL_USERID_CHANGE);
	slowest->position = 0;
	for_each_row(F_PG_STAT_GET_WAL_SENDERS, look_for_tool, &search);
	for_each_row(F_PG_GET_REPLICATION_SLOTS, look_at_slot, &search);
	for_each_row(F_PG_STAT_GET_WAL_SENDERS, look_at_sender, &search);
	SetUserIdAndSecContext(user, security);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return slowest->position != 0;
}
