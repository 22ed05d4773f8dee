/*
 * query.h
 *		The SQL that workers run, and what makes their commits durable.
 */
#ifndef IDGEN_MYSQL_QUERY_H
#define IDGEN_MYSQL_QUERY_H

#include "mysql/server.h"

/* A tag, a key's name or an identifier: at most 128 characters of UTF-8. */
#define IDGEN_NAME_CHARACTERS 128
#define IDGEN_NAME_SIZE (4 * IDGEN_NAME_CHARACTERS + 1)
#define IDGEN_HEX_SIZE (2 * IDGEN_NAME_SIZE)

/* Set `error` and zero the rest.  The session opens with the first statement. */
typedef struct IdgenQuery
{
	IdgenError *error;
	IdgenSql *sql;
	bool is_replicated; /* the session is one for Galera; see idgen_view_enter */
	IdgenReply reply;
} IdgenQuery;

/* A wait for a lock gives up after a second, with IDGEN_ER_TIMEOUT. */
extern bool idgen_query(IdgenQuery *query, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Texts one after the other, each with its terminator. */
typedef struct IdgenList
{
	char *texts;
	size_t size;
} IdgenList;

/* For a query of one column and any number of rows.  If it succeeds, free the list's texts. */
extern bool idgen_query_list(IdgenQuery *query, IdgenList *list, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* The text after this one, or for NULL the first; NULL at the end. */
extern const char *idgen_list_next(const IdgenList *list, const char *text);

/* Gives the session every privilege until it ends, for reading and creating definitions. */
extern bool idgen_query_allow_all(IdgenQuery *query);

extern void idgen_query_end(IdgenQuery *query);

/* Reads the reply as so many integers with spaces between them. */
extern bool idgen_query_integers(const IdgenQuery *query, int count, int64_t *values);

typedef enum IdgenRole
{
	IDGEN_ROLE_PRIMARY,
	IDGEN_ROLE_READ_ONLY,
	IDGEN_ROLE_MULTI_PRIMARY /* it is set up as one of several, but is in no cluster that idgen
								knows */
} IdgenRole;

extern bool idgen_query_role(IdgenQuery *query, IdgenRole *role);

/* Fails on a read-only server. */
extern bool idgen_query_require_writable(IdgenQuery *query);

/* Starts a transaction that will reach the binary log as rows. */
extern bool idgen_query_begin(IdgenQuery *query);

/* The same for one that is rolled back.  It runs in this thread, and a cluster never sees it. */
extern bool idgen_query_begin_local(IdgenQuery *query);

/* Returns once the commit is as durable as this server can make it. */
extern bool idgen_query_commit(IdgenQuery *query);

/*
 * Users' text goes into SQL only as X'...', which no sql_mode or character set
 * can misread.  The result needs twice the room of the text.
 */
extern void idgen_query_hex(const char *text, char *hex);

#endif
