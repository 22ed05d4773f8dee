/*
 * query.c
 *		The SQL that workers run, and what makes their commits durable.
 */
#include "mysql/query.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <openssl/crypto.h>

#include "mysql/cluster.h"
#include "mysql/cluster_view.h"

#define ER_UNKNOWN_COM_ERROR 1047 /* Galera's answer without a majority */
#define ER_BAD_DB_ERROR 1049
#define ER_NO_SUCH_TABLE 1146
#define ER_ERROR_DURING_COMMIT 1180
#define ER_LOCK_WAIT_TIMEOUT 1205
#define ER_LOCK_DEADLOCK 1213
#define ER_SP_DOES_NOT_EXIST 1305
#define ER_ROLLBACK_DURING_COMMIT 3101

/* A new session copies the global settings, which could be anything. */
#define SESSION_SETTINGS                                                                                             \
	"SET SESSION sql_mode = 'STRICT_ALL_TABLES', autocommit = 1, sql_select_limit = 2,"                              \
	" sql_big_selects = 1, sql_safe_updates = 0, completion_type = 0,"                                               \
	" character_set_connection = 'utf8mb4', character_set_client = 'utf8mb4',"                                       \
	" character_set_results = 'utf8mb4', innodb_lock_wait_timeout = 1, lock_wait_timeout = 1, " IDGEN_SQL_TIME_LIMIT \
	" = 0"

static bool
run(IdgenQuery *query, const char *text, FILE *list)
{
	IdgenReply *reply = &query->reply;

	*reply = (IdgenReply){.list = list};
	if (idgen_server_run(query->sql, text, reply))
		return true;

	/* Another member of a group has changed the same row first. */
	if (reply->code == ER_ROLLBACK_DURING_COMMIT ||
		(reply->code == ER_ERROR_DURING_COMMIT && idgen_cluster_name() != 0))
		reply->code = ER_LOCK_DEADLOCK;
	switch (reply->code)
	{
		case 0:
			return idgen_fail(query->error, IDGEN_ER_FAILED,
							  "the worker's session was killed, or the server is shutting down");
		case ER_LOCK_WAIT_TIMEOUT:
		case ER_LOCK_DEADLOCK:
			return idgen_fail(query->error, IDGEN_ER_TIMEOUT, "%s", reply->message);
		case ER_UNKNOWN_COM_ERROR:
			return idgen_view_refuse(query);
		case ER_BAD_DB_ERROR:
		case ER_NO_SUCH_TABLE:
		case ER_SP_DOES_NOT_EXIST:
			return idgen_fail(query->error, IDGEN_ER_FAILED,
							  "%s; idgen's install.sql creates its tables and routines",
							  reply->message);
		default:
			return idgen_fail(query->error, IDGEN_ER_FAILED,
							  "the worker's statement failed with error %u: %s", reply->code,
							  reply->message);
	}
}

static bool
open_session(IdgenQuery *query)
{
	if (query->sql != NULL)
		return true;
	query->sql = idgen_server_open(query->is_replicated, query->error);
	return query->sql != NULL && run(query, SESSION_SETTINGS, NULL);
}

static __attribute__((format(printf, 3, 0))) bool
format_and_run(IdgenQuery *query, FILE *list, const char *format, va_list arguments)
{
	bool succeeded;
	char *text;

	if (vasprintf(&text, format, arguments) < 0)
		return idgen_fail_memory(query->error);
	succeeded = open_session(query) && run(query, text, list);
	free(text);
	return succeeded;
}

bool
idgen_query(IdgenQuery *query, const char *format, ...)
{
	va_list arguments;
	bool succeeded;

	va_start(arguments, format);
	succeeded = format_and_run(query, NULL, format, arguments);
	va_end(arguments);
	return succeeded;
}

bool
idgen_query_list(IdgenQuery *query, IdgenList *list, const char *format, ...)
{
	FILE *stream;
	va_list arguments;
	bool succeeded;

	if (!idgen_query(query, "SET SESSION sql_select_limit = 18446744073709551615"))
		return false;
	stream = open_memstream(&list->texts, &list->size);
	if (stream == NULL)
		return idgen_fail_memory(query->error);
	va_start(arguments, format);
	succeeded = format_and_run(query, stream, format, arguments) &&
				(!ferror(stream) || idgen_fail_memory(query->error));
	va_end(arguments);
	if (fclose(stream) != 0)
		succeeded = idgen_fail_memory(query->error);
	if (!succeeded)
		free(list->texts);
	return succeeded;
}

const char *
idgen_list_next(const IdgenList *list, const char *text)
{
	size_t next = text == NULL ? 0 : (size_t) (text - list->texts) + strlen(text) + 1;

	return next < list->size ? list->texts + next : NULL;
}

void
idgen_reply_add(IdgenReply *reply, const char *text, size_t length)
{
	snprintf(reply->value, sizeof(reply->value), "%.*s", (int) length, text);
	if (reply->list != NULL)
		fwrite(reply->value, 1, strlen(reply->value) + 1, reply->list);
}

bool
idgen_query_allow_all(IdgenQuery *query)
{
	if (!open_session(query))
		return false;
	idgen_server_allow_all(query->sql);
	return true;
}

void
idgen_query_end(IdgenQuery *query)
{
	if (query->sql != NULL)
		idgen_server_close(query->sql);
	query->sql = NULL;
	query->is_replicated = false;
	OPENSSL_cleanse(query->reply.value, sizeof(query->reply.value)); /* it may be a secret */
}

bool
idgen_query_integers(const IdgenQuery *query, int count, int64_t *values)
{
	const char *next = query->reply.value;

	for (int i = 0; i < count; i++)
	{
		char *end;

		values[i] = strtoll(next, &end, 10);
		if (end == next)
			return idgen_fail(query->error, IDGEN_ER_FAILED,
							  "a row of idgen's tables has NULL or text in place of a number");
		next = end;
	}
	return true;
}

bool
idgen_query_role(IdgenQuery *query, IdgenRole *role)
{
	int64_t value;

	if (!idgen_query(query, "SELECT IF(%s, '%d', IF(@@global.read_only, '%d', '%d'))",
					 idgen_cluster_name() != 0 ? "FALSE" : IDGEN_SQL_IS_MULTI_PRIMARY,
					 IDGEN_ROLE_MULTI_PRIMARY, IDGEN_ROLE_READ_ONLY, IDGEN_ROLE_PRIMARY) ||
		!idgen_query_integers(query, 1, &value))
		return false;
	*role = (IdgenRole) value;
	return true;
}

bool
idgen_query_require_writable(IdgenQuery *query)
{
	return idgen_query(query, "SELECT 1 FROM DUAL WHERE @@global.read_only") &&
		   (query->reply.rows == 0 ||
			idgen_fail(query->error, IDGEN_ER_REFUSED,
					   "cannot reserve IDs while read_only is on; draw on the primary"));
}

bool
idgen_query_begin(IdgenQuery *query)
{
	return idgen_view_enter(query) && idgen_query_begin_local(query);
}

bool
idgen_query_begin_local(IdgenQuery *query)
{
	/* READ COMMITTED, so that no gap lock keeps a user from inserting a tag. */
	return idgen_query(query, "SET SESSION sql_log_bin = 1, binlog_format = 'ROW'") &&
		   idgen_query(query,
					   "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ WRITE") &&
		   idgen_query(query, "START TRANSACTION");
}

bool
idgen_query_commit(IdgenQuery *query)
{
	/*
	 * With a binary log, a commit syncs only that, and recovery is meant to finish it.
	 * Whether it will depends on the options of the next start, which nobody knows yet:
	 * init-rpl-role=SLAVE rolls it back.  So InnoDB's own log is always flushed.
	 */
	if (!idgen_query(query, "COMMIT") || !idgen_query(query, "FLUSH LOCAL ENGINE LOGS"))
		return false;

	/*
	 * MariaDB lets a worker write in spite of read_only.  A commit that follows a
	 * demotion may never reach the new primary, so nothing is issued from it.
	 */
	return idgen_query_require_writable(query);
}

void
idgen_query_hex(const char *text, char *hex)
{
	for (*hex = '\0'; *text != '\0'; hex += 2)
		snprintf(hex, 3, "%02X", (unsigned char) *text++);
}
