/*
 * leases.c
 *		The thread that runs this server's lease keeper, and the callers' waits for it.
 */
#include "mysql/leases.h"

#include "coordinator/identity.h"
#include "coordinator/link.h"
#include "coordinator/waiting.h"
#include "mysql/incarnation.h"
#include "mysql/snowflakes.h"
#include "mysql/tags.h"
#include "mysql/work.h"

#define STOP_US (INT64_C(1000) * (IDGEN_LINK_TIMEOUT_MS + 1000))
#define POLL_US 2000

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed;
static IdgenKeeperStatus published;
static IdgenLeaseRequests requests;
static bool running;
static bool must_reopen;
static IdgenProblem reopened; /* how the last reopening ended */

/* Only the keeper's thread uses this. */
static bool stopping;

/* What idgen_leases_get last gave this thread, which is what its draw has tried. */
static _Thread_local IdgenLease given;
static _Thread_local bool was_given;

__attribute__((constructor)) static void
init_changed(void)
{
	idgen_work_init_condition(&changed);
}

/* The coordinator's own settings are read-only, so the id need not cover them. */
static IdgenKeeperSettings
keeper_settings(const IdgenConfig *config)
{
	IdgenKeeperSettings settings = {.id = 1,
									.can_lease = config->snowflake_error.code == 0,
									.layout = config->rules.layout,
									.wanted = config->node,
									.ttl_ms = config->lease_ttl_ms,
									.max_clock_jump_ms = config->rules.max_clock_jump_ms};

	if (settings.can_lease)
		settings.id = ((uint64_t) idgen_layout_fingerprint(&settings.layout) +
					   (uint64_t) settings.wanted * UINT64_C(0x9e3779b97f4a7c15))
						  << 2 |
					  2;
	return settings;
}

static bool
is_interrupted(void)
{
	return !stopping && !idgen_config()->installed;
}

static bool
fail(const IdgenProblem *problem, IdgenError *error)
{
	return idgen_fail(error, IDGEN_ER_REFUSED, "%s. %s %s", idgen_fleet_message(problem->status),
					  problem->detail, idgen_fleet_hint(problem->status));
}

static void
publish(void *context, const IdgenKeeperStatus *status)
{
	pthread_mutex_lock(&mutex);
	published = *status;
	pthread_mutex_unlock(&mutex);
}

/* The engine's log takes only warnings.  An uninstall interrupts a step, which deserves none. */
static void
write_log(void *context, const char *message, const IdgenProblem *problem)
{
	if (problem != NULL && idgen_config()->installed)
		idgen_warn("%s. %s %s", message, problem->detail, idgen_fleet_hint(problem->status));
}

static void
discard(void *context)
{
	idgen_tags_discard_shared();
}

static bool
is_reopening(void)
{
	bool is_asked;

	pthread_mutex_lock(&mutex);
	is_asked = must_reopen;
	pthread_mutex_unlock(&mutex);
	return is_asked;
}

static void
reopen_if_asked(IdgenKeeper *keeper)
{
	IdgenProblem problem = {0};

	if (!is_reopening())
		return;

	/* The caller may have changed the setting since this round read it. */
	keeper->lessee.ttl_ms = idgen_config()->lease_ttl_ms;
	(void) idgen_lessee_reopen(&keeper->lessee, &problem);
	pthread_mutex_lock(&mutex);
	reopened = problem;
	must_reopen = false;
	pthread_mutex_unlock(&mutex);
}

/* Keeps a lease until the settings are withdrawn. */
static void
keep_lease(IdgenLink *link)
{
	static const IdgenKeeperServer server = {idgen_identity_begin, idgen_identity_save, publish,
											 write_log, discard};
	IdgenKeeper keeper = {.server = &server,
						  .context = ".",
						  .lessee = {.host = &idgen_host,
									 .backend = idgen_link_backend(link),
									 .snowflake = &idgen_snowflakes,
									 .incarnation = (int64_t) idgen_incarnation_id()}};
	const IdgenConfig *config;

	while ((config = idgen_config())->installed)
	{
		IdgenKeeperSettings settings = keeper_settings(config);
		bool is_due;

		idgen_keeper_follow(&keeper, &settings);
		reopen_if_asked(&keeper);
		pthread_mutex_lock(&mutex);
		is_due = idgen_keeper_accept(&keeper, &requests);
		if (!is_due && !must_reopen && idgen_config()->installed)
			idgen_work_wait(&changed, &mutex, idgen_keeper_due_us(&keeper, &requests));
		pthread_mutex_unlock(&mutex);
		if (is_due)
			idgen_keeper_step(&keeper);
	}
	stopping = true;
	idgen_keeper_stop(&keeper);
	stopping = false;
}

/* Without the memory for a link the thread ends, and the next request starts another. */
static void *
run(void *unused)
{
	const IdgenConfig *config = idgen_config();
	IdgenLink *link = idgen_link_create(config->coordinator, config->password_file, is_interrupted);

	if (link != NULL)
		keep_lease(link);
	idgen_link_destroy(link);

	pthread_mutex_lock(&mutex);
	running = link != NULL && idgen_config()->installed && idgen_work_spawn(run, NULL);
	pthread_cond_broadcast(&changed);
	pthread_mutex_unlock(&mutex);
	return unused;
}

static uint64_t
request_step(const IdgenConfig *config, bool falls_short)
{
	uint64_t request;

	pthread_mutex_lock(&mutex);
	if (!running && config->coordinator[0] != '\0')
		running = idgen_work_spawn(run, NULL);
	request = idgen_keeper_request(&requests, falls_short);
	pthread_cond_broadcast(&changed);
	pthread_mutex_unlock(&mutex);
	return request;
}

void
idgen_leases_start(void)
{
	request_step(idgen_config(), false);
}

void
idgen_leases_stop(void)
{
	int64_t deadline_us = idgen_system_monotonic_us() + STOP_US;

	pthread_mutex_lock(&mutex);
	pthread_cond_broadcast(&changed);
	while (running && idgen_work_wait(&changed, &mutex, deadline_us))
		;
	pthread_mutex_unlock(&mutex);
}

bool
idgen_leases_get(const IdgenConfig *config, IdgenLease *lease)
{
	pthread_mutex_lock(&mutex);
	was_given = idgen_keeper_has_lease(&published, &config->rules.layout, config->node);
	*lease = given = published.lease;
	pthread_mutex_unlock(&mutex);
	return was_given;
}

static IdgenKeeperStatus
read_status(void)
{
	IdgenKeeperStatus status;

	pthread_mutex_lock(&mutex);
	status = published;
	pthread_mutex_unlock(&mutex);
	return status;
}

bool
idgen_leases_check(const IdgenConfig *config, IdgenError *error)
{
	IdgenKeeperStatus status = read_status();

	return status.settings_id != keeper_settings(config).id ||
		   status.problem.status == IDGEN_FLEET_OK || fail(&status.problem, error);
}

bool
idgen_leases_await(const IdgenConfig *config, int64_t deadline_us, IdgenError *error)
{
	IdgenKeeperSettings settings = keeper_settings(config);
	IdgenFleetWait wait = {.began_us = idgen_system_monotonic_us(),
						   .deadline_us = deadline_us,
						   .is_for_lease = true,
						   .request = request_step(config, was_given),
						   .spent = was_given ? &given : NULL};

	/* If the settings change under the wait, the caller starts again with the new ones. */
	while ((config = idgen_config())->installed && keeper_settings(config).id == settings.id)
	{
		IdgenKeeperStatus status = read_status();
		int64_t now_us = idgen_system_monotonic_us();
		IdgenLeaseAnswer answer = idgen_wait_answer(&wait, &status, &settings, now_us);

		if (answer == IDGEN_LEASE_REFUSED)
			return fail(&wait.problem, error);
		if (now_us >= deadline_us && status.failing_since_us == 0)
			return idgen_fail(error, IDGEN_ER_TIMEOUT,
							  "the coordinator granted no lease within " IDGEN_SETTING "max_wait");
		if (answer == IDGEN_LEASE_GRANTED)
			break;
		if (!idgen_wait_has_time(&wait, &status, settings.id, now_us))
			return fail(&wait.problem, error);
		if (!idgen_work_nap(POLL_US, error))
			return false;
	}
	return true;
}

bool
idgen_leases_reopen(IdgenError *error)
{
	const IdgenConfig *config = idgen_config();
	int64_t deadline_us = idgen_work_deadline();
	IdgenProblem problem;

	if (!config->installed || config->coordinator[0] == '\0')
		return idgen_fail(error, IDGEN_ER_REFUSED,
						  "this server has no coordinator; call this on one that has " IDGEN_SETTING
						  "coordinator set");
	pthread_mutex_lock(&mutex);
	must_reopen = true;
	pthread_mutex_unlock(&mutex);
	request_step(config, false);
	while (is_reopening())
	{
		if (idgen_system_monotonic_us() >= deadline_us)
			return idgen_fail(error, IDGEN_ER_TIMEOUT,
							  "the coordinator did not answer within " IDGEN_SETTING "max_wait");
		if (!idgen_work_nap(POLL_US, error))
			return false;
	}
	pthread_mutex_lock(&mutex);
	problem = reopened;
	pthread_mutex_unlock(&mutex);
	return problem.status == IDGEN_FLEET_OK || fail(&problem, error);
}
