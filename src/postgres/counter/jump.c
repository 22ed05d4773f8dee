/*
 * jump.c
 *		Making a copy's counters jump, once.
 *
 * A database records the position in the WAL at which it last settled with its
 * past.  It has to settle again when the server has become a copy since (see
 * store/incarnation.c), or when a restore or a subscription has left a note.
 *
 * The invariant: a counter has jumped exactly if its page was written after the
 * recorded position.  Settling moves the position first, and then jumps every
 * counter that the catalogs name, so that no plain nextval or setval can hide one's
 * debt.  A counter that is locked, faulty or unknown holds up no other.  Its page
 * stays older than the position, and it jumps before its own next write.  Settling
 * that was cancelled goes on where it was, for the same reason.
 */
#include "postgres/counter/jump.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xlog.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_subscription.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

/* The log names this many counters of each jump. */
#define LOGGED_COUNTERS 100

typedef struct Jump
{
	IdgenCause cause;
	int switchovers;
	int32 margin;
	XLogRecPtr before;      /* only counters whose page is older jump */
	XLogRecPtr exempt_from; /* but none that was created after this, and never used */
	bool only_unused;
	int count; /* of the counters that have jumped */
} Jump;

bool idgen_jump_is_put_off;

static const char *
reason_for(IdgenCause cause)
{
	static const char *const reasons[] = {
		[IDGEN_CAUSE_SWITCHOVER] = "the server took over in a planned switchover",
		[IDGEN_CAUSE_RESTORE] = "the database was restored from a dump",
		[IDGEN_CAUSE_SUBSCRIPTION] = "the database is a logical subscriber"};

	if (cause != IDGEN_CAUSE_COPY)
		return reasons[cause];
	if (idgen_lineage().reason == IDGEN_COPY_BY_RECOVERY)
		return "the server was promoted, or recovered from a backup";
	return idgen_start_reason(idgen_lineage().reason == IDGEN_COPY_AFTER_REBOOT ? IDGEN_REBOOTED
																				: IDGEN_COPIED);
}

static int
count_rows(Oid relation, bool (*counts)(HeapTuple row))
{
	Relation table = table_open(relation, AccessShareLock);
	SysScanDesc scan = systable_beginscan(table, InvalidOid, false, SnapshotSelf, 0, NULL);
	HeapTuple row;
	int count = 0;

	while ((row = systable_getnext(scan)) != NULL)
		count += counts == NULL || counts(row);
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	return count;
}

static bool
is_own_subscription(HeapTuple row)
{
	return ((Form_pg_subscription) GETSTRUCT(row))->subdbid == MyDatabaseId;
}

static bool
has_subscription(void)
{
	return count_rows(SubscriptionRelationId, is_own_subscription) > 0;
}

/* The database's record.  What an earlier release did not record follows from the server's. */
static IdgenSettled
read_settled(void)
{
	IdgenSettled settled = idgen_settled_read();
	IdgenLineage lineage = idgen_lineage();
	Oid restores;

	if (settled.is_complete)
		return settled;
	settled.position = lineage.began_at;
	if (lineage.began_at != InvalidXLogRecPtr)
		settled.cause =
			lineage.began_at == lineage.copied_at ? IDGEN_CAUSE_COPY : IDGEN_CAUSE_SWITCHOVER;
	if (settled.timeline < idgen_timeline())
		settled.position = idgen_timeline_end(settled.timeline) - 1;
	restores = get_relname_relid("skip_owed", idgen_objects()->schema);
	if (OidIsValid(restores) && count_rows(restores, NULL) > settled.dumps)
		settled.owed = IDGEN_CAUSE_RESTORE;
	return settled;
}

/* The default of idgen_private.before_pg_upgrade.  0.2.0 left only a hint of a promotion. */
static IdgenCause
cause_before_pg_upgrade(const IdgenSettled *settled)
{
	CatCList *found = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum("before_pg_upgrade"));
	int32 cause = -1;

	for (int i = 0; i < found->n_members; i++)
	{
		HeapTuple row = &found->members[i]->tuple;
		bool null;
		Datum defaults = SysCacheGetAttr(PROCNAMEARGSNSP, row, Anum_pg_proc_proargdefaults, &null);

		if (!null && ((Form_pg_proc) GETSTRUCT(row))->pronamespace == idgen_objects()->schema)
			cause = DatumGetInt32(
				linitial_node(Const, (List *) stringToNode(TextDatumGetCString(defaults)))
					->constvalue);
	}
	ReleaseSysCacheList(found);
	if (cause < 0)
		return settled->had_standbys ? IDGEN_CAUSE_SWITCHOVER : IDGEN_CAUSE_NONE;
	return (IdgenCause) Min(cause, IDGEN_CAUSE_SUBSCRIPTION);
}

/* What has happened to the database since it settled. */
static IdgenCause
cause_since(const IdgenSettled *settled)
{
	IdgenLineage lineage = idgen_lineage();
	bool is_promoted = idgen_timeline() != (settled->elsewhere ? 1 : settled->timeline);

	if (settled->owed != IDGEN_CAUSE_NONE)
		return settled->owed;
	if (lineage.copied_at > (settled->elsewhere ? 0 : settled->position))
		return IDGEN_CAUSE_COPY;
	if (settled->elsewhere && cause_before_pg_upgrade(settled) != IDGEN_CAUSE_NONE)
		return cause_before_pg_upgrade(settled);
	if (is_promoted)
		return IDGEN_CAUSE_SWITCHOVER;

	/* The record is older than the server's file, so the file that went with it was lost. */
	if (!settled->elsewhere && settled->lsn != 0 && settled->lsn < lineage.known_at)
		return IDGEN_CAUSE_COPY;
	return IDGEN_CAUSE_NONE;
}

static bool
must_settle(const IdgenSettled *settled)
{
	return (cause_since(settled) != IDGEN_CAUSE_NONE || settled->is_under_way ||
			settled->elsewhere || (!settled->is_complete && idgen_objects()->is_updated) ||
			(settled->is_subscribed && !has_subscription())) &&
		   OidIsValid(idgen_settled_sequence()) && !IsBinaryUpgrade && !idgen_jump_is_put_off;
}

static bool
owes(const Jump *jump, const IdgenCounter *counter, const IdgenPage *page)
{
	bool is_unused = !page->is_called && page->file == counter->sequence;

	/* A tag that waits for a restore's setval has no limit yet. */
	if (page->value == PG_INT64_MAX)
		return false;
	if (jump->only_unused)
		return is_unused;
	return page->lsn <= jump->before && !(is_unused && page->lsn > jump->exempt_from);
}

/* The counter must be locked.  Its write is flushed by the reservation that follows. */
static void
jump_counter(Jump *jump, IdgenCounter *counter)
{
	IdgenPosition position;
	IdgenPage page;
	int64 limit;

	do
	{
		uint64 random;

		page = idgen_page_read(counter->sequence);
		if (jump->margin == 0 || !owes(jump, counter, &page) ||
			!idgen_counter_position(counter, &page, jump->margin, true, &position))
			return;
		if (!idgen_host.random(&random, sizeof(random)))
			idgen_check_status(IDGEN_NO_RANDOMNESS, NULL);
		limit = position.limit;
		if (jump->cause != IDGEN_CAUSE_SWITCHOVER)
			limit = idgen_jump(&position.rules, limit, random);

		/* Each primary in between may have jumped too, by no more than a margin. */
		for (int i = jump->cause != IDGEN_CAUSE_SWITCHOVER; i < jump->switchovers; i++)
			limit = idgen_switchover_jump(&position.rules, limit);
		Assert(limit >= position.limit);
	} while (!idgen_page_swap(counter->sequence, &page, limit));

	if (jump->count++ < LOGGED_COUNTERS)
		ereport(LOG,
				errmsg("idgen: %s has jumped from %lld to %lld, because %s",
					   counter->kind->describe(counter), (long long) position.limit,
					   (long long) limit, reason_for(jump->cause)),
				errhidestmt(true), errhidecontext(true));
}

/* Passes over a counter that is locked, or whose jump fails: its own next draw says why. */
static void
try_to_jump(Jump *jump, IdgenCounter *counter)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		if (ConditionalLockRelationOid(counter->sequence, RowExclusiveLock) &&
			(counter->name_length > 0 || idgen_ordinary_is_batched(counter->sequence)))
			jump_counter(jump, counter);
	}
	PG_CATCH();
	{
		if (geterrcode() == ERRCODE_QUERY_CANCELED || geterrcode() == ERRCODE_OUT_OF_MEMORY)
		{
			RollbackAndReleaseCurrentSubTransaction();
			MemoryContextSwitchTo(context);
			CurrentResourceOwner = owner;
			PG_RE_THROW();
		}
		FlushErrorState();
	}
	PG_END_TRY();

	/* A page's write is not undone by this, but the counter's lock and memory are freed. */
	RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
}

List *
idgen_local_counters(void)
{
	List *sequences = list_concat(idgen_ordinary_in_defaults(), idgen_drawn_sequences());
	List *counters = NIL;
	ListCell *cell;

	list_sort(sequences, list_oid_cmp);
	list_deduplicate_oid(sequences);
	foreach (cell, idgen_tags_list())
		if (((IdgenCounter *) lfirst(cell))->shared_as == NULL)
			counters = lappend(counters, lfirst(cell));
	foreach (cell, sequences)
		counters = lappend(counters, idgen_sequence_recall(lfirst_oid(cell)));
	return counters;
}

/* After a promotion the last primary's margin counts, since that is what it kept within. */
static int32
margin_for(const IdgenSettled *settled)
{
	return settled->timeline != idgen_timeline() ? idgen_margin_read().margin
												 : idgen_settings()->margin;
}

/* A counter that was created under a subscription has a twin on the publisher, and jumps too. */
static Jump
for_subscription(void)
{
	return (Jump){.cause = IDGEN_CAUSE_SUBSCRIPTION,
				  .switchovers = 1,
				  .margin = idgen_settings()->margin,
				  .only_unused = true};
}

static void
jump_known_counters(Jump *jump)
{
	ListCell *cell;

	foreach (cell, idgen_local_counters())
		try_to_jump(jump, lfirst(cell));
	if (jump->count > LOGGED_COUNTERS)
		ereport(LOG, errmsg("idgen: %d more counters have jumped", jump->count - LOGGED_COUNTERS),
				errhidestmt(true), errhidecontext(true));
}

/* Under the record's lock. */
static void
settle(IdgenSettled settled)
{
	IdgenCause cause = cause_since(&settled);
	XLogRecPtr began_at = idgen_lineage().began_at;
	Jump jump = {.cause = settled.cause,
				 .switchovers =
					 (int) (idgen_timeline() - (settled.elsewhere ? 1 : settled.timeline)),
				 .margin = margin_for(&settled),
				 .exempt_from = PG_UINT64_MAX};

	if (settled.elsewhere)
		settled = (IdgenSettled){.timeline = 1,
								 .position = GetXLogInsertRecPtr(),
								 .has_origin = settled.has_origin,
								 .is_subscribed = settled.is_subscribed};

	/* What a template's copy brought along looks new too, and so does its record. */
	if (cause <= IDGEN_CAUSE_COPY && settled.lsn != 0 && settled.lsn <= began_at)
		jump.exempt_from = began_at;
	if (cause != IDGEN_CAUSE_NONE)
	{
		jump.cause = cause;

		/* A counter that an earlier jump passed over still owes that one. */
		if (jump.margin != 0 &&
			(cause != IDGEN_CAUSE_SWITCHOVER || settled.cause == IDGEN_CAUSE_NONE))
			settled.cause = cause;
		settled.position = GetXLogInsertRecPtr();
		settled.owed = IDGEN_CAUSE_NONE;
		settled.is_under_way = true;
		idgen_margin_inherit(jump.margin);
	}
	else
		jump.margin = idgen_margin_of_last_jump();
	settled.timeline = idgen_timeline();
	jump.switchovers = Max(jump.switchovers, 1);
	jump.before = settled.position;

	if (settled.is_under_way)
	{
		if (idgen_objects()->is_updated)
			idgen_settled_write(&settled);
		jump_known_counters(&jump);
		settled.has_origin |= jump.count > 0 && jump.cause != IDGEN_CAUSE_SWITCHOVER;
		settled.is_under_way = false;
	}

	if (settled.is_subscribed && !has_subscription())
	{
		jump = for_subscription();
		jump_known_counters(&jump);
		settled.is_subscribed = false;
	}
	idgen_settled_write(&settled);
	XLogFlush(XactLastRecEnd);
}

void
idgen_jump_all(void)
{
	IdgenSettled settled;

	if (RecoveryInProgress())
		return;
	settled = read_settled();
	if (must_settle(&settled))
	{
		idgen_reservation_lock(idgen_settled_sequence(), false);
		settled = read_settled();
		if (must_settle(&settled))
			settle(settled);
		idgen_reservation_unlock(idgen_settled_sequence());
	}

	/* Not before: the jump goes by the last primary's margin. */
	idgen_margin_record();
}

bool
idgen_jump_is_due(void)
{
	IdgenSettled settled;

	if (RecoveryInProgress())
	{
		settled = idgen_settled_read();
		return settled.timeline != idgen_timeline() || settled.owed != IDGEN_CAUSE_NONE;
	}
	settled = read_settled();
	return must_settle(&settled);
}

/* The jump of one locked counter that settling did not reach. */
static void
jump_late(IdgenCounter *counter, bool is_for_draw)
{
	IdgenSettled settled;
	Jump jump;

	if (RecoveryInProgress() || counter->shared_as != NULL)
		return;
	settled = read_settled();
	if (settled.cause == IDGEN_CAUSE_NONE && !settled.is_subscribed)
		return;
	jump = (Jump){.cause = settled.cause,
				  .switchovers = 1,
				  .margin = idgen_margin_of_last_jump(),
				  .before = settled.position,
				  .exempt_from =
					  settled.cause <= IDGEN_CAUSE_COPY ? idgen_lineage().began_at : PG_UINT64_MAX};

	/* A page has no LSN only if this server made it without WAL. */
	if (settled.cause != IDGEN_CAUSE_NONE && !settled.elsewhere &&
		idgen_page_read(counter->sequence).lsn != 0)
		jump_counter(&jump, counter);
	if (settled.is_subscribed && is_for_draw)
	{
		jump = for_subscription();
		jump_counter(&jump, counter);
	}
}

bool
idgen_jump_before_write(IdgenCounter *counter)
{
	bool is_due = !RecoveryInProgress() && idgen_jump_is_due();

	if (is_due)
		idgen_reservation_lock(idgen_settled_sequence(), false);
	jump_late(counter, false);
	return is_due;
}

void
idgen_jump_after_write(bool was_due)
{
	if (was_due)
		idgen_reservation_unlock(idgen_settled_sequence());
}

void
idgen_jump_before_draw(IdgenCounter *counter)
{
	idgen_jump_all();
	jump_late(counter, true);
	if (counter->name_length == 0)
		idgen_note_drawn(counter->sequence);
}

void
idgen_jump_sequence(Oid sequence)
{
	if (RecoveryInProgress())
		return;
	idgen_sequence_lock(sequence, RowExclusiveLock, false);
	if (idgen_ordinary_is_batched(sequence))
		idgen_jump_before_draw(idgen_sequence_recall(sequence));
}

void
idgen_jump_exempt(Oid sequence)
{
	IdgenSettled settled = read_settled();

	LockRelationOid(sequence, RowExclusiveLock);
	if (settled.cause != IDGEN_CAUSE_NONE && idgen_ordinary_is_batched(sequence) &&
		idgen_page_read(sequence).lsn <= settled.position)
		idgen_page_touch(sequence);
	UnlockRelationOid(sequence, RowExclusiveLock);
}

static void
discard_own_batches(IdgenEntry *entry, void *argument)
{
	if (entry->database == MyDatabaseId && entry->is_local)
		idgen_segment_discard(&entry->segment);
}

void
idgen_jump_owe(IdgenCause cause)
{
	IdgenSettled settled;

	idgen_reservation_lock(idgen_settled_sequence(), false);
	settled = read_settled();
	if (cause == IDGEN_CAUSE_SUBSCRIPTION || (cause == IDGEN_CAUSE_NONE && has_subscription()))
		settled.is_subscribed = true;
	if (cause != IDGEN_CAUSE_NONE)
	{
		settled.owed = cause;
		idgen_entries_visit(false, discard_own_batches, NULL);
	}
	idgen_settled_write(&settled);
	idgen_reservation_unlock(idgen_settled_sequence());
	XLogFlush(XactLastRecEnd);
}

IdgenCause
idgen_jump_cause(void)
{
	IdgenSettled settled = read_settled();

	return Max(cause_since(&settled), settled.is_under_way ? settled.cause : IDGEN_CAUSE_NONE);
}

bool
idgen_jump_waive(void)
{
	IdgenSettled old;

	idgen_reservation_lock(idgen_settled_sequence(), false);
	old = read_settled();
	idgen_settled_write(
		&(IdgenSettled){.timeline = idgen_timeline(), .position = GetXLogInsertRecPtr()});
	idgen_reservation_unlock(idgen_settled_sequence());
	XLogFlush(XactLastRecEnd);
	return !old.has_origin || cause_since(&old) != IDGEN_CAUSE_NONE;
}

const char *
idgen_jump_origin(bool *has_jumped)
{
	IdgenSettled settled;
	IdgenCause cause;

	if (RecoveryInProgress())
		return NULL;
	settled = read_settled();
	cause = cause_since(&settled);
	*has_jumped = cause <= IDGEN_CAUSE_SWITCHOVER;
	if (!*has_jumped)
		return idgen_local_counters() != NIL ? reason_for(cause) : NULL;
	return settled.has_origin ? reason_for(Max(settled.cause, IDGEN_CAUSE_COPY)) : NULL;
}
