/*
 * sharing.h
 *		What a tag does at the coordinator: join a shared counter, draw from it, and leave it.
 */
#ifndef IDGEN_MYSQL_SHARING_H
#define IDGEN_MYSQL_SHARING_H

#include "mysql/tags.h"
#include "mysql/work.h"

/*
 * With the row locked, before anything else: if the tag has left a shared counter,
 * raises `limit` above all that the counter has given out.
 */
extern bool idgen_sharing_leave(const IdgenTagRow *row, int64_t *limit);

/* With the row locked, after any jump: makes the store draw from the tag's counter, if it has one.
 */
extern bool idgen_sharing_follow(IdgenTagStore *store, int64_t limit);

/* After an advance of a shared counter: waits until no server holds a lower batch. */
extern bool idgen_sharing_await_advance(IdgenTag *tag, IdgenError *error);

/* A job that writes "last" and the counter's last ID, or a code of the health check and the
 * problem. */
extern bool idgen_sharing_verify(IdgenJob *job, IdgenQuery *query);

#endif
