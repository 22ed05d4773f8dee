/*
 * citus.c
 *		The functions through which the nodes of a Citus cluster serve each other.
 */
#include "postgres/citus/citus.h"

#include "access/xlog.h"
#include "catalog/pg_proc.h"
#include "nodes/supportnodes.h"
#include "utils/builtins.h"

#include "postgres/counter/jump.h"
#include "postgres/fleet/fleet.h"

PG_FUNCTION_INFO_V1(idgen_pg_citus_group);
Datum
idgen_pg_citus_group(PG_FUNCTION_ARGS)
{
	int32 group = idgen_citus_group();

	if (group == IDGEN_NO_GROUP)
		PG_RETURN_NULL();
	PG_RETURN_INT32(group);
}

PG_FUNCTION_INFO_V1(idgen_pg_cluster_offset);
Datum
idgen_pg_cluster_offset(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(idgen_citus_offset(PG_GETARG_BOOL(0) && !RecoveryInProgress() &&
									   idgen_citus_group() != IDGEN_NO_GROUP));
}

PG_FUNCTION_INFO_V1(idgen_pg_has_shards);
Datum
idgen_pg_has_shards(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(idgen_citus_has_shards(PG_GETARG_OID(0)));
}

PG_FUNCTION_INFO_V1(idgen_pg_ask_node);
Datum
idgen_pg_ask_node(PG_FUNCTION_ARGS)
{
	const char *command = TextDatumGetCString(PG_GETARG_DATUM(1));

	PG_RETURN_TEXT_P(cstring_to_text(idgen_citus_ask(PG_GETARG_INT32(0), command)));
}

PG_FUNCTION_INFO_V1(idgen_pg_tell_at_commit);
Datum
idgen_pg_tell_at_commit(PG_FUNCTION_ARGS)
{
	idgen_citus_tell_at_commit(TextDatumGetCString(PG_GETARG_DATUM(0)));
	PG_RETURN_VOID();
}

/*
 * A mirror's IDs must rise, so its batch must be above `past`, the last that it was given or
 * was advanced to.  A range that is smaller than a batch may come from those in memory here.
 */
static IdgenStatus
reserve_above(IdgenCounter *tag, int64 past, int32 count, IdgenBatch *batch)
{
	int64 limit = idgen_sequence_read(tag->sequence).limit;
	IdgenStatus status = IDGEN_OK;

	if (past > limit && tag->shared_as != NULL)
		idgen_fleet_raise(tag->shared_as, &tag->rules, limit, past);
	if (past > limit || count < tag->rules.step)
		status = idgen_counter_advance(tag, past);
	return status == IDGEN_OK ? idgen_counter_reserve(tag, count, batch) : status;
}

/* The arguments are the tag and those of IdgenStore's allocate.  NULL at the end of the range. */
PG_FUNCTION_INFO_V1(idgen_pg_reserve_for_worker);
Datum
idgen_pg_reserve_for_worker(PG_FUNCTION_ARGS)
{
	const char *name = idgen_name_argument(fcinfo, 0, "tag");
	IdgenCounter *tag = idgen_tag_open(name, RowExclusiveLock);
	int64 past = PG_GETARG_INT64(1);
	int32 min_count = Max(PG_GETARG_INT32(2), 1);
	IdgenStatus status;
	IdgenBatch batch = {0};
	int64 left;
	int32 count;

	idgen_citus_check_own(name, tag->shared_as);
	idgen_jump_before_draw(tag);

	/* A mirror starts again with small batches once its own are discarded, but each costs much. */
	left = idgen_tag_ids_above(&tag->rules, Max(past, idgen_sequence_read(tag->sequence).limit));
	count = (int32) Min((uint64) Max(PG_GETARG_INT32(3), tag->rules.step),
						idgen_share_of_range((uint64) left));
	count = Max(count, min_count);
	while ((status = reserve_above(tag, past, count, &batch)) == IDGEN_RANGE_ENDED &&
		   count > min_count)
		count = Max(count / 2, min_count);
	if (status == IDGEN_RANGE_ENDED)
		PG_RETURN_NULL();
	idgen_check_status(status, name);
	PG_RETURN_TEXT_P(cstring_to_text(psprintf("%lld %lld %d", (long long) batch.first,
											  (long long) batch.last, batch.increment)));
}

/*
 * Makes each later statement give up a tag's batches, as after any write to its page that is not
 * a reservation.  It must not wait for the reservation under way, which may be waiting for us.
 */
PG_FUNCTION_INFO_V1(idgen_pg_touch_tag);
Datum
idgen_pg_touch_tag(PG_FUNCTION_ARGS)
{
	Oid sequence = idgen_tag_lock_sequence(idgen_name_argument(fcinfo, 0, "tag"), RowExclusiveLock);

	if (OidIsValid(sequence))
		idgen_page_touch(sequence);
	PG_RETURN_VOID();
}

/*
 * The planner's support function for idgen_mask and idgen_unmask.  Citus does not copy grants on an
 * extension's functions, and planning is the last moment at which a worker can fetch them.
 */
PG_FUNCTION_INFO_V1(idgen_pg_fetch_mask_grants);
Datum
idgen_pg_fetch_mask_grants(PG_FUNCTION_ARGS)
{
	const SupportRequestSimplify *request = (SupportRequestSimplify *) PG_GETARG_POINTER(0);

	if (IsA(request, SupportRequestSimplify) && idgen_citus_group() > IDGEN_COORDINATOR_GROUP &&
		!RecoveryInProgress())
	{
		(void) idgen_citus_renew_mirrors();
		for (int tries = 0; tries < 2 && pg_proc_aclcheck(request->fcall->funcid, GetUserId(),
														  ACL_EXECUTE) != ACLCHECK_OK;
			 tries++)
			(void) idgen_citus_fetch("grants", "idgen_mask", tries);
	}
	PG_RETURN_POINTER(NULL);
}
