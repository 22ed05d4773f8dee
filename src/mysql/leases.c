/*
 * leases.c
 *		The thread that keeps this server's lease of a node id.
 */
#include "mysql/leases.h"

#include <string.h>

#include "coordinator/identity.h"
#include "coordinator/link.h"
#include "mysql/snowflakes.h"
#include "mysql/work.h"

#define STOP_US (INT64_C(1000) * (IDGEN_LINK_TIMEOUT_MS + 1000))
#define RETRY_US 1000000
#define POLL_US 2000

/* The settings that a lease is good for. */
typedef struct Terms
{
	int64_t layout;
	int32_t node;
} Terms;

typedef struct Outcome
{
	Terms terms;
	bool held;
	IdgenLease lease;
	IdgenProblem problem;
} Outcome;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static Outcome outcome;
static bool running;
static bool wanted; /* a caller is waiting for the next step */

/* Only the thread uses this. */
static bool releasing;

/* All zero if no lease is called for. */
static Terms
terms_of(const IdgenConfig *config)
{
	if (!config->installed || config->coordinator[0] == '\0' || config->snowflake_error.code != 0)
		return (Terms){0};
	return (Terms){idgen_layout_fingerprint(&config->rules.layout), config->node};
}

static bool
suits(Terms terms, const IdgenConfig *config)
{
	Terms needed = terms_of(config);

	return terms.layout == needed.layout && terms.node == needed.node;
}

static bool
is_interrupted(void)
{
	return !releasing && !idgen_config()->installed;
}

static void
describe(const IdgenProblem *problem, IdgenError *error)
{
	idgen_fail(error, IDGEN_ER_REFUSED, "%s. %s %s", idgen_fleet_message(problem->status),
			   problem->detail, idgen_fleet_hint(problem->status));
}

/* Publishes what the lessee has, and sleeps until its next step is due or wanted. */
static void
publish_and_sleep(Terms terms, const IdgenLessee *lessee)
{
	IdgenFleetStatus status = lessee->problem.status;
	IdgenError error;

	pthread_mutex_lock(&mutex);
	if (status != outcome.problem.status && status != IDGEN_FLEET_OK &&
		status != IDGEN_FLEET_FOUNDING && idgen_config()->installed)
	{
		describe(&lessee->problem, &error);
		idgen_warn("%s", error.message);
	}
	outcome = (Outcome){terms, lessee->held, lessee->lease, lessee->problem};
	while (!wanted && idgen_work_wait(&changed, &mutex, lessee->due_us))
		;
	wanted = false;
	pthread_mutex_unlock(&mutex);
}

static void
step(IdgenLessee *lessee, IdgenLeaseMemory *saved)
{
	const IdgenConfig *config = idgen_config();
	int64_t now_ms =
		idgen_clock_read(&idgen_snowflakes.clock, &idgen_host, config->rules.max_clock_jump_ms).ms;

	lessee->ttl_ms = config->lease_ttl_ms;
	idgen_lessee_step(
		lessee, idgen_max(now_ms, idgen_snowflake_last_ms(&idgen_snowflakes, &lessee->layout)));
	if (memcmp(saved, &lessee->memory, sizeof(*saved)) != 0 &&
		idgen_identity_save(&lessee->memory, ".", &lessee->problem))
		*saved = lessee->memory;
}

/* Keeps a lease for as long as the settings call for the same one. */
static void
keep_lease(const IdgenConfig *config)
{
	Terms terms = terms_of(config);
	IdgenLessee lessee = {.host = &idgen_host,
						  .snowflake = &idgen_snowflakes,
						  .layout = config->rules.layout,
						  .wanted = config->node,
						  .ttl_ms = config->lease_ttl_ms,
						  .due_us = idgen_system_monotonic_us() + RETRY_US};
	IdgenLink *link = idgen_link_create(config->coordinator, config->password_file, is_interrupted);

	if (link != NULL && terms.layout != 0 && idgen_identity_begin(&lessee, ".", &lessee.problem))
	{
		IdgenLeaseMemory saved = lessee.memory;

		lessee.backend = idgen_link_backend(link);
		while (suits(terms, idgen_config()))
		{
			step(&lessee, &saved);
			publish_and_sleep(terms, &lessee);
		}
		releasing = true;
		idgen_lessee_release(&lessee);
		releasing = false;
		terms = (Terms){0};
		lessee.due_us = 0;
	}
	if (link != NULL)
		idgen_link_destroy(link);
	publish_and_sleep(terms, &lessee);
}

static void *
run(void *unused)
{
	pthread_mutex_lock(&mutex);
	while (idgen_config()->installed)
	{
		pthread_mutex_unlock(&mutex);
		keep_lease(idgen_config());
		pthread_mutex_lock(&mutex);
	}
	running = false;
	pthread_cond_broadcast(&changed);
	pthread_mutex_unlock(&mutex);
	return unused;
}

void
idgen_leases_start(void)
{
	pthread_mutex_lock(&mutex);
	if (!running && idgen_config()->coordinator[0] != '\0')
		running = idgen_work_spawn(run, NULL);
	wanted = true;
	pthread_cond_broadcast(&changed);
	pthread_mutex_unlock(&mutex);
}

void
idgen_leases_stop(void)
{
	int64_t deadline_us = idgen_system_monotonic_us() + STOP_US;

	pthread_mutex_lock(&mutex);
	wanted = true;
	pthread_cond_broadcast(&changed);
	while (running && idgen_work_wait(&changed, &mutex, deadline_us))
		;
	pthread_mutex_unlock(&mutex);
}

bool
idgen_leases_get(const IdgenConfig *config, IdgenLease *lease)
{
	bool held;

	pthread_mutex_lock(&mutex);
	held = outcome.held && suits(outcome.terms, config);
	*lease = outcome.lease;
	pthread_mutex_unlock(&mutex);
	return held;
}

static IdgenFleetStatus
find_problem(const IdgenConfig *config, IdgenError *error)
{
	IdgenFleetStatus status = IDGEN_FLEET_OK;

	pthread_mutex_lock(&mutex);
	if (suits(outcome.terms, config))
		status = outcome.problem.status;
	describe(&outcome.problem, error);
	pthread_mutex_unlock(&mutex);
	return status;
}

bool
idgen_leases_check(const IdgenConfig *config, IdgenError *error)
{
	return find_problem(config, error) == IDGEN_FLEET_OK;
}

bool
idgen_leases_await(const IdgenConfig *config, int64_t deadline_us, IdgenError *error)
{
	IdgenFleetStatus status = find_problem(config, error);

	/* After a failure the thread tries again at its own pace, however many callers there are. */
	if (status != IDGEN_FLEET_OK && status != IDGEN_FLEET_FOUNDING)
		return false;
	if (idgen_system_monotonic_us() >= deadline_us)
		return idgen_fail(error, IDGEN_ER_TIMEOUT,
						  "the coordinator granted no lease within " IDGEN_SETTING "max_wait");
	if (status == IDGEN_FLEET_OK)
		idgen_leases_start();
	return idgen_work_nap(POLL_US, error);
}
