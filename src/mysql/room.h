/*
 * room.h
 *		The largest IDs that each tag's columns, and the mask keys, can hold.
 */
#ifndef IDGEN_MYSQL_ROOM_H
#define IDGEN_MYSQL_ROOM_H

#include "core/jump.h"
#include "mysql/query.h"

/* Measuring reads the definition of every table, so a result is used for so many times as long. */
typedef enum IdgenRoomAge
{
	IDGEN_ROOM_FOR_JUMP = 10,
	IDGEN_ROOM_FOR_CHECK = 100
} IdgenRoomAge;

/* Measures again, unless the last result is recent enough.  It ends the query's session. */
extern bool idgen_room_measure(IdgenRoomAge age, IdgenQuery *query);

/* Ends the room of a tag that stands at `limit`, by the last result if there is one. */
extern void idgen_room_narrow(IdgenJumpRules *rules, const char *tag, int64_t limit);

#endif
