/*
 * timeline.h
 *		This primary's timeline, and those that it came from.
 */
#ifndef IDGEN_TIMELINE_H
#define IDGEN_TIMELINE_H

#include "postgres/compat.h"

#include "access/xlogdefs.h"

/* On a standby, the one that it is replaying.  The others need a primary. */
extern TimeLineID idgen_timeline(void);

/* The timeline on which a page with this LSN was written. */
extern TimeLineID idgen_timeline_of(XLogRecPtr lsn);

/* Which of a range of `count` node ids, from 0, this timeline has. */
extern int32 idgen_timeline_node(int32 count);

#endif
