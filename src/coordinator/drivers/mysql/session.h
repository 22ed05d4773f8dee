/*
 * session.h
 *		The MySQL driver's connection: its URL, and running statements without blocking.
 */
#ifndef IDGEN_MYSQL_SESSION_H
#define IDGEN_MYSQL_SESSION_H

#include "coordinator/driver.h"

#include <mariadb/mysql.h>
#include <mariadb/mysqld_error.h>

#pragma GCC visibility push(hidden)

typedef struct Session
{
	MYSQL *mysql;
	MYSQL_RES *result; /* of the last statement */
	IdgenWaiter *waiter;
	bool is_idle; /* connected, and no call is under way */
} Session;

/* As in IdgenDriver. */
extern bool session_open(Session *session, char *address, const char *password, IdgenWaiter *waiter,
						 IdgenProblem *problem);
extern void session_close(Session *session);

/* Runs a statement, first making the table if that turns out to be missing. */
__attribute__((format(__printf__, 3, 4))) extern bool
session_query(Session *session, IdgenProblem *problem, const char *format, ...);

/* After a failure: did the server answer with this error?  If so, the problem is cleared. */
extern bool session_forgive(Session *session, unsigned code, IdgenProblem *problem);

/* The result's first row.  A query that is sure to give one is followed by this. */
extern bool session_row(const Session *session, MYSQL_ROW *row, IdgenProblem *problem);

/* In the result of SHOW, the value of a name that ends so, or "". */
extern const char *session_shown(const Session *session, const char *ending);

static inline bool
session_shows(const Session *session, const char *ending, const char *value)
{
	return strcmp(session_shown(session, ending), value) == 0;
}

static inline int64_t
session_number(const Session *session, const char *ending)
{
	return strtoll(session_shown(session, ending), NULL, 10);
}

#pragma GCC visibility pop

#endif
