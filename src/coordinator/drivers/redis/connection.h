/*
 * connection.h
 *		The Redis driver's connection to a primary: its URL, and what the server says of itself.
 */
#ifndef IDGEN_REDIS_CONNECTION_H
#define IDGEN_REDIS_CONNECTION_H

#include "coordinator/drivers/redis/sentinel.h"

#define REPLICATION_ID_SIZE 41
#define ALL_ATTACHED (-1)

#pragma GCC visibility push(hidden)

typedef struct Connection
{
	Channel channel;
	Access access;
	Sentinels sentinels;
	bool has_sentinels;
	char address[IDGEN_URL_SIZE]; /* cut up; the texts above point into it */
	int required;                 /* replicas that a write waits for, or ALL_ATTACHED */
	bool is_durable;

	/* Empty if the user may not run INFO. */
	char replication_id[REPLICATION_ID_SIZE];
	const char *script_flags; /* the first line of a script */
} Connection;

/* A setting that decides whether Redis keeps its records. */
typedef struct Safeguard
{
	const char *setting;
	const char *safe; /* the beginnings of safe values */
	const char *also_safe;
	bool is_for_restart; /* otherwise it is against eviction */
} Safeguard;

#define SAFEGUARDS 4
extern const Safeguard safeguards[SAFEGUARDS];

/* Sets `unsafe` to NULL if the setting is safe, or else to its value, or "" if that is not shown.
 */
extern bool connection_check(Connection *connection, const Safeguard *safeguard,
							 const char **unsafe, IdgenProblem *problem);

/* The members of IdgenDriver of these names. */
extern void connection_set_scheme(void *context, const char *scheme);
extern bool connection_open(void *context, char *address, const char *password, IdgenWaiter *waiter,
							IdgenProblem *problem);
extern void connection_close(void *context);
extern bool connection_describe(void *context, IdgenPrimary *primary, IdgenProblem *problem);

#pragma GCC visibility pop

#endif
