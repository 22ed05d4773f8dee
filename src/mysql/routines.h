/*
 * routines.h
 *		Puts idgen's stored routines back after a dump has dropped their database.
 */
#ifndef IDGEN_MYSQL_ROUTINES_H
#define IDGEN_MYSQL_ROUTINES_H

#include "mysql/query.h"

/* The install script's tables, routines and triggers, each without its first word.  The build
 * writes this. */
extern const char *const idgen_definitions[];
extern const char idgen_sql_mode[];

/* Creates them if the database has no routine at all.  It ends the query's session. */
extern bool idgen_routines_restore(IdgenQuery *query);

/* Call it as a view on the tags is created, which is the last thing that a dump does. */
extern void idgen_routines_finish_load(void);

#endif
