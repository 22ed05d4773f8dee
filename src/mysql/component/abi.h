/*
 * abi.h
 *		The parts of MySQL 8.4 and 9 that the component uses.
 *
 * MySQL's packages ship no headers for components, and its plugin headers are
 * C++.  A service never changes once released; a struct here ends at the last
 * member that is needed.  As everywhere in MySQL, a result of 0 is success.
 */
#ifndef IDGEN_MYSQL_ABI_H
#define IDGEN_MYSQL_ABI_H

#include <stdbool.h>
#include <stddef.h>

typedef struct Thd Thd;
typedef struct Session Session;
typedef void (*AnyFunction)(void);

typedef struct Pair
{
	const char *name;
	const void *value;
} Pair;

/* Each list ends in a pair of NULLs.  A required service's value is where to store it. */
typedef struct Component
{
	const char *name;
	const Pair *provided;
	const Pair *required;
	const Pair *metadata;
	int (*start)(void);
	int (*stop)(void);
} Component;

#define VARIABLE_LONGLONG 0x0004
#define VARIABLE_STRING 0x0005
#define VARIABLE_READ_ONLY 0x0200
#define VARIABLE_ALLOCATED 0x8000

typedef struct Variable
{
	int flags;
	const char *name;
} Variable;

typedef struct Value
{
	AnyFunction type;
	const char *(*text)(struct Value *value, char *buffer, int *length);
} Value;

typedef int (*CheckVariable)(Thd *thd, Variable *variable, void *saved, Value *value);
typedef void (*UpdateVariable)(Thd *thd, Variable *variable, void *target, const void *saved);

#define SHOW_CHAR 5
#define SHOW_FUNC 8
#define SHOW_SCOPE_GLOBAL 1

typedef struct StatusVariable
{
	const char *name;
	void *value;
	int type;
	int scope;
} StatusVariable;

typedef struct Services
{
	const struct
	{
		int (*add)(const char *name, int result, AnyFunction run, AnyFunction init,
				   AnyFunction deinit);
		int (*remove)(const char *name, int *was_present);
	} * udf_registration;

	const struct
	{
		int (*get_argument)(void *args, const char *property, unsigned index, const char **value);
		AnyFunction get_result;
		int (*set_argument)(void *args, const char *property, unsigned index, const void *value);
		int (*set_result)(void *udf, const char *property, const void *value);
	} * mysql_udf_metadata;

	const struct
	{
		int (*add)(const char *component, const char *name, int flags, const char *comment,
				   CheckVariable check, UpdateVariable update, void *limits, void *target);
	} * component_sys_variable_register;

	const struct
	{
		int (*remove)(const char *component, const char *name);
	} * component_sys_variable_unregister;

	const struct
	{
		int (*add)(StatusVariable *list);
		int (*remove)(StatusVariable *list);
	} * status_variable_registration;

	const struct
	{
		int (*add_slot)(const char *name, int (*release)(void *memory), void **slot);
		AnyFunction remove_slot;
		int (*set)(Thd *thd, void *slot, void *memory);
		void *(*get)(Thd *thd, void *slot);
	} * mysql_thd_store;

	const struct
	{
		int (*emit)(const char *component, const char *file, unsigned long line, int severity,
					int code, ...);
	} * mysql_simple_error_log;

	const struct
	{
		int (*begin)(void);
		void (*end)(void);
	} * mysql_command_thread;

	/* Such a session does not count against max_connections. */
	const struct
	{
		Session *(*open)(void (*on_error)(void *context, unsigned code, const char *message),
						 void *context);
	} * mysql_admin_session;
} Services;

/* A copy, since UNINSTALL clears the original while a worker may still be finishing. */
extern Services idgen_services;

#define SCOPE_SESSION 1

typedef struct StringView
{
	size_t length;
	const char *text;
} StringView;

#define COM_QUERY 3
#define AS_TEXT 1

typedef struct Command
{
	const char *text;
	unsigned length;
	void *parameters;
	unsigned long parameter_count;
	void *room_for_other_commands[4];
} Command;

/* The server skips those that are NULL, but fails a query without on_column. */
typedef struct Callbacks
{
	AnyFunction on_columns_begin;
	int (*on_column)(void *context, void *column, const void *charset);
	AnyFunction on_columns_end;
	int (*on_row)(void *context);
	AnyFunction row_ends_and_typed_values[11];
	int (*on_text)(void *context, const char *text, size_t length, const void *charset);
	AnyFunction on_ok;
	void (*on_error)(void *context, unsigned code, const char *message, const char *state);
	AnyFunction on_shutdown;
	AnyFunction is_alive;
} Callbacks;

/*
 * What the server exports to plugins.  No service can raise an error by number,
 * or tell the binary log's format; and the command services leak a session,
 * which a shutdown waits for without end, when they cannot find their account.
 */
extern Thd *thd_get_current_thd(void) __asm__("_Z19thd_get_current_thdv");
extern int thd_killed(const Thd *thd);
extern bool opt_bin_log;
extern void *intern_find_sys_var(const char *name,
								 size_t length) __asm__("_Z19intern_find_sys_varPKcm");
extern const void *sys_var_value(void *variable, Thd *thd, int scope, StringView key) __asm__(
	"_ZN7sys_var9value_ptrEP3THD13enum_var_typeSt17basic_string_viewIcSt11char_traitsIcEE");
extern int thd_binlog_format(const Thd *thd) __asm__("_Z17thd_binlog_formatPK3THD");
extern void my_printf_error(unsigned code, const char *format, int flags,
							...) __asm__("_Z15my_printf_errorjPKciz");
extern Thd *
srv_session_info_get_thd(Session *session) __asm__("_Z24srv_session_info_get_thdP11Srv_session");
extern int srv_session_close(Session *session) __asm__("_Z17srv_session_closeP11Srv_session");
extern char thd_get_security_context(Thd *thd, void **context) __asm__(
	"_Z24thd_get_security_contextP3THDPP16Security_context");
extern char security_context_lookup(
	void *context, const char *user, const char *host, const char *address,
	const char *database) __asm__("_Z23security_context_lookupP16Security_contextPKcS2_S2_S2_");
extern int command_service_run_command(
	Session *session, int kind, const Command *command, const void *charset,
	const Callbacks *callbacks, int representation,
	void *
		context) __asm__("_Z27command_service_run_commandP11Srv_session19enum_server_commandPK8COM_DATA"
						 "PK12CHARSET_INFOPK22st_command_service_cbs17cs_text_or_binaryPv");

#endif
