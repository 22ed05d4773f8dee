/*
 * server.c
 *		What the engine asks of a server, on MySQL.
 */
#include "mysql/server.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mysql/component/abi.h"

#define SEVERITY_WARNING 2
#define ER_LOG_PRINTF_MSG 11071

/* A locked account that the install script creates. */
#define WORKER_USER "idgen.worker"
#define WORKER_HOST "localhost"

Services idgen_services;

static void *slot;

void
idgen_server_raise(const IdgenError *error)
{
	my_printf_error(error->code, "idgen: %s", 0, error->message);
}

bool
idgen_server_is_killed(void)
{
	return thd_killed(thd_get_current_thd()) != 0;
}

IdgenBinlogFormat
idgen_server_binlog_format(void)
{
	return (IdgenBinlogFormat) thd_binlog_format(thd_get_current_thd());
}

bool
idgen_server_wants_binlog(void)
{
	return opt_bin_log &&
		   *(const bool *) sys_var_value(intern_find_sys_var("sql_log_bin", strlen("sql_log_bin")),
										 thd_get_current_thd(), SCOPE_SESSION, (StringView){0});
}

/* No ALTER TABLE can call a loadable function here. */
IdgenAltering
idgen_server_altering(void)
{
	return IDGEN_NOT_ALTERING;
}

static int
release_memory(void *memory)
{
	free(memory);
	return 0;
}

/* The slot outlives an uninstall, so that connections still free their memory. */
static void
add_slot(void)
{
	idgen_services.mysql_thd_store->add_slot("idgen", release_memory, &slot);
}

void *
idgen_server_session_memory(size_t size)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	void *memory;

	pthread_once(&once, add_slot);
	memory = idgen_services.mysql_thd_store->get(NULL, slot);
	if (memory != NULL)
		return memory;
	memory = calloc(1, size);
	if (memory != NULL && idgen_services.mysql_thd_store->set(NULL, slot, memory) == 0)
		return memory;
	free(memory);
	return NULL;
}

void
idgen_server_warn(const char *message)
{
	char line[3 * IDGEN_MESSAGE_SIZE];

	snprintf(line, sizeof(line), "idgen: %s", message);
	idgen_services.mysql_simple_error_log->emit("idgen", __FILE__, __LINE__, SEVERITY_WARNING,
												ER_LOG_PRINTF_MSG, line);
}

static void
on_open_error(void *context, unsigned code, const char *message)
{
	idgen_fail(context, IDGEN_ER_FAILED, "could not open a session for a worker: %s", message);
}

IdgenSql *
idgen_server_open(IdgenError *error)
{
	Session *session;
	void *security;

	on_open_error(error, 0, "the server is shutting down, or is out of memory");
	if (idgen_services.mysql_command_thread->begin() != 0)
		return NULL;
	session = idgen_services.mysql_admin_session->open(on_open_error, error);
	if (session != NULL)
	{
		if (thd_get_security_context(srv_session_info_get_thd(session), &security) == 0 &&
			security_context_lookup(security, WORKER_USER, WORKER_HOST, NULL, NULL) == 0)
			return (IdgenSql *) session;
		srv_session_close(session);
		on_open_error(error, 0,
					  "account '" WORKER_USER "'@'" WORKER_HOST "' does not exist;"
					  " run " IDGEN_INSTALL_SCRIPT);
	}
	idgen_services.mysql_command_thread->end();
	return NULL;
}

void
idgen_server_close(IdgenSql *sql)
{
	srv_session_close((Session *) sql);
	idgen_services.mysql_command_thread->end();
}

static int
on_text(void *context, const char *text, size_t length, const void *charset)
{
	IdgenReply *reply = context;

	snprintf(reply->value, sizeof(reply->value), "%.*s", (int) length, text);
	return 0;
}

static int
on_column(void *context, void *column, const void *charset)
{
	return 0;
}

static int
on_row(void *context)
{
	((IdgenReply *) context)->rows++;
	return 0;
}

static void
on_error(void *context, unsigned code, const char *message, const char *state)
{
	IdgenReply *reply = context;

	reply->code = code;
	snprintf(reply->message, sizeof(reply->message), "%s", message);
}

bool
idgen_server_run(IdgenSql *sql, const char *text, IdgenReply *reply)
{
	static const Callbacks callbacks = {
		.on_column = on_column, .on_row = on_row, .on_text = on_text, .on_error = on_error};
	Session *session = (Session *) sql;
	Command command = {.text = text, .length = (unsigned) strlen(text)};

	return command_service_run_command(session, COM_QUERY, &command, NULL, &callbacks, AS_TEXT,
									   reply) == 0 &&
		   reply->code == 0 && thd_killed(srv_session_info_get_thd(session)) == 0;
}
