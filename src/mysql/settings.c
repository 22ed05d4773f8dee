/*
 * settings.c
 *		The system variables, and what the engine makes of them.
 */
#include "mysql/settings.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include <openssl/rand.h>

#include "core/node.h"

IdgenVariables idgen_variables;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static IdgenConfig published;
static IdgenAtomic generation;

static bool
random_bytes(void *bytes, size_t size)
{
	return RAND_bytes(bytes, (int) size) == 1;
}

static void
report_clock(IdgenClockEvent event, int64_t by_ms)
{
	if (event == IDGEN_CLOCK_ROLLBACK)
		idgen_warn("the clock has moved backwards by %lld ms", (long long) by_ms);
	else
		idgen_warn(
			"the clock has jumped forwards by %lld ms, which idgen ignores; if the new time is"
			" right, raise " IDGEN_SETTING "max_clock_jump or restart",
			(long long) by_ms);
}

const IdgenHost idgen_host = {idgen_system_wall_ms, idgen_system_monotonic_us, random_bytes,
							  report_clock};

static bool
read_layout(const char *text, IdgenLayout *layout, IdgenError *error)
{
	char problem[IDGEN_LAYOUT_TEXT_SIZE];

	return idgen_layout_parse(text, layout, problem) ||
		   idgen_fail(error, IDGEN_ER_BAD_SETTING, IDGEN_SETTING "layout is not valid: %s",
					  problem);
}

static bool
read_policy(const char *text, IdgenRollbackPolicy *policy, IdgenError *error)
{
	static const char *const names[] = {[IDGEN_ROLLBACK_CONTINUE] = "continue",
										[IDGEN_ROLLBACK_WAIT] = "wait",
										[IDGEN_ROLLBACK_ERROR] = "error"};
	char word[16];
	char extra;

	if (sscanf(text, "%15s %c", word, &extra) == 1)
		for (*policy = 0; *policy <= IDGEN_ROLLBACK_ERROR; (*policy)++)
			if (strcasecmp(word, names[*policy]) == 0)
				return true;
	return idgen_fail(
		error, IDGEN_ER_BAD_SETTING,
		IDGEN_SETTING "on_clock_rollback must be continue, wait or error, not \"%.40s\"", text);
}

/* Returns what follows the identifier, or NULL.  It holds no backquote, so SQL can quote it. */
static const char *
read_identifier(const char *text, char name[IDGEN_NAME_SIZE / 2])
{
	int length = 0;

	if (sscanf(text, " `%255[^`]` %n", name, &length) != 1)
		sscanf(text, " %255[^`. ] %n", name, &length);
	return length > 0 ? text + length : NULL;
}

static bool
read_table_name(const char *text, IdgenTableName *name, IdgenError *error)
{
	const char *rest = read_identifier(text, name->database);

	rest = rest != NULL && *rest == '.' ? read_identifier(rest + 1, name->table) : NULL;
	return (rest != NULL && *rest == '\0') ||
		   idgen_fail(error, IDGEN_ER_BAD_SETTING,
					  IDGEN_SETTING "leaf_table must have the form database.table, not \"%.80s\"",
					  text);
}

static const char *
or_empty(const char *text)
{
	return text == NULL ? "" : text;
}

bool
idgen_settings_check_layout(const char *value, IdgenError *error)
{
	IdgenLayout layout;

	return read_layout(or_empty(value), &layout, error);
}

bool
idgen_settings_check_on_clock_rollback(const char *value, IdgenError *error)
{
	IdgenRollbackPolicy policy;

	return read_policy(or_empty(value), &policy, error);
}

bool
idgen_settings_check_leaf_table(const char *value, IdgenError *error)
{
	IdgenTableName table;

	return read_table_name(or_empty(value), &table, error);
}

static bool
read_node(const IdgenLayout *layout, int32_t *node, IdgenError *error)
{
	long long numbers[] = {idgen_variables.node_id, idgen_variables.datacenter_id,
						   idgen_variables.worker_id};
	char texts[3][24] = {""};
	char problem[IDGEN_LAYOUT_TEXT_SIZE];

	for (int i = 0; i < 3; i++)
		if (numbers[i] != IDGEN_NODE_UNSET)
			snprintf(texts[i], sizeof(texts[i]), "%lld", numbers[i]);
	return idgen_node_parse(texts[0], texts[1], texts[2], layout, node, problem) ||
		   idgen_fail(error, IDGEN_ER_BAD_SETTING, IDGEN_SETTING "%s", problem);
}

static void
publish(const IdgenConfig *config)
{
	pthread_mutex_lock(&mutex);
	published = *config;
	published.published_us = idgen_system_monotonic_us();
	idgen_add(&generation, 1);
	pthread_mutex_unlock(&mutex);
}

void
idgen_settings_publish(void)
{
	const IdgenVariables *set = &idgen_variables;
	IdgenConfig config = {.installed = true,
						  .rules = {.host = &idgen_host,
									.max_clock_wait_ms = set->max_clock_wait,
									.max_clock_jump_ms = set->max_clock_jump,
									.max_drift_ms = set->max_drift},
						  .node = IDGEN_NODE_UNSET,
						  .max_wait_ms = set->max_wait,
						  .lease_ttl_ms = set->lease_ttl,
						  .failover_margin = set->failover_margin,
						  .require_privileges = set->require_privileges != 0,
						  .max_workers = (int) set->max_workers};

	if (!read_layout(or_empty(set->layout), &config.rules.layout, &config.layout_error))
		config.snowflake_error = config.layout_error;
	else if (read_node(&config.rules.layout, &config.node, &config.snowflake_error))
		read_policy(or_empty(set->on_clock_rollback), &config.rules.on_rollback,
					&config.snowflake_error);
	if (config.snowflake_error.code == 0 && config.node == IDGEN_NODE_UNSET &&
		!idgen_server_has_read_options())
		idgen_fail(&config.snowflake_error, IDGEN_ER_REFUSED,
				   "this server reads idgen's options only when it starts, so the node id is not"
				   " known; restart it, or SET GLOBAL " IDGEN_SETTING "node_id");
	read_table_name(or_empty(set->leaf_table), &config.leaf_table, &config.leaf_table_error);
	snprintf(config.coordinator, IDGEN_SETTING_SIZE, "%s", or_empty(set->coordinator));
	snprintf(config.password_file, IDGEN_SETTING_SIZE, "%s",
			 or_empty(set->coordinator_password_file));
	publish(&config);
}

void
idgen_settings_withdraw(void)
{
	IdgenConfig config = *idgen_config();

	config.installed = false;
	publish(&config);
}

const IdgenConfig *
idgen_config(void)
{
	static _Thread_local IdgenConfig copy;
	static _Thread_local int64_t copied;

	if (copied != idgen_load(&generation))
	{
		pthread_mutex_lock(&mutex);
		copy = published;
		copied = idgen_load(&generation);
		pthread_mutex_unlock(&mutex);
	}
	return &copy;
}

bool
idgen_config_require(const IdgenConfig *config, const IdgenError *problem, IdgenError *error)
{
	if (!config->installed && idgen_server_problem() != NULL)
		problem = idgen_server_problem();
	else if (!config->installed)
		return idgen_fail(
			error, IDGEN_ER_REFUSED,
			"idgen is not installed, or did not start; see the error log, and run its install.sql");
	if (problem == NULL || problem->code == 0)
		return true;
	*error = *problem;
	return false;
}
