/*
 * snowflake.c
 *		The SQL functions that issue snowflakes and move their marks.
 */
#include "postgres/base/compat.h"

#include "miscadmin.h"
#include "tcop/utility.h"

#include "postgres/citus/citus.h"
#include "postgres/fleet/fleet.h"
#include "postgres/counter/marks.h"
#include "postgres/store/store.h"
#include "postgres/counter/prefetch.h"

static struct
{
	uint64 span; /* in which the rest was set */
	IdgenSnowflake *snowflake;
	IdgenSnowflakeSession core;
	int64 last;
	uint64 discards; /* at the last draw */
} session;

static pg_noinline int64
draw(FmgrInfo *site, int32 shard, int32 shards)
{
	IdgenSnowflakeCall call = {.stamp = idgen_system_stamp(), .shard = shard, .shards = shards};

	PreventCommandIfParallelMode("idgen_snowflake()");

	/* The statements of one query string or function differ only in their call sites. */
	if (site->fn_extra == NULL)
	{
		site->fn_extra = &session;
		idgen_span_end();
	}
	session.span = 0;
	session.snowflake = &idgen_server()->snowflake;
	for (;;)
	{
		uint64 span = idgen_span();
		IdgenSnowflakeRules rules;
		const IdgenMarks *marks;
		IdgenStatus status;

		idgen_snowflake_rules(&rules);
		marks = idgen_marks_open(&rules);

		/* A promotion in between has given the server another of its range's node ids. */
		if (idgen_settings()->nodes > 0 && idgen_settings()->node != rules.lease.node)
		{
			CHECK_FOR_INTERRUPTS();
			continue;
		}
		status = idgen_snowflake_draw(session.snowflake, &session.core, &rules, marks->marks,
									  marks->count, &call);
		if (status == IDGEN_OK)
		{
			if (call.mark_due)
				idgen_prefetch_ask(marks->sequence, "");
			session.span = span;
			session.discards = idgen_discards;
			return call.id;
		}
		if (status == IDGEN_WAIT)
			idgen_sleep(IDGEN_WAIT_CLOCK, call.wait_us);
		else if (status == IDGEN_NEED_MARK)
			idgen_marks_extend(marks, &rules, false);
		else if (status == IDGEN_NEED_LEASE)
			idgen_fleet_await_lease(&rules.lease);
		else if (status == IDGEN_BAD_SHARDS)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("shard %d of %d shards is out of range", shard, shards),
					errhint("This layout allows 1 to %lld shards, numbered from 0.",
							(long long) idgen_snowflake_max_shards(&rules.layout)));
		else
			idgen_check_status(status, NULL);
		CHECK_FOR_INTERRUPTS();
	}
}

PG_FUNCTION_INFO_V1(idgen_pg_snowflake);
Datum
idgen_pg_snowflake(PG_FUNCTION_ARGS)
{
	int64 id;

	if (unlikely(fcinfo->flinfo->fn_extra == NULL || !idgen_span_lasts(session.span) ||
				 !idgen_snowflake_try(session.snowflake, &session.core, idgen_system_stamp(), &id)))
		id = draw(fcinfo->flinfo, 0, 1);
	session.last = id;
	PG_RETURN_INT64(id);
}

PG_FUNCTION_INFO_V1(idgen_pg_snowflake_for_shard);
Datum
idgen_pg_snowflake_for_shard(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("shard and shards must not be null"),
				errhint("For an ID in any shard, call idgen_snowflake()."));
	session.last = draw(fcinfo->flinfo, PG_GETARG_INT32(0), PG_GETARG_INT32(1));
	PG_RETURN_INT64(session.last);
}

PG_FUNCTION_INFO_V1(idgen_pg_last_snowflake);
Datum
idgen_pg_last_snowflake(PG_FUNCTION_ARGS)
{
	if (session.discards != idgen_discards)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this session has not drawn a snowflake yet"),
				errhint("Call idgen_snowflake() first, or use INSERT ... RETURNING."));
	PG_RETURN_INT64(session.last);
}

/* Not left to EXECUTE alone: the mark is the whole server's. */
static void
require_superuser(void)
{
	if (!superuser())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to move the snowflake mark"),
				errhint("It holds for every database, so only a superuser may."));
}

PG_FUNCTION_INFO_V1(idgen_pg_advance_snowflake);
Datum
idgen_pg_advance_snowflake(PG_FUNCTION_ARGS)
{
	IdgenSnowflake *snowflake = &idgen_server()->snowflake;
	IdgenSnowflakeRules rules;
	const IdgenMarks *marks;

	require_superuser();
	if (PG_ARGISNULL(0))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("past must not be null"),
				errhint("For a table that may be empty, use coalesce(max(id), 0)."));
	idgen_snowflake_rules(&rules);
	if (idgen_layout_tick_of(&rules.layout, PG_GETARG_INT64(0)) >=
		idgen_layout_max_tick(&rules.layout))
		ereport(
			ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
			errmsg("the snowflake layout has no tick above %lld", (long long) PG_GETARG_INT64(0)),
			errhint("Check that the ID was made with the layout in idgen.layout."));

	/* Extended beforehand too, so that whatever keeps the marks from moving changes nothing. */
	idgen_clock_believe(&snowflake->clock, &idgen_host);
	idgen_span_end();
	idgen_marks_accept(&rules, PG_GETARG_INT64(0));
	marks = idgen_marks_open(&rules);
	idgen_marks_extend(marks, &rules, false);
	idgen_check_status(idgen_snowflake_advance(snowflake, &rules, PG_GETARG_INT64(0)), NULL);
	idgen_marks_extend(marks, &rules, false);
	idgen_citus_snowflakes_advanced(PG_GETARG_INT64(0));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(idgen_pg_reset_snowflake);
Datum
idgen_pg_reset_snowflake(PG_FUNCTION_ARGS)
{
	IdgenSnowflakeRules rules;

	require_superuser();
	idgen_snowflake_rules(&rules);
	idgen_span_end();
	idgen_marks_reset(&rules);
	PG_RETURN_VOID();
}

/* The install script's last step.  A standby can then tell whether its node id is its own. */
PG_FUNCTION_INFO_V1(idgen_pg_record_node);
Datum
idgen_pg_record_node(PG_FUNCTION_ARGS)
{
	const IdgenObjects *objects = idgen_objects();
	const IdgenSettings *settings = idgen_settings();

	if (settings->layout_problem[0] != '\0' || settings->node_problem[0] != '\0')
		ereport(WARNING, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("idgen_snowflake() will fail until the server's settings are corrected"),
				errdetail_internal("%s%s", settings->layout_problem, settings->node_problem));
	else if (settings->coordinator[0] == '\0' && !idgen_page_glance(objects->mark).is_called)
	{
		idgen_page_set(objects->mark_layout, idgen_layout_fingerprint(&settings->layout));
		idgen_page_set(objects->mark,
					   idgen_layout_compose(&settings->layout, 0, idgen_node_id(settings), 0));
	}
	PG_RETURN_VOID();
}
