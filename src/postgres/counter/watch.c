/*
 * watch.c
 *		A primary's watch over how far its counters are ahead of its standbys.
 */
#include "postgres/counter/jump.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#define LOG_EVERY_US 60000000
#define FIRST_NAP_US 100

typedef struct Watch
{
	LWLock lock;
	XLogRecPtr began_at; /* no trail knows of an earlier write */
	IdgenAtomic overruns;
	IdgenAtomic log_after_us;
} Watch;

static void
init_watch(void *block)
{
	((Watch *) block)->began_at = RecoveryInProgress() ? 0 : GetXLogInsertRecPtr();
}

static Watch *
shared_watch(void)
{
	static Watch *watch;

	if (watch == NULL)
		watch = idgen_shmem_area(IDGEN_AREA_WATCH, sizeof(Watch), init_watch);
	return watch;
}

int64
idgen_watch_overruns(void)
{
	return idgen_load(&shared_watch()->overruns);
}

static void
report_overrun(const IdgenCounter *counter, const IdgenReplica *replica)
{
	Watch *watch = shared_watch();
	int64 now_us = idgen_system_monotonic_us();
	int64 log_after_us = idgen_load(&watch->log_after_us);

	idgen_add(&watch->overruns, 1);
	if (now_us >= log_after_us &&
		idgen_cas(&watch->log_after_us, log_after_us, now_us + LOG_EVERY_US))
		ereport(
			LOG,
			errmsg("idgen: %s is further ahead of %s than that would jump",
				   counter->kind->describe(counter), replica->name),
			errdetail("If that standby were promoted now, it could repeat IDs."),
			errhint(
				"Let it catch up, or drop its slot if it is gone for good. To prevent this, "
				"widen the counter, raise idgen.failover_margin if it is set, or set idgen.on_standby_lag to \"wait\"."));
}

static void
explain_wait(void *replica)
{
	errcontext("idgen is waiting for %s to come within the failover margin",
			   ((IdgenReplica *) replica)->name);
}

static bool
must_wait(void)
{
	const IdgenSettings *settings = idgen_settings();

	return settings->on_standby_lag == IDGEN_LAG_WAIT && settings->margin != 0;
}

/* For a standby that is too far behind.  Returns whether to look at it again. */
static bool
wait_or_report(const IdgenCounter *counter, IdgenReplica *slowest, int64 *nap_us)
{
	ErrorContextCallback context = {error_context_stack, explain_wait, slowest};

	if (!must_wait())
	{
		report_overrun(counter, slowest);
		return false;
	}
	error_context_stack = &context;
	idgen_sleep(IDGEN_WAIT_STANDBY, *nap_us);
	error_context_stack = context.previous;
	*nap_us = Min(*nap_us * 3 / 2, 20000);
	return true;
}

/* Is the counter still within a jump of where it started, so that any standby covers it? */
static bool
is_near_start(const IdgenCounter *counter, const IdgenPosition *position, int64 *start)
{
	*start = counter->name_length > 0 ? position->rules.before_first : Min(position->limit, 0);
	return position->limit <= idgen_least_jump(&position->rules, *start);
}

/* Begins a trail with the earliest point at which a standby is sure to have the counter. */
static void
begin_trail(IdgenCounter *counter, const IdgenPosition *found, const IdgenPage *before,
			const IdgenPage *after)
{
	IdgenTrail *trail = &counter->entry->trail;
	int64 start;

	/* Its rules have changed, at a commit of which we know only that it came before our write. */
	if (trail->count > 0 && (before->is_called || must_wait()))
		idgen_trail_begin(trail, &found->rules, after->lsn, found->limit);

	/* A counter that a standby lacks altogether has no promise to keep there. */
	else if (!before->is_called && !must_wait())
		idgen_trail_begin(trail, &found->rules, 0, found->limit);
	else if (is_near_start(counter, found, &start) && !must_wait())
	{
		idgen_trail_begin(trail, &found->rules, 0, start);
		idgen_trail_add(trail, &found->rules, before->lsn, found->limit);
	}
	else
		idgen_trail_begin(trail, &found->rules, before->lsn, found->limit);
}

static void
watch_local(IdgenCounter *counter, const IdgenPage *before, const IdgenPage *after)
{
	IdgenMarginRecord record = idgen_margin_read();
	IdgenTrail *trail = &counter->entry->trail;
	int64 nap_us = FIRST_NAP_US;
	IdgenReplica slowest;
	IdgenPosition found;
	bool has_standby = record.margin != 0 && idgen_slowest_replica(&slowest);

	/* A standby that is made later begins with every reservation so far. */
	if (!has_standby || !idgen_counter_position(counter, before, record.margin, false, &found))
	{
		trail->count = 0;
		return;
	}

	/* A standby's clock may be wrong, and waiting is to hold whatever happens. */
	if (must_wait())
		found.rules.timed_floor = INT64_MIN;
	if (!idgen_trail_holds(trail, &found.rules, found.limit))
		begin_trail(counter, &found, before, after);
	idgen_trail_add(trail, &found.rules, after->lsn, after->value);

	for (; has_standby; has_standby = idgen_slowest_replica(&slowest))
	{
		bool has_older_margin =
			slowest.position < record.lsn && record.earlier != PG_INT32_MAX &&
			(record.margin == IDGEN_MARGIN_UNSET || record.earlier < record.margin);

		trail->rules.margin = has_older_margin ? record.earlier : record.margin;

		/* A standby that is away may have been promoted, and then begins each period at 1. */
		if (!slowest.is_connected)
			trail->rules.timed_floor = INT64_MIN;
		if (idgen_trail_is_covered(trail, slowest.position) ||
			!wait_or_report(counter, &slowest, &nap_us))
			return;
	}
}

/*
 * A shared tag has a trail only after an alter.  A standby that lacks the alter would
 * draw from another counter, however far it jumps.
 */
static void
watch_shared(IdgenCounter *tag, const IdgenPage *after)
{
	IdgenJumpRules rules = idgen_jump_rules(&tag->rules, idgen_margin_read().margin);
	IdgenTrail *trail = &tag->entry->trail;
	int64 nap_us = FIRST_NAP_US;
	IdgenReplica slowest;

	/* One point, which covers exactly the standbys that have the change. */
	if (trail->rules.increment == 0)
		idgen_trail_begin(trail, &rules, after->lsn, after->value);
	while (rules.margin != 0 && idgen_slowest_replica(&slowest) &&
		   !idgen_trail_is_covered(trail, slowest.position))
		if (!wait_or_report(tag, &slowest, &nap_us))
			return;
	trail->count = 0;
}

/*
 * Until an alter commits, no reservation shows that a standby has it.  So each leaves a
 * trail that holds for no rules, from which the next one knows of the change.
 */
static void
forget_trail_until_commit(IdgenEntry *entry)
{
	if (TransactionIdIsValid(entry->altered_in) && entry->altered_in == GetTopTransactionIdIfAny())
		entry->trail = (IdgenTrail){.count = 1};
}

void
idgen_watch_reservation(IdgenCounter *counter, const IdgenPage *before, const IdgenPage *after)
{
	if (counter->shared_as == NULL)
		watch_local(counter, before, after);
	else if (counter->entry->trail.count > 0)
		watch_shared(counter, after);
	forget_trail_until_commit(counter->entry);
}

void
idgen_watch_new_rules(IdgenCounter *tag)
{
	bool was_due = idgen_jump_before_write(tag);
	IdgenEntry *entry = idgen_counter_entry(tag);
	IdgenPage page = idgen_page_read(tag->sequence);

	entry->altered_in = GetTopTransactionId();
	entry->room_read_us = 0;
	forget_trail_until_commit(entry);

	/* If the swap fails, another write has moved the page's LSN for us. */
	if (page.value != PG_INT64_MAX)
		(void) idgen_page_swap(tag->sequence, &page, page.value);
	idgen_jump_after_write(was_due);
}

void
idgen_watch_new_counter(IdgenCounter *tag)
{
	int64 nap_us = FIRST_NAP_US;
	IdgenReplica slowest;
	XLogRecPtr position;

	idgen_watch_new_rules(tag);
	position = idgen_page_read(tag->sequence).lsn;
	XLogFlush(position);

	/* A restart would lose the trail, so a standby that is away is not left to the next draw. */
	while (idgen_settings()->margin != 0 && idgen_slowest_replica(&slowest) &&
		   slowest.position < position && (must_wait() || !slowest.is_connected) &&
		   wait_or_report(tag, &slowest, &nap_us))
		;
}

/* The trail is read without its lock, so the figure is only fit for display. */
static void
compare_trail(IdgenEntry *entry, void *argument)
{
	IdgenWorst *worst = argument;
	IdgenTrail trail = entry->trail;
	double used = trail.rules.increment > 0 ? idgen_trail_used(&trail, worst->position) : 0;

	if (used > worst->used)
		*worst = (IdgenWorst){worst->position, used, entry->database, entry->sequence};
}

/* A crash loses the trails.  A standby that lacks a write from before it may be any way behind. */
static void
compare_page(IdgenWorst *worst, IdgenCounter *counter)
{
	Oid sequence = counter->sequence;
	IdgenPosition position;
	IdgenEntry entry;
	IdgenPage page;
	int64 start;

	idgen_entry_copy(sequence, &entry);
	if (worst->used > 1 || entry.trail.count > 0 ||
		!ConditionalLockRelationOid(sequence, AccessShareLock))
		return;
	if (get_rel_relkind(sequence) == RELKIND_SEQUENCE &&
		get_rel_persistence(sequence) == RELPERSISTENCE_PERMANENT &&
		idgen_page_try_read(sequence, &page) && page.is_called && page.lsn > worst->position &&
		page.lsn <= shared_watch()->began_at &&
		(counter->name_length > 0 || idgen_ordinary_is_batched(sequence)) &&
		idgen_counter_position(counter, &page, idgen_margin_read().margin, true, &position) &&
		!is_near_start(counter, &position, &start))
		*worst = (IdgenWorst){worst->position, IDGEN_MARGIN_UNKNOWN, MyDatabaseId, sequence};
	UnlockRelationOid(sequence, AccessShareLock);
}

IdgenWorst
idgen_watch_worst(XLogRecPtr position)
{
	IdgenWorst worst = {.position = position};
	ListCell *cell;

	idgen_entries_visit(false, compare_trail, &worst);
	if (position < shared_watch()->began_at && idgen_margin_read().margin != 0)
		foreach (cell, idgen_local_counters())
			compare_page(&worst, lfirst(cell));
	return worst;
}
