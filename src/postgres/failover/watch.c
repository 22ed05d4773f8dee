/*
 * watch.c
 *		A primary's watch over how far its counters are ahead of its standbys.
 */
#include "postgres/failover/watch.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "postgres/failover/records.h"
#include "postgres/session/ordinary.h"
#include "postgres/session/wait.h"
#include "postgres/shared/blocks.h"
#include "postgres/shared/settings.h"
#include "postgres/stores/locks.h"

#define FORMAT 1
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
		watch = idgen_block_attach_format("watch", FORMAT, sizeof(Watch), init_watch);
	return watch;
}

int64
idgen_watch_overruns(void)
{
	return idgen_load(&shared_watch()->overruns);
}

static void
report_overrun(Oid sequence, const IdgenTag *tag, const IdgenReplica *replica)
{
	Watch *watch = shared_watch();
	int64 now_us = idgen_system_monotonic_us();
	int64 log_after_us = idgen_load(&watch->log_after_us);

	idgen_add(&watch->overruns, 1);
	if (now_us >= log_after_us &&
		idgen_cas(&watch->log_after_us, log_after_us, now_us + LOG_EVERY_US))
		ereport(
			LOG,
			errmsg("idgen: %s \"%s\" is more than idgen.failover_margin ahead of %s",
				   tag ? "tag" : "sequence", tag ? tag->name : get_rel_name(sequence),
				   replica->name),
			errdetail("If that standby were promoted now, it could repeat IDs."),
			errhint("Let it catch up, or drop its slot if it is gone for good. To prevent this, "
					"raise idgen.failover_margin or set idgen.on_standby_lag to \"wait\"."));
}

static void
explain_wait(void *replica)
{
	errcontext("idgen is waiting for %s to come within idgen.failover_margin",
			   ((IdgenReplica *) replica)->name);
}

/* For pg_upgrade, after which nothing else tells that there may have been a promotion. */
static void
record_standbys(void)
{
	Oid record = idgen_settled_sequence();
	IdgenSettled settled;

	if (!OidIsValid(record) || idgen_settled_read(record).had_standbys ||
		!idgen_reservation_lock(record, true))
		return;
	settled = idgen_settled_read(record);
	settled.had_standbys = true;
	idgen_settled_write(record, &settled);
	idgen_reservation_unlock(record);
}

static bool
must_wait(void)
{
	const IdgenFailoverSettings *settings = idgen_failover_settings();

	return settings->on_standby_lag == IDGEN_LAG_WAIT && settings->margin > 0;
}

/* For a standby that is too far behind.  Returns whether to look at it again. */
static bool
wait_or_report(Oid sequence, const IdgenTag *tag, IdgenReplica *slowest, int64 *nap_us)
{
	ErrorContextCallback context = {error_context_stack, explain_wait, slowest};

	if (!must_wait())
	{
		report_overrun(sequence, tag, slowest);
		return false;
	}
	error_context_stack = &context;
	idgen_sleep(IDGEN_WAIT_STANDBY, *nap_us);
	error_context_stack = context.previous;
	*nap_us = Min(*nap_us * 3 / 2, 20000);
	return true;
}

/* From where on a standby is sure to have the counter as this reservation found it. */
static XLogRecPtr
first_position(const IdgenTrail *trail, const IdgenPage *before, const IdgenPage *after)
{
	/* A counter that a standby lacks altogether has no promise to keep there. */
	if (!before->is_called && !must_wait())
		return 0;

	/* Its rules have changed, at a commit of which we know only that it came before our write. */
	return trail->count > 0 ? after->lsn : before->lsn;
}

void
idgen_watch_reservation(IdgenTrail *trail, Oid sequence, const IdgenTag *tag,
						const IdgenPage *before, const IdgenPage *after)
{
	IdgenMarginRecord record = idgen_margin_read();
	IdgenPosition found = idgen_counter_position(sequence, tag, before, record.margin);
	int64 nap_us = FIRST_NAP_US;
	IdgenReplica slowest;

	if (record.margin == 0)
	{
		trail->count = 0;
		return;
	}

	/* A standby's clock may be wrong, and waiting is to hold whatever happens. */
	if (must_wait())
		found.rules.timed_floor = INT64_MIN;
	if (!idgen_trail_holds(trail, &found.rules, found.limit))
		idgen_trail_begin(trail, &found.rules, first_position(trail, before, after), found.limit);
	idgen_trail_add(trail, &found.rules, after->lsn, after->value);

	while (idgen_slowest_replica(&slowest))
	{
		record_standbys();
		trail->rules.margin = slowest.position < record.lsn
								  ? Min(found.rules.margin, record.earlier)
								  : found.rules.margin;

		/* A standby that is away may have been promoted, and then begins each period at 1. */
		if (!slowest.is_connected)
			trail->rules.timed_floor = INT64_MIN;
		if (idgen_trail_is_covered(trail, slowest.position) ||
			!wait_or_report(sequence, tag, &slowest, &nap_us))
			return;
	}
}

void
idgen_watch_shared(IdgenTrail *trail, const IdgenTag *tag, const IdgenPage *after)
{
	IdgenJumpRules rules = idgen_jump_rules(&tag->rules, idgen_margin_read().margin);
	int64 nap_us = FIRST_NAP_US;
	IdgenReplica slowest;

	/* One point, which covers exactly the standbys that have the change. */
	if (trail->rules.increment == 0)
		idgen_trail_begin(trail, &rules, after->lsn, after->value);
	while (rules.margin > 0 && idgen_slowest_replica(&slowest) &&
		   !idgen_trail_is_covered(trail, slowest.position))
		if (!wait_or_report(tag->sequence, tag, &slowest, &nap_us))
			return;
	trail->count = 0;
}

void
idgen_watch_until_commit(IdgenAnnex *annex)
{
	/* A trail that holds for no rules, so that the next reservation knows of the change. */
	if (TransactionIdIsValid(annex->altered_in) && annex->altered_in == GetTopTransactionIdIfAny())
		annex->trail = (IdgenTrail){.count = 1};
}

void
idgen_watch_new_rules(IdgenTag *tag)
{
	IdgenAnnex *annex = idgen_entry_annex(idgen_tag_entry(tag));
	IdgenPage page = idgen_page_read(tag->sequence);

	annex->altered_in = GetTopTransactionId();
	idgen_watch_until_commit(annex);

	/* If the swap fails, another write has moved the page's LSN for us. */
	if (page.value != PG_INT64_MAX)
		(void) idgen_page_swap(tag->sequence, &page, page.value);
}

void
idgen_watch_new_counter(IdgenTag *tag)
{
	int64 nap_us = FIRST_NAP_US;
	IdgenReplica slowest;
	XLogRecPtr position;

	idgen_watch_new_rules(tag);
	position = idgen_page_read(tag->sequence).lsn;
	XLogFlush(position);

	/* A restart would lose the trail, so a standby that is away is not left to the next draw. */
	while (idgen_failover_settings()->margin > 0 && idgen_slowest_replica(&slowest) &&
		   slowest.position < position && (must_wait() || !slowest.is_connected) &&
		   wait_or_report(tag->sequence, tag, &slowest, &nap_us))
		;
}

/* The trail is read without its lock, so the figure is only fit for display. */
static void
compare_trail(IdgenEntry *entry, IdgenAnnex *annex, void *argument)
{
	IdgenWorst *worst = argument;
	IdgenTrail trail = annex->trail;
	double used = trail.rules.increment > 0 ? idgen_trail_used(&trail, worst->position) : 0;

	if (used > worst->used)
		*worst = (IdgenWorst){worst->position, used, entry->database, entry->sequence};
}

/* A crash loses the trails.  A standby that lacks a write from before it may be any way behind. */
static void
compare_page(IdgenWorst *worst, Oid sequence)
{
	IdgenAnnex annex;
	IdgenPage page;

	idgen_entry_copy_annex(sequence, &annex);
	if (worst->used > 1 || annex.trail.count > 0 ||
		!ConditionalLockRelationOid(sequence, AccessShareLock))
		return;
	if (get_rel_relkind(sequence) == RELKIND_SEQUENCE &&
		get_rel_persistence(sequence) == RELPERSISTENCE_PERMANENT &&
		idgen_page_try_read(sequence, &page) && page.is_called && page.lsn > worst->position &&
		page.lsn <= shared_watch()->began_at)
		*worst = (IdgenWorst){worst->position, IDGEN_MARGIN_UNKNOWN, MyDatabaseId, sequence};
	UnlockRelationOid(sequence, AccessShareLock);
}

IdgenWorst
idgen_watch_worst(XLogRecPtr position)
{
	IdgenWorst worst = {.position = position};
	ListCell *cell;

	idgen_entries_visit_counters(compare_trail, &worst);
	if (position >= shared_watch()->began_at || idgen_margin_read().margin == 0)
		return worst;
	foreach (cell, idgen_tags_list())
		if (((IdgenTag *) lfirst(cell))->shared_as == NULL)
			compare_page(&worst, ((IdgenTag *) lfirst(cell))->sequence);
	foreach (cell, idgen_ordinary_in_defaults())
		compare_page(&worst, lfirst_oid(cell));
	return worst;
}
