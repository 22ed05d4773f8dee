/*
 * shmem.c
 *		The shared memory through which sessions ask the coordinator's worker, and it answers.
 */
#include "postgres/fleet/shmem.h"

#include "common/hashfn.h"

#include "postgres/shared/blocks.h"

/* The layout of 0.1.0.  The offsets are those of every 64-bit platform. */
#define PIN(condition) StaticAssertDecl(condition, "the layout of 0.1.0 must not change")
#define PIN_FIELD(type, field, offset) PIN(sizeof(void *) != 8 || offsetof(type, field) == (offset))
#define PIN_SIZE(type, size) PIN(sizeof(void *) != 8 || sizeof(type) == (size))
#define AFTER_WORKER(bytes) (offsetof(IdgenFleetShmem, worker) + (bytes))

PIN_FIELD(IdgenFleetShmem, changed, sizeof(LWLock));
PIN_FIELD(IdgenFleetShmem, worker, TYPEALIGN(8, sizeof(LWLock) + sizeof(ConditionVariable)));
PIN_FIELD(IdgenFleetShmem, launch_after_us, AFTER_WORKER(8));
PIN_FIELD(IdgenFleetShmem, lease_requests.count, AFTER_WORKER(16));
PIN_FIELD(IdgenFleetShmem, lease_requests.falls_short, AFTER_WORKER(24));
PIN_FIELD(IdgenFleetShmem, status_version, AFTER_WORKER(32));
PIN_FIELD(IdgenFleetShmem, status, AFTER_WORKER(40));
PIN_FIELD(IdgenFleetShmem, tickets, AFTER_WORKER(40 + sizeof(IdgenKeeperStatus)));
PIN_FIELD(IdgenFleetShmem, slots, AFTER_WORKER(48 + sizeof(IdgenKeeperStatus)));
PIN_SIZE(IdgenFleetShmem, offsetof(IdgenFleetShmem, slots) + 32 * sizeof(IdgenFleetSlot));

PIN_FIELD(IdgenKeeperStatus, lease.node, 8);
PIN_FIELD(IdgenKeeperStatus, lease.after_ms, 16);
PIN_FIELD(IdgenKeeperStatus, lease.until_ms, 24);
PIN_FIELD(IdgenKeeperStatus, lease.deadline_us, 32);
PIN_FIELD(IdgenKeeperStatus, lease.term, 40);
PIN_FIELD(IdgenKeeperStatus, layout, 48);
PIN_FIELD(IdgenKeeperStatus, wanted, 64);
PIN_FIELD(IdgenKeeperStatus, settings_id, 72);
PIN_FIELD(IdgenKeeperStatus, answered, 80);
PIN_FIELD(IdgenKeeperStatus, problem, 88);
PIN_FIELD(IdgenKeeperStatus, failing_since_us, 608);
PIN_SIZE(IdgenKeeperStatus, 616);
PIN_FIELD(IdgenProblem, detail, 4);
PIN_FIELD(IdgenProblem, is_refusal, 515);
PIN_SIZE(IdgenProblem, 516);

PIN_FIELD(IdgenFleetSlot, done, 8);
PIN_FIELD(IdgenFleetSlot, request, 16);
PIN_SIZE(IdgenFleetSlot, 2608);
PIN_FIELD(IdgenFleetRequest, call, 8);
PIN_FIELD(IdgenFleetRequest, findings, 1144);
PIN_FIELD(IdgenCounterCall, name, 4);
PIN_FIELD(IdgenCounterCall, rules.start, 520);
PIN_FIELD(IdgenCounterCall, rules.max_value, 528);
PIN_FIELD(IdgenCounterCall, rules.increment, 536);
PIN_FIELD(IdgenCounterCall, reserved, 560);
PIN_FIELD(IdgenCounterCall, past, 568);
PIN_FIELD(IdgenCounterCall, min_count, 576);
PIN_FIELD(IdgenCounterCall, count, 580);
PIN_FIELD(IdgenCounterCall, batch.first, 584);
PIN_FIELD(IdgenCounterCall, batch.last, 592);
PIN_FIELD(IdgenCounterCall, batch.increment, 600);
PIN_FIELD(IdgenCounterCall, last, 608);
PIN_FIELD(IdgenCounterCall, problem, 616);
PIN_FIELD(IdgenFinding, problem, 40);
PIN_FIELD(IdgenFinding, fix, 240);
PIN_SIZE(IdgenFindings, 4 + 4 * 360);

PIN(IDGEN_COUNTER_JOIN == 0 && IDGEN_COUNTER_ALLOCATE == 1 && IDGEN_COUNTER_ADVANCE == 2 &&
	IDGEN_COUNTER_VERIFY == 3);

/* A session of 0.1.0 looks a status up in a table of these, so there can be no other. */
PIN(IDGEN_FLEET_OK == 0 && IDGEN_FLEET_BAD_SETTING == 1 && IDGEN_FLEET_NOT_BUILT == 2 &&
	IDGEN_FLEET_UNREACHABLE == 3 && IDGEN_FLEET_BAD_RECORD == 4 && IDGEN_FLEET_FOUNDING == 5 &&
	IDGEN_FLEET_RECOVERING == 6 && IDGEN_FLEET_LAYOUT_DIFFERS == 7 && IDGEN_FLEET_POOL_FULL == 8 &&
	IDGEN_FLEET_NODE_HELD == 9 && IDGEN_FLEET_COUNTER_LOST == 10 &&
	IDGEN_FLEET_COUNTER_DIFFERS == 11 && IDGEN_FLEET_RANGE_ENDED == 12 &&
	IDGEN_FLEET_STATUSES == 13);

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
		shmem = idgen_block_attach("idgen coordinator", sizeof(IdgenFleetShmem), init_shmem);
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

/* Processes of 0.1.0 compute the same. */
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
