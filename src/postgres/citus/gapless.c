/*
 * gapless.c
 *		Refusing a gapless number wherever Citus could part it from its counter.
 *
 * A gapless counter must commit together with the row that gets its number.  A worker's
 * counter would stay behind when a shard moves.  The coordinator's does not commit with a
 * row on one worker: Citus commits that first, in one phase, so a failure in between
 * would issue the number again.  That leaves the coordinator's own tables.
 */
#include "postgres/citus/citus.h"

#include "storage/lock.h"
#include "utils/lsyscache.h"

static bool has_drawn; /* in this transaction */

/* Every write locks its table in this mode, before it computes any value. */
static bool
has_written(Oid table)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, table);
	return idgen_lock_is_held(&tag, RowExclusiveLock);
}

static void
report_refusal(const char *reason)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot issue gapless numbers %s", reason),
			errdetail("Citus could keep a row without the counter that numbered it, and the number "
					  "would be issued again."),
			errhint("Keep the numbered rows in a table of the coordinator that is not distributed, "
					"and write them in a transaction of their own. Or use a series that is not "
					"gapless."));
}

static void
check_writes(void)
{
	ListCell *cell;

	foreach (cell, idgen_citus_remote_tables())
		if (has_written(lfirst_oid(cell)))
			report_refusal(psprintf("in a transaction that writes to distributed table \"%s\"",
									get_rel_name(lfirst_oid(cell))));
}

/* Citus registered its callback earlier, so this one runs before any node has committed. */
static void
on_transaction_event(XactEvent event, void *argument)
{
	bool is_due = has_drawn && event == XACT_EVENT_PRE_COMMIT;

	has_drawn = false;
	if (is_due)
		check_writes();
}

void
idgen_citus_check_gapless(const char *series)
{
	static bool listening;

	if (idgen_citus_group() == IDGEN_NO_GROUP)
		return;
	if (idgen_citus_group() != IDGEN_COORDINATOR_GROUP)
		report_refusal(psprintf("of series \"%s\" on a Citus worker", series));
	check_writes();
	if (!listening)
	{
		RegisterXactCallback(on_transaction_event, NULL);
		listening = true;
	}
	has_drawn = true;
}
