/*
 * manage.c
 *		The SQL functions that create, lock, drop and grant series.
 *
 * Each does its work on the series' tag through the tag's own function, as the
 * caller.  So locks, grants and sharing are exactly those of tags.
 */
#include "postgres/series/series.h"

#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "commands/event_trigger.h"
#include "nodes/makefuncs.h"
#include "parser/parse_type.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/builtins.h"

#include "postgres/base/base.h"

/* The arguments of idgen_create_series. */
enum
{
	ARG_NAME,
	ARG_FORMAT,
	ARG_TIME_ZONE,
	ARG_GAPLESS,
	ARG_START,
	ARG_SHARED_AS,
	ARG_IF_NOT_EXISTS
};

extern PGDLLEXPORT Datum idgen_pg_create_segment(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum idgen_pg_drop_segment(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum idgen_pg_grant_segment(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum idgen_pg_revoke_segment(PG_FUNCTION_ARGS);

static bool
is_true(FunctionCallInfo fcinfo, int number)
{
	return !PG_ARGISNULL(number) && PG_GETARG_BOOL(number);
}

static uint64
execute_with_name(const char *sql, const char *name)
{
	return idgen_execute_as_owner(sql, 1, (Oid[]){TEXTOID}, (Datum[]){CStringGetTextDatum(name)});
}

static void
check_format_fits(const IdgenSeriesFormat *format, bool gapless, int64 start)
{
	int64 max_number = Min(format->max_number, idgen_series_max_number(format));

	if (start < 0 || start > max_number)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("start must be from 0 to %lld", (long long) max_number),
				errhint("It is the first number of each counter, without the digits of the date."));
	if (format->has_scope && !gapless)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("only a gapless series can have {scope} in its format"),
				errhint("Pass gapless => true, or leave {scope} out."));
}

static void
check_settings(FunctionCallInfo fcinfo, IdgenSeriesFormat *format)
{
	static const char *const required[] = {[ARG_FORMAT] = "format",
										   [ARG_TIME_ZONE] = "time_zone",
										   [ARG_GAPLESS] = "gapless",
										   [ARG_START] = "start"};

	for (size_t i = ARG_FORMAT; i < lengthof(required); i++)
		if (PG_ARGISNULL(i))
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("%s must not be null", required[i]),
					errhint("Leave the argument out to get its default."));
	idgen_series_parse_new_format(PG_GETARG_TEXT_PP(ARG_FORMAT), format);
	check_format_fits(format, PG_GETARG_BOOL(ARG_GAPLESS), PG_GETARG_INT64(ARG_START));
	if (PG_GETARG_BOOL(ARG_GAPLESS) && !PG_ARGISNULL(ARG_SHARED_AS))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a gapless series cannot be shared"),
				errhint("It counts in one database. Give each server its own scopes or format."));
}

/* If a restore has left the tag or its sequence, the series goes on from there. */
static void
create_tag(const char *name, IdgenTagRules rules, NullableDatum shared_as)
{
	const NullableDatum arguments[] = {{.value = CStringGetTextDatum(name)},
									   {.value = Int64GetDatum(rules.start)},
									   {.value = Int32GetDatum(rules.increment)},
									   {.value = Int32GetDatum(rules.step)},
									   {.value = Int32GetDatum(rules.max_step)},
									   {.value = Float4GetDatum(rules.prefetch)},
									   {.value = Int64GetDatum(rules.max_value)},
									   shared_as,
									   {.value = BoolGetDatum(true)}};
	LOCAL_FCINFO(call, lengthof(arguments));

	InitFunctionCallInfoData(*call, NULL, lengthof(arguments), InvalidOid, NULL, NULL);
	memcpy(call->args, arguments, sizeof(arguments));
	idgen_pg_create_segment(call);
}

PG_FUNCTION_INFO_V1(idgen_pg_create_series);
Datum
idgen_pg_create_series(PG_FUNCTION_ARGS)
{
	const char *name = idgen_name_argument(fcinfo, ARG_NAME, "name");
	const char *tag = idgen_series_tag_name(name);
	Oid types[] = {TEXTOID, TEXTOID, TEXTOID, BOOLOID, INT8OID, TEXTOID};
	Datum row[lengthof(types)] = {0};
	IdgenSeriesFormat format;

	check_settings(fcinfo, &format);
	for (int i = ARG_NAME; i <= ARG_START; i++)
		row[i] = PG_GETARG_DATUM(i);
	row[ARG_TIME_ZONE] = CStringGetTextDatum(
		pg_get_timezone_name(idgen_series_parse_new_zone(PG_GETARG_TEXT_PP(ARG_TIME_ZONE))));
	row[ARG_START + 1] = CStringGetTextDatum(tag);
	PreventCommandIfReadOnly("idgen_create_series()");
	idgen_require_update();

	/* This waits for a transaction that is creating the same series. */
	if (idgen_execute_as_owner("INSERT INTO idgen_private.series "
							   "(name, format, time_zone, gapless, start, tag, origin, created) "
							   "VALUES ($1, $2, $3, $4, $5, $6, idgen_private.series_origin(), "
							   "clock_timestamp()) ON CONFLICT DO NOTHING",
							   lengthof(types), types, row) == 0)
	{
		bool skip = is_true(fcinfo, ARG_IF_NOT_EXISTS);

		ereport(skip ? NOTICE : ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("series \"%s\" already exists%s", name, skip ? ", skipping" : ""),
				skip ? 0 : errhint("Choose another name, or pass if_not_exists => true."));
		PG_RETURN_VOID();
	}
	if (idgen_tag_has_row(tag))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("series \"%s\" has a counter but no settings", name),
				errhint("Restore the data of %s.series. Failing that, run SELECT "
						"idgen_drop_series(%s) and create it again.",
						IDGEN_SCHEMA, quote_literal_cstr(name)));
	create_tag(tag, idgen_series_rules(&format, PG_GETARG_INT64(ARG_START)),
			   fcinfo->args[ARG_SHARED_AS]);
	if (format.reset == IDGEN_RESET_NEVER &&
		strstr(text_to_cstring(PG_GETARG_TEXT_PP(ARG_FORMAT)), "YY") != NULL)
		ereport(WARNING,
				errmsg("the format of series \"%s\" has the letters YY, and no date", name),
				errhint("For a date, drop the series and put each field in braces, as in "
						"{YYYY}{MM}{DD}."));
	if (idgen_series_may_have_callers(name) &&
		execute_with_name("SELECT FROM idgen_private.resync_series($1) WHERE action = 'advance'",
						  name) > 0)
		ereport(NOTICE,
				errmsg("series \"%s\" goes on above the numbers that its columns hold", name));
	PG_RETURN_VOID();
}

/* False if there is nothing left of it. */
static bool
drop_tag(const char *tag)
{
	/* The table before the sequence, as in a backup. */
	LockRelationOid(idgen_objects()->tags, RowExclusiveLock);
	if (!OidIsValid(idgen_tag_lock_sequence(tag, AccessExclusiveLock)) && !idgen_tag_has_row(tag))
		return false;
	DirectFunctionCall2(idgen_pg_drop_segment, CStringGetTextDatum(tag), BoolGetDatum(false));
	return true;
}

/* Also clears away a series that has lost its row or its tag. */
PG_FUNCTION_INFO_V1(idgen_pg_drop_series);
Datum
idgen_pg_drop_series(PG_FUNCTION_ARGS)
{
	const char *name = idgen_name_argument(fcinfo, 0, "name");
	const IdgenSeries *series = idgen_series_find(name);
	const char *tag = series != NULL ? pstrdup(series->tag) : idgen_series_tag_name(name);
	bool found;

	/* The tag first, which waits for draws.  Again if the series was created in between. */
	PreventCommandIfReadOnly("idgen_drop_series()");
	found = drop_tag(tag);
	if (execute_with_name("SELECT FROM idgen_private.delete_series($1)", name) > 0 && !found)
	{
		drop_tag(tag);
		found = true;
	}
	if (!found && !is_true(fcinfo, 1))
		idgen_series_report_missing(name);
	if (!found)
		ereport(NOTICE, errmsg("series \"%s\" does not exist, skipping", name));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(idgen_pg_drop_series_scope);
Datum
idgen_pg_drop_series_scope(PG_FUNCTION_ARGS)
{
	const char *name = idgen_name_argument(fcinfo, 0, "name");

	if (PG_ARGISNULL(1))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("scope must not be null"),
				errhint("For the counters that have no scope, pass ''."));
	PreventCommandIfReadOnly("idgen_drop_series_scope()");
	if (!idgen_series_open(name)->gapless)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("series \"%s\" is not gapless, so it has no scopes", name),
				errhint("To remove the whole series, use idgen_drop_series()."));
	if (idgen_execute_as_owner("SELECT FROM idgen_private.delete_counters($1, $2)", 2,
							   (Oid[]){TEXTOID, TEXTOID},
							   (Datum[]){PG_GETARG_DATUM(0), PG_GETARG_DATUM(1)}) == 0)
		ereport(NOTICE, errmsg("series \"%s\" has no counter of that scope, skipping", name));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(idgen_pg_lock_series);
Datum
idgen_pg_lock_series(PG_FUNCTION_ARGS)
{
	const char *name = idgen_name_argument(fcinfo, 0, "name");

	PreventCommandIfReadOnly("idgen_alter_series()");
	(void) idgen_series_open_alone(name);
	PG_RETURN_VOID();
}

/* The arguments are a format, and the settings gapless and start of the series that is to get it.
 */
PG_FUNCTION_INFO_V1(idgen_pg_check_format);
Datum
idgen_pg_check_format(PG_FUNCTION_ARGS)
{
	IdgenSeriesFormat format;
	IdgenTagRules rules;
	IdgenRow row = {0};

	idgen_series_parse_new_format(PG_GETARG_TEXT_PP(0), &format);
	check_format_fits(&format, PG_GETARG_BOOL(1), PG_GETARG_INT64(2));
	rules = idgen_series_rules(&format, PG_GETARG_INT64(2));
	idgen_row_put(&row, true, Int32GetDatum(rules.step));
	idgen_row_put(&row, true, Int32GetDatum(rules.max_step));
	return idgen_row_finish(fcinfo, &row);
}

/* The event trigger after ALTER TYPE. */
PG_FUNCTION_INFO_V1(idgen_pg_type_altered);
Datum
idgen_pg_type_altered(PG_FUNCTION_ARGS)
{
	const AlterEnumStmt *change;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		elog(ERROR, "not called as an event trigger");
	change = (const AlterEnumStmt *) ((EventTriggerData *) fcinfo->context)->parsetree;
	if (IsA(change, AlterEnumStmt) && change->oldVal != NULL)
		idgen_execute_as_owner(
			"SELECT idgen_private.rename_scope($1, $2, $3)", 3,
			(Oid[]){REGTYPEOID, TEXTOID, TEXTOID},
			(Datum[]){
				ObjectIdGetDatum(typenameTypeId(NULL, makeTypeNameFromNameList(change->typeName))),
				CStringGetTextDatum(change->oldVal), CStringGetTextDatum(change->newVal)});
	PG_RETURN_VOID();
}

static Datum
change_grant(FunctionCallInfo fcinfo, PGFunction change)
{
	const IdgenSeries *series = idgen_series_open(idgen_name_argument(fcinfo, 0, "name"));
	LOCAL_FCINFO(call, 2);

	InitFunctionCallInfoData(*call, NULL, 2, InvalidOid, NULL, NULL);
	call->args[0] = (NullableDatum){.value = CStringGetTextDatum(series->tag)};
	call->args[1] = fcinfo->args[1];
	return change(call);
}

PG_FUNCTION_INFO_V1(idgen_pg_grant_series);
Datum
idgen_pg_grant_series(PG_FUNCTION_ARGS)
{
	return change_grant(fcinfo, idgen_pg_grant_segment);
}

PG_FUNCTION_INFO_V1(idgen_pg_revoke_series);
Datum
idgen_pg_revoke_series(PG_FUNCTION_ARGS)
{
	return change_grant(fcinfo, idgen_pg_revoke_segment);
}
