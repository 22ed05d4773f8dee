/*
 * unstored.c
 *		Giving back the gapless number of a row that is then not stored.
 *
 * ON CONFLICT, or a later trigger, can discard a row that a BEFORE trigger has
 * numbered, and the server does not tell the trigger.  AFTER triggers come too
 * late, when the statement's other rows have their numbers.  So from the draw until
 * the row is stored, the table's access method is a copy of the heap's that shows
 * us each write.  The executor resets its per-tuple memory between rows, and if no
 * write has come by then, the number goes back to its counter.
 *
 * The invariant: a number goes back only if no write has put a new value into its
 * column.  A trigger that writes anything and then discards the row may have stored it
 * elsewhere.  In that and any other doubt the number stays drawn, since a gap is better
 * than a repeat.  An upsert that copies the number into another column is refused.
 *
 * While a table is watched, heap_getnext refuses it with an error.  So every way out of a
 * watch must give the table its access method back.
 */
#include "postgres/series/unstored.h"

#include "access/tableam.h"
#include "executor/executor.h"
#include "lib/ilist.h"
#include "utils/datum.h"
#include "utils/fmgrprotos.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "postgres/series/column_text.h"
#include "postgres/series/upsert.h"

/* What the heap's callbacks take beside the row. */
#if PG_VERSION_NUM >= 190000
#define InsertOptions uint32
#define UPDATE_OPTIONS(type) type options,
#else
#define InsertOptions int
#define UPDATE_OPTIONS(type)
#endif
#if PG_VERSION_NUM < 160000
#define TU_UpdateIndexes bool
#define rd_firstRelfilelocatorSubid rd_firstRelfilenodeSubid
#endif

typedef enum Stage
{
	STAGE_IDLE,
	STAGE_WAITING, /* the row has its number, and is not stored yet */

	/*
	 * A data-modifying WITH query that ON CONFLICT DO UPDATE refers to resets the
	 * memory in the middle of a row.  So the table is watched a little longer.
	 */
	STAGE_GIVEN_BACK
} Stage;

struct IdgenRowWatch
{
	dlist_node node; /* in `watches`, unless it is idle */
	Stage stage;
	dlist_node upsert_node; /* in `upserts`, if has_upserted */
	bool has_upserted;
	SubTransactionId subtransaction;
	MemoryContext statement;
	MemoryContextCallback statement_end;
	MemoryContextCallback row_end;
	bool awaits_row_end;
	int trigger_depth;     /* within our trigger */
	bool may_be_elsewhere; /* a later trigger has written, and the row has not been seen since */

	Relation table; /* the executor keeps it open */
	Oid table_id;
	bool has_new_storage; /* then the server neither frees its cache entry nor always rebuilds it */
	int column;
	NameData column_name;
	bool by_value;
	int16 length;

	IdgenGaplessCounter *counter;
	int64 n;
	Datum value;
	ItemPointerData draft; /* the version that an UPDATE is to replace, until it has */
};

static dlist_head watches = DLIST_STATIC_INIT(watches);

/* The watches whose statement has updated a row, in place of storing one that had a number. */
static dlist_head upserts = DLIST_STATIC_INIT(upserts);

static const TableAmRoutine *heap;
static TableAmRoutine watched_heap;
static ExecutorEnd_hook_type next_hook;

#define WATCH(iterator) dlist_container(IdgenRowWatch, node, (iterator).cur)

/* Other access methods know their tables by this pointer, and a foreign table has none. */
static bool
is_heap(Relation table)
{
	return table->rd_tableam == heap || table->rd_tableam == &watched_heap;
}

static int
trigger_depth(void)
{
	return DatumGetInt32(DirectFunctionCall1(pg_trigger_depth, 0));
}

/* Is it the statement's own executor that is running, rather than one of the row's triggers? */
static bool
is_outside_triggers(const IdgenRowWatch *watch)
{
	return trigger_depth() < watch->trigger_depth;
}

static void
forget(IdgenRowWatch *watch)
{
	Assert(watch->stage != STAGE_IDLE);
	dlist_delete(&watch->node);
	watch->stage = STAGE_IDLE;
}

/* Leaves the number as it is, and gives the table its access method back. */
static void
stop(IdgenRowWatch *watch)
{
	dlist_iter each;

	if (watch->stage == STAGE_IDLE)
		return;
	forget(watch);
	dlist_foreach(each, &watches)
	{
		if (WATCH(each)->table == watch->table)
			return;
	}
	if (watch->table->rd_tableam == &watched_heap)
		watch->table->rd_tableam = heap;
}

/* Unlike table_slot_create, this does not pass through make_slot. */
static TupleTableSlot *
own_slot(const IdgenRowWatch *watch)
{
	return MakeSingleTupleTableSlot(RelationGetDescr(watch->table),
									heap->slot_callbacks(watch->table));
}

/* Does a version of a row have this value in the column?  Any value, if `value` is NULL. */
static bool
version_has(const IdgenRowWatch *watch, ItemPointer place, Snapshot snapshot, const Datum *value)
{
	TupleTableSlot *slot = own_slot(watch);
	bool has = table_tuple_fetch_row_version(watch->table, place, snapshot, slot);

	if (has && value != NULL)
	{
		bool null;
		Datum found = slot_getattr(slot, watch->column, &null);

		has = !null && datum_image_eq(found, *value, watch->by_value, watch->length);
	}
	ExecDropSingleTupleTableSlot(slot);
	return has;
}

static void
give_back(IdgenRowWatch *watch)
{
	Assert(watch->stage == STAGE_WAITING);

	/* A draft that is gone without an update has moved to another partition. */
	if (watch->table->rd_tableam == &watched_heap && !watch->may_be_elsewhere &&
		(!ItemPointerIsValid(&watch->draft) ||
		 version_has(watch, &watch->draft, SnapshotSelf, NULL)) &&
		idgen_gapless_move(watch->counter, watch->n, watch->n - 1))
		watch->stage = STAGE_GIVEN_BACK;
	else
		stop(watch);
}

static void
take_again(IdgenRowWatch *watch)
{
	if (!idgen_gapless_move(watch->counter, watch->n - 1, watch->n))
		ereport(ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
				errmsg("this statement would store one number of a gapless series twice"),
				errhint("In ON CONFLICT DO UPDATE, leave column \"%s\" as it is.",
						NameStr(watch->column_name)));
	stop(watch);
}

static bool
is_drawn_value(const IdgenRowWatch *watch, Datum value)
{
	return datum_image_eq(value, watch->value, watch->by_value, watch->length);
}

/* An upsert has passed on the number of the row that it discarded.  A draft may take it. */
static void
check_is_draft(const IdgenRowWatch *watch, ItemPointer replaced)
{
	TupleTableSlot *slot = own_slot(watch);
	bool null = true;
	Datum earlier = 0;

	if (table_tuple_fetch_row_version(watch->table, replaced, SnapshotAny, slot))
		earlier = slot_getattr(slot, watch->column, &null);
	if (!null && !idgen_column_is_blank(RelationGetDescr(watch->table), watch->column, earlier))
		ereport(
			ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
			errmsg("this upsert would give another number to a row of \"%s\" that has one",
				   RelationGetRelationName(watch->table)),
			errhint("Create the trigger as BEFORE INSERT OR UPDATE, which keeps the row's number, "
					"or leave column \"%s\" out of DO UPDATE.",
					NameStr(watch->column_name)));
	ExecDropSingleTupleTableSlot(slot);
}

static void
note_upsert(IdgenRowWatch *watch)
{
	if (!watch->has_upserted)
		dlist_push_head(&upserts, &watch->upsert_node);
	watch->has_upserted = true;
}

/* A row has been written to a watched table.  `replaced` is NULL unless it was updated. */
static void
note_write(Relation table, TupleTableSlot *slot, ItemPointer replaced)
{
	bool is_claimed = false;
	dlist_mutable_iter each;

	/* The newest watch comes first, so a number that was drawn again is claimed in time. */
	dlist_foreach_modify(each, &watches)
	{
		IdgenRowWatch *watch = WATCH(each);
		bool is_draft;
		bool null;
		Datum value;

		if (watch->table != table)
			continue;
		is_draft = replaced != NULL && ItemPointerIsValid(&watch->draft) &&
				   ItemPointerEquals(replaced, &watch->draft);
		if (is_draft)
			ItemPointerSetInvalid(&watch->draft);
		if (is_outside_triggers(watch))
			watch->may_be_elsewhere = false;
		value = slot_getattr(slot, watch->column, &null);
		if (null ||
			(replaced != NULL && !is_draft && version_has(watch, replaced, SnapshotAny, &value)))
		{
			if (replaced != NULL && !is_draft && is_outside_triggers(watch))
				note_upsert(watch);
			continue;
		}
		if (replaced != NULL && !is_draft && !is_claimed && is_drawn_value(watch, value))
			check_is_draft(watch, replaced);
		if (watch->stage == STAGE_WAITING)
		{
			is_claimed = true;
			stop(watch);
		}
		else if (replaced != NULL && !is_claimed && is_drawn_value(watch, value))
			take_again(watch);
	}
}

static void
insert_row(Relation table, TupleTableSlot *slot, CommandId command, InsertOptions options,
		   struct BulkInsertStateData *bulk)
{
	heap->tuple_insert(table, slot, command, options, bulk);
	note_write(table, slot, NULL);
}

static void
complete_insert(Relation table, TupleTableSlot *slot, uint32 token, bool succeeded)
{
	heap->tuple_complete_speculative(table, slot, token, succeeded);
	if (succeeded)
		note_write(table, slot, NULL);
}

static TM_Result
update_row(Relation table, ItemPointer place, TupleTableSlot *slot, CommandId command,
		   UPDATE_OPTIONS(uint32) Snapshot snapshot, Snapshot crosscheck, bool wait,
		   TM_FailureData *failure, LockTupleMode *mode, TU_UpdateIndexes *indexes)
{
	ItemPointerData replaced = *place;
	TM_Result result = heap->tuple_update(table, place, slot, command, UPDATE_OPTIONS() snapshot,
										  crosscheck, wait, failure, mode, indexes);

	if (result == TM_Ok)
		note_write(table, slot, &replaced);
	return result;
}

/*
 * The executor makes a slot for the table when it looks for the row's conflicts.  That shows
 * that no trigger has discarded the row, whatever else they have written.
 */
static const TupleTableSlotOps *
make_slot(Relation table)
{
	dlist_iter each;

	dlist_foreach(each, &watches)
	{
		if (WATCH(each)->table == table && is_outside_triggers(WATCH(each)))
			WATCH(each)->may_be_elsewhere = false;
	}
	return heap->slot_callbacks(table);
}

/* Does a statement write to anything but our counters? */
static bool
writes_for_user(const EState *state)
{
	ListCell *cell;

	foreach (cell, state->es_opened_result_relations)
		if (RelationGetNamespace(((ResultRelInfo *) lfirst(cell))->ri_RelationDesc) !=
			idgen_objects()->schema)
			return true;
	return false;
}

static void
on_executor_end(QueryDesc *query)
{
	bool writes = !dlist_is_empty(&watches) && writes_for_user(query->estate);
	dlist_mutable_iter each;

	/* The statement's own tables are about to be closed. */
	dlist_foreach_modify(each, &watches)
	{
		if (WATCH(each)->statement == query->estate->es_query_cxt)
			stop(WATCH(each));
		else
			WATCH(each)->may_be_elsewhere |= writes;
	}

	/* A trigger cannot see its statement's plan, so this is the first chance to read it. */
	dlist_foreach_modify(each, &upserts)
	{
		IdgenRowWatch *watch = dlist_container(IdgenRowWatch, upsert_node, each.cur);

		if (watch->statement == query->estate->es_query_cxt)
			idgen_upsert_refuse_copies(query->plannedstmt, watch->table_id,
									   NameStr(watch->column_name));
	}
	next_hook(query);
}

static void
on_row_end(void *argument)
{
	IdgenRowWatch *watch = argument;

	watch->awaits_row_end = false;
	if (watch->stage == STAGE_WAITING && IsTransactionState())
		give_back(watch);
}

static void
on_statement_end(void *argument)
{
	IdgenRowWatch *watch = argument;

	if (watch->has_upserted)
		dlist_delete(&watch->upsert_node);
	stop(watch);
}

/* An abort comes here while the statement's tables are still open. */
static void
on_subtransaction_event(SubXactEvent event, SubTransactionId own, SubTransactionId parent,
						void *argument)
{
	dlist_mutable_iter each;

	dlist_foreach_modify(each, &watches)
	{
		if (event == SUBXACT_EVENT_ABORT_SUB && WATCH(each)->subtransaction >= own)
			stop(WATCH(each));
	}
}

static void
on_transaction_event(XactEvent event, void *argument)
{
	on_subtransaction_event(SUBXACT_EVENT_ABORT_SUB, InvalidSubTransactionId,
							InvalidSubTransactionId, NULL);
}

/* The server has rebuilt a table's cache entry, or freed it if COPY had closed the table. */
static void
on_relation_change(Datum argument, Oid relation)
{
	dlist_mutable_iter each;

	dlist_foreach_modify(each, &watches)
	{
		IdgenRowWatch *watch = WATCH(each);

		if (OidIsValid(relation) && relation != watch->table_id)
			continue;
		if (watch->stage != STAGE_WAITING && !watch->has_new_storage)
			forget(watch);
		else if (watch->table->rd_isvalid && is_heap(watch->table))
			watch->table->rd_tableam = &watched_heap;
		else
			stop(watch); /* during an abort: it will be rebuilt later, without a word */
	}
}

static void
listen_once(void)
{
	if (heap != NULL)
		return;
	RegisterXactCallback(on_transaction_event, NULL);
	RegisterSubXactCallback(on_subtransaction_event, NULL);
	CacheRegisterRelcacheCallback(on_relation_change, 0);
	next_hook = ExecutorEnd_hook ? ExecutorEnd_hook : standard_ExecutorEnd;
	ExecutorEnd_hook = on_executor_end;

	heap = GetHeapamTableAmRoutine();
	watched_heap = *heap;
	watched_heap.slot_callbacks = make_slot;
	watched_heap.tuple_insert = insert_row;
	watched_heap.tuple_complete_speculative = complete_insert;
	watched_heap.tuple_update = update_row;
}

/* A trigger runs in the per-tuple memory, which lies within the statement's. */
IdgenRowWatch *
idgen_row_watch_create(const TriggerData *data, int column)
{
	MemoryContext statement = MemoryContextGetParent(CurrentMemoryContext);
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(data->tg_relation), column - 1);
	IdgenRowWatch *watch = MemoryContextAlloc(statement, sizeof(IdgenRowWatch));

	listen_once();
	*watch = (IdgenRowWatch){.subtransaction = GetCurrentSubTransactionId(),
							 .statement = statement,
							 .trigger_depth = trigger_depth(),
							 .statement_end = {.func = on_statement_end, .arg = watch},
							 .row_end = {.func = on_row_end, .arg = watch},
							 .table = data->tg_relation,
							 .table_id = RelationGetRelid(data->tg_relation),
							 .has_new_storage =
								 data->tg_relation->rd_createSubid != InvalidSubTransactionId ||
								 data->tg_relation->rd_firstRelfilelocatorSubid !=
									 InvalidSubTransactionId,
							 .column = column,
							 .column_name = attribute->attname,
							 .by_value = attribute->attbyval,
							 .length = attribute->attlen};
	MemoryContextRegisterResetCallback(statement, &watch->statement_end);
	return watch;
}

void
idgen_row_watch_prepare(IdgenRowWatch *watch)
{
	dlist_mutable_iter each;

	dlist_foreach_modify(each, &watches)
	{
		IdgenRowWatch *other = WATCH(each);

		if (other->stage == STAGE_WAITING && other->statement == watch->statement &&
			other->table == watch->table && other->column == watch->column)
			give_back(other);
	}
}

void
idgen_row_watch_begin(IdgenRowWatch *watch, const TriggerData *data, IdgenGaplessCounter *counter,
					  int64 n, Datum value)
{
	Relation table = watch->table;
	MemoryContext row;

	stop(watch);
	if (!is_heap(table))
		return;

	if (!watch->by_value && watch->value != 0)
		pfree(DatumGetPointer(watch->value));
	row = MemoryContextSwitchTo(watch->statement);
	watch->value = datumCopy(value, watch->by_value, watch->length);
	MemoryContextSwitchTo(row);
	watch->counter = counter;
	watch->n = n;
	watch->may_be_elsewhere = false;
	if (TRIGGER_FIRED_BY_UPDATE(data->tg_event))
		watch->draft = data->tg_trigtuple->t_self;
	else
		ItemPointerSetInvalid(&watch->draft);

	if (!watch->awaits_row_end)
		MemoryContextRegisterResetCallback(row, &watch->row_end);
	watch->awaits_row_end = true;
	watch->stage = STAGE_WAITING;
	dlist_push_head(&watches, &watch->node);
	table->rd_tableam = &watched_heap;
}

bool
idgen_row_watch_has_drawn(Relation table, int column, Datum value)
{
	dlist_iter each;

	dlist_foreach(each, &watches)
	{
		if (WATCH(each)->table == table && WATCH(each)->column == column &&
			is_drawn_value(WATCH(each), value))
			return true;
	}
	return false;
}
