/*
 * unissued.c
 *		Which reserved values a counter has yet to issue, for idgen_check() and idgen_resync().
 *
 * They are in its batches, or after a clean stop and until its first draw, in
 * the stop's record.  A reservation that runs meanwhile can only hide some, so
 * no value that has been issued is ever taken for one that is still to come.
 *
 * Each lock goes at once: a database may have more counters than the lock table
 * has room for.
 */
#include "postgres/base/compat.h"

#include "access/xlog.h"
#include "storage/lmgr.h"

#include "postgres/counter/counter.h"
#include "postgres/counter/stop.h"

/* The arguments are a tag's sequence and which of its two batches, 0 or 1. */
PG_FUNCTION_INFO_V1(idgen_pg_stopped_batch);
Datum
idgen_pg_stopped_batch(PG_FUNCTION_ARGS)
{
	Oid sequence = PG_GETARG_OID(0);
	IdgenEntry copy;
	IdgenBatch batch = {0};
	IdgenRow row = {0};
	bool known;

	idgen_counter_peek(sequence, &copy);
	known = idgen_segment_unissued(&copy.segment, PG_GETARG_INT32(1) != 0, &batch);
	idgen_row_put(&row, known, Int64GetDatum(batch.first));
	idgen_row_put(&row, known, Int64GetDatum(batch.last));
	return idgen_row_finish(fcinfo, &row);
}

/* An ordinary sequence's unissued values are the last ones up to its limit, until a setval. */
static int64
count_cached(Oid sequence)
{
	IdgenEntry copy;

	idgen_counter_peek(sequence, &copy);
	return idgen_segment_cached(&copy.segment);
}

PG_FUNCTION_INFO_V1(idgen_pg_next_value);
Datum
idgen_pg_next_value(PG_FUNCTION_ARGS)
{
	Oid sequence = PG_GETARG_OID(0);
	IdgenSequenceState state = {0};
	int64 cached = 0;
	bool is_batched;

	LockRelationOid(sequence, RowExclusiveLock);
	is_batched = idgen_ordinary_is_batched(sequence);
	if (is_batched)
	{
		IdgenPage page = idgen_page_read(sequence);

		state = idgen_ordinary_state(sequence, &page);
		cached = count_cached(sequence);
	}
	UnlockRelationOid(sequence, RowExclusiveLock);

	if (!is_batched || (cached == 0 && idgen_nextval_left(&state) == 0))
		PG_RETURN_NULL();
	if (!state.is_called)
		PG_RETURN_INT64(state.value);
	PG_RETURN_INT64(state.value - (cached - 1) * state.increment);
}
