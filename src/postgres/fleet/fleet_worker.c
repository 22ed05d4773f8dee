/*
 * fleet_worker.c
 *		The one process of a server that talks to the coordinator.
 *
 * It is started by the first call that needs it, and stays while a coordinator
 * is set.  It has no database connection, not even to the shared catalogs, so
 * nothing that the server does (DROP DATABASE above all) ever waits for it.
 */
#include "postgres/fleet/fleet_desk.h"

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/pmsignal.h"
#include "utils/wait_event.h"

#include "coordinator/identity.h"
#include "postgres/shared/server.h"

#define RELEASE_TIMEOUT_US 1000000
#define MIN_PAUSE_US 50000
#define IDLE_US 1000000

PGDLLEXPORT void idgen_fleet_worker_main(Datum argument);

static IdgenDesk *desk;
static IdgenSettings settings;
static IdgenLink *coordinator;
static IdgenLessee lessee;
static IdgenLeaseMemory saved;
static IdgenBulletin bulletin;
static int64 ask_after_us;
static int64 leave_by_us;

static bool
is_interrupted(void)
{
	if (leave_by_us != 0)
		return idgen_system_monotonic_us() >= leave_by_us;
	return ShutdownRequestPending || !PostmasterIsAlive();
}

static bool
can_lease(void)
{
	return settings.layout_problem[0] == '\0' && settings.node_problem[0] == '\0';
}

static void
publish(void)
{
	bulletin.held = lessee.held;
	bulletin.lease = lessee.lease;
	bulletin.layout = lessee.layout;
	bulletin.wanted = lessee.wanted;
	LWLockAcquire(&desk->lock, LW_EXCLUSIVE);
	desk->bulletin = bulletin;
	idgen_add(&desk->edition, 1);
	LWLockRelease(&desk->lock);
	ConditionVariableBroadcast(&desk->news);
}

/* Returns whether that is news. */
static bool
note_reach(const IdgenProblem *problem, int64 began_us)
{
	bool failing = problem->status == IDGEN_FLEET_UNREACHABLE;

	if (failing == (bulletin.failing_since_us != 0))
		return false;
	bulletin.failing_since_us = failing ? began_us : 0;
	return true;
}

static void
note_problem(const IdgenProblem *problem)
{
	IdgenFleetStatus before = bulletin.problem.status;

	if (problem->status != before && !ShutdownRequestPending)
	{
		if (problem->status == IDGEN_FLEET_OK && before != IDGEN_FLEET_FOUNDING)
			ereport(LOG, errmsg("idgen: the coordinator is in order again"));
		else if (problem->status != IDGEN_FLEET_OK && problem->status != IDGEN_FLEET_FOUNDING)
			ereport(WARNING, errmsg("idgen: %s", idgen_fleet_message(problem->status)),
					errdetail("%s", problem->detail),
					errhint("%s", idgen_fleet_hint(problem->status)));
	}
	bulletin.problem = *problem;
}

/* Under a new URL the lease is kept: it may well lead to the same coordinator. */
static void
follow_settings(void)
{
	const IdgenSettings *latest = idgen_settings();

	lessee.ttl_ms = latest->lease_ttl_ms;
	if (coordinator != NULL && idgen_desk_basis(latest) == idgen_desk_basis(&settings))
		return;
	settings = *latest;
	if (settings.coordinator[0] == '\0')
		proc_exit(0);
	if (!can_lease() || settings.node != lessee.wanted ||
		memcmp(&settings.layout, &lessee.layout, sizeof(IdgenLayout)) != 0)
		idgen_lessee_release(&lessee);

	/* The link never sees a URL that held a password, but is to say so. */
	idgen_link_destroy(coordinator);
	coordinator = idgen_link_create(
		strcmp(settings.coordinator, IDGEN_COORDINATOR_HAD_PASSWORD) == 0 ? "password="
																		  : settings.coordinator,
		settings.coordinator_password_file, is_interrupted);
	if (coordinator == NULL)
		ereport(FATAL, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));

	lessee.backend = idgen_link_backend(coordinator);
	lessee.layout = settings.layout;
	lessee.wanted = settings.node;
	lessee.due_us = lessee.renew_us = 0;
	bulletin = (IdgenBulletin){.answered = bulletin.answered};
	publish();
}

static int64
next_snowflake_ms(bool falls_short)
{
	IdgenSnowflake *snowflake = lessee.snowflake;
	int64 last_ms = idgen_snowflake_last_ms(snowflake, &lessee.layout);
	int64 now_ms =
		idgen_clock_read(&snowflake->clock, &idgen_host, (int64) settings.max_clock_jump_s * 1000)
			.ms;

	/* A word beyond the lease may be another layout's, unless a draw has vouched for it. */
	if (falls_short || (lessee.held && last_ms <= lessee.lease.until_ms))
		return Max(now_ms, last_ms);
	return now_ms;
}

/* The worker is of no use for a lease without its files, but counters need none. */
static bool
has_identity(IdgenProblem *problem)
{
	if (lessee.holder == 0 && idgen_identity_begin(&lessee, DataDir, problem))
		saved = lessee.memory;
	return lessee.holder != 0;
}

static void
tend_lease(void)
{
	static uint64 answering;
	static bool falls_short;
	int64 began_us = idgen_system_monotonic_us();
	int64 term = lessee.lease.term;
	IdgenProblem problem = {0};
	bool is_due;

	LWLockAcquire(&desk->lock, LW_EXCLUSIVE);
	is_due = began_us >= lessee.due_us ||
			 (desk->lease_asks > bulletin.answered && began_us >= ask_after_us);
	if (is_due && !lessee.searching)
	{
		answering = desk->lease_asks;
		falls_short |= desk->lease_falls_short;
		desk->lease_falls_short = false;
	}
	LWLockRelease(&desk->lock);
	if (!is_due)
		return;

	lessee.due_us = began_us + IDLE_US;
	if (can_lease() && has_identity(&problem))
	{
		idgen_lessee_step(&lessee, next_snowflake_ms(falls_short));
		if (lessee.searching)
			return;
		if (memcmp(&saved, &lessee.memory, sizeof(saved)) != 0 &&
			!idgen_identity_save(&lessee.memory, DataDir, &problem))
			ereport(WARNING, errmsg("idgen: could not record the lease"),
					errdetail("%s", problem.detail));
		saved = lessee.memory;
		problem = lessee.problem;
	}
	if (lessee.lease.term != term)
		ereport(LOG, errmsg("idgen: leased node id %d", lessee.lease.node));

	/* Callers that fail must not turn into load on the coordinator. */
	ask_after_us = 0;
	if (problem.status == IDGEN_FLEET_OK)
		falls_short = false;
	else
	{
		int64 now_us = idgen_system_monotonic_us();

		ask_after_us = now_us + Max(MIN_PAUSE_US, (lessee.due_us - now_us) / 4);
	}
	note_reach(&problem, began_us);
	note_problem(&problem);
	bulletin.basis = idgen_desk_basis(&settings);
	bulletin.answered = answering;
	publish();
}

/* Runs the oldest errand, and returns whether there was one. */
static bool
run_errand(void)
{
	int64 began_us = idgen_system_monotonic_us();
	IdgenDeskSlot *oldest = NULL;
	IdgenDeskSlot copy;

	LWLockAcquire(&desk->lock, LW_SHARED);
	for (IdgenDeskSlot *slot = desk->slots; slot < desk->slots + IDGEN_DESK_SLOTS; slot++)
		if (slot->ticket != 0 && !slot->done && (oldest == NULL || slot->ticket < oldest->ticket))
			oldest = slot;
	if (oldest != NULL)
		copy = *oldest;
	LWLockRelease(&desk->lock);
	if (oldest == NULL)
		return false;

	/* Whoever asked may have seen newer settings than we had. */
	follow_settings();
	copy.errand.call.problem = (IdgenProblem){0};
	if (copy.errand.is_inspection)
		idgen_link_inspect(coordinator, &copy.errand.findings, &copy.errand.call.problem);
	else
		idgen_counter_call(lessee.backend, &copy.errand.call);
	copy.done = true;

	/* Its caller may have given up, and the slot be another's. */
	LWLockAcquire(&desk->lock, LW_EXCLUSIVE);
	if (oldest->ticket == copy.ticket)
		*oldest = copy;
	LWLockRelease(&desk->lock);
	if (note_reach(&copy.errand.call.problem, began_us))
	{
		if (bulletin.failing_since_us != 0)
			note_problem(&copy.errand.call.problem);
		else
			lessee.due_us = 0;
		publish();
	}
	ConditionVariableBroadcast(&desk->news);
	return true;
}

static void
leave(int code, Datum argument)
{
	LWLockReleaseAll();
	leave_by_us = idgen_system_monotonic_us() + RELEASE_TIMEOUT_US;
	if (coordinator != NULL)
		idgen_lessee_release(&lessee);
	idgen_link_destroy(coordinator);
	lessee.held = false;
	bulletin = (IdgenBulletin){0};
	publish();

	LWLockAcquire(&desk->lock, LW_EXCLUSIVE);
	desk->worker = NULL;
	desk->launch_after_us = 0;
	LWLockRelease(&desk->lock);
}

void
idgen_fleet_worker_main(Datum argument)
{
	bool is_alone;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
	BackgroundWorkerUnblockSignals();
	lessee = (IdgenLessee){.host = &idgen_host, .snowflake = &idgen_server()->snowflake};
	desk = idgen_desk();
	LWLockAcquire(&desk->lock, LW_EXCLUSIVE);
	is_alone = desk->worker == NULL;
	if (is_alone)
	{
		before_shmem_exit(leave, 0);
		desk->worker = MyLatch;
	}
	LWLockRelease(&desk->lock);

	while (is_alone && !ShutdownRequestPending)
	{
		int64 wake_us;

		ResetLatch(MyLatch);
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
		follow_settings();
		tend_lease();
		if (run_errand() || ShutdownRequestPending)
			continue;

		LWLockAcquire(&desk->lock, LW_SHARED);
		wake_us =
			desk->lease_asks > bulletin.answered ? Min(lessee.due_us, ask_after_us) : lessee.due_us;
		LWLockRelease(&desk->lock);
		wake_us -= idgen_system_monotonic_us();
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 wake_us > 0 ? wake_us / 1000 + 1 : 0, PG_WAIT_EXTENSION);
	}
}
