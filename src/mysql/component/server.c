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
#define ER_UDF_ERROR 3200
#define ER_LOG_PRINTF_MSG 11071
#define STATUS_SESSION_OK 1
#define EXECUTE_ACL (1UL << 18)

#define LOG_TYPE_ERROR 1
#define LOG_ITEM_PRIORITY (1 << 16)
#define LOG_ITEM_LOOKUP (1 << 20)

/* A locked account that the install script creates. */
#define WORKER_USER "idgen.worker"
#define WORKER_HOST "localhost"

static void *slot;

static Thd *
current_thd(void)
{
	Thd *thd = NULL;

	idgen_services.mysql_current_thread_reader->get(&thd);
	return thd;
}

static void
raise_by_service(int code, ...)
{
	va_list arguments;

	va_start(arguments, code);
	idgen_services.mysql_runtime_error->emit(code, 0, arguments);
	va_end(arguments);
}

void
idgen_server_raise(const IdgenError *error)
{
	if (idgen_server_problem() != NULL)
		raise_by_service(ER_UDF_ERROR, "idgen", error->message);
	else
		idgen_private.print_error(error->code, "idgen: %s", 0, error->message);
}

static bool
is_killed(Thd *thd)
{
	uint16_t status = 0;

	if (idgen_services.mysql_thd_attributes->get(thd, "thd_status", &status) == 0 && status != 0)
		return status != STATUS_SESSION_OK;
	return idgen_private.killed(thd) != 0;
}

bool
idgen_server_is_killed(void)
{
	return is_killed(current_thd());
}

#define PRIVILEGE(name)                                                                            \
	{                                                                                              \
		name, name " ON *.*"                                                                       \
	}

static const struct
{
	const char *name;
	const char *grant;
} privileges[IDGEN_PRIVILEGES] = {[IDGEN_PRIVILEGE_DRAW] = PRIVILEGE("IDGEN_DRAW"),
								  [IDGEN_PRIVILEGE_MASK] = PRIVILEGE("IDGEN_MASK"),
								  [IDGEN_PRIVILEGE_UNMASK] = PRIVILEGE("IDGEN_UNMASK"),
								  [IDGEN_PRIVILEGE_ADMIN] = PRIVILEGE("IDGEN_ADMIN")};

bool
idgen_component_add_privileges(void)
{
	for (int i = 0; i < IDGEN_PRIVILEGES; i++)
		if (privileges[i].name != NULL && idgen_services.dynamic_privilege_register->add(
											  privileges[i].name, strlen(privileges[i].name)) != 0)
			return false;
	return true;
}

static bool
has_privilege(const char *name)
{
	void *context;

	return idgen_services.mysql_thd_security_context->get(current_thd(), &context) == 0 &&
		   idgen_services.global_grants_check->has(context, name, strlen(name)) != 0;
}

/* An earlier GRANT ALL does not include new privileges, so whoever may change settings has them
 * too. */
const char *
idgen_server_missing_grant(IdgenPrivilege privilege)
{
	return has_privilege(privileges[privilege].name) || has_privilege("SYSTEM_VARIABLES_ADMIN")
			   ? NULL
			   : privileges[privilege].grant;
}

bool
idgen_server_may_execute(const char *database)
{
	Thd *thd = current_thd();
	Stage stage = {0};
	bool is_denied;

	/* The check changes the state that the process list shows. */
	idgen_private.enter_stage(thd, NULL, &stage, __func__, __FILE__, __LINE__);
	is_denied = idgen_private.check_access(thd, EXECUTE_ACL, database, NULL, NULL, true, true);
	idgen_private.enter_stage(thd, &stage, NULL, __func__, __FILE__, __LINE__);
	return !is_denied;
}

/* No DEFAULT can call a loadable function here. */
bool
idgen_server_trusts_default(struct IdgenCall *call, const char *tag, size_t length,
							IdgenError *error)
{
	return false;
}

IdgenBinlogFormat
idgen_server_binlog_format(void)
{
	return (IdgenBinlogFormat) idgen_private.binlog_format(current_thd());
}

static bool log_bin;

/* A setting that cannot be read counts as on, which refuses the draw. */
static void
read_log_bin(void)
{
	char buffer[16] = "";
	char *text = buffer;
	size_t size = sizeof(buffer) - 1;

	idgen_services.component_sys_variable_register->get("mysql_server", "log_bin", &text, &size);
	log_bin = strcmp(text, "OFF") != 0;
}

static bool
read_sql_log_bin(void)
{
	char buffer[16] = "";
	char *text = buffer;
	size_t size = sizeof(buffer) - 1;

	if (idgen_services.mysql_system_variable_reader == NULL)
		return *(const bool *) idgen_private.variable_value(
			idgen_private.find_variable("sql_log_bin", strlen("sql_log_bin")), current_thd(),
			SCOPE_SESSION, (StringView){0});
	idgen_services.mysql_system_variable_reader->get(current_thd(), "SESSION", "mysql_server",
													 "sql_log_bin", &text, &size);
	return strcmp(text, "OFF") != 0;
}

bool
idgen_server_wants_binlog(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_log_bin);
	return log_bin && read_sql_log_bin();
}

bool
idgen_server_is_creating_view(void)
{
	int command = idgen_private.command(current_thd());

	return strcmp(idgen_private.command_names[command].text, "create_view") == 0;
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
	if (idgen_services.mysql_simple_error_log == NULL)
		idgen_services.log_builtins->message(LOG_TYPE_ERROR, LOG_ITEM_PRIORITY,
											 (long long) SEVERITY_WARNING, LOG_ITEM_LOOKUP,
											 (long long) ER_LOG_PRINTF_MSG, line);
	else
		idgen_services.mysql_simple_error_log->emit("idgen", __FILE__, __LINE__, SEVERITY_WARNING,
													ER_LOG_PRINTF_MSG, line);
}

static void
on_open_error(void *context, unsigned code, const char *message)
{
	idgen_fail(context, IDGEN_ER_FAILED, "could not open a session for a worker: %s", message);
}

/*
 * When the last such thread ends, the server closes the sessions of all of them.  It counts and
 * closes in two steps, and crashes if a thread has begun and opened a session in between.
 */
static pthread_mutex_t threads_mutex = PTHREAD_MUTEX_INITIALIZER;

static bool
begin_thread(void)
{
	bool begun;

	pthread_mutex_lock(&threads_mutex);
	begun = idgen_services.mysql_command_thread->begin() == 0;
	pthread_mutex_unlock(&threads_mutex);
	return begun;
}

static void
end_thread(void)
{
	pthread_mutex_lock(&threads_mutex);
	idgen_services.mysql_command_thread->end();
	pthread_mutex_unlock(&threads_mutex);
}

IdgenSql *
idgen_server_open(bool is_replicated, IdgenError *error)
{
	Session *session;
	void *security;

	on_open_error(error, 0, "the server is shutting down, or is out of memory");
	if (!begin_thread())
		return NULL;
	session = idgen_services.mysql_admin_session->open(on_open_error, error);
	if (session != NULL)
	{
		if (idgen_services.mysql_thd_security_context->get(idgen_private.thd_of_session(session),
														   &security) == 0 &&
			idgen_services.mysql_account_database_security_context_lookup->look_up(
				security, WORKER_USER, WORKER_HOST, NULL, NULL) == 0)
			return (IdgenSql *) session;
		idgen_private.close_session(session);
		on_open_error(error, 0,
					  "account '" WORKER_USER "'@'" WORKER_HOST "' does not exist;"
					  " run idgen's install.sql");
	}
	end_thread();
	return NULL;
}

void
idgen_server_close(IdgenSql *sql)
{
	idgen_private.close_session((Session *) sql);
	end_thread();
}

void
idgen_server_allow_all(IdgenSql *sql)
{
	void *security;

	if (idgen_services.mysql_thd_security_context->get(
			idgen_private.thd_of_session((Session *) sql), &security) == 0)
		idgen_private.skip_grants(security, WORKER_USER, WORKER_HOST);
}

static int
on_text(void *context, const char *text, size_t length, const void *charset)
{
	idgen_reply_add(context, text, length);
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

	return idgen_private.run_command(session, COM_QUERY, &command, NULL, &callbacks, AS_TEXT,
									 reply) == 0 &&
		   reply->code == 0 && !is_killed(idgen_private.thd_of_session(session));
}
