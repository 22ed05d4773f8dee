/*
 * abi.h
 *		The parts of MySQL 8.0.33 to 9.7 that the component uses.
 *
 * MySQL's packages ship no headers for components, and its plugin headers are
 * C++.  A struct here ends at the last member that is needed.
 * As everywhere in MySQL, a result of 0 is success.
 */
#ifndef IDGEN_MYSQL_ABI_H
#define IDGEN_MYSQL_ABI_H

#include <stdarg.h>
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

#define VARIABLE_BOOL 0x0001
#define VARIABLE_LONGLONG 0x0004
#define VARIABLE_STRING 0x0005
#define VARIABLE_READ_ONLY 0x0200
#define VARIABLE_OPTIONAL_VALUE 0x2000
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
		int (*acquire)(const char *name, const void **service);
		AnyFunction acquire_related;
		int (*release)(const void *service);
	} * registry;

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
		int (*get)(const char *component, const char *name, char **text, size_t *size);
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
		int (*get)(Thd **thd);
	} * mysql_current_thread_reader;

	const struct
	{
		int (*get)(Thd *thd, const char *name, void *value);
	} * mysql_thd_attributes;

	const struct
	{
		int (*get)(Thd *thd, void **context);
	} * mysql_thd_security_context;

	const struct
	{
		int (*look_up)(void *context, const char *user, const char *host, const char *address,
					   const char *database);
	} * mysql_account_database_security_context_lookup;

	const struct
	{
		int (*add)(const char *name, size_t length);
	} * dynamic_privilege_register;

	/* Unlike the others, this returns true for "yes". */
	const struct
	{
		int (*has)(void *context, const char *name, size_t length);
	} * global_grants_check;

	/* The message is the server's own for that number. */
	const struct
	{
		void (*emit)(int code, int flags, va_list arguments);
	} * mysql_runtime_error;

	/* Laid out as in 8.0.  Later releases insert a member, but they have the simple log. */
	const struct
	{
		AnyFunction lines_and_items[27];
		int (*message)(int log, ...);
	} * log_builtins;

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

	/* NULL on 8.0. */
	const struct
	{
		int (*emit)(const char *component, const char *file, unsigned long line, int severity,
					int code, ...);
	} * mysql_simple_error_log;

	/* NULL before 9.0. */
	const struct
	{
		int (*get)(Thd *thd, const char *scope, const char *component, const char *name,
				   char **text, size_t *size);
	} * mysql_system_variable_reader;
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

typedef struct Stage
{
	unsigned key;
	const char *name;
	int flags;
	const char *documentation;
} Stage;

/*
 * What the server exports, but offers no component.  No service can raise an
 * error with a number and a text of our own, or tell how a statement is logged.
 * The command services leak a session when they cannot find their account, and
 * a shutdown then waits for that session for ever.
 *
 * These may be used only if idgen_server_problem is NULL.
 */
typedef struct Private
{
	const char *version;
	const bool *has_started;
	void (*print_error)(unsigned code, const char *format, int flags, ...);
	int (*binlog_format)(const Thd *thd);
	Thd *(*thd_of_session)(Session *session);
	int (*close_session)(Session *session);
	int (*run_command)(Session *session, int kind, const Command *command, const void *charset,
					   const Callbacks *callbacks, int representation, void *context);
	void (*enter_stage)(Thd *thd, const Stage *next, Stage *current, const char *function,
						const char *file, int line);

	/* True for "denied".  Later releases have 32 bits of privileges, so `held` must be NULL. */
	bool (*check_access)(Thd *thd, unsigned long wanted, const char *database, void *held,
						 void *cache, bool whole_database, bool quietly);

	/* 8.0's mysql_thd_attributes does not name the kind of a statement. */
	int (*command)(const Thd *thd);
	const struct
	{
		const char *text;
		size_t length;
	} * command_names;

	void (*skip_grants)(void *security, const char *user, const char *host);

	/* These are not called, but looked for in the stack. */
	AnyFunction set_up_function;
	AnyFunction prepare_statement;

	/* For 8.0, whose mysql_thd_attributes has no thd_status. */
	int (*killed)(const Thd *thd);

	/* For releases without mysql_system_variable_reader. */
	void *(*find_variable)(const char *name, size_t length);
	const void *(*variable_value)(void *variable, Thd *thd, int scope, StringView key);
} Private;

extern Private idgen_private;

/* Makes the privileges known to GRANT. */
extern bool idgen_component_add_privileges(void);

/* Fills in idgen_services, and idgen_private or else the problem. */
extern void idgen_component_look_up(const Services *required);

#endif
