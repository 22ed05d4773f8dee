/*
 * segment.c
 *		The SQL functions that draw from a tag and move it forward.
 */
#include "postgres/compat.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "nodes/primnodes.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "postgres/fleet/fleet.h"
#include "postgres/session/counter.h"
#include "postgres/session/discard.h"
#include "postgres/session/errors.h"
#include "postgres/session/missing.h"
#include "postgres/session/scope.h"
#include "postgres/session/tag.h"
#include "postgres/session/tag_cache.h"
#include "postgres/stores/locks.h"
#include "postgres/stores/sequence.h"
#include "postgres/workers/prefetch.h"
#include "postgres/workers/stop.h"

/* One place in a query that calls idgen_segment. */
typedef struct Site
{
	uint64 scope; /* in which `tag` was set; it stays 0 unless the argument is a constant */
	IdgenTag *tag;
	bool is_constant;
} Site;

static void
check_may_draw(IdgenTag *tag)
{
	if (!idgen_permit_check(&tag->permit, tag->sequence, ACL_USAGE))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for tag \"%s\"", tag->name),
				errhint("The database's owner can run SELECT idgen_grant_segment(%s, %s);",
						quote_literal_cstr(tag->name),
						quote_literal_cstr(GetUserNameFromId(GetUserId(), false))));
}

/* Locks the tag and reads its page.  One that was found before needs no search by name. */
static IdgenTag *
open_for_draws(FunctionCallInfo fcinfo, IdgenTag *tag)
{
	uint64 changes = idgen_relation_changes;

	if (tag != NULL && tag->relation_changes == changes)
	{
		idgen_tag_expect_follower(tag);
		idgen_sequence_lock(tag->sequence, RowExclusiveLock, false);
	}
	if (tag == NULL || tag->relation_changes != idgen_relation_changes)
	{
		changes = idgen_relation_changes;
		tag = idgen_tag_open(idgen_name_argument(fcinfo, 0, "tag"), RowExclusiveLock);
	}
	else if (idgen_page_is_unchanged(&tag->page))
		return tag;
	tag->page = idgen_page_read(tag->sequence);
	tag->relation_changes = changes;
	return tag;
}

/* Once in a scope.  Returns whether the batches in memory may be used. */
static bool
prepare(IdgenTag *tag)
{
	IdgenStored stored = idgen_stored_in(&tag->page);

	check_may_draw(tag);
	if (stored.limit == PG_INT64_MAX && !tag->page.is_called)
		idgen_tag_report_unrestored(tag->name);
	idgen_stop_attend();
	tag->segment = &idgen_tag_entry(tag)->segment;
	tag->window = (IdgenWindow){0};

	/* A restore's setval sends no invalidation. */
	return idgen_segment_is_current(tag->segment, &tag->rules, &stored);
}

static Site *
new_site(FmgrInfo *function)
{
	Site *site = MemoryContextAllocZero(function->fn_mcxt, sizeof(Site));
	const Node *call = function->fn_expr;

	site->is_constant =
		call != NULL && IsA(call, FuncExpr) && IsA(linitial(((FuncExpr *) call)->args), Const);

	/* The statements of a query string or function start together, but have their own call sites.
	 */
	idgen_scope_end();
	return site;
}

/* The tag, if this session has met it. */
static IdgenTag *
recall(FunctionCallInfo fcinfo)
{
	const text *name = (text *) PG_GETARG_POINTER(0);

	if (PG_ARGISNULL(0) || VARATT_IS_EXTERNAL(name) || VARATT_IS_COMPRESSED(name))
		return NULL;
	return idgen_tag_recall(VARDATA_ANY(name), VARSIZE_ANY_EXHDR(name));
}

static pg_noinline int64
draw(FunctionCallInfo fcinfo)
{
	Site *site = fcinfo->flinfo->fn_extra;
	bool usable = true;
	IdgenSegmentDraw result;
	IdgenTag *tag;
	uint64 scope;

	if (site == NULL)
		site = fcinfo->flinfo->fn_extra = new_site(fcinfo->flinfo);
	tag = recall(fcinfo);
	if (tag != NULL && idgen_scope_allows_draws(tag->scope))
		scope = tag->scope;
	else
	{
		PreventCommandIfReadOnly("idgen_segment()");
		PreventCommandIfParallelMode("idgen_segment()");
		scope = idgen_scope();
		tag = open_for_draws(fcinfo, tag);
		usable = prepare(tag);
	}

	if (!idgen_segment_try(tag->segment, &tag->window, &result.id))
	{
		if (!usable || !idgen_segment_draw(tag->segment, &tag->window, &result))
		{
			IdgenCounter counter;

			idgen_counter_of_tag(&counter, tag, false);
			idgen_check_status(idgen_counter_stall(&counter, &result), tag->name);
		}
		if (result.prefetch_due)
			idgen_prefetch_ask(tag->sequence, tag->name);
	}
	tag->scope = scope;
	tag->discards = idgen_discards;
	if (site->is_constant)
		*site = (Site){scope, tag, true};
	return tag->last_id = result.id;
}

PG_FUNCTION_INFO_V1(idgen_pg_segment);
Datum
idgen_pg_segment(PG_FUNCTION_ARGS)
{
	Site *site = fcinfo->flinfo->fn_extra;
	int64 id;

	if (likely(site != NULL && idgen_scope_allows_draws(site->scope) &&
			   idgen_segment_try(site->tag->segment, &site->tag->window, &id)))
		PG_RETURN_INT64(site->tag->last_id = id);
	PG_RETURN_INT64(draw(fcinfo));
}

PG_FUNCTION_INFO_V1(idgen_pg_currval);
Datum
idgen_pg_currval(PG_FUNCTION_ARGS)
{
	IdgenTag *tag = idgen_tag_open(idgen_name_argument(fcinfo, 0, "tag"), RowExclusiveLock);

	check_may_draw(tag);
	if (tag->discards != idgen_discards)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this session has not drawn from tag \"%s\" yet", tag->name),
				errhint("Call idgen_segment(%s) first, or use INSERT ... RETURNING.",
						quote_literal_cstr(tag->name)));
	PG_RETURN_INT64(tag->last_id);
}

PG_FUNCTION_INFO_V1(idgen_pg_segment_reserve);
Datum
idgen_pg_segment_reserve(PG_FUNCTION_ARGS)
{
	const char *name = idgen_name_argument(fcinfo, 0, "tag");
	IdgenCounter counter;
	IdgenStatus status;
	IdgenBatch batch;
	IdgenTag *tag;
	TupleDesc columns;

	if (PG_ARGISNULL(1) || PG_GETARG_INT32(1) <= 0)
		ereport(ERROR,
				errcode(PG_ARGISNULL(1) ? ERRCODE_NULL_VALUE_NOT_ALLOWED
										: ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("count must be greater than zero"),
				errhint("Give the number of IDs to reserve."));
	PreventCommandIfReadOnly("idgen_segment_reserve()");
	tag = idgen_tag_open(name, RowExclusiveLock);
	idgen_counter_of_tag(&counter, tag, false);
	status = idgen_counter_reserve(&counter, PG_GETARG_INT32(1), &batch);
	if (status == IDGEN_RANGE_ENDED)
		ereport(
			ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
			errmsg("tag \"%s\" has fewer than %d IDs left to reserve", name, PG_GETARG_INT32(1)),
			errhint("Ask for fewer, or raise max_value with idgen_alter_segment()."));
	idgen_check_status(status, name);

	get_call_result_type(fcinfo, NULL, &columns);
	return HeapTupleGetDatum(
		heap_form_tuple(BlessTupleDesc(columns),
						(Datum[]){Int64GetDatum(batch.first), Int64GetDatum(batch.last),
								  Int32GetDatum(batch.increment)},
						(bool[3]){0}));
}

PG_FUNCTION_INFO_V1(idgen_pg_advance_segment);
Datum
idgen_pg_advance_segment(PG_FUNCTION_ARGS)
{
	const char *name = idgen_name_argument(fcinfo, 0, "tag");
	int64 past;
	IdgenCounter counter;
	IdgenTag *tag;

	if (PG_ARGISNULL(1))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("past must not be null"),
				errhint("For a table that may be empty, use coalesce(max(id), 0)."));
	past = PG_GETARG_INT64(1);
	PreventCommandIfReadOnly("idgen_advance_segment()");
	tag = idgen_tag_open(name, RowExclusiveLock);
	if (past > tag->rules.max_value)
		ereport(ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
				errmsg("%lld is beyond the max_value of tag \"%s\", %lld", (long long) past, name,
					   (long long) tag->rules.max_value),
				errhint("Raise max_value with idgen_alter_segment() first."));
	if (tag->shared_as != NULL)
		idgen_fleet_advance(tag->shared_as, &tag->rules, idgen_sequence_read(tag->sequence).limit,
							past);
	idgen_counter_of_tag(&counter, tag, false);
	idgen_check_status(idgen_counter_advance(&counter, past), name);
	PG_RETURN_VOID();
}
