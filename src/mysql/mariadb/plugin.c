/*
 * plugin.c
 *		The MariaDB daemon plugin, and the symbols that CREATE FUNCTION looks for.
 */
#include "mysql/mariadb/mariadb.h"

#include <mysql_version.h>

#include "mysql/autoinc.h"
#include "mysql/engine.h"
#include "mysql/functions.h"
#include "mysql/settings.h"
#include "mysql/text.h"

_Static_assert(offsetof(UDF_INIT, ptr) == offsetof(IdgenUdf, call) &&
				   offsetof(UDF_INIT, const_item) == offsetof(IdgenUdf, is_constant) &&
				   offsetof(UDF_ARGS, lengths) == offsetof(IdgenUdfArgs, lengths),
			   "the engine's idea of a loadable function differs from the server's");

/*
 * The subquery cache would give many rows one ID, and no service turns it off.
 * Building a call of a native function with side effects does, for the
 * subqueries around this one.  That call is never run.
 */
static bool
init_function(const IdgenFunction *function, IdgenUdf *udf, IdgenUdfArgs *args, char *message)
{
	if (idgen_function_init(function, udf, args, message))
		return true;
	if (function->flavour != IDGEN_STABLE && idgen_server_problem() == NULL)
	{
		idgen_mariadb.build_side_effect(idgen_mariadb.side_effect_builder,
										idgen_mariadb.current_thd());
		udf->call->command = idgen_mariadb.command(idgen_mariadb.current_thd());
	}
	return false;
}

#define DEFINE_SETUP(name, ...)                                                                    \
	extern bool init_##name(IdgenUdf *udf, IdgenUdfArgs *args, char *message)                      \
		IDGEN_EXPORT_AS("idgen_" #name "_init");                                                   \
	extern void deinit_##name(IdgenUdf *udf) IDGEN_EXPORT_AS("idgen_" #name "_deinit");            \
	bool init_##name(IdgenUdf *udf, IdgenUdfArgs *args, char *message)                             \
	{                                                                                              \
		static const IdgenFunction function = IDGEN_DESCRIBE_FUNCTION(name, __VA_ARGS__);          \
		return init_function(&function, udf, args, message);                                       \
	}                                                                                              \
	void deinit_##name(IdgenUdf *udf)                                                              \
	{                                                                                              \
		idgen_function_deinit(udf);                                                                \
	}
IDGEN_FUNCTIONS(DEFINE_SETUP)

struct st_mysql_sys_var
{
	MYSQL_PLUGIN_VAR_HEADER;
};

static void
update_number(MYSQL_THD thd, struct st_mysql_sys_var *variable, void *target, const void *saved)
{
	*(long long *) target = *(const long long *) saved;
	idgen_settings_publish();
}

static void
update_flag(MYSQL_THD thd, struct st_mysql_sys_var *variable, void *target, const void *saved)
{
	*(char *) target = *(const char *) saved;
	idgen_settings_publish();
}

static int
check_text(bool (*check)(const char *, IdgenError *), void *saved, struct st_mysql_value *value)
{
	int length = 0;
	const char *text = value->val_str(value, NULL, &length); /* kept for the statement */
	IdgenError error;

	*(const char **) saved = text;
	if (check(text, &error))
		return 0;
	idgen_server_raise(&error);
	return 1;
}

static void
update_text(MYSQL_THD thd, struct st_mysql_sys_var *variable, void *target, const void *saved)
{
	char *old = *(char **) target;

	*(char **) target =
		idgen_mariadb.duplicate(PSI_NOT_INSTRUMENTED, *(const char *const *) saved, 0);
	idgen_mariadb.release(old);
	idgen_settings_publish();
}

/*
 * The server reads an empty option as 0, and with "loose-" a malformed one too.
 * So a number is a variable without an option, and an option of the same name
 * that is text.
 */
#define OPTION_ONLY (PLUGIN_VAR_STR | PLUGIN_VAR_NOSYSVAR | PLUGIN_VAR_READONLY)
#define DEFINE_NUMBER(name, initial, min, max, comment)                                            \
	static char *option_##name;                                                                    \
	static DECLARE_MYSQL_SYSVAR_BASIC(option_##name, char *) = {                                   \
		OPTION_ONLY, #name, comment, NULL, NULL, &option_##name, NULL};                            \
	static MYSQL_SYSVAR_LONGLONG(name, idgen_variables.name, PLUGIN_VAR_NOCMDOPT, comment, NULL,   \
								 update_number, initial, min, max, 0);
#define DEFINE_FLAG(name, comment)                                                                 \
	static MYSQL_SYSVAR_BOOL(name, idgen_variables.name, PLUGIN_VAR_OPCMDARG, comment, NULL,       \
							 update_flag, true);
#define DEFINE_TEXT(name, initial, comment)                                                        \
	static int check_##name(MYSQL_THD thd, struct st_mysql_sys_var *variable, void *saved,         \
							struct st_mysql_value *value)                                          \
	{                                                                                              \
		return check_text(idgen_settings_check_##name, saved, value);                              \
	}                                                                                              \
	static MYSQL_SYSVAR_STR(name, idgen_variables.name, PLUGIN_VAR_MEMALLOC, comment,              \
							check_##name, update_text, initial);
#define DEFINE_FIXED(name, initial, comment)                                                       \
	static MYSQL_SYSVAR_STR(name, idgen_variables.name, PLUGIN_VAR_MEMALLOC | PLUGIN_VAR_READONLY, \
							comment, NULL, NULL, initial);
IDGEN_NUMBER_SETTINGS(DEFINE_NUMBER)
IDGEN_FLAG_SETTINGS(DEFINE_FLAG)
IDGEN_TEXT_SETTINGS(DEFINE_TEXT)
IDGEN_FIXED_SETTINGS(DEFINE_FIXED)

/* A hidden variable holds each connection's memory, so that the server frees it at the end. */
static MYSQL_THDVAR_STR(session, PLUGIN_VAR_MEMALLOC | PLUGIN_VAR_NOSYSVAR | PLUGIN_VAR_NOCMDOPT,
						"", NULL, NULL, NULL);

#define LIST_SETTING(name, ...) MYSQL_SYSVAR(name),
#define LIST_NUMBER(name, ...) MYSQL_SYSVAR(name), MYSQL_SYSVAR(option_##name),
static struct st_mysql_sys_var *settings[] = {
	IDGEN_NUMBER_SETTINGS(LIST_NUMBER) IDGEN_FLAG_SETTINGS(LIST_SETTING)
		IDGEN_TEXT_SETTINGS(LIST_SETTING) IDGEN_FIXED_SETTINGS(LIST_SETTING) MYSQL_SYSVAR(session),
	NULL};

void *
idgen_server_session_memory(size_t size)
{
	char **memory = &THDVAR(idgen_mariadb.current_thd(), session);

	if (*memory == NULL)
		*memory = idgen_mariadb.allocate(PSI_NOT_INSTRUMENTED, size, MY_ZEROFILL);
	return *memory;
}

#define DEFINE_STATUS(name)                                                                        \
	static int show_##name(MYSQL_THD thd, struct st_mysql_show_var *variable, void *buffer,        \
						   struct system_status_var *status, enum enum_var_type scope)             \
	{                                                                                              \
		*(char *) buffer = '\0';                                                                   \
		idgen_show_##name(buffer);                                                                 \
		variable->type = SHOW_CHAR;                                                                \
		variable->value = buffer;                                                                  \
		return 0;                                                                                  \
	}
IDGEN_STATUS_VARIABLES(DEFINE_STATUS)

#define LIST_STATUS(name) {"idgen_" #name, (void *) show_##name, SHOW_SIMPLE_FUNC},
static struct st_mysql_show_var status_variables[] = {
	IDGEN_STATUS_VARIABLES(LIST_STATUS){NULL, NULL, SHOW_UNDEF}};

static bool
read_option(const char *name, char **option, long long *value, long long initial, long long min,
			long long max)
{
	const char *text = *option;
	int64_t number = initial;

	*option = NULL; /* it will not outlast this start */
	if (text != NULL && (!idgen_integer_parse(text, &number) || number < min || number > max))
	{
		idgen_warn("the option " IDGEN_SETTING "%s is \"%.40s\", not a whole number in its range",
				   name, text);
		return false;
	}
	*value = number;
	return true;
}

#define READ_OPTION(name, initial, min, max, comment)                                              \
	valid &= read_option(#name, &option_##name, &idgen_variables.name, initial, min, max);

static int
start(void *plugin)
{
	bool valid = true;

	if (idgen_server_problem() != NULL)
	{
		idgen_warn("%s", idgen_server_problem()->message);
		return 1;
	}
	idgen_autoinc_start();
	IDGEN_NUMBER_SETTINGS(READ_OPTION)
	if (!valid)
		return 1;
	idgen_mariadb.sql = sql_service;
	idgen_mariadb.sql_log_bin = idgen_mariadb.find_variable("sql_log_bin", strlen("sql_log_bin"));
	idgen_engine_start();
	return 0;
}

static int
stop(void *plugin)
{
	idgen_engine_stop();
	return 0;
}

static struct st_mysql_daemon daemon_info = {MYSQL_DAEMON_INTERFACE_VERSION};

/*
 * The server starts a daemon plugin only if it names the server's very release.
 * idgen runs on any minor release of the series that it was built for, and has
 * checked that, so a security update must not stop the IDs until it is rebuilt.
 */
__attribute__((constructor)) static void
load(void)
{
	idgen_mariadb_look_up();
	idgen_mariadb_hook_aria();
	if (idgen_server_problem() == NULL)
		daemon_info.interface_version = (int) idgen_mariadb.version << 8;
}

/* By default the server loads no plugin that is less mature than "gamma". */
#pragma GCC visibility push(default)
maria_declare_plugin(idgen){.type = MYSQL_DAEMON_PLUGIN,
							.info = &daemon_info,
							.name = "idgen",
							.author = "The idgen developers",
							.descr = "Unique IDs for sharded systems",
							.license = PLUGIN_LICENSE_BSD,
							.init = start,
							.deinit = stop,
							.version = 0x0003,
							.status_vars = status_variables,
							.system_vars = settings,
							.version_info = IDGEN_VERSION,
							.maturity = MariaDB_PLUGIN_MATURITY_GAMMA} maria_declare_plugin_end;
#pragma GCC visibility pop
