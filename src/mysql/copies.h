/*
 * copies.h
 *		When a tag must jump, since this server did not itself write its row, and how far.
 */
#ifndef IDGEN_MYSQL_COPIES_H
#define IDGEN_MYSQL_COPIES_H

#include "core/jump.h"
#include "mysql/tagrow.h"
#include "mysql/work.h"

typedef enum IdgenJumpCause
{
	IDGEN_NO_JUMP,
	IDGEN_JUMP_INHERITED, /* another incarnation wrote the row */
	IDGEN_JUMP_WENT_BACK  /* this one did, but has written it again since */
} IdgenJumpCause;

/* Call it before assessing rows.  It ends the query's session. */
extern bool idgen_copies_notice_load(IdgenQuery *query);

/* Does the row name this incarnation as its last writer? */
extern bool idgen_copies_is_ours(const IdgenTagRow *row);

/* For a row that has been examined.  Also raises `limit` above all that was reserved here. */
extern bool idgen_copies_assess(const IdgenTagRow *row, int64_t *limit, IdgenJumpCause *cause);

/* The rules by which a copy of the row jumps, if the row's writer has that margin. */
extern IdgenJumpRules idgen_copies_jump_rules(const IdgenTagRow *row, int64_t limit,
											  int64_t margin);

/* The margin that counts for the row as it was read. */
extern int64_t idgen_copies_margin(const IdgenTagRow *row);

/* What this incarnation writes to the row with a new limit. */
extern IdgenReservation idgen_copies_sign(const IdgenTagRow *row, int64_t limit);

/* Makes a reservation that has been committed known to later calls of idgen_copies_assess. */
extern bool idgen_copies_record(const IdgenTagRow *row, int64_t limit);

/* A job that writes the least jump of the tag in IDs, and "due" or "inherited" if it is either. */
extern bool idgen_copies_inspect(IdgenJob *job, IdgenQuery *query);

/* Logs how many tags are going to jump, if any are. */
extern bool idgen_copies_announce(IdgenQuery *query);

#endif
