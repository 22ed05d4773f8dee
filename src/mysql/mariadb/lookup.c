/*
 * lookup.c
 *		Finds what idgen uses in the running MariaDB, and decides whether it knows that release.
 */
#include "mysql/mariadb/mariadb.h"

#include <dlfcn.h>
#include <mysql_version.h>

#include "mysql/server.h"
#include "mysql/unlisted.h"

/*
 * The series that the tests run on.  A symbol's name shows its signature, but
 * not its behaviour, such as the stage in which ALTER TABLE tries a default.
 */
static const char *const known_series[] = {"10.11.", "11.8."};
#define KNOWN_SERIES "10.11 and 11.8"

#define SYMBOL(member, name)                                                                       \
	{                                                                                              \
		&idgen_mariadb.member, name                                                                \
	}

static const struct
{
	void *member;
	const char *name;
} symbols[] = {
	SYMBOL(print_error, "my_printf_error"), /* first, since it reports on the others */
	SYMBOL(kill_level, "thd_kill_level"),
	SYMBOL(command, "thd_sql_command"),
	SYMBOL(allocate, "my_malloc"),
	SYMBOL(duplicate, "my_strdup"),
	SYMBOL(release, "my_free"),
	SYMBOL(begin_thread, "my_thread_init"),
	SYMBOL(end_thread, "my_thread_end"),
	SYMBOL(write_version, "_Z18set_server_versionPcm"),
	SYMBOL(current_thd, "_current_thd"),
	SYMBOL(query_id, "thd_query_id"),
	SYMBOL(create_thd, "_Z10create_thdv"),
	SYMBOL(destroy_thd, "_Z11destroy_thdP3THD"),
	SYMBOL(is_shutting_down, "abort_loop"),
	SYMBOL(log_bin, "opt_bin_log"),
	SYMBOL(binlog_format, "thd_binlog_format"),
	SYMBOL(find_variable, "_Z19intern_find_sys_varPKcm"),
	SYMBOL(variable_value,
		   "_ZNK7sys_var9value_ptrEP3THD13enum_var_typePK25st_mysql_const_lex_string"),
	SYMBOL(command_counters, "com_status_vars"),
	SYMBOL(stage_after_create, "stage_after_create"),
	SYMBOL(set_stage, "set_thd_stage_info"),
	SYMBOL(check_access, "_Z12check_accessP3THD11privilege_tPKcPS1_P22st_grant_internal_infobb"),
	SYMBOL(each_lock, "_Z11mdl_iteratePFiP10MDL_ticketPvbES1_"),
	SYMBOL(key_of_lock, "_ZNK10MDL_ticket7get_keyEv"),
	SYMBOL(locks_of, "thd_mdl_context"),
	SYMBOL(owns_lock,
		   "_ZN11MDL_context13is_lock_ownerEN7MDL_key18enum_mdl_namespaceEPKcS3_13enum_mdl_type"),
	SYMBOL(side_effect_builder, "_ZN29Create_func_release_all_locks11s_singletonE"),
	SYMBOL(build_side_effect, "_ZN29Create_func_release_all_locks14create_builderEP3THD")};

IdgenMariadb idgen_mariadb;

static IdgenError problem;

static void *
no_thd(void)
{
	return NULL;
}

static long long
no_query_id(const void *thd)
{
	return 0;
}

/* The fast paths call these without asking whether the release is known. */
void *(*idgen_mariadb_current_thd)(void) = no_thd;
long long (*idgen_mariadb_query_id)(const void *thd) = no_query_id;

static bool
lacks(const char *what)
{
	return idgen_fail(&problem, IDGEN_ER_REFUSED,
					  "this MariaDB lacks %s, so idgen issues no IDs; install a release of idgen"
					  " that supports it",
					  what);
}

static bool
find_symbols(void)
{
	for (size_t i = 0; i < array_elements(symbols); i++)
	{
		void *address = dlsym(RTLD_DEFAULT, symbols[i].name);

		if (address == NULL)
			return lacks(symbols[i].name);
		memcpy(symbols[i].member, &address, sizeof(address));
	}
	return true;
}

static bool
check_version(void)
{
	char text[64] = "";
	char *next = text;
	bool known = false;

	idgen_mariadb.write_version(text, sizeof(text));
	text[strspn(text, "0123456789.")] = '\0';
	for (int part = 0; part < 3; part++)
		idgen_mariadb.version =
			idgen_mariadb.version * 100 + (unsigned) strtoul(next + (*next == '.'), &next, 10);
	for (size_t i = 0; i < array_elements(known_series); i++)
		known |= strncmp(text, known_series[i], strlen(known_series[i])) == 0;

	if (!known && !idgen_is_unlisted_release(text))
		return idgen_fail(
			&problem, IDGEN_ER_REFUSED,
			"idgen " IDGEN_VERSION
			" does not know MariaDB %s, so it issues no IDs; " IDGEN_UNLISTED_ADVICE(KNOWN_SERIES),
			text, idgen_mariadb.version / 10000UL, idgen_mariadb.version / 100UL % 100);
	return idgen_mariadb.version / 100 == MYSQL_VERSION_ID / 100 ||
		   idgen_fail(&problem, IDGEN_ER_REFUSED,
					  "this library was built for MariaDB %d.%d, so it issues no IDs on %s; build"
					  " it again with this server's headers, install it and restart",
					  MYSQL_VERSION_ID / 10000, MYSQL_VERSION_ID / 100 % 100, text);
}

/* The position of the status variable Com_<name> in a session's array of counters, or -1. */
static intptr_t
counter_position(const char *name)
{
	for (const struct st_mysql_show_var *counter = idgen_mariadb.command_counters;
		 counter->name != NULL; counter++)
		if (strcmp(counter->name, name) == 0)
			return (intptr_t) counter->value / (intptr_t) sizeof(unsigned long);
	return -1;
}

/* No header numbers the kinds of statement.  Their counters are in that order, from SELECT. */
static bool
find_commands(void)
{
	static const char *const names[IDGEN_ALTERING_COMMANDS] = {"alter_table", "create_index",
															   "drop_index", "optimize"};
	intptr_t first = counter_position("select");

	for (int i = 0; i < IDGEN_ALTERING_COMMANDS; i++)
	{
		intptr_t position = counter_position(names[i]);

		if (first < 0 || position <= first)
			return lacks("the counters of statements");
		idgen_mariadb.altering_commands[i] = (int) (position - first);
	}
	idgen_mariadb.create_view_command = (int) (counter_position("create_view") - first);
	return true;
}

void
idgen_mariadb_look_up(void)
{
	if (find_symbols() && check_version() && find_commands())
	{
		idgen_mariadb_current_thd = (void *(*) (void) ) idgen_mariadb.current_thd;
		idgen_mariadb_query_id = idgen_mariadb.query_id;
	}
}

const IdgenError *
idgen_server_problem(void)
{
	return problem.code == 0 ? NULL : &problem;
}

bool
idgen_server_has_read_options(void)
{
	return true;
}
