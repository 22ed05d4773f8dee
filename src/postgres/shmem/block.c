/*
 * block.c
 *		The one block of shared memory, which needs no preloading.
 *
 * Each layer that shares state has an area of the block, whose contents only that
 * layer knows.  Counters' entries come and go, so they lie in a dynamic area that
 * the block points to.
 *
 * Two releases must never draw in one server: each would have its own snowflake
 * word under one node id.  Since 0.3.0 the block names its release and its layout.
 * Earlier releases check neither, but all of them attach a segment called "idgen
 * settings" before they issue an ID.  This block takes that name with another size,
 * and PostgreSQL then refuses whichever library asks second.
 */
#include "postgres/shmem/shmem.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "core/platform.h"

#define BLOCK_NAME "idgen settings"
#define BLOCK_SIZE (512 * 1024)

/* Raise this with each change to a struct in shared memory, or to its meaning. */
#define LAYOUT 1

typedef struct SharedBlock
{
	/* These two and the block's size stay the same in every release. */
	char release[NAMEDATALEN];
	int layout;

	LWLock lock;
	uint32 used;
	uint32 offsets[IDGEN_AREAS]; /* 0 until the area is set up */
} SharedBlock;

static SharedBlock *block;
static shmem_startup_hook_type next_startup_hook;

static void
init_block(void *address)
{
	SharedBlock *new_block = address;

	*new_block = (SharedBlock){
		.release = IDGEN_VERSION, .layout = LAYOUT, .used = CACHELINEALIGN(sizeof(SharedBlock))};
	LWLockInitialize(&new_block->lock, LWLockNewTrancheId());
}

static void __attribute__((noreturn)) report_other_release(void)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("another release of idgen has been used since this server started"),
			errdetail("This session has the library of %s. Two releases could repeat each other's "
					  "IDs.",
					  IDGEN_VERSION),
			errhint("Restart the server."));
}

/* Puts the server's reason for refusing the block into idgen's terms. */
static void __attribute__((noreturn)) explain_refusal(void)
{
	ErrorData *error = CopyErrorData();

	FlushErrorState();
	if (error->sqlerrcode == ERRCODE_INTERNAL_ERROR && strstr(error->message_id, " size "))
		report_other_release();
	if (error->sqlerrcode == ERRCODE_OUT_OF_MEMORY && IDGEN_BLOCK_NEEDS_HANDLE)
		error->hint = "An overflow of the lock table has used up the server's spare shared memory. "
					  "Add idgen to shared_preload_libraries, and restart the server.";
	ReThrowError(error);
}

static void
attach_block(void)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	bool found;

	PG_TRY();
	{
		block = GetNamedDSMSegment(BLOCK_NAME, BLOCK_SIZE, init_block, &found);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		explain_refusal();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
}

void *
idgen_shmem_area(IdgenArea area, size_t size, void (*init)(void *area))
{
	if (block == NULL)
		attach_block();
	if (block->layout != LAYOUT || strcmp(block->release, IDGEN_VERSION) != 0)
		report_other_release();
	LWLockRegisterTranche(block->lock.tranche, "idgen");

	LWLockAcquire(&block->lock, LW_EXCLUSIVE);
	if (block->offsets[area] == 0)
	{
		LWLock *start = (LWLock *) ((char *) block + block->used);

		if (size > BLOCK_SIZE - block->used)
			elog(ERROR, "no room for area %d in idgen's shared memory", (int) area);
		memset(start, 0, size);
		LWLockInitialize(start, block->lock.tranche);
		if (init != NULL)
			init(start);
		block->offsets[area] = block->used;
		block->used += CACHELINEALIGN(size);
	}
	LWLockRelease(&block->lock);
	return (char *) block + block->offsets[area];
}

/* Takes the block's handle before an overflowing lock table can take the room for it. */
static void
reserve_handle(void)
{
	if (next_startup_hook != NULL)
		next_startup_hook();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	(void) idgen_named_handle(BLOCK_NAME);
	LWLockRelease(AddinShmemInitLock);
}

void
idgen_shmem_preload(void)
{
	if (IDGEN_BLOCK_NEEDS_HANDLE)
	{
		next_startup_hook = shmem_startup_hook;
		shmem_startup_hook = reserve_handle;
	}
}

static bool
strong_random(void *bytes, size_t size)
{
	return pg_strong_random(bytes, size);
}

static void
report_clock(IdgenClockEvent event, int64_t by_ms)
{
	if (event == IDGEN_CLOCK_ROLLBACK)
		ereport(WARNING, errmsg("the clock has moved backwards by %lld ms", (long long) by_ms),
				errdetail("No ID will be repeated. idgen.on_clock_rollback decides whether "
						  "snowflakes go on until the clock has caught up."));
	else
		ereport(WARNING, errmsg("the clock has jumped forward by %lld ms", (long long) by_ms),
				errdetail("That exceeds idgen.max_clock_jump, so IDs go on from the last good "
						  "time."),
				errhint("If the clock is right now, run SELECT idgen_advance_snowflake(0)."));
}

const IdgenHost idgen_host = {.wall_ms = idgen_system_wall_ms,
							  .monotonic_us = idgen_system_monotonic_us,
							  .random = strong_random,
							  .report = report_clock};

static void
init_server(void *area)
{
	IdgenServer *server = area;
	int64 started_us = idgen_process_start_us(PostmasterPid);
	int64 now_us = idgen_system_monotonic_us();

	/* From the server's start, so that a jump of the clock before the first ID is noticed too. */
	if (started_us > 0 && started_us <= now_us)
		idgen_snowflake_init(&server->snowflake,
							 timestamptz_to_time_t(PgStartTime) * 1000 + PgStartTime / 1000 % 1000,
							 started_us);
	else
		idgen_snowflake_init(&server->snowflake, idgen_system_wall_ms(), now_us);
	idgen_mark_init(&server->file_mark);
}

IdgenServer *
idgen_server(void)
{
	static IdgenServer *server;

	if (server == NULL)
		server = idgen_shmem_area(IDGEN_AREA_SERVER, sizeof(IdgenServer), init_server);
	return server;
}
