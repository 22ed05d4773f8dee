/*
 * adopt_schema.c
 *		idgen_adopt_schema, and its loop that commits after each table that it alters.
 *
 * A table that is busy is tried again in a later round, with a longer wait for
 * its locks.  Everything runs with the caller's rights.
 */
#include "postgres/base/compat.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "storage/proc.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "postgres/serving/serving.h"

#define ROUNDS 20

/* The first round waits this fraction of the longest wait, and each round twice the one before. */
#define FIRST_WAIT_DIVISOR 16

#define MAX_GENERATOR_CHARS 64

typedef struct Adoption
{
	Datum schema;
	Datum generator;
	bool dry_run;
	bool commits; /* false inside the caller's transaction block */
	int tables;
	int refused;
	TimestampTz shown_at;
} Adoption;

static void
execute(const char *sql, int count, Oid *types, Datum *values)
{
	if (SPI_execute_with_args(sql, count, types, values, NULL, false, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not run \"%s\"", sql);
}

/* An adoption must see the rows that were committed while it waited for its lock. */
static void
next_transaction(const Adoption *adoption)
{
	if (!adoption->commits)
		return;
	SPI_commit();
	SPI_start_transaction();
	set_config_option("transaction_isolation", "read committed", PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_LOCAL, true, 0, false);
}

static List *
list_tables(const Adoption *adoption)
{
	List *tables = NIL;
	bool null;

	execute("SELECT idgen_private.tables_to_adopt($1, $2)", 2, (Oid[]){NAMEOID, TEXTOID},
			(Datum[]){adoption->schema, adoption->generator});
	for (uint64 i = 0; i < SPI_processed; i++)
		tables = lappend_oid(tables, DatumGetObjectId(SPI_getbinval(
										 SPI_tuptable->vals[i], SPI_tuptable->tupdesc, 1, &null)));
	SPI_freetuptable(SPI_tuptable);
	return tables;
}

/* This part touches no table, and needs no transaction of its own. */
static void
change_serving(const Adoption *adoption)
{
	execute("SELECT idgen_private.serve_schema($1, $2 OPERATOR(pg_catalog.=) 'sequence', $3) "
			"WHERE $2 OPERATOR(pg_catalog.=) ANY ('{sequence,serial}')",
			3, (Oid[]){NAMEOID, TEXTOID, BOOLOID},
			(Datum[]){adoption->schema, adoption->generator, BoolGetDatum(adoption->dry_run)});
}

/* Returns the tables that were busy. */
static List *
run_round(Adoption *adoption, List *tables, int wait_ms)
{
	MemoryContext context = CurrentMemoryContext;
	List *busy = NIL;
	ListCell *cell;

	foreach (cell, tables)
	{
		const char *outcome;

		execute("SELECT idgen_private.adopt_table($1, $2, $3, $4)", 4,
				(Oid[]){REGCLASSOID, TEXTOID, BOOLOID, INT4OID},
				(Datum[]){ObjectIdGetDatum(lfirst_oid(cell)), adoption->generator,
						  BoolGetDatum(adoption->dry_run), Int32GetDatum(wait_ms)});
		MemoryContextSwitchTo(context);
		outcome = SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1);
		SPI_freetuptable(SPI_tuptable);
		if (strcmp(outcome, "busy") == 0)
			busy = lappend_oid(busy, lfirst_oid(cell));
		else if (strcmp(outcome, "refused") == 0)
			adoption->refused++;
		if (idgen_progress_is_due(&adoption->shown_at))
			ereport(NOTICE, errmsg("%d of %d tables are left to adopt",
								   list_length(tables) - foreach_current_index(cell) - 1 +
									   list_length(busy),
								   adoption->tables));
		next_transaction(adoption);
	}
	return busy;
}

static void
report_rest(const Adoption *adoption, List *busy)
{
	int left = adoption->refused + list_length(busy);
	ListCell *cell;

	foreach (cell, busy)
		ereport(WARNING, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("table \"%s\" could not be locked", get_rel_name(lfirst_oid(cell))),
				errhint("A long transaction or a vacuum is using it; see pg_locks."));
	if (left > 0)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg_plural("%d table cannot be adopted", "%d tables cannot be adopted", left, left),
			errdetail("%s", adoption->commits && !adoption->dry_run
								? "The other tables have been adopted."
								: "Nothing has been changed."),
			errhint("The warnings above say why. Mend that, and run this again."));
}

PG_FUNCTION_INFO_V1(idgen_pg_adopt_schema);
Datum
idgen_pg_adopt_schema(PG_FUNCTION_ARGS)
{
	Adoption adoption = {.commits = fcinfo->context != NULL && IsA(fcinfo->context, CallContext) &&
									!((CallContext *) fcinfo->context)->atomic};
	int longest_ms = Max(DeadlockTimeout / 2, 1);
	int wait_ms = Max(longest_ms / FIRST_WAIT_DIVISOR, 1);
	List *tables;
	bool null;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1) || PG_ARGISNULL(2))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("no argument of idgen_adopt_schema may be null"),
				errhint("Leave an argument out to get its default."));
	idgen_require_update();
	adoption.schema = PG_GETARG_DATUM(0);
	adoption.dry_run = PG_GETARG_BOOL(2);
	if (!adoption.dry_run)
		PreventCommandIfReadOnly("idgen_adopt_schema()");

	SPI_connect_ext(adoption.commits ? SPI_OPT_NONATOMIC : 0);
	execute("SELECT pg_catalog.lower(pg_catalog.btrim(pg_catalog.substr($1, 1, $2)))", 2,
			(Oid[]){TEXTOID, INT4OID},
			(Datum[]){PG_GETARG_DATUM(1), Int32GetDatum(MAX_GENERATOR_CHARS)});
	adoption.generator = PointerGetDatum(
		DatumGetTextPCopy(SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &null)));
	tables = list_tables(&adoption);
	adoption.tables = list_length(tables);
	change_serving(&adoption);
	if (tables != NIL)
		next_transaction(&adoption);

	/* A caller's transaction keeps the locks that it has, so it must not wait round after round. */
	if (!adoption.commits)
		tables = run_round(&adoption, tables, longest_ms);
	for (int round = 0; adoption.commits && tables != NIL && round < ROUNDS; round++)
	{
		/* The writers that the last try held up catch up meanwhile. */
		if (round > 0)
			DirectFunctionCall1(pg_sleep, Float8GetDatum(wait_ms / 1000.0));
		tables = run_round(&adoption, tables, wait_ms);
		wait_ms = Min(wait_ms * 2, longest_ms);
	}
	report_rest(&adoption, tables);
	SPI_finish();
	PG_RETURN_VOID();
}
