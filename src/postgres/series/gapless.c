/*
 * gapless.c
 *		The counters of a gapless series: a row for each scope and period.
 *
 * The invariant: a transaction issues a counter's numbers only while it holds
 * the lock on the counter's row, and commits only once that row has the last of
 * them.  So callers take turns, and committed numbers have no gap or repeat.
 *
 * The first draw writes the row, which locks it.  Later ones count in memory, and
 * the row is written again as the transaction ends.  A subtransaction that is
 * rolled back takes its share of that memory with it, as it does its writes.
 *
 * Every write is an SQL statement, so triggers such as pg_repack's see it.  It is
 * an upsert, which takes no predicate lock: serializable callers of different
 * counters do not conflict.
 */
#include "postgres/series/counters.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "common/hashfn.h"
#include "executor/spi.h"
#include "optimizer/cost.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

typedef struct Key
{
	const IdgenSeries *series;
	DateADT period;
	int scope_length;
	const char *scope;
} Key;

/* What a rollback to a savepoint restores. */
typedef struct State
{
	bool is_held;              /* we have the row's lock, and the two values below are valid */
	int64 stored;              /* in the row */
	int64 last;                /* issued */
	SubTransactionId saved_in; /* the latest subtransaction that saved the state before it */
} State;

struct IdgenGaplessCounter
{
	Key key;
	State state;
};

typedef struct Saved
{
	struct Saved *older;
	IdgenGaplessCounter *counter;
	State state;
	SubTransactionId subtransaction;
} Saved;

typedef struct Slot
{
	const Key *key; /* the start of an IdgenGaplessCounter */
	uint32 hash;
	char status;
} Slot;

static inline uint32
hash_key(const Key *key)
{
	return hash_combine(hash_bytes((const unsigned char *) key->scope, key->scope_length),
						murmurhash32((uint32) key->period ^ (uint32) (uintptr_t) key->series));
}

static inline bool
is_same_key(const Key *a, const Key *b)
{
	return a->series == b->series && a->period == b->period && a->scope_length == b->scope_length &&
		   memcmp(a->scope, b->scope, a->scope_length) == 0;
}

#define SH_PREFIX counters
#define SH_ELEMENT_TYPE Slot
#define SH_KEY_TYPE const Key *
#define SH_KEY key
#define SH_HASH_KEY(table, key) hash_key(key)
#define SH_EQUAL(table, a, b) is_same_key(a, b)
#define SH_STORE_HASH
#define SH_GET_HASH(table, slot) (slot)->hash
#define SH_SCOPE pg_attribute_unused() static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* These are in the transaction's memory. */
static counters_hash *counters;
static Saved *newest_saved;

/* A statement of this file is running. */
static bool is_writing;

/* The parameters are a row's four columns, and one more number.  They run on any search path. */
typedef struct Statement
{
	const char *text;
	SPIPlanPtr plan;
} Statement;

#define INSERT(value)                                                                              \
	"INSERT INTO idgen_private.series_counter AS c VALUES ($1, $2, $3, " value ") "                \
	"ON CONFLICT ON CONSTRAINT series_counter_pkey "
#define UPDATE(value)                                                                              \
	"UPDATE idgen_private.series_counter c SET last_value = " value " WHERE "                      \
	"series OPERATOR(pg_catalog.=) $1 AND scope OPERATOR(pg_catalog.=) $2 AND "                    \
	"period OPERATOR(pg_catalog.=) $3 "
#define NEXT "c.last_value OPERATOR(pg_catalog.+) 1"
#define BELOW(value) "c.last_value OPERATOR(pg_catalog.<) " value
#define RETURNING " RETURNING last_value"

static Statement draw = {.text = INSERT("$4") "DO UPDATE SET last_value = " NEXT
											  " WHERE " BELOW("$5") RETURNING};
static Statement replace = {
	.text = INSERT("$5") "DO UPDATE SET last_value = $4 "
						 "WHERE c.last_value OPERATOR(pg_catalog.=) $5" RETURNING};
static Statement advance = {.text = INSERT("$4") "DO UPDATE SET last_value = $4 WHERE " BELOW("$4")
								RETURNING};
static Statement raise_known = {.text = UPDATE("greatest(last_value, $4)") RETURNING};

/* Until ALTER EXTENSION UPDATE, the table's trigger turns every upsert into raise_known. */
static Statement draw_before_update = {
	.text = INSERT("$4") "DO NOTHING; " UPDATE(NEXT) "AND " BELOW("$5") RETURNING};

static bool
execute(Statement *statement, Datum *values, int64 *result)
{
	static Oid types[] = {TEXTOID, TEXTOID, DATEOID, INT8OID, INT8OID};
	bool has_row;
	bool null;

	SPI_connect();
	if (statement->plan == NULL)
	{
		SPIPlanPtr plan =
			SPI_prepare_cursor(statement->text, lengthof(types), types, CURSOR_OPT_GENERIC_PLAN);

		if (SPI_keepplan(plan) != 0)
			elog(ERROR, "could not prepare \"%s\"", statement->text);
		statement->plan = plan;
	}
	if (SPI_execute_plan(statement->plan, values, NULL, false, 0) < 0)
		elog(ERROR, "could not run \"%s\"", statement->text);
	has_row = SPI_processed == 1;
	if (has_row)
		*result =
			DatumGetInt64(SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &null));
	SPI_finish();
	return has_row;
}

/* Runs as the extension's owner.  Returns whether a row was written, and then its value. */
static bool
run_with(Statement *statement, Datum *values, int64 *result)
{
	bool was_writing = is_writing;
	bool was_read_only = XactReadOnly;
	bool had_seqscan = enable_seqscan;
	volatile bool has_row = false;
	int security;
	Oid user;

	/* An error restores the user by itself. */
	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(idgen_objects()->owner, security | SECURITY_LOCAL_USERID_CHANGE);

	/* A transaction may turn read-only after its draws.  A plan may outlast an empty table. */
	is_writing = true;
	XactReadOnly = enable_seqscan = false;
	PG_TRY();
	{
		has_row = execute(statement, values, result);
	}
	PG_FINALLY();
	{
		is_writing = was_writing;
		XactReadOnly = was_read_only;
		enable_seqscan = had_seqscan;
	}
	PG_END_TRY();
	SetUserIdAndSecContext(user, security);
	return has_row;
}

static bool
run(Statement *statement, const Key *key, int64 value, int64 other, int64 *result)
{
	text *name = cstring_to_text(key->series->name);
	text *scope = cstring_to_text_with_len(key->scope, key->scope_length);
	bool has_row = run_with(statement,
							(Datum[]){PointerGetDatum(name), PointerGetDatum(scope),
									  DateADTGetDatum(key->period), Int64GetDatum(value),
									  Int64GetDatum(other)},
							result);

	pfree(name);
	pfree(scope);
	return has_row;
}

/* Must come before a change of the counter's state. */
static inline void
save_state(IdgenGaplessCounter *counter)
{
	SubTransactionId current = GetCurrentSubTransactionId();
	Saved *saved;

	if (counter->state.saved_in >= current)
		return;
	saved = MemoryContextAlloc(TopTransactionContext, sizeof(Saved));
	*saved = (Saved){newest_saved, counter, counter->state, current};
	newest_saved = saved;
	counter->state.saved_in = current;
}

/* Brings the row up to date.  The next draw reads it again. */
static void
write_counter(IdgenGaplessCounter *counter)
{
	State state = counter->state;
	int64 written;

	if (!state.is_held)
		return;
	save_state(counter);
	counter->state.is_held = false;
	if (state.last != state.stored &&
		(!run(&replace, &counter->key, state.last, state.stored, &written) ||
		 written != state.last))
		ereport(ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
				errmsg("this transaction has changed a counter of series \"%s\" by hand, and also "
					   "drawn from it",
					   counter->key.series->name),
				errhint("Change %s.series_counter in a transaction of its own.", IDGEN_SCHEMA));
}

/* The counters that we hold, or only those whose rows are behind. */
static List *
list_held(bool only_behind)
{
	List *held = NIL;
	counters_iterator iterator;
	Slot *slot;

	if (counters == NULL)
		return NIL;
	counters_start_iterate(counters, &iterator);
	while ((slot = counters_iterate(counters, &iterator)) != NULL)
	{
		IdgenGaplessCounter *counter = (IdgenGaplessCounter *) slot->key;

		if (counter->state.is_held &&
			(!only_behind || counter->state.last != counter->state.stored))
			held = lappend(held, counter);
	}
	return held;
}

static void
write_each(List *held)
{
	ListCell *cell;

	foreach (cell, held)
		write_counter(lfirst(cell));
	list_free(held);
}

/* Writes this transaction's draws to the counters' rows, which other SQL may then change. */
static void
write_draws(void)
{
	write_each(list_held(false));
}

static void
on_transaction_event(XactEvent event, void *argument)
{
	List *behind;

	if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE)
	{
		counters = NULL;
		newest_saved = NULL;
		return;
	}

	/* The server has fired the deferred triggers already, but our writes may queue more. */
	while ((behind = list_held(true)) != NIL)
	{
		PushActiveSnapshot(GetTransactionSnapshot());
		write_each(behind);
		PopActiveSnapshot();
		AfterTriggerFireDeferred();
	}
}

/* Subtransactions are numbered as they begin, so those within `own` have higher numbers. */
static void
on_subtransaction_event(SubXactEvent event, SubTransactionId own, SubTransactionId parent,
						void *argument)
{
	while (newest_saved != NULL && newest_saved->subtransaction >= own)
	{
		Saved *saved = newest_saved;

		/* After a commit, the saved state is needed unless the parent has an older one. */
		if (event == SUBXACT_EVENT_ABORT_SUB)
			saved->counter->state = saved->state;
		else if (event != SUBXACT_EVENT_COMMIT_SUB || saved->state.saved_in < parent)
			break;
		newest_saved = saved->older;
		pfree(saved);
	}
}

static Key
key_of(const IdgenSeries *series, const IdgenNumber *number)
{
	return (Key){series, idgen_series_stored_period(&series->format, number->date),
				 (int) number->scope_length, number->scope};
}

static inline IdgenGaplessCounter *
find_counter(const Key *key)
{
	const Slot *slot = counters == NULL ? NULL : counters_lookup(counters, key);

	return slot == NULL ? NULL : (IdgenGaplessCounter *) slot->key;
}

static IdgenGaplessCounter *
add_counter(const Key *key)
{
	static bool listening;
	IdgenGaplessCounter *counter =
		MemoryContextAlloc(TopTransactionContext, sizeof(IdgenGaplessCounter) + key->scope_length);
	bool found;

	if (!listening)
	{
		RegisterXactCallback(on_transaction_event, NULL);
		RegisterSubXactCallback(on_subtransaction_event, NULL);
		listening = true;
	}
	if (counters == NULL)
		counters = counters_create(TopTransactionContext, 2, NULL);
	*counter = (IdgenGaplessCounter){*key, {.saved_in = TopSubTransactionId}};
	counter->key.scope = memcpy(counter + 1, key->scope, key->scope_length);
	(void) counters_insert(counters, &counter->key, &found);
	Assert(!found);
	return counter;
}

bool
idgen_gapless_draw(const IdgenSeries *series, IdgenNumber *number, IdgenGaplessCounter **drawn_from)
{
	int64 max_number = series->format.max_number;
	Key key = key_of(series, number);
	IdgenGaplessCounter *counter = find_counter(&key);

	if (counter == NULL && !idgen_objects()->is_updated)
		return run(&draw_before_update, &key, series->start - 1, max_number, &number->n);
	if (counter == NULL)
		counter = add_counter(&key);
	save_state(counter);
	if (counter->state.is_held)
	{
		if (counter->state.last >= max_number)
			return false;
		number->n = ++counter->state.last;
	}
	else
	{
		if (!run(&draw, &key, series->start, max_number, &number->n))
			return false;
		counter->state = (State){true, number->n, number->n, counter->state.saved_in};
	}
	*drawn_from = counter;
	return true;
}

bool
idgen_gapless_move(IdgenGaplessCounter *counter, int64 from, int64 to)
{
	if (!counter->state.is_held || counter->state.last != from)
		return false;
	save_state(counter);
	counter->state.last = to;
	return true;
}

void
idgen_gapless_advance(const IdgenSeries *series, const IdgenNumber *past)
{
	Key key = key_of(series, past);
	IdgenGaplessCounter *counter = find_counter(&key);
	int64 written;

	if (counter != NULL && counter->state.is_held)
		(void) idgen_gapless_move(counter, counter->state.last, Max(counter->state.last, past->n));
	else if (past->n >= series->start)
		(void) run(&advance, &key, past->n, 0, &written);
}

/* The arguments are a counter's row.  Returns its last value, with this transaction's draws. */
PG_FUNCTION_INFO_V1(idgen_pg_last_counted);
Datum
idgen_pg_last_counted(PG_FUNCTION_ARGS)
{
	const IdgenGaplessCounter *counter;
	const text *scope;

	if (counters == NULL)
		return PG_GETARG_DATUM(3);
	scope = PG_GETARG_TEXT_PP(1);
	counter = find_counter(&(Key){idgen_series_recall(idgen_name_argument(fcinfo, 0, "series")),
								  PG_GETARG_DATEADT(2), (int) VARSIZE_ANY_EXHDR(scope),
								  VARDATA_ANY(scope)});
	if (counter == NULL || !counter->state.is_held)
		return PG_GETARG_DATUM(3);
	PG_RETURN_INT64(counter->state.last);
}

PG_FUNCTION_INFO_V1(idgen_pg_write_counters);
Datum
idgen_pg_write_counters(PG_FUNCTION_ARGS)
{
	write_draws();
	PG_RETURN_VOID();
}

/* The trigger for an insert by a restore, an import or a subscription: keeps the higher value. */
PG_FUNCTION_INFO_V1(idgen_pg_raise_known_counter);
Datum
idgen_pg_raise_known_counter(PG_FUNCTION_ARGS)
{
	const TriggerData *data = (const TriggerData *) fcinfo->context;
	Datum values[5] = {0};
	IdgenGaplessCounter *counter;
	const text *scope;
	bool nulls[4];
	int64 written;

	if (!CALLED_AS_TRIGGER(fcinfo) ||
		RelationGetNamespace(data->tg_relation) != idgen_objects()->schema ||
		strcmp(RelationGetRelationName(data->tg_relation), "series_counter") != 0)
		elog(ERROR, "not called as the trigger of the table of counters");
	if (is_writing || HeapTupleHasNulls(data->tg_trigtuple))
		return PointerGetDatum(data->tg_trigtuple);

	for (size_t i = 0; i < lengthof(nulls); i++)
		values[i] = idgen_column_value(data->tg_trigtuple, i + 1,
									   RelationGetDescr(data->tg_relation), &nulls[i]);
	scope = DatumGetTextPP(values[1]);
	counter = find_counter(&(Key){idgen_series_recall(TextDatumGetCString(values[0])),
								  DatumGetDateADT(values[2]), (int) VARSIZE_ANY_EXHDR(scope),
								  VARDATA_ANY(scope)});
	if (counter != NULL)
		write_counter(counter);
	return PointerGetDatum(run_with(&raise_known, values, &written) ? NULL : data->tg_trigtuple);
}
