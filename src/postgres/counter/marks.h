/*
 * marks.h
 *		The two marks below which a session issues snowflakes.
 *
 * The file's covers every database, and is all that a standby can write.  The
 * database's own is a sequence, which goes where its rows go: to a standby,
 * through pg_upgrade and into dumps.
 */
#ifndef IDGEN_MARKS_H
#define IDGEN_MARKS_H

#include "postgres/base/compat.h"

#include "core/mark.h"

typedef struct IdgenMarks
{
	int count;           /* 1 in recovery */
	IdgenMark *marks[2]; /* the file's, the database's */
	Oid sequence;
	Oid layout_sequence;
} IdgenMarks;

/* From the settings and the lease.  Fails if they allow no snowflake. */
extern void idgen_snowflake_rules(IdgenSnowflakeRules *rules);

/* Locks the database's mark, and heeds what others have left in it.  Good for the span. */
extern const IdgenMarks *idgen_marks_open(const IdgenSnowflakeRules *rules);

/* With give_way, leaves a mark alone that somebody else is extending. */
extern void idgen_marks_extend(const IdgenMarks *marks, const IdgenSnowflakeRules *rules,
							   bool give_way);

/* Heeds a mark that is too far ahead, if a superuser is advancing past it anyway. */
extern void idgen_marks_accept(const IdgenSnowflakeRules *rules, int64 past);

/* Forgets the future in this database's mark, the file's, and every other one in memory. */
extern void idgen_marks_reset(const IdgenSnowflakeRules *rules);

#endif
