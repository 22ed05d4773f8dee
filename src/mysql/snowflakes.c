/*
 * snowflakes.c
 *		The server's snowflakes: the shared word, and the waits that a draw may need.
 */
#include "mysql/snowflakes.h"

#include <pthread.h>

#include "core/node.h"
#include "mysql/leases.h"
#include "mysql/marks.h"
#include "mysql/work.h"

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

/* False while there is a coordinator and no lease. */
static bool
find_rules(const IdgenConfig *config, IdgenSnowflakeRules *rules)
{
	*rules = config->rules;
	return config->coordinator[0] == '\0' || idgen_leases_get(config, &rules->lease);
}

/* Not at the start, since MySQL applies the values of SET PERSIST only after that. */
static void
warn_of_default_node(const IdgenConfig *config)
{
	static bool warned; /* marks are extended by one thread at a time */

	if (warned || config->node != IDGEN_NODE_UNSET || config->coordinator[0] != '\0')
		return;
	warned = true;
	idgen_warn(IDGEN_SETTING "node_id is not set, so this server is node 0; any second server"
							 " needs a node id of its own");
}

/* The job's value is when it was asked for. */
static bool
extend_mark(IdgenJob *job, IdgenQuery *query)
{
	const IdgenConfig *config = idgen_config();
	int64_t began_us = idgen_system_monotonic_us();
	IdgenSnowflakeRules rules;

	/* If the settings or the lease have gone meanwhile, the caller finds that out for itself. */
	if (idgen_load(&extended_us) > job->value || config->snowflake_error.code != 0 ||
		!find_rules(config, &rules))
		return true;
	warn_of_default_node(config);
	if (!idgen_marks_extend(&mark, &idgen_snowflakes, &rules, config->coordinator[0] != '\0',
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

	if (!find_rules(config, &rules))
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
