/*
 * sequence.c
 *		A limit kept in a sequence.
 */
#include "postgres/stores/sequence.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_authid.h"
#include "commands/sequence.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/fmgrprotos.h"
#include "utils/rel.h"

#include "postgres/fleet/fleet.h"
#include "postgres/session/wait.h"
#include "postgres/shared/settings.h"
#include "postgres/stores/locks.h"
#include "postgres/stores/standbys.h"

bool
idgen_sequence_try_read(Oid sequence, IdgenStored *stored)
{
	Relation relation = try_relation_open(sequence, NoLock);
	HeapTupleData row;
	Buffer buffer;
	Page page;

	if (relation == NULL)
		return false;
	if (relation->rd_rel->relkind != RELKIND_SEQUENCE ||
		relation->rd_rel->relpersistence != RELPERSISTENCE_PERMANENT)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a logged sequence", RelationGetRelationName(relation)),
				errhint("A crash would reset it. Use ALTER SEQUENCE ... SET LOGGED."));

	/* From the page, since its LSN tells our own setval from a restore's of the same value. */
	buffer = ReadBuffer(relation, 0);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	page = BufferGetPage(buffer);
	row.t_data = (HeapTupleHeader) PageGetItem(page, PageGetItemId(page, FirstOffsetNumber));
	stored->limit = ((Form_pg_sequence_data) GETSTRUCT(&row))->last_value;
	stored->version = (int64) BufferGetLSNAtomic(buffer);
	UnlockReleaseBuffer(buffer);
	relation_close(relation, NoLock);
	return true;
}

IdgenStored
idgen_sequence_read(Oid sequence)
{
	IdgenStored stored = {0};

	if (!idgen_sequence_try_read(sequence, &stored))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("idgen's sequence with OID %u has been dropped", sequence),
				errhint("If the extension was created again, try again."));
	return stored;
}

int64
idgen_sequence_read_layout(Oid sequence)
{
	int64 layout;

	LockRelationOid(sequence, AccessShareLock);
	layout = idgen_sequence_read(sequence).limit;
	UnlockRelationOid(sequence, AccessShareLock);
	return layout;
}

void
idgen_sequence_set(Oid sequence, int64 value)
{
	bool was_read_only = XactReadOnly;
	int security;
	Oid user;

	/* setval would check the caller's rights, and refuse a read-only transaction. */
	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, security | SECURITY_LOCAL_USERID_CHANGE);
	XactReadOnly = false;
	PG_TRY();
	{
		DirectFunctionCall2(setval_oid, ObjectIdGetDatum(sequence), Int64GetDatum(value));
	}
	PG_FINALLY();
	{
		XactReadOnly = was_read_only;
		SetUserIdAndSecContext(user, security);
	}
	PG_END_TRY();
}

static bool
store_lock(void *context)
{
	IdgenSequence *sequence = context;

	return idgen_reservation_lock(sequence->limit, sequence->give_way);
}

static void
store_unlock(void *context)
{
	idgen_reservation_unlock(((IdgenSequence *) context)->limit);
}

static bool
store_read(void *context, IdgenStored *stored)
{
	IdgenSequence *sequence = context;

	*stored = idgen_sequence_read(sequence->limit);
	if (OidIsValid(sequence->layout))
		stored->layout = idgen_sequence_read_layout(sequence->layout);
	return true;
}

static bool
store_write(void *context, IdgenStored *stored)
{
	IdgenSequence *sequence = context;

	/* The layout first: a crash in between leaves the old mark, which that layout is above. */
	if (OidIsValid(sequence->layout) &&
		idgen_sequence_read_layout(sequence->layout) != stored->layout)
		idgen_sequence_set(sequence->layout, stored->layout);
	idgen_sequence_set(sequence->limit, stored->limit);
	sequence->written = XactLastRecEnd;

	/* Not read back: the page might by then hold somebody else's setval. */
	stored->version = (int64) sequence->written;
	if (idgen_sequence_read(sequence->limit).version == 0)
		stored->version = 0; /* new in this transaction, and not logged at this wal_level */
	return true;
}

static bool
store_sync(void *context)
{
	IdgenSequence *sequence = context;
	int64 delay_us = (int64) idgen_settings()->debug_reserve_delay_ms * 1000;

	for (int64 until_us = idgen_system_monotonic_us() + delay_us; delay_us > 0;
		 delay_us = until_us - idgen_system_monotonic_us())
		idgen_nap(delay_us);
	XLogFlush(sequence->written);
	idgen_standbys_wait(sequence->written);
	return true;
}

static IdgenStatus
store_allocate(void *context, const IdgenTagRules *rules, int64_t reserved, int32_t min_count,
			   int32_t count, IdgenBatch *batch)
{
	return idgen_fleet_allocate(((IdgenSequence *) context)->shared_as, rules, reserved, min_count,
								count, batch);
}

IdgenStore
idgen_sequence_store(IdgenSequence *sequence)
{
	return (IdgenStore){.context = sequence,
						.lock = store_lock,
						.read = store_read,
						.write = store_write,
						.sync = store_sync,
						.unlock = store_unlock,
						.allocate = sequence->shared_as ? store_allocate : NULL};
}
