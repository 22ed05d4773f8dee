/*
 * timeline.c
 *		This primary's timeline, and those that it came from.
 */
#include "postgres/failover/timeline.h"

#include "access/timeline.h"
#include "access/xlog.h"
#include "utils/memutils.h"

#include "core/node.h"

/* Newest first.  It cannot change while a primary runs. */
static List *
history(void)
{
	static List *timelines;

	if (timelines == NIL)
	{
		MemoryContext context = MemoryContextSwitchTo(TopMemoryContext);

		timelines = readTimeLineHistory(idgen_timeline());
		MemoryContextSwitchTo(context);
	}
	return timelines;
}

TimeLineID
idgen_timeline(void)
{
	TimeLineID replayed;

	if (!RecoveryInProgress())
		return GetWALInsertionTimeLine();
	(void) GetXLogReplayRecPtr(&replayed);
	return replayed;
}

TimeLineID
idgen_timeline_of(XLogRecPtr lsn)
{
	/* Under wal_level = minimal a new sequence's page is not logged, and there are no standbys. */
	if (lsn == 0 && !XLogIsNeeded())
		return idgen_timeline();

	/* The LSN is where the record ends, which is where the next timeline may begin. */
	return tliOfPointInHistory(Max(lsn, 1) - 1, history());
}

int32
idgen_timeline_node(int32 count)
{
	List *timelines = history();
	int32 place = IDGEN_NODE_UNSET;

	for (int i = list_length(timelines) - 1; i >= 0; i--)
		place = idgen_node_of_timeline(
			count, ((TimeLineHistoryEntry *) list_nth(timelines, i))->tli, place);
	return place;
}
