/*
 * timeline.c
 *		This primary's timeline, and those that it came from.
 */
#include "postgres/base/base.h"

#include "access/timeline.h"
#include "access/xlog.h"
#include "utils/memutils.h"

#include "core/node.h"

/* It cannot change while a primary runs. */
List *
idgen_timeline_history(void)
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

XLogRecPtr
idgen_timeline_end(TimeLineID timeline)
{
	ListCell *cell;

	foreach (cell, idgen_timeline_history())
		if (((TimeLineHistoryEntry *) lfirst(cell))->tli <= timeline)
			return ((TimeLineHistoryEntry *) lfirst(cell))->end;
	return 1;
}

int32
idgen_timeline_node(int32 count)
{
	List *timelines = idgen_timeline_history();
	int32 place = IDGEN_NODE_UNSET;

	for (int i = list_length(timelines) - 1; i >= 0; i--)
		place = idgen_node_of_timeline(
			count, ((TimeLineHistoryEntry *) list_nth(timelines, i))->tli, place);
	return place;
}
