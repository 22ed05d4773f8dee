/*
 * link.h
 *		A real coordinator as a back end: loads its driver, connects, and connects again.
 *
 * Drivers are modules such as idgen_redis.so, in the directory of the library that
 * holds this code.
 * One thread at a time may use a link.
 */
#ifndef IDGEN_LINK_H
#define IDGEN_LINK_H

#include "coordinator/backend.h"

typedef struct IdgenLink IdgenLink;

extern bool idgen_link_url_has_password(const char *url);

/*
 * Does no I/O, and returns NULL only for lack of memory: a bad URL or a missing
 * driver is the problem of each operation.  The password file (NULL or empty for
 * none) is read at each connection.  `interrupted` may be NULL; it is asked
 * every 50 ms of a wait, and "true" makes the operation fail.
 */
extern IdgenLink *idgen_link_create(const char *url, const char *password_file,
									bool (*interrupted)(void));
extern void idgen_link_destroy(IdgenLink *link);

extern const IdgenBackend *idgen_link_backend(IdgenLink *link);

/* What the health check finds.  `ttl_ms` is this server's setting for the length of a lease. */
extern bool idgen_link_inspect(IdgenLink *link, int64_t ttl_ms, IdgenFindings *findings,
							   IdgenProblem *problem);

#endif
