/*
 * coordinator.c
 *		The one process of a server that talks to the coordinator.
 *
 * It is started by the first call that needs it, and stays while a coordinator
 * is set.  It has no database connection, not even to the shared catalogs, so
 * nothing that the server does (DROP DATABASE above all) ever waits for it.
 */
#include "postgres/fleet/shmem.h"

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/pmsignal.h"

#include "coordinator/identity.h"
#include "coordinator/link.h"
#include "postgres/shmem/shmem.h"
#include "postgres/shmem/settings.h"

#define RELEASE_TIMEOUT_US 1000000

PGDLLEXPORT void idgen_fleet_worker_main(Datum argument);

static IdgenFleetShmem *shmem;
static IdgenLink *coordinator;
static IdgenKeeper keeper;
static int64 leave_by_us;

static bool
is_interrupted(void)
{
	if (leave_by_us != 0)
		return idgen_system_monotonic_us() >= leave_by_us;
	return ShutdownRequestPending || !PostmasterIsAlive();
}

static void
publish(void *context, const IdgenKeeperStatus *status)
{
	LWLockAcquire(&shmem->lock, LW_EXCLUSIVE);
	shmem->status = *status;
	idgen_add(&shmem->status_version, 1);
	LWLockRelease(&shmem->lock);
	ConditionVariableBroadcast(&shmem->changed);
}

/* A shutdown interrupts whatever is under way, which is no fault of the coordinator's. */
static void
write_log(void *context, const char *message, const IdgenProblem *problem)
{
	if (problem == NULL)
		ereport(LOG, errmsg("idgen: %s", message));
	else if (!ShutdownRequestPending)
		ereport(WARNING, errmsg("idgen: %s", message), errdetail("%s", problem->detail),
				errhint("%s", idgen_fleet_hint(problem->status)));
}

static void
discard(void *context)
{
	idgen_entries_discard_shared();
}

/* Makes a new link if the settings have changed, and returns whether they have. */
static bool
follow_settings(void)
{
	IdgenSettings settings = *idgen_settings();
	IdgenKeeperSettings latest = idgen_fleet_keeper_settings(&settings);

	if (settings.coordinator[0] == '\0')
		proc_exit(0);
	if (!idgen_keeper_follow(&keeper, &latest))
		return false;

	/* A URL with a password was replaced by a marker.  Give the link one that it refuses as such.
	 */
	idgen_link_destroy(coordinator);
	keeper.lessee.backend = NULL;
	coordinator = idgen_link_create(
		strcmp(settings.coordinator, IDGEN_COORDINATOR_HAD_PASSWORD) == 0 ? "password="
																		  : settings.coordinator,
		settings.coordinator_password_file, is_interrupted);
	if (coordinator == NULL)
		ereport(FATAL, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	keeper.lessee.backend = idgen_link_backend(coordinator);
	return true;
}

static void
keep_lease(void)
{
	bool is_due;

	LWLockAcquire(&shmem->lock, LW_EXCLUSIVE);
	is_due = idgen_keeper_accept(&keeper, &shmem->lease_requests);
	LWLockRelease(&shmem->lock);
	if (is_due)
		idgen_keeper_step(&keeper);
}

static void
carry_out(IdgenFleetRequest *request)
{
	request->problem = (IdgenProblem){0};
	switch (request->kind)
	{
		case IDGEN_REQUEST_COUNTER:
			idgen_counter_call(keeper.lessee.backend, &request->call);
			request->problem = request->call.problem;
			if (request->call.news[0] != '\0')
				write_log(NULL, request->call.news, NULL);
			break;
		case IDGEN_REQUEST_INSPECTION:
			idgen_link_inspect(coordinator, keeper.settings.ttl_ms, &request->findings,
							   &request->problem);
			break;
		case IDGEN_REQUEST_REOPENING:
			idgen_lessee_reopen(&keeper.lessee, &request->problem);
			break;
	}
}

/* Runs the oldest request, and returns whether there was one. */
static bool
run_request(void)
{
	int64 began_us = idgen_system_monotonic_us();
	IdgenFleetSlot *oldest = NULL;
	IdgenFleetSlot copy;

	LWLockAcquire(&shmem->lock, LW_SHARED);
	for (IdgenFleetSlot *slot = shmem->slots; slot < shmem->slots + IDGEN_FLEET_SLOTS; slot++)
		if (slot->ticket != 0 && !slot->done && (oldest == NULL || slot->ticket < oldest->ticket))
			oldest = slot;
	if (oldest != NULL)
		copy = *oldest;
	LWLockRelease(&shmem->lock);
	if (oldest == NULL)
		return false;

	/* The caller may have newer settings than ours.  If so, step the lease under them first. */
	if (follow_settings())
		return true;
	carry_out(&copy.request);
	copy.done = true;

	/* Its caller may have given up, and the slot be another's. */
	LWLockAcquire(&shmem->lock, LW_EXCLUSIVE);
	if (oldest->ticket == copy.ticket)
		*oldest = copy;
	LWLockRelease(&shmem->lock);
	idgen_keeper_note_call(&keeper, &copy.request.problem, began_us);
	ConditionVariableBroadcast(&shmem->changed);
	return true;
}

static void
leave(int code, Datum argument)
{
	LWLockReleaseAll();
	leave_by_us = idgen_system_monotonic_us() + RELEASE_TIMEOUT_US;
	idgen_keeper_stop(&keeper);
	idgen_link_destroy(coordinator);

	LWLockAcquire(&shmem->lock, LW_EXCLUSIVE);
	shmem->worker = NULL;
	shmem->launch_after_us = 0;
	LWLockRelease(&shmem->lock);
}

/* The argument is the id of the data directory's incarnation. */
void
idgen_fleet_worker_main(Datum argument)
{
	static const IdgenKeeperServer server = {idgen_identity_begin, idgen_identity_save, publish,
											 write_log, discard};
	bool is_alone;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
	BackgroundWorkerUnblockSignals();
	keeper = (IdgenKeeper){.server = &server,
						   .context = DataDir,
						   .lessee = {.host = &idgen_host,
									  .incarnation = (int64) argument,
									  .snowflake = &idgen_server()->snowflake}};
	shmem = idgen_fleet_shmem();
	LWLockAcquire(&shmem->lock, LW_EXCLUSIVE);
	is_alone = shmem->worker == NULL;
	if (is_alone)
	{
		before_shmem_exit(leave, 0);
		shmem->worker = MyLatch;
	}
	LWLockRelease(&shmem->lock);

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
		keep_lease();
		if (run_request() || ShutdownRequestPending)
			continue;

		LWLockAcquire(&shmem->lock, LW_SHARED);
		wake_us = idgen_keeper_due_us(&keeper, &shmem->lease_requests);
		LWLockRelease(&shmem->lock);
		wake_us -= idgen_system_monotonic_us();
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 wake_us > 0 ? wake_us / 1000 + 1 : 0,
						 idgen_wait_event(IDGEN_WAIT_WORKER_IDLE));
	}
}
