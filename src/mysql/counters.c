/*
 * counters.c
 *		Workers' calls to the coordinator, for shared tags and the health check.
 */
#include "mysql/counters.h"

#include <pthread.h>
#include <string.h>

#include "coordinator/waiting.h"
#include "mysql/settings.h"

#define RETRY_NS 100000000

/* Guards the rest.  One thread at a time may use a link. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static IdgenLink *coordinator;
static IdgenKeeperStatus outage; /* only its problem and failing_since_us are used */

bool
idgen_counters_equal(const IdgenSharedCounter *one, const IdgenSharedCounter *other)
{
	return strcmp(one->name, other->name) == 0 && one->start == other->start &&
		   one->increment == other->increment && one->max_value == other->max_value;
}

static bool
is_interrupted(void)
{
	return !idgen_config()->installed;
}

/* Takes the mutex and makes the link.  After a failure the mutex is not held. */
static bool
lock_link(IdgenError *error)
{
	const IdgenConfig *config = idgen_config();

	if (config->coordinator[0] == '\0')
		return idgen_fail(error, IDGEN_ER_REFUSED,
						  "a shared tag needs a coordinator; set " IDGEN_SETTING
						  "coordinator in the option file, and restart");
	pthread_mutex_lock(&mutex);
	if (coordinator == NULL)
		coordinator = idgen_link_create(config->coordinator, config->password_file, is_interrupted);
	if (coordinator != NULL)
		return true;
	pthread_mutex_unlock(&mutex);
	return idgen_fail_memory(error);
}

static bool
fail(const char *subject, const IdgenProblem *problem, IdgenError *error)
{
	return idgen_fail(error,
					  problem->status == IDGEN_FLEET_RANGE_ENDED ? IDGEN_ER_OUT_OF_RANGE
																 : IDGEN_ER_REFUSED,
					  "%s%s. %s %s", subject, idgen_fleet_message(problem->status), problem->detail,
					  idgen_fleet_hint(problem->status));
}

/* Under the mutex, notes whether an outage has begun or ended.  Returns whether to try again. */
static bool
note_outcome(IdgenFleetWait *wait, const IdgenCounterCall *call, int64_t began_us)
{
	outage.problem = call->problem;
	if (call->problem.status != IDGEN_FLEET_UNREACHABLE)
		outage.failing_since_us = 0;
	else if (outage.failing_since_us == 0)
		outage.failing_since_us = began_us;
	return idgen_problem_may_pass(&call->problem) && !is_interrupted() &&
		   idgen_wait_has_time(wait, &outage, outage.settings_id, idgen_system_monotonic_us());
}

bool
idgen_counters_call(const IdgenSharedCounter *counter, IdgenCounterCall *call, IdgenError *error)
{
	int64_t now_us = idgen_system_monotonic_us();
	IdgenFleetWait wait = {.began_us = now_us,
						   .deadline_us = now_us + idgen_config()->max_wait_ms * 1000};
	char subject[100];

	memcpy(call->name, counter->name, sizeof(call->name));
	call->rules = (IdgenTagRules){.start = counter->start,
								  .increment = counter->increment,
								  .max_value = counter->max_value,
								  .max_step = counter->max_step};
	for (;;)
	{
		int64_t began_us = idgen_system_monotonic_us();
		bool succeeded;
		bool again;

		if (!lock_link(error))
			return false;
		succeeded = idgen_counter_call(idgen_link_backend(coordinator), call);
		again = note_outcome(&wait, call, began_us);
		pthread_mutex_unlock(&mutex);
		if (call->news[0] != '\0')
			idgen_warn("%s", call->news);
		if (succeeded)
			return true;
		if (!again)
			break;
		nanosleep(&(struct timespec){0, RETRY_NS}, NULL);
	}
	snprintf(subject, sizeof(subject), "shared counter \"%.60s\": ", counter->name);
	return fail(subject, &call->problem, error);
}

bool
idgen_counters_inspect(IdgenFindings *findings, IdgenError *error)
{
	IdgenProblem problem;
	bool succeeded;

	if (!lock_link(error))
		return false;
	succeeded = idgen_link_inspect(coordinator, idgen_config()->lease_ttl_ms, findings, &problem);
	pthread_mutex_unlock(&mutex);
	return succeeded || fail("", &problem, error);
}

void
idgen_counters_stop(void)
{
	pthread_mutex_lock(&mutex);
	idgen_link_destroy(coordinator);
	coordinator = NULL;
	pthread_mutex_unlock(&mutex);
}
