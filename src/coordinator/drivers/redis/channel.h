/*
 * channel.h
 *		One connection to a Redis server or a sentinel, with or without TLS.
 */
#ifndef IDGEN_REDIS_CHANNEL_H
#define IDGEN_REDIS_CHANNEL_H

#include "coordinator/driver.h"

#include <hiredis/hiredis.h>

#include "coordinator/drivers/address.h"

#define IDGEN_NO_CLUSTER                                                                           \
	"Redis Cluster is not supported: use one Redis, or one that Sentinel watches."

#pragma GCC visibility push(hidden)

/* How to reach and log in to each server of one URL.  A text that is not set is NULL. */
typedef struct Access
{
	const char *user;
	char *password;
	bool tls;
	const char *cacert;
	const char *cert;
	const char *key;
} Access;

typedef struct Channel
{
	redisContext *redis;
	redisReply *reply; /* to the last command */
	IdgenWaiter *waiter;
} Channel;

/* An endpoint with port 0 is a Unix socket.  Close the channel after a failure too. */
extern bool channel_open(Channel *channel, IdgenEndpoint endpoint, const Access *access,
						 IdgenProblem *problem);
extern void channel_close(Channel *channel);

extern bool channel_log_in(Channel *channel, const Access *access, IdgenProblem *problem);

/* Each %s of the format is one argument, whatever it holds.  The reply may be an error. */
extern bool channel_exchange(Channel *channel, IdgenProblem *problem, const char *format, ...);

/* Fails unless the reply has this type and this many elements. */
extern bool channel_expect(const Channel *channel, int type, size_t elements,
						   IdgenProblem *problem);

/* Is the reply an error with this code? */
extern bool channel_refused(const Channel *channel, const char *code);

/* An element of the reply, or "" if it is no text. */
extern const char *channel_element(const Channel *channel, size_t index);

#pragma GCC visibility pop

#endif
