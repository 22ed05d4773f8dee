/*
 * snowflakes.h
 *		The server's snowflakes: the shared word, and the waits that a draw may need.
 */
#ifndef IDGEN_MYSQL_SNOWFLAKES_H
#define IDGEN_MYSQL_SNOWFLAKES_H

#include "mysql/settings.h"

extern IdgenSnowflake idgen_snowflakes;

/* Before the first draw.  Later calls do nothing: IDs keep rising over a reinstall. */
extern void idgen_snowflakes_prepare(void);

/* The rules with the node id in force.  False while there is a coordinator and no lease. */
extern bool idgen_snowflakes_find_rules(const IdgenConfig *config, IdgenSnowflakeRules *rules);

/* For when idgen_snowflake_try has failed. */
extern bool idgen_snowflakes_draw(IdgenSnowflakeSession *session, IdgenSnowflakeCall *call,
								  IdgenError *error);

/* Has the next statement that draws read the marks again. */
extern void idgen_snowflakes_expire(void);

#endif
