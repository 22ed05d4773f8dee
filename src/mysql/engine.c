/*
 * engine.c
 *		Starting and stopping, and the status variables.
 */
#include "mysql/engine.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/node.h"
#include "mysql/cluster.h"
#include "mysql/functions.h"
#include "mysql/incarnation.h"
#include "mysql/leases.h"
#include "mysql/snowflakes.h"
#include "mysql/tags.h"
#include "mysql/text.h"
#include "mysql/work.h"

#define SHOW(name) void idgen_show_##name(char text[IDGEN_MESSAGE_SIZE])

void
idgen_engine_start(void)
{
	const IdgenConfig *config;

	idgen_incarnation_begin();
	idgen_snowflakes_prepare();
	idgen_snowflakes_expire();
	idgen_settings_publish();
	idgen_leases_start();
	idgen_cluster_start();

	config = idgen_config();
	if (config->snowflake_error.code != 0)
		idgen_warn("%s", config->snowflake_error.message);
}

void
idgen_engine_stop(void)
{
	idgen_settings_withdraw();
	idgen_leases_stop();
	idgen_counters_stop();
	idgen_incarnation_end();
}

static void
show_text(char *text, const char *value)
{
	snprintf(text, IDGEN_MESSAGE_SIZE, "%s", value);
}

static void
show_number(char *text, int64_t value)
{
	snprintf(text, IDGEN_MESSAGE_SIZE, "%" PRId64, value);
}

/* Finds the node id in force now.  One that needs no coordinator has a lease without an end. */
static bool
find_lease(IdgenLease *lease)
{
	const IdgenConfig *config = idgen_config();
	IdgenSnowflakeRules rules;

	if (!config->installed || config->snowflake_error.code != 0 ||
		!idgen_snowflakes_find_rules(config, &rules))
		return false;
	*lease = rules.lease;
	return lease->deadline_us > idgen_system_monotonic_us();
}

SHOW(node_id)
{
	IdgenLease lease;

	if (find_lease(&lease))
		show_number(text, lease.node);
}

SHOW(node_source)
{
	const IdgenConfig *config = idgen_config();

	if (!config->installed)
		return;
	if (config->node != IDGEN_NODE_UNSET)
		show_text(text, "setting");
	else if (config->snowflake_error.code != 0)
		return;
	else if (config->coordinator[0] != '\0')
		show_text(text, "lease");
	else
		show_text(text, idgen_cluster_node() != IDGEN_NODE_UNSET ? "cluster" : "random");
}

SHOW(layout)
{
	const IdgenConfig *config = idgen_config();

	if (config->installed && config->layout_error.code == 0)
		idgen_layout_format(&config->rules.layout, text);
}

SHOW(layout_ends_at)
{
	const IdgenConfig *config = idgen_config();
	const IdgenLayout *layout = &config->rules.layout;

	if (config->installed && config->layout_error.code == 0)
		idgen_time_format(idgen_layout_time_of(layout, idgen_layout_max_tick(layout) + 1), text);
}

SHOW(ahead_by)
{
	const IdgenConfig *config = idgen_config();
	int64_t now_ms;

	if (!config->installed || config->layout_error.code != 0)
		return;
	now_ms =
		idgen_clock_read(&idgen_snowflakes.clock, &idgen_host, config->rules.max_clock_jump_ms).ms;
	show_number(
		text, idgen_max(idgen_snowflake_last_ms(&idgen_snowflakes, &config->rules.layout), now_ms) -
				  now_ms);
}

SHOW(clock_rollbacks)
{
	show_number(text, idgen_load(&idgen_snowflakes.clock.rollbacks));
}

SHOW(clock_jumps)
{
	show_number(text, idgen_load(&idgen_snowflakes.clock.jumps));
}

SHOW(lease_expires_at)
{
	IdgenLease lease;

	if (find_lease(&lease) && lease.deadline_us != INT64_MAX)
		idgen_time_format(idgen_system_wall_ms() +
							  (lease.deadline_us - idgen_system_monotonic_us()) / 1000,
						  text);
}

SHOW(coordinator_error)
{
	IdgenError error;

	if (!idgen_leases_check(idgen_config(), &error))
		show_text(text, error.message);
}

SHOW(prefetches)
{
	show_number(text, idgen_tag_totals().prefetches);
}

SHOW(stalls)
{
	show_number(text, idgen_tag_totals().stalls);
}

SHOW(stall_time)
{
	show_number(text, idgen_tag_totals().stall_us / 1000);
}

SHOW(safe_lag)
{
	int64_t lag_ms = idgen_tag_totals().safe_lag_ms;

	if (lag_ms != IDGEN_NONE)
		show_number(text, lag_ms);
}

SHOW(last_error)
{
	idgen_work_last_error(text);
}

SHOW(failed_draws)
{
	show_number(text, idgen_load(&idgen_failed_draws));
}

SHOW(setting_error)
{
	const IdgenConfig *config = idgen_config();
	IdgenError error;

	if (!idgen_config_require(config, &config->snowflake_error, &error) ||
		!idgen_config_require(config, &config->leaf_table_error, &error))
		show_text(text, error.message);
}

SHOW(incarnation)
{
	if (idgen_config()->installed)
		snprintf(text, IDGEN_MESSAGE_SIZE, "%016" PRIx64, idgen_cluster_signature());
}

SHOW(version)
{
	show_text(text, IDGEN_VERSION);
}
