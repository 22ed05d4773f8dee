/*
 * advance.c
 *		Reading and raising an ordinary sequence's limit, for idgen_resync().
 *
 * Each lock goes at once: a database may have more sequences than the lock table
 * has room for.
 */
#include "postgres/base/compat.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "postgres/counter/jump.h"

PG_FUNCTION_INFO_V1(idgen_pg_sequence_limit);
Datum
idgen_pg_sequence_limit(PG_FUNCTION_ARGS)
{
	Oid sequence = PG_GETARG_OID(0);
	int64 limit = 0;

	LockRelationOid(sequence, AccessShareLock);
	fcinfo->isnull = !idgen_ordinary_is_batched(sequence);
	if (!fcinfo->isnull)
	{
		IdgenPage page = idgen_page_read(sequence);
		IdgenSequenceState state = idgen_ordinary_state(sequence, &page);

		limit = idgen_nextval_limit(&state);
	}
	UnlockRelationOid(sequence, AccessShareLock);
	PG_RETURN_INT64(limit);
}

/* False if the sequence has changed since its page was read. */
static bool
try_to_pass(Oid sequence, int64 past)
{
	IdgenPage page = idgen_page_read(sequence);
	IdgenSequenceState state = idgen_ordinary_state(sequence, &page);
	int64 value = idgen_nextval_reach(&state, past);

	if (!state.is_called && past < state.value)
		return true;
	if (value > past && value > state.value)
		value -= state.increment;

	/* Writing even the same value ends the batches in memory, which may hold `past`. */
	return idgen_page_swap(sequence, &page, value);
}

PG_FUNCTION_INFO_V1(idgen_pg_advance_sequence);
Datum
idgen_pg_advance_sequence(PG_FUNCTION_ARGS)
{
	Oid sequence = PG_GETARG_OID(0);

	PreventCommandIfReadOnly("advancing a sequence");
	LockRelationOid(sequence, RowExclusiveLock);
	if (!idgen_ordinary_is_batched(sequence))
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("only a logged sequence that counts upward and does not cycle can be advanced"),
			errhint("Use setval()."));
	if (pg_class_aclcheck(sequence, GetUserId(), ACL_UPDATE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_SEQUENCE, get_rel_name(sequence));

	idgen_jump_all();
	idgen_jump_before_write(idgen_sequence_recall(sequence));

	/* As with setval, the commit then flushes the write and waits for synchronous standbys. */
	(void) GetTopTransactionId();
	while (!try_to_pass(sequence, PG_GETARG_INT64(1)))
		CHECK_FOR_INTERRUPTS();
	UnlockRelationOid(sequence, RowExclusiveLock);
	PG_RETURN_VOID();
}
