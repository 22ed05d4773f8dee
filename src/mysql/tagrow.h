/*
 * tagrow.h
 *		A tag's row, in a table that Leaf would recognise.
 *
 * Leaf's max_id is the next free ID, and the core's limit is the last one
 * reserved.  Only biz_tag, max_id and step must be there.
 */
#ifndef IDGEN_MYSQL_TAGROW_H
#define IDGEN_MYSQL_TAGROW_H

#include "core/jump.h"
#include "mysql/reservation.h"
#include "mysql/settings.h"

typedef struct IdgenTagRow
{
	const char *name;
	IdgenQuery *query;
	IdgenTableName table;
	bool is_foreign; /* it is not idgen's own table, so Leaf's clients may allocate from it */

	/* What was read. */
	int64_t limit;
	IdgenTagRules rules;
	IdgenJumpRules jump;        /* with no margin set, and before its columns narrow the room */
	IdgenSharedCounter counter; /* its name is empty unless the tag is shared */
	IdgenReservation last;
	int64_t server_id; /* this server's */

	bool keeps_reservations; /* the table has the column last_reservation; known once examined */
} IdgenTagRow;

extern bool idgen_tagrow_is_foreign(const IdgenTableName *table);

/* Runs no SQL. */
extern bool idgen_tagrow_open(IdgenTagRow *row, const char *name, IdgenQuery *query);

extern bool idgen_tagrow_read(IdgenTagRow *row);

/* After a read: finds keeps_reservations. */
extern bool idgen_tagrow_examine(IdgenTagRow *row);

/* Within a transaction: reads, examines and locks the row, which keeps out Leaf's clients too. */
extern bool idgen_tagrow_lock(IdgenTagRow *row);

/* Sets max_id after the reservation's limit. */
extern bool idgen_tagrow_write(IdgenTagRow *row, const IdgenReservation *reservation);

#endif
