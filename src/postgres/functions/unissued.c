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
#include "postgres/compat.h"

#include "access/xlog.h"
#include "storage/lmgr.h"

#include "postgres/functions/row.h"
#include "postgres/session/ordinary.h"
#include "postgres/shared/entries.h"
#include "postgres/stores/sequence.h"
#include "postgres/workers/stop.h"

/* Copies a locked counter's entry and returns its annex, or NULL if it has nothing in memory. */
static const IdgenAnnex *
find_counter(Oid sequence, IdgenEntry *copy)
{
	IdgenEntryRef ref = {0};

	if (RecoveryInProgress())
		return NULL;
	idgen_stop_prepare();
	if (!idgen_entry_copy(sequence, copy))
		return NULL;
	return idgen_entry_annex(idgen_entry_get(&ref, sequence, false));
}

/* False unless a stop's record awaits its use, and is for this version of the sequence. */
static bool
unpack_stopped(const IdgenAnnex *annex, int64 version, IdgenSegment *segment)
{
	IdgenStopped stopped = annex->stopped;

	if (!stopped.is_valid || stopped.version != version)
		return false;
	idgen_segment_init(segment);
	idgen_store(&segment->word.last, stopped.last);
	for (int i = 0; i < 2; i++)
	{
		idgen_store(&segment->slots[i].first, stopped.batches[i].first);
		idgen_store(&segment->slots[i].increment, stopped.batches[i].increment);
		idgen_store(&segment->slots[i].last, stopped.batches[i].last);
	}
	return true;
}

/* The arguments are a tag's sequence and which of its two batches, 0 or 1. */
PG_FUNCTION_INFO_V1(idgen_pg_stopped_batch);
Datum
idgen_pg_stopped_batch(PG_FUNCTION_ARGS)
{
	Oid sequence = PG_GETARG_OID(0);
	const IdgenAnnex *annex;
	IdgenStored stored;
	IdgenEntry copy;
	IdgenBatch batch = {0};
	IdgenRow row = {0};
	bool known;

	LockRelationOid(sequence, RowExclusiveLock);
	annex = find_counter(sequence, &copy);
	known = annex != NULL && idgen_sequence_try_read(sequence, &stored) &&
			unpack_stopped(annex, stored.version, &copy.segment) &&
			idgen_segment_unissued(&copy.segment, PG_GETARG_INT32(1) != 0, &batch);
	UnlockRelationOid(sequence, RowExclusiveLock);

	idgen_row_put(&row, known, Int64GetDatum(batch.first));
	idgen_row_put(&row, known, Int64GetDatum(batch.last));
	return idgen_row_finish(fcinfo, &row);
}

/* An ordinary sequence's unissued values are the last ones up to its limit, until a setval. */
static int64
count_cached(Oid sequence, const IdgenSequenceState *state)
{
	IdgenEntry copy;
	const IdgenAnnex *annex = find_counter(sequence, &copy);

	if (annex == NULL || (!idgen_nextval_is_current(&copy.segment, &annex->numbering, state) &&
						  !unpack_stopped(annex, state->version, &copy.segment)))
		return 0;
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
		cached = count_cached(sequence, &state);
	}
	UnlockRelationOid(sequence, RowExclusiveLock);

	if (!is_batched || (cached == 0 && idgen_nextval_left(&state) == 0))
		PG_RETURN_NULL();
	if (!state.is_called)
		PG_RETURN_INT64(state.value);
	PG_RETURN_INT64(state.value - (cached - 1) * state.increment);
}
