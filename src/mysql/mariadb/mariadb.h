/*
 * mariadb.h
 *		MariaDB's plugin headers, and what idgen looks up in the running server.
 *
 * The library is linked to no symbol of the server.  If one were missing, the
 * functions would not load, and MariaDB cannot even read a table whose DEFAULT
 * calls a missing function.
 */
#ifndef IDGEN_MYSQL_MARIADB_H
#define IDGEN_MYSQL_MARIADB_H

#define MYSQL_DYNAMIC_PLUGIN

#include <my_global.h>
#include <my_sys.h>
#include <mysql/plugin.h>
#include <mysql/psi/psi.h>

#include <stdbool.h>

/* The statements that alter a table: ALTER TABLE, CREATE INDEX, DROP INDEX and OPTIMIZE. */
#define IDGEN_ALTERING_COMMANDS 4

typedef struct IdgenLockKey IdgenLockKey;

/*
 * Except for print_error, these may be used only if idgen_server_problem is NULL.
 *
 * The first group is in the plugin headers.  UNINSTALL overwrites a plugin's
 * pointers to services, and its functions can still be called after that, so
 * they call the server directly.
 */
typedef struct IdgenMariadb
{
	void (*print_error)(unsigned code, const char *format, unsigned long flags, ...);
	enum thd_kill_levels (*kill_level)(const MYSQL_THD thd);
	int (*command)(const MYSQL_THD thd);
	void *(*allocate)(PSI_memory_key key, size_t size, myf flags);
	char *(*duplicate)(PSI_memory_key key, const char *text, myf flags);
	void (*release)(void *memory);
	my_bool (*begin_thread)(void);
	void (*end_thread)(void);

	/* The server exports the rest, but promises nothing about them. */
	char *(*write_version)(char *text, size_t size); /* the true one, in spite of --version */
	MYSQL_THD (*current_thd)(void);
	long long (*query_id)(const void *thd);
	MYSQL_THD (*create_thd)(void);
	void (*destroy_thd)(MYSQL_THD thd);
	const volatile bool *is_shutting_down;
	const bool *log_bin;
	int (*binlog_format)(const MYSQL_THD thd);
	void *(*find_variable)(const char *name, size_t length);
	const void *(*variable_value)(void *variable, MYSQL_THD thd, enum enum_var_type scope,
								  const MYSQL_CONST_LEX_STRING *key);
	const struct st_mysql_show_var *command_counters;
	const PSI_stage_info *stage_after_create;
	void (*set_stage)(MYSQL_THD thd, const PSI_stage_info *next, PSI_stage_info *current,
					  const char *function, const char *file, unsigned line);
	bool (*check_access)(MYSQL_THD thd, unsigned long long wanted, const char *database,
						 unsigned long long *held, void *cache, bool whole_database, bool quietly);
	int (*each_lock)(int (*visit)(void *ticket, void *context, bool is_granted), void *context);
	const IdgenLockKey *(*key_of_lock)(const void *ticket);
	void *(*locks_of)(MYSQL_THD thd);
	bool (*owns_lock)(void *locks, int kind, const char *database, const char *name, int mode);
	void *side_effect_builder;
	void *(*build_side_effect)(void *builder, MYSQL_THD thd);

	/* Worked out from those. */
	unsigned version; /* 10.11.19 is 101119 */
	int altering_commands[IDGEN_ALTERING_COMMANDS];
	int create_view_command;

	/* Set when the plugin starts. */
	void *sql_log_bin;
	const struct sql_service_st *sql;
} IdgenMariadb;

extern IdgenMariadb idgen_mariadb;

/* Fills in idgen_mariadb, or else the problem, when the library is loaded. */
extern void idgen_mariadb_look_up(void);

/* In autoinc.c.  It follows the look-up, whatever that has found. */
extern void idgen_mariadb_hook_aria(void);

#endif
