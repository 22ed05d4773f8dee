/*
 * segment.c
 *		The SQL functions that draw from a tag and move it forward.
 */
#include "postgres/base/compat.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "nodes/primnodes.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "postgres/citus/citus.h"
#include "postgres/counter/counter.h"
#include "postgres/fleet/fleet.h"

/* One place in a query that calls idgen_segment or idgen_currval. */
typedef struct Site
{
	uint64 span; /* in which `tag` was set; it stays 0 unless the argument is a constant */
	IdgenCounter *tag;
	bool is_constant;
} Site;

static Site *
new_site(FmgrInfo *function)
{
	Site *site = MemoryContextAllocZero(function->fn_mcxt, sizeof(Site));
	const Node *call = function->fn_expr;

	site->is_constant =
		call != NULL && IsA(call, FuncExpr) && IsA(linitial(((FuncExpr *) call)->args), Const);
	function->fn_extra = site;
	return site;
}

/* Locks the tag of the first argument.  One that the session has met needs no search by name. */
static IdgenCounter *
open_tag(FunctionCallInfo fcinfo)
{
	const text *name = (text *) PG_GETARG_POINTER(0);
	IdgenCounter *tag = NULL;

	if (!PG_ARGISNULL(0) && !VARATT_IS_EXTERNAL(name) && !VARATT_IS_COMPRESSED(name))
		tag = idgen_tag_recall(VARDATA_ANY(name), VARSIZE_ANY_EXHDR(name));
	if (tag != NULL && idgen_counter_reopen(tag))
		return tag;
	return idgen_tag_open(idgen_name_argument(fcinfo, 0, "tag"), RowExclusiveLock);
}

static pg_noinline int64
draw(FunctionCallInfo fcinfo)
{
	Site *site = fcinfo->flinfo->fn_extra;
	IdgenCounter *tag;
	int64 id;

	/* The statements of one query string or function differ only in their call sites. */
	if (site == NULL)
	{
		site = new_site(fcinfo->flinfo);
		idgen_span_end();
	}
	tag = open_tag(fcinfo);
	id = idgen_tag_draw(tag);
	if (site->is_constant)
		*site = (Site){tag->span, tag, true};
	return id;
}

PG_FUNCTION_INFO_V1(idgen_pg_segment);
Datum
idgen_pg_segment(PG_FUNCTION_ARGS)
{
	Site *site = fcinfo->flinfo->fn_extra;
	int64 id;

	if (likely(site != NULL && idgen_span_allows_draws(site->span) &&
			   idgen_segment_try(&site->tag->entry->segment, &site->tag->window, &id)))
		PG_RETURN_INT64(site->tag->last_id = id);
	PG_RETURN_INT64(draw(fcinfo));
}

static pg_noinline int64
read_last_id(FunctionCallInfo fcinfo)
{
	Site *site = fcinfo->flinfo->fn_extra ? fcinfo->flinfo->fn_extra : new_site(fcinfo->flinfo);
	uint64 span = idgen_span();
	IdgenCounter *tag = open_tag(fcinfo);

	idgen_counter_check_permitted(tag);
	if (tag->discards != idgen_discards)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this session has not drawn from tag \"%s\" yet", tag->name),
				errhint("Call idgen_segment(%s) first, or use INSERT ... RETURNING.",
						quote_literal_cstr(tag->name)));
	if (site->is_constant)
		*site = (Site){span, tag, true};
	return tag->last_id;
}

/* DISCARD ends the span, as does any change that could free the tag. */
PG_FUNCTION_INFO_V1(idgen_pg_currval);
Datum
idgen_pg_currval(PG_FUNCTION_ARGS)
{
	const Site *site = fcinfo->flinfo->fn_extra;

	if (likely(site != NULL && idgen_span_allows_draws(site->span)))
		PG_RETURN_INT64(site->tag->last_id);
	PG_RETURN_INT64(read_last_id(fcinfo));
}

PG_FUNCTION_INFO_V1(idgen_pg_segment_reserve);
Datum
idgen_pg_segment_reserve(PG_FUNCTION_ARGS)
{
	const char *name = idgen_name_argument(fcinfo, 0, "tag");
	IdgenStatus status;
	IdgenBatch batch;
	IdgenCounter *tag;
	TupleDesc columns;

	if (PG_ARGISNULL(1) || PG_GETARG_INT32(1) <= 0)
		ereport(ERROR,
				errcode(PG_ARGISNULL(1) ? ERRCODE_NULL_VALUE_NOT_ALLOWED
										: ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("count must be greater than zero"),
				errhint("Give the number of IDs to reserve."));
	PreventCommandIfReadOnly("idgen_segment_reserve()");
	tag = idgen_tag_open(name, RowExclusiveLock);
	status = idgen_counter_reserve(tag, PG_GETARG_INT32(1), &batch);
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
	IdgenCounter *tag;

	if (PG_ARGISNULL(1))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("past must not be null"),
				errhint("For a table that may be empty, use coalesce(max(id), 0)."));
	past = PG_GETARG_INT64(1);
	PreventCommandIfReadOnly("idgen_advance_segment()");
	tag = idgen_tag_open(name, RowExclusiveLock);
	idgen_citus_check_own(name, tag->shared_as);
	if (past > tag->rules.max_value)
		ereport(ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
				errmsg("%lld is beyond the max_value of tag \"%s\", %lld", (long long) past, name,
					   (long long) tag->rules.max_value),
				errhint("Raise max_value with idgen_alter_segment() first."));
	if (tag->shared_as != NULL)
		idgen_fleet_advance(tag->shared_as, &tag->rules, idgen_sequence_read(tag->sequence).limit,
							past);
	idgen_check_status(idgen_counter_advance(tag, past), name);
	idgen_citus_tag_advanced(name);
	PG_RETURN_VOID();
}
