/*
 * prefetch.h
 *		The queue of reservations to make ahead of time, and the workers that serve it.
 *
 * Nothing depends on a request being served: a draw asks again later, and in
 * the end makes the reservation itself.
 */
#ifndef IDGEN_PREFETCH_H
#define IDGEN_PREFETCH_H

#include "postgres/base/compat.h"

#include "postgres/counter/counter.h"

typedef struct IdgenRequest
{
	Oid database;
	Oid sequence;
	int64 asked_us;
	char tag[IDGEN_TAG_SIZE]; /* empty for the snowflake marks and ordinary sequences */
} IdgenRequest;

/* Never waits.  `tag` is empty for the marks and for an ordinary sequence. */
extern void idgen_prefetch_ask(Oid sequence, const char *tag);

/* For a worker, with its launch's argument.  Returns its database, or InvalidOid to leave. */
extern Oid idgen_prefetch_begin(Datum ticket);

/* Waits a little for a request.  False when the worker should leave. */
extern bool idgen_prefetch_next(IdgenRequest *request);

/* Drops the requests that have waited through a failure, as they would likely fail as slowly. */
extern void idgen_prefetch_drop_stale(void);

#endif
