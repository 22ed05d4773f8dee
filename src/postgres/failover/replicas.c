/*
 * replicas.c
 *		How far the slowest physical standby or slot has got.
 *
 * We ask the functions behind pg_replication_slots and pg_stat_replication, and
 * find their columns by name.  Minor releases have changed the structs in which
 * the server keeps the same facts.
 */
#include "postgres/failover/replicas.h"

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

typedef struct Search
{
	IdgenReplica *slowest;
	List *logical_senders; /* their process IDs */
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
			search->logical_senders = lappend_int(search->logical_senders, DatumGetInt32(pid));
		return;
	}
	if (has_text(row, "wal_status", "lost"))
		position = LSNGetDatum(1);
	else if (!get(row, "restart_lsn", &position))
		return;
	if (get(row, "temporary", &value) && !DatumGetBool(value) && get(row, "slot_name", &value))
		consider(search, position, is_active,
				 psprintf("slot \"%s\"", NameStr(*DatumGetName(value))));
}

static void
look_at_sender(Search *search, TupleTableSlot *row)
{
	Datum value;
	Datum pid;

	if (get(row, "pid", &pid) && !list_member_int(search->logical_senders, DatumGetInt32(pid)) &&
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
	for_each_row(F_PG_GET_REPLICATION_SLOTS, look_at_slot, &search);
	for_each_row(F_PG_STAT_GET_WAL_SENDERS, look_at_sender, &search);
	SetUserIdAndSecContext(user, security);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return slowest->position != 0;
}
