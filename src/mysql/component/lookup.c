/*
 * lookup.c
 *		Finds what idgen uses in the running MySQL, and decides whether it knows that release.
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "mysql/component/abi.h"
#include "mysql/server.h"
#include "mysql/unlisted.h"

/* A symbol's name shows its signature, but not the layout of Command and Callbacks. */
#define FIRST_KNOWN_VERSION 80033
#define LAST_KNOWN_VERSION 90799
#define KNOWN_VERSIONS "8.0.33 to 9.7"

/* From here on, INSTALL COMPONENT reads the options that the server was started with. */
#define FIRST_VERSION_TO_KEEP_OPTIONS 80400

/* The type of a set of privileges is "m", unsigned long, and in later releases "j", unsigned. */
#define CHECK_ACCESS(type) "_Z12check_accessP3THD" type "PKcP" type "P19GRANT_INTERNAL_INFObb"

#define SYMBOL(member, name)                                                                       \
	{                                                                                              \
		&idgen_private.member, name                                                                \
	}

static const struct
{
	void *member;
	const char *name;
} symbols[] = {
	SYMBOL(print_error, "_Z15my_printf_errorjPKciz"),
	SYMBOL(version, "server_version"),
	SYMBOL(has_started, "mysqld_server_started"),
	SYMBOL(killed, "thd_killed"),
	SYMBOL(binlog_format, "_Z17thd_binlog_formatPK3THD"),
	SYMBOL(thd_of_session, "_Z24srv_session_info_get_thdP11Srv_session"),
	SYMBOL(close_session, "_Z17srv_session_closeP11Srv_session"),
	SYMBOL(enter_stage, "thd_enter_stage"),
	SYMBOL(command, "thd_sql_command"),
	SYMBOL(command_names, "sql_statement_names"),
	SYMBOL(skip_grants, "_ZN16Security_context11skip_grantsEPKcS1_"),
	SYMBOL(set_up_function, "_ZN11udf_handler14call_init_funcEv"),
	SYMBOL(prepare_statement, "_ZN18Prepared_statement7prepareEP3THDPKcmPP10Item_param"),
	SYMBOL(run_command,
		   "_Z27command_service_run_commandP11Srv_session19enum_server_commandPK8COM_DATA"
		   "PK12CHARSET_INFOPK22st_command_service_cbs17cs_text_or_binaryPv")};

Services idgen_services;
Private idgen_private;

static IdgenError problem;
static bool has_read_options;

/* The server's own services last as long as it does, so no reference is kept. */
static const void *
optional_service(const char *name)
{
	const void *service;

	if (idgen_services.registry->acquire(name, &service) != 0)
		return NULL;
	idgen_services.registry->release(service);
	return service;
}

static bool
find_symbol(void *member, const char *name)
{
	void *address = dlsym(RTLD_DEFAULT, name);

	memcpy(member, &address, sizeof(address));
	return address != NULL ||
		   idgen_fail(&problem, IDGEN_ER_REFUSED,
					  "this MySQL lacks %s, so idgen issues no IDs; install a release of idgen"
					  " that supports it",
					  name);
}

static bool
check_version(void)
{
	char *next = (char *) idgen_private.version;
	unsigned long version = 0;

	for (int part = 0; part < 3; part++)
		version = version * 100 + strtoul(next + (*next == '.'), &next, 10);
	has_read_options = version >= FIRST_VERSION_TO_KEEP_OPTIONS || !*idgen_private.has_started;
	return (version >= FIRST_KNOWN_VERSION && version <= LAST_KNOWN_VERSION) ||
		   idgen_is_unlisted_release(idgen_private.version) ||
		   idgen_fail(&problem, IDGEN_ER_REFUSED,
					  "idgen " IDGEN_VERSION
					  " does not know MySQL %s, so it issues no IDs; " IDGEN_UNLISTED_ADVICE(
						  KNOWN_VERSIONS),
					  idgen_private.version, version / 10000, version / 100 % 100);
}

void
idgen_component_look_up(const Services *required)
{
	Services found = *required;

	idgen_services.registry = required->registry;
	found.mysql_simple_error_log = optional_service("mysql_simple_error_log.mysql_server");
	found.mysql_system_variable_reader =
		optional_service("mysql_system_variable_reader.mysql_server");
	idgen_services = found;

	for (size_t i = 0; i < sizeof(symbols) / sizeof(symbols[0]); i++)
		if (!find_symbol(symbols[i].member, symbols[i].name))
			return;
	if (!find_symbol(&idgen_private.check_access, dlsym(RTLD_DEFAULT, CHECK_ACCESS("m"))
													  ? CHECK_ACCESS("m")
													  : CHECK_ACCESS("j")))
		return;
	if (check_version() && found.mysql_system_variable_reader == NULL &&
		find_symbol(&idgen_private.find_variable, "_Z19intern_find_sys_varPKcm"))
		find_symbol(
			&idgen_private.variable_value,
			"_ZN7sys_var9value_ptrEP3THD13enum_var_typeSt17basic_string_viewIcSt11char_traitsIcEE");
}

const IdgenError *
idgen_server_problem(void)
{
	return problem.code == 0 ? NULL : &problem;
}

bool
idgen_server_has_read_options(void)
{
	return has_read_options;
}
