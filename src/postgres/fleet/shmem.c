/*
 * shmem.c
 *		The shared memory through which sessions ask the coordinator's worker, and it answers.
 */
#include "postgres/fleet/shmem.h"

#include "common/hashfn.h"

#include "postgres/shmem/shmem.h"

static void
init_shmem(void *block)
{
	ConditionVariableInit(&((IdgenFleetShmem *) block)->changed);
}

IdgenFleetShmem *
idgen_fleet_shmem(void)
{
	static IdgenFleetShmem *shmem;

	if (shmem == NULL)
		shmem = idgen_shmem_area(IDGEN_AREA_FLEET, sizeof(IdgenFleetShmem), init_shmem);
	return shmem;
}

const IdgenKeeperStatus *
idgen_fleet_keeper_status(void)
{
	static IdgenKeeperStatus status;
	static int64 version;
	IdgenFleetShmem *shmem = idgen_fleet_shmem();

	if (idgen_load(&shmem->status_version) != version)
	{
		LWLockAcquire(&shmem->lock, LW_SHARED);
		status = shmem->status;
		version = idgen_load(&shmem->status_version);
		LWLockRelease(&shmem->lock);
	}
	return &status;
}

static uint64
hash_text(const char *text, uint64 seed)
{
	return hash_bytes_extended((const unsigned char *) text, (int) strlen(text), seed);
}

/* Changes with each setting that the worker must act on before it answers.  It is never 0. */
static uint64
hash_settings(const IdgenSettings *settings)
{
	uint64 hash = hash_combine64((uint64) idgen_layout_fingerprint(&settings->layout),
								 (uint64) settings->node);

	hash = hash_text(settings->node_problem, hash_text(settings->layout_problem, hash));
	return hash_text(settings->coordinator_password_file, hash_text(settings->coordinator, hash)) |
		   1;
}

IdgenKeeperSettings
idgen_fleet_keeper_settings(const IdgenSettings *settings)
{
	return (IdgenKeeperSettings){.id = hash_settings(settings),
								 .can_lease = settings->layout_problem[0] == '\0' &&
											  settings->node_problem[0] == '\0',
								 .layout = settings->layout,
								 .wanted = settings->node,
								 .ttl_ms = settings->lease_ttl_ms,
								 .max_clock_jump_ms = (int64) settings->max_clock_jump_s * 1000};
}
