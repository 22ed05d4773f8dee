/*
 * sentinel.h
 *		Asks Redis sentinels which server is the primary.
 */
#ifndef IDGEN_REDIS_SENTINEL_H
#define IDGEN_REDIS_SENTINEL_H

#include "coordinator/drivers/redis/channel.h"

#define MAX_SENTINELS 16
#define HOST_SIZE 256

#pragma GCC visibility push(hidden)

typedef struct Sentinels
{
	IdgenWaiter waiter; /* first, so that it leads back here */
	IdgenEndpoint endpoints[MAX_SENTINELS];
	int count;
	const char *name; /* of the primary */

	Channel channel;
	int64_t deadline_ms;
	int64_t next_check_ms;
	char host[HOST_SIZE]; /* the primary that was found */
	int port;
} Sentinels;

/* Sets the host and the port. */
extern bool sentinels_find(Sentinels *sentinels, const Access *access, IdgenWaiter *waiter,
						   IdgenProblem *problem);

/* Once a second, asks again.  Fails only if a sentinel names another primary by now. */
extern bool sentinels_check(Sentinels *sentinels, const Access *access, IdgenProblem *problem);

/* The next search begins with another sentinel, as this one's answer was of no use. */
extern void sentinels_pass_over(void);

#pragma GCC visibility pop

#endif
