/*
 * component.c
 *		The MySQL component: registers the engine's functions, settings and status.
 */
#include <string.h>
#include <time.h>

#include "mysql/autoinc.h"
#include "mysql/component/abi.h"
#include "mysql/engine.h"
#include "mysql/functions.h"
#include "mysql/settings.h"

#define NAME "idgen"
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* How long UNINSTALL waits for statements that use a function. */
#define UNINSTALL_WAIT_US 5000000

static Services services;

/*
 * Passing a string costs the server more in each row than a draw does.  It
 * passes a "decimal" as the argument's own bytes, which will do if they are UTF-8.
 */
static void
ask_for_utf8(IdgenUdfArgs *args, unsigned index)
{
	const char *charset = "";

	services.mysql_udf_metadata->get_argument(args, "charset", index, &charset);
	if (strncmp(charset, "utf8", strlen("utf8")) == 0)
		args->types[index] = IDGEN_UDF_DECIMAL;
	else
		services.mysql_udf_metadata->set_argument(args, "charset", index, "utf8mb4");
}

static bool
init_function(const IdgenFunction *function, IdgenUdf *udf, IdgenUdfArgs *args, char *message)
{
	if (idgen_function_init(function, udf, args, message))
		return true;
	for (unsigned i = 0; i < args->count; i++)
		if (function->arguments[i] == 'n')
			ask_for_utf8(args, i);
	if (function->result != IDGEN_RESULT_INTEGER && function->result != IDGEN_RESULT_BINARY)
		services.mysql_udf_metadata->set_result(
			udf, "charset", function->result == IDGEN_RESULT_MESSAGE ? "utf8mb4" : "ascii");
	return false;
}

#define DEFINE_INIT(name, ...)                                                                     \
	static const IdgenFunction function_##name = IDGEN_DESCRIBE_FUNCTION(name, __VA_ARGS__);       \
	static bool init_##name(IdgenUdf *udf, IdgenUdfArgs *args, char *message)                      \
	{                                                                                              \
		return init_function(&function_##name, udf, args, message);                                \
	}
IDGEN_FUNCTIONS(DEFINE_INIT)

#define LIST_FUNCTION(name, ...)                                                                   \
	{&function_##name, (AnyFunction) idgen_udf_##name, (AnyFunction) init_##name, false},
static struct
{
	const IdgenFunction *function;
	AnyFunction run;
	AnyFunction init;
	bool registered;
} functions[] = {IDGEN_FUNCTIONS(LIST_FUNCTION)};

static bool
add_functions(void)
{
	for (size_t i = 0; i < LENGTH(functions); i++)
	{
		const IdgenFunction *function = functions[i].function;

		if (!functions[i].registered &&
			services.udf_registration->add(
				function->name,
				function->result == IDGEN_RESULT_INTEGER ? IDGEN_UDF_INTEGER : IDGEN_UDF_STRING,
				functions[i].run, functions[i].init, (AnyFunction) idgen_function_deinit) != 0)
			return false;
		functions[i].registered = true;
	}
	return true;
}

/* The server keeps a function that a statement is using. */
static bool
remove_functions(void)
{
	int64_t deadline_us = idgen_system_monotonic_us() + UNINSTALL_WAIT_US;

	for (size_t i = 0; i < LENGTH(functions); i++)
	{
		int present = true;

		while (functions[i].registered &&
			   services.udf_registration->remove(functions[i].function->name, &present) != 0 &&
			   present)
		{
			if (idgen_system_monotonic_us() > deadline_us)
				return false;
			nanosleep(&(struct timespec){0, 200000}, NULL);
		}
		functions[i].registered = false;
	}
	return true;
}

/* The server may set a variable while the others are still being registered. */
static IdgenAtomic started;

static void
publish(void)
{
	if (idgen_load(&started))
		idgen_settings_publish();
}

static void
update_number(Thd *thd, Variable *variable, void *target, const void *saved)
{
	*(long long *) target = *(const long long *) saved;
	publish();
}

static void
update_flag(Thd *thd, Variable *variable, void *target, const void *saved)
{
	*(char *) target = *(const char *) saved;
	publish();
}

static int
check_text(bool (*check)(const char *, IdgenError *), void *saved, Value *value)
{
	int length = 0;
	const char *text = value->text(value, NULL, &length); /* kept for the statement */
	IdgenError error;

	*(const char **) saved = text;
	if (check(text, &error))
		return 0;
	idgen_server_raise(&error);
	return 1;
}

#define DEFINE_CHECK(name, ...)                                                                    \
	static int check_##name(Thd *thd, Variable *variable, void *saved, Value *value)               \
	{                                                                                              \
		return check_text(idgen_settings_check_##name, saved, value);                              \
	}
IDGEN_TEXT_SETTINGS(DEFINE_CHECK)

/* The server has made a copy, and frees the old one. */
static void
update_text(Thd *thd, Variable *variable, void *target, const void *saved)
{
	*(char **) target = *(char *const *) saved;
	publish();
}

static bool
add_number(const char *name, long long *target, const long long limits[3], const char *comment)
{
	long long copy[] = {limits[0], limits[1], limits[2], 0};

	return services.component_sys_variable_register->add(NAME, name, VARIABLE_LONGLONG, comment,
														 NULL, update_number, copy, target) == 0;
}

static bool
add_flag(const char *name, char *target, const char *comment)
{
	bool initial = true;

	return services.component_sys_variable_register->add(
			   NAME, name, VARIABLE_BOOL | VARIABLE_OPTIONAL_VALUE, comment, NULL, update_flag,
			   &initial, target) == 0;
}

/* Without a check, the setting is read-only. */
static bool
add_text(const char *name, char **target, CheckVariable check, const char *initial,
		 const char *comment)
{
	int flags = VARIABLE_STRING | VARIABLE_ALLOCATED | (check == NULL ? VARIABLE_READ_ONLY : 0);

	return services.component_sys_variable_register->add(NAME, name, flags, comment, check,
														 update_text, &initial, target) == 0;
}

#define ADD_NUMBER(name, initial, min, max, comment)                                               \
	&&add_number(#name, &idgen_variables.name, (const long long[]){initial, min, max}, comment)
#define ADD_FLAG(name, comment) &&add_flag(#name, &idgen_variables.name, comment)
#define ADD_TEXT(name, ...) &&add_text(#name, &idgen_variables.name, check_##name, __VA_ARGS__)
#define ADD_FIXED(name, ...) &&add_text(#name, &idgen_variables.name, NULL, __VA_ARGS__)

static bool
add_settings(void)
{
	idgen_variables = (IdgenVariables){0};
	return true IDGEN_NUMBER_SETTINGS(ADD_NUMBER) IDGEN_FLAG_SETTINGS(ADD_FLAG)
		IDGEN_TEXT_SETTINGS(ADD_TEXT) IDGEN_FIXED_SETTINGS(ADD_FIXED);
}

#define LIST_NAME(name, ...) #name,

static void
remove_settings(void)
{
	static const char *const names[] = {IDGEN_NUMBER_SETTINGS(LIST_NAME) IDGEN_FLAG_SETTINGS(
		LIST_NAME) IDGEN_TEXT_SETTINGS(LIST_NAME) IDGEN_FIXED_SETTINGS(LIST_NAME)};

	for (size_t i = 0; i < LENGTH(names); i++)
		services.component_sys_variable_unregister->remove(NAME, names[i]);
}

#define DEFINE_STATUS(name)                                                                        \
	static int show_##name(Thd *thd, StatusVariable *variable, char *buffer)                       \
	{                                                                                              \
		buffer[0] = '\0';                                                                          \
		idgen_show_##name(buffer);                                                                 \
		variable->type = SHOW_CHAR;                                                                \
		variable->value = buffer;                                                                  \
		return 0;                                                                                  \
	}
IDGEN_STATUS_VARIABLES(DEFINE_STATUS)

#define LIST_STATUS(name) {NAME "." #name, (void *) show_##name, SHOW_FUNC, SHOW_SCOPE_GLOBAL},
static StatusVariable status_variables[] = {IDGEN_STATUS_VARIABLES(LIST_STATUS){NULL, NULL, 0, 0}};

/* On a release that idgen does not know, the functions are registered only to say so. */
static void
start_engine(void)
{
	if (idgen_server_problem() != NULL)
	{
		idgen_warn("%s", idgen_server_problem()->message);
		return;
	}
	idgen_store(&started, true);
	idgen_engine_start();
}

static int
stop(void)
{
	/* Calls fail from here on, which ends the statements that would keep a function in use. */
	idgen_store(&started, false);
	idgen_engine_stop();
	if (!remove_functions())
	{
		idgen_warn("could not uninstall while a statement is using a function; try again");
		start_engine();
		add_functions();
		return 1;
	}
	services.status_variable_registration->remove(status_variables);
	remove_settings();
	return 0;
}

static int
start(void)
{
	idgen_component_look_up(&services);
	idgen_autoinc_start();
	if (idgen_component_add_privileges() && add_settings())
	{
		start_engine();
		if (services.status_variable_registration->add(status_variables) == 0 && add_functions())
			return 0;
	}
	stop();
	return 1;
}

#define REQUIRE(name)                                                                              \
	{                                                                                              \
#name, &services.name                                                                      \
	}

extern const Component *list_components(void) __attribute__((visibility("default")));

const Component *
list_components(void)
{
	static const Pair none[] = {{NULL, NULL}};
	static const Pair required[] = {REQUIRE(registry),
									REQUIRE(udf_registration),
									REQUIRE(mysql_udf_metadata),
									REQUIRE(component_sys_variable_register),
									REQUIRE(component_sys_variable_unregister),
									REQUIRE(status_variable_registration),
									REQUIRE(mysql_thd_store),
									REQUIRE(mysql_current_thread_reader),
									REQUIRE(mysql_thd_attributes),
									REQUIRE(mysql_thd_security_context),
									REQUIRE(mysql_account_database_security_context_lookup),
									REQUIRE(mysql_runtime_error),
									REQUIRE(log_builtins),
									REQUIRE(dynamic_privilege_register),
									REQUIRE(global_grants_check),
									REQUIRE(mysql_command_thread),
									REQUIRE(mysql_admin_session),
									{NULL, NULL}};
	static const Pair metadata[] = {{"idgen.version", IDGEN_VERSION}, {NULL, NULL}};
	static const Component component = {NAME, none, required, metadata, start, stop};

	return &component;
}
