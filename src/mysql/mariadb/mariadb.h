/*
 * mariadb.h
 *		MariaDB's plugin headers, and what the server exports but they leave out.
 */
#ifndef IDGEN_MYSQL_MARIADB_H
#define IDGEN_MYSQL_MARIADB_H

#define MYSQL_DYNAMIC_PLUGIN

#include <my_global.h>
#include <my_sys.h>
#include <mysql/plugin.h>
#include <mysql/psi/psi.h>

#include <stdbool.h>

/*
 * UNINSTALL overwrites a plugin's pointers to services, and its functions can
 * still be called after that.  So they call the server directly, and workers
 * use a copy of the one pointer that they need.
 */
#undef my_printf_error
#undef thd_kill_level
extern void my_printf_error(unsigned code, const char *format, unsigned long flags, ...);
extern enum thd_kill_levels thd_kill_level(const MYSQL_THD thd);
extern struct sql_service_st *idgen_sql_service;

extern bool abort_loop;              /* the server is shutting down */
extern MYSQL_THD _current_thd(void); /* NOLINT(bugprone-reserved-identifier): the server's name */
extern int thd_binlog_format(const MYSQL_THD thd);
extern bool opt_bin_log;
extern void *find_sys_var(MYSQL_THD thd, const char *name, size_t length,
						  bool raise) __asm__("_Z12find_sys_varP3THDPKcmb");
extern const void *sys_var_value(
	void *variable, MYSQL_THD thd, enum enum_var_type scope,
	const MYSQL_CONST_LEX_STRING
		*key) __asm__("_ZNK7sys_var9value_ptrEP3THD13enum_var_typePK25st_mysql_const_lex_string");
extern PSI_stage_info stage_after_create;
extern void set_thd_stage_info(MYSQL_THD thd, const PSI_stage_info *next, PSI_stage_info *current,
							   const char *function, const char *file, unsigned line);
extern char side_effect_builder __asm__("_ZN29Create_func_release_all_locks11s_singletonE");
extern void *build_side_effect(void *builder, MYSQL_THD thd) __asm__(
	"_ZN29Create_func_release_all_locks14create_builderEP3THD");
extern MYSQL_THD create_thd(void) __asm__("_Z10create_thdv");
extern void destroy_thd(MYSQL_THD thd) __asm__("_Z11destroy_thdP3THD");

#endif
