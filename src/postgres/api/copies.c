/*
 * copies.c
 *		The SQL functions that show a copy's jump, waive it, and carry it through a dump.
 */
#include "postgres/base/compat.h"

#include "access/htup_details.h"
#include "access/xlog.h"
#include "catalog/objectaccess.h"
#include "commands/trigger.h"
#include "replication/logicalworker.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "postgres/counter/jump.h"
#include "postgres/counter/stop.h"

/* The columns of idgen_private.skip_owed that follow those of 0.2.0. */
#define COLUMN_COUNTERS 3
#define COLUMN_MARK 4
#define COLUMN_LAYOUT 5

static object_access_hook_type next_access_hook;

PG_FUNCTION_INFO_V1(idgen_pg_failover_status);
Datum
idgen_pg_failover_status(PG_FUNCTION_ARGS)
{
	IdgenSettings settings = *idgen_settings();
	IdgenReplica slowest;
	bool has_standbys;
	IdgenWorst worst = {0};
	IdgenRow row = {0};

	idgen_check_may_read("idgen_status");
	has_standbys = !RecoveryInProgress() && idgen_slowest_replica(&slowest);
	if (has_standbys)
	{
		idgen_stop_load();
		worst = idgen_watch_worst(slowest.position);
	}
	idgen_row_put(&row, true, Int64GetDatum(idgen_timeline()));
	idgen_row_put(&row, has_standbys && settings.margin != 0, Float8GetDatum(worst.used));
	idgen_row_put(&row, true, Int64GetDatum(idgen_watch_overruns()));
	idgen_row_put_text(&row, has_standbys ? slowest.name : NULL);
	idgen_row_put(&row, OidIsValid(worst.database), ObjectIdGetDatum(worst.database));
	idgen_row_put(&row, OidIsValid(worst.sequence), ObjectIdGetDatum(worst.sequence));
	idgen_row_put(&row, true, Int32GetDatum(settings.margin));
	idgen_row_put(&row, true, BoolGetDatum(settings.on_standby_lag == IDGEN_LAG_WAIT));
	idgen_row_put(&row, true, Int32GetDatum(settings.nodes));
	return idgen_row_finish(fcinfo, &row);
}

PG_FUNCTION_INFO_V1(idgen_pg_settle_counters);
Datum
idgen_pg_settle_counters(PG_FUNCTION_ARGS)
{
	if (RecoveryInProgress() && idgen_jump_is_due() && idgen_local_counters() != NIL)
		ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				errmsg("this database's counters have yet to jump"),
				errhint("Run this on the primary."));
	idgen_jump_all();
	PG_RETURN_VOID();
}

/* The install script's last step.  The argument tells a new extension from an update. */
PG_FUNCTION_INFO_V1(idgen_pg_record_lineage);
Datum
idgen_pg_record_lineage(PG_FUNCTION_ARGS)
{
	if (PG_GETARG_BOOL(0))
		(void) idgen_jump_waive();
	idgen_jump_owe(IDGEN_CAUSE_NONE);
	idgen_jump_all();
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(idgen_pg_confirm_origin_stopped);
Datum
idgen_pg_confirm_origin_stopped(PG_FUNCTION_ARGS)
{
	PreventCommandIfReadOnly("idgen_confirm_origin_stopped()");
	if (!idgen_jump_waive())
		ereport(NOTICE, errmsg("the counters of this database had jumped already"),
				errdetail("They stay where they are. The health check no longer reports them."));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(idgen_pg_origin);
Datum
idgen_pg_origin(PG_FUNCTION_ARGS)
{
	bool has_jumped = false;
	IdgenRow row = {0};

	idgen_row_put_text(&row, idgen_jump_origin(&has_jumped));
	idgen_row_put(&row, true, BoolGetDatum(has_jumped));
	return idgen_row_finish(fcinfo, &row);
}

/* The row that each dump with data gets. */
PG_FUNCTION_INFO_V1(idgen_pg_dump_row);
Datum
idgen_pg_dump_row(PG_FUNCTION_ARGS)
{
	const IdgenObjects *objects = idgen_objects();
	IdgenRow row = {0};

	if (pg_class_aclcheck(objects->mark, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_SEQUENCE, "snowflake_mark");
	idgen_row_put(&row, true, Int32GetDatum(IDGEN_SWITCHOVER_MARGIN));
	idgen_row_put(&row, true, Int32GetDatum(1));
	idgen_row_put(&row, true, Int32GetDatum(list_length(idgen_local_counters())));
	idgen_row_put(&row, true, Int64GetDatum(idgen_page_glance(objects->mark).value));
	idgen_row_put(&row, true, Int64GetDatum(idgen_page_glance(objects->mark_layout).value));
	return idgen_row_finish(fcinfo, &row);
}

/* A mark moves the snowflakes of every database, so only a superuser's restore brings it. */
static void
restore_mark(int64 mark, int64 layout)
{
	const IdgenObjects *objects = idgen_objects();

	if (!superuser() || mark < 0 ||
		(layout == idgen_page_glance(objects->mark_layout).value &&
		 mark <= idgen_page_glance(objects->mark).value))
		return;
	idgen_page_set(objects->mark_layout, layout);
	idgen_page_set(objects->mark, mark);
}

/* A dump sets its sequences after it has loaded its rows. */
static void
watch_for_setval(ObjectAccessType access, Oid catalog, Oid object, int part, void *argument)
{
	if (next_access_hook != NULL)
		next_access_hook(access, catalog, object, part, argument);
	if (idgen_jump_is_put_off && access == OAT_FUNCTION_EXECUTE &&
		strcmp(get_func_name(object), "setval") == 0)
		idgen_jump_is_put_off = false;
}

/* Meanwhile a trigger or a default may draw. */
static void
put_off_jump_until_setval(void)
{
	static bool is_watching;

	if (!is_watching)
	{
		next_access_hook = object_access_hook;
		object_access_hook = watch_for_setval;
		is_watching = true;
	}
	idgen_jump_is_put_off = true;
}

/* Even a dump with no known counter may have a sequence that queries pass to idgen_nextval. */
static void
owe_jump(bool has_counters)
{
	idgen_jump_owe(IDGEN_CAUSE_RESTORE);
	if (has_counters && idgen_settings()->margin != 0)
		ereport(
			WARNING, errmsg("idgen's counters will jump before their first ID in this database"),
			errdetail(
				"A restored dump is a copy, and its origin may have issued more. Each counter "
				"that is not shared goes on %s above the dump.",
				idgen_settings()->margin == IDGEN_MARGIN_UNSET
					? "1 to 2% of its room"
					: psprintf("%d IDs", idgen_settings()->margin)),
			errhint("If the origin has stopped for good, and issued nothing after the dump, run "
					"SELECT idgen_confirm_origin_stopped() before the first draw."));
}

/*
 * The trigger of the table that only restores write to.  It fires for the dump's row, which
 * it does not store, and for the statement, since 0.2.0's dumps seldom have a row.
 */
PG_FUNCTION_INFO_V1(idgen_pg_dump_restored);
Datum
idgen_pg_dump_restored(PG_FUNCTION_ARGS)
{
	static bool has_seen_row;
	TriggerData *trigger = (TriggerData *) fcinfo->context;
	Datum values[COLUMN_LAYOUT];
	bool nulls[COLUMN_LAYOUT];

	if (!CALLED_AS_TRIGGER(fcinfo) ||
		RelationGetNamespace(trigger->tg_relation) != idgen_objects()->schema ||
		RelationGetNumberOfAttributes(trigger->tg_relation) != COLUMN_LAYOUT)
		elog(ERROR, "not called as the trigger of idgen_private.skip_owed");
	if (TRIGGER_FIRED_FOR_STATEMENT(trigger->tg_event))
	{
		if (!has_seen_row && !IsLogicalWorker())
			owe_jump(true);
		has_seen_row = false;
		return PointerGetDatum(NULL);
	}
	heap_deform_tuple(trigger->tg_trigtuple, RelationGetDescr(trigger->tg_relation), values, nulls);
	has_seen_row =
		!nulls[COLUMN_COUNTERS - 1] && !nulls[COLUMN_MARK - 1] && !nulls[COLUMN_LAYOUT - 1];
	if (has_seen_row)
	{
		bool has_counters = DatumGetInt32(values[COLUMN_COUNTERS - 1]) > 0;

		restore_mark(DatumGetInt64(values[COLUMN_MARK - 1]),
					 DatumGetInt64(values[COLUMN_LAYOUT - 1]));
		owe_jump(has_counters);
		if (has_counters)
			put_off_jump_until_setval();
	}
	return PointerGetDatum(NULL);
}

PG_FUNCTION_INFO_V1(idgen_pg_due_jump_in);
Datum
idgen_pg_due_jump_in(PG_FUNCTION_ARGS)
{
	return DirectFunctionCall1(int4in, PG_GETARG_DATUM(0));
}

PG_FUNCTION_INFO_V1(idgen_pg_due_jump_out);
Datum
idgen_pg_due_jump_out(PG_FUNCTION_ARGS)
{
	return DirectFunctionCall1(int4out, IsBinaryUpgrade ? Int32GetDatum(idgen_jump_cause())
														: PG_GETARG_DATUM(0));
}
