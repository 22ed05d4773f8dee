/*
 * driver.h
 *		What a module in drivers/ gives to a link.  It may call nothing else of idgen's.
 *
 * After any failure the link closes the connection, so a driver need not recover.
 */
#ifndef IDGEN_DRIVER_H
#define IDGEN_DRIVER_H

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "coordinator/backend.h"

/* Changes whenever a structure that a driver sees does. */
#define IDGEN_DRIVER_SYMBOL "idgen_driver_3"

typedef struct IdgenWaiter
{
	/* Waits for poll events, and fails once the operation's time is up. */
	bool (*wait)(struct IdgenWaiter *waiter, int fd, short events, IdgenProblem *problem);

	/* Random, and the same for each of a link's connections, so that one can find another's work.
	 */
	int64_t token;
} IdgenWaiter;

typedef struct IdgenDriver
{
	size_t size; /* of a connection, which the link allocates zeroed */

	/* `address` is the URL after "://", to cut up at will.  `password` may be NULL. */
	bool (*open)(void *connection, char *address, const char *password, IdgenWaiter *waiter,
				 IdgenProblem *problem);
	void (*close)(void *connection); /* also after a failed open */

	/* May be NULL. */
	bool (*inspect)(void *connection, IdgenFindings *findings, IdgenProblem *problem);

	IdgenBackend backend; /* each operation's context is the connection */

	/* May be NULL.  Called before `open` with the URL's scheme in lower case, as "rediss://". */
	void (*set_scheme)(void *connection, const char *scheme);
} IdgenDriver;

extern __attribute__((visibility("default"))) const IdgenDriver idgen_driver_3;

typedef struct IdgenDecimal
{
	char text[24];
} IdgenDecimal;

/* The text lasts until the end of the enclosing block. */
#define IDGEN_DECIMAL(number) idgen_decimal(&(IdgenDecimal){{0}}, (number))

static inline const char *
idgen_decimal(IdgenDecimal *decimal, int64_t number)
{
	(void) snprintf(decimal->text, sizeof(decimal->text), "%" PRId64, number);
	return decimal->text;
}

/* Whatever idgen did not write becomes a text that no format accepts. */
static inline void
idgen_record_fill(IdgenRecord *record, const char *number, const char *text)
{
	record->exists = true;
	record->number = strtoll(number, NULL, 10);
	(void) snprintf(record->text, sizeof(record->text), "%s",
					strcmp(number, IDGEN_DECIMAL(record->number)) == 0 ? text : "");
}

/* The end of each finding about durability. */
#define IDGEN_THEN_JUMPS "makes shared counters jump and closes the fleet for one lease"

/* The end of each finding about replicas. */
#define IDGEN_THEN_SHARES_NODE                                                                     \
	"a failover can give a node id that is set by hand, or the last one free, to two servers"

/* For an operation that has reached another primary than the last `describe` did. */
static inline bool
idgen_fail_other_primary(IdgenProblem *problem)
{
	return idgen_problem(problem, IDGEN_FLEET_UNREACHABLE,
						 "The coordinator has restarted or failed over.");
}

/* Adds a finding, if there is room.  The format gives its problem. */
__attribute__((format(__printf__, 4, 5))) static inline void
idgen_find(IdgenFindings *findings, const char *code, const char *fix, const char *format, ...)
{
	IdgenFinding *finding;
	va_list arguments;

	if (findings->count == IDGEN_MAX_FINDINGS)
		return;
	finding = &findings->items[findings->count++];
	(void) snprintf(finding->code, sizeof(finding->code), "%s", code);
	(void) snprintf(finding->fix, sizeof(finding->fix), "%s", fix);
	va_start(arguments, format);
	(void) vsnprintf(finding->problem, sizeof(finding->problem), format, arguments);
	va_end(arguments);
}

#endif
