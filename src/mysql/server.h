/*
 * server.h
 *		What the engine asks of a server.  mariadb/ and component/ each supply it.
 *
 * The engine includes no header of either server.  The library is linked so
 * that it is never unloaded, because MariaDB can call the functions after the
 * plugin is uninstalled, and a worker may still be finishing its job then.
 */
#ifndef IDGEN_MYSQL_SERVER_H
#define IDGEN_MYSQL_SERVER_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "mysql/error.h"

#ifdef IDGEN_MARIADB

#define IDGEN_SETTING "idgen_"
#define IDGEN_SQL_TIME_LIMIT "max_statement_time"

/* Do several servers write to the same tables? */
#define IDGEN_SQL_IS_MULTI_PRIMARY "@@global.wsrep_on"

/* Can a crash lose a commit, in spite of FLUSH ENGINE LOGS? */
#define IDGEN_SQL_LOSES_COMMITS "@@innodb_flush_log_at_trx_commit = 0"

extern void *(*idgen_mariadb_current_thd)(void) __attribute__((visibility("hidden")));
extern long long (*idgen_mariadb_query_id)(const void *thd) __attribute__((visibility("hidden")));

/* Changes with each statement.  A function in a DEFAULT is initialised only once per table. */
#define idgen_server_statement() idgen_mariadb_query_id(idgen_mariadb_current_thd())

#else

#define IDGEN_SETTING "idgen."
#define IDGEN_SQL_TIME_LIMIT "max_execution_time"

#define IDGEN_SQL_IS_MULTI_PRIMARY                                                                 \
	"EXISTS (SELECT 1 FROM performance_schema.global_variables"                                    \
	" WHERE (variable_name, variable_value) IN"                                                    \
	" (('wsrep_on', 'ON'), ('group_replication_single_primary_mode', 'OFF')))"

#define IDGEN_SQL_LOSES_COMMITS "FALSE"

/* MySQL initialises a function anew for each statement. */
#define idgen_server_statement() INT64_C(0)

#endif

/*
 * Why idgen cannot run on this release of the server, or NULL.  The engine is
 * then never started, and may call only the functions that raise, warn, and tell
 * the statement and whether it is altering.
 */
extern const IdgenError *idgen_server_problem(void);

/* MySQL 8.0 passes the option file only to a component that starts with the server. */
extern bool idgen_server_has_read_options(void);

/* These concern the caller's statement. */
extern void idgen_server_raise(const IdgenError *error);
extern bool idgen_server_is_killed(void);

typedef enum IdgenPrivilege
{
	IDGEN_PRIVILEGE_DRAW,
	IDGEN_PRIVILEGE_RESERVE,
	IDGEN_PRIVILEGE_MASK,
	IDGEN_PRIVILEGE_UNMASK,
	IDGEN_PRIVILEGE_ADMIN,
	IDGEN_PRIVILEGES
} IdgenPrivilege;

/*
 * NULL if the caller has the privilege for all names, or else what a GRANT of it says
 * between GRANT and TO.  There is no such grant for IDGEN_PRIVILEGE_RESERVE alone.
 */
extern const char *idgen_server_missing_grant(IdgenPrivilege privilege);

/* Does the caller have EXECUTE on this database, which need not exist? */
extern bool idgen_server_may_execute(const char *database);

/* May this call draw though the caller may not, as it is the DEFAULT of an adopted column? */
struct IdgenCall;
extern bool idgen_server_trusts_default(struct IdgenCall *call, const char *tag, size_t length,
										IdgenError *error);

/* The numbers are both servers' own. */
typedef enum IdgenBinlogFormat
{
	IDGEN_BINLOG_MIXED,
	IDGEN_BINLOG_STATEMENT,
	IDGEN_BINLOG_ROW,
	IDGEN_BINLOG_NONE /* also in a trigger or a function whose caller is logged as a statement */
} IdgenBinlogFormat;

extern IdgenBinlogFormat idgen_server_binlog_format(void);

/* Are log_bin and sql_log_bin both on? */
extern bool idgen_server_wants_binlog(void);

/*
 * Before it alters a table, MariaDB evaluates each default once and throws the
 * value away.  A replica does so too, where an error would stop replication.
 */
typedef enum IdgenAltering
{
	IDGEN_NOT_ALTERING,
	IDGEN_TRYING_DEFAULT,
	IDGEN_FILLING_COLUMN
} IdgenAltering;

extern IdgenAltering idgen_server_altering(void);

extern bool idgen_server_is_creating_view(void);

/* Is this a run that MySQL makes without the statement's parameters, and makes again with them? */
extern bool idgen_server_is_unbound(void);

/* The connection's own block of memory, zeroed at first; NULL if there is no room. */
extern void *idgen_server_session_memory(size_t size);

/* Writes to the error log, from any thread. */
extern void idgen_server_warn(const char *message);

/*
 * A session of a worker's own.  The server kills it and waits for it when it
 * shuts down, so it must not stay open without work.  Closing rolls back.
 */
typedef struct IdgenSql IdgenSql;

typedef struct IdgenReply
{
	int rows;
	char value[1536]; /* the last row's only column, if that is text */
	FILE *list;       /* if not NULL, gets that of each row */
	unsigned code;    /* the server's error number */
	char message[IDGEN_MESSAGE_SIZE];
} IdgenReply;

/* The adapter calls this with the value of each row. */
extern void idgen_reply_add(IdgenReply *reply, const char *text, size_t length);

/* Only on Galera does a session that `is_replicated` differ; see mariadb/galera.c. */
extern IdgenSql *idgen_server_open(bool is_replicated, IdgenError *error);
extern void idgen_server_close(IdgenSql *sql);
extern void idgen_server_allow_all(IdgenSql *sql);

/* The reply starts empty.  Fails if the session was killed meanwhile, whatever the server says. */
extern bool idgen_server_run(IdgenSql *sql, const char *text, IdgenReply *reply);

#endif
