/*
 * connection.h
 *		The Redis driver's connection to a primary: its URL, and what the server says of itself.
 */
#ifndef IDGEN_REDIS_CONNECTION_H
#define IDGEN_REDIS_CONNECTION_H

#include "coordinator/drivers/redis/sentinel.h"

#define REPLICATION_ID_SIZE 41

#pragma GCC visibility push(hidden)

typedef struct Connection
{
	Channel channel;
	Access access;
	Sentinels sentinels;
	bool has_sentinels;
	char address[IDGEN_URL_SIZE]; /* cut up; the texts above point into it */
	int required;                 /* as in IdgenPrimary */

	/* Empty if the user may not run INFO, as one that was set up for 0.1.0 may not. */
	char replication_id[REPLICATION_ID_SIZE];
	const char *script_flags; /* the first line of a script */
} Connection;

/* The members of IdgenDriver of these names. */
extern void connection_set_scheme(void *context, const char *scheme);
extern bool connection_open(void *context, char *address, const char *password, IdgenWaiter *waiter,
							IdgenProblem *problem);
extern void connection_close(void *context);
extern bool connection_describe(void *context, IdgenPrimary *primary, IdgenProblem *problem);

#pragma GCC visibility pop

#endif
