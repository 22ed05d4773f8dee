/*
 * snowflakes.c
 *		The server's snowflakes: the shared word, and the waits that a draw may need.
 */
#include "mysql/snowflakes.h"

#include <pthread.h>

#include "core/node.h"
#include "mysql/cluster.h"
#include "mysql/incarnation.h"
#include "mysql/leases.h"
#include "mysql/marks.h"
#include "mysql/work.h"

#define NODE_ATTEMPTS 16

IdgenSnowflake idgen_snowflakes;

static IdgenMark mark;
static IdgenAtomic extended_us; /* when the last good extension began */
static IdgenAtomic expired_us;

static void
prepare(void)
{
	int64_t monotonic_us = idgen_system_monotonic_us();

	idgen_snowflake_init(&idgen_snowflakes, idgen_system_wall_ms(), monotonic_us);
	idgen_mark_init(&mark);
}

void
idgen_snowflakes_prepare(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, prepare);
}

static bool
is_node_unset(const IdgenConfig *config)
{
	return config->node == IDGEN_NODE_UNSET && config->coordinator[0] == '\0';
}

bool
idgen_snowflakes_find_rules(const IdgenConfig *config, IdgenSnowflakeRules *rules)
{
	int32_t node;

	*rules = config->rules;
	if (config->coordinator[0] != '\0')
		return idgen_leases_get(config, &rules->lease);
	node = config->node != IDGEN_NODE_UNSET ? config->node : idgen_cluster_node();
	rules->lease = idgen_lease_forever(
		node != IDGEN_NODE_UNSET
			? node
			: idgen_node_of_draw(&rules->layout, idgen_incarnation_node_draw()));
	return true;
}

/* Servers that replicate to each other see each other's marks, so they need not trust to luck. */
static bool
avoid_taken_node(const IdgenLayout *layout, IdgenQuery *query)
{
	uint64_t first = idgen_incarnation_node_draw();

	for (uint64_t draw = first; draw - first < NODE_ATTEMPTS; draw++)
	{
		if (!idgen_marks_find_other_server(idgen_node_of_draw(layout, draw), query))
			return false;
		if (query->reply.rows == 0)
			return draw == first || idgen_incarnation_set_node_draw(draw, query->error);
	}
	return true;
}

/* The job's value is when it was asked for. */
static bool
extend_mark(IdgenJob *job, IdgenQuery *query)
{
	const IdgenConfig copy = *idgen_config();
	const IdgenConfig *config = &copy;
	int64_t began_us = idgen_system_monotonic_us();
	IdgenSnowflakeRules rules;

	/* If the settings or the lease have gone meanwhile, the caller finds that out for itself. */
	if (idgen_load(&extended_us) > job->value || config->snowflake_error.code != 0)
		return true;
	if (!idgen_cluster_visit(query) ||
		(is_node_unset(config) &&
		 !(idgen_incarnation_require(query->error) && idgen_cluster_require_node(query) &&
		   (idgen_cluster_name() != 0 || avoid_taken_node(&config->rules.layout, query)))))
		return false;
	if (!idgen_snowflakes_find_rules(config, &rules))
		return true;
	if (!idgen_marks_extend(&mark, &idgen_snowflakes, &rules,
							config->coordinator[0] != '\0' ||
								(idgen_cluster_name() != 0 && is_node_unset(config)),
							query))
		return false;
	idgen_store(&extended_us, began_us);
	return true;
}

/* Waits for the extension, unless `error` is NULL. */
static bool
ask_for_mark(int64_t deadline_us, IdgenError *error)
{
	IdgenJob job = {IDGEN_LANE_MARK, extend_mark, "write to idgen.snowflake_mark", .subject = &mark,
					.value = idgen_system_monotonic_us()};

	if (error != NULL)
		return idgen_work_call(&job, deadline_us, error);
	idgen_work_post(&job);
	return true;
}

static IdgenStatus
try_to_draw(const IdgenConfig *config, IdgenSnowflakeSession *session, IdgenSnowflakeCall *call)
{
	static IdgenMark *const marks[] = {&mark};
	IdgenSnowflakeRules rules;

	if (!idgen_snowflakes_find_rules(config, &rules))
		return IDGEN_NEED_LEASE;
	if (idgen_load(&extended_us) < idgen_load(&expired_us))
		return IDGEN_NEED_MARK;
	return idgen_snowflake_draw(&idgen_snowflakes, session, &rules, marks, 1, call);
}

bool
idgen_snowflakes_draw(IdgenSnowflakeSession *session, IdgenSnowflakeCall *call, IdgenError *error)
{
	int64_t deadline_us = 0;

	for (;;)
	{
		const IdgenConfig *config = idgen_config();
		IdgenStatus status;
		bool may_go_on;

		if (!idgen_config_require(config, &config->snowflake_error, error))
			return false;
		status = try_to_draw(config, session, call);
		if (deadline_us == 0 && (status == IDGEN_NEED_MARK || status == IDGEN_NEED_LEASE))
			deadline_us = idgen_work_deadline();
		switch (status)
		{
			case IDGEN_OK:
				/* Node 0 can draw a 0 in a layout's first tick; these servers read it as "none". */
				if (call->id != 0)
					return !call->mark_due || ask_for_mark(0, NULL);
				may_go_on = true;
				break;
			case IDGEN_WAIT:
				may_go_on = idgen_work_nap(call->wait_us, error);
				break;
			case IDGEN_NEED_MARK:
				may_go_on = ask_for_mark(deadline_us, error);
				break;
			case IDGEN_NEED_LEASE:
				may_go_on = idgen_leases_await(config, deadline_us, error);
				break;
			default:
				may_go_on = idgen_check_status(status, error);
		}
		if (!may_go_on)
			return false;
	}
}

void
idgen_snowflakes_expire(void)
{
	idgen_raise(&expired_us, idgen_system_monotonic_us());
}
