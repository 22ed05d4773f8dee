/*
 * disk.c
 *		A store whose operations can be slow, fail or be abandoned, and that can lose power.
 */
#include "simulator/disk.h"

/* Lets time pass, and decides whether the operation goes on. */
static bool
survives(Disk *disk)
{
	if (!world.healed && one_in(disk->faults.slow))
	{
		counts[COUNT_SLOW_OPERATIONS]++;
		pause_about(one_in(8) ? 5 * SECOND : 3 * world.tempo_us);
	}
	idgen_simulation_yield();
	if (world.healed)
		return true;
	if (one_in(disk->faults.abandoned))
	{
		TRACE("%s: abandoned", disk->name);
		counts[COUNT_ABANDONED_OPERATIONS]++;
		disk_release(disk, this_process());
		_longjmp(*error_handler(), 1);
	}
	if (!one_in(disk->faults.failed))
		return true;
	TRACE("%s: failed", disk->name);
	counts[COUNT_FAILED_OPERATIONS]++;
	return false;
}

void
disk_lock(Disk *disk)
{
	if (disk->holder == this_process())
		violation("the lock of %s is taken twice", disk->name);
	while (disk->holder != NULL)
		await(disk, 100 * SECOND);
	disk->holder = this_process();
}

void
disk_release(Disk *disk, const Process *process)
{
	if (disk->holder != process)
		return;
	disk->holder = NULL;
	announce(disk);
}

static bool
store_lock(void *context)
{
	if (!survives(context))
		return false;
	disk_lock(context);
	return true;
}

static bool
store_read(void *context, IdgenStored *stored)
{
	*stored = ((Disk *) context)->written;
	return survives(context);
}

static bool
store_write(void *context, IdgenStored *stored)
{
	Disk *disk = context;

	if (!survives(disk))
		return false;
	TRACE("%s: wrote %" PRId64, disk->name, stored->limit);
	stored->version = disk->has_versions ? ++disk->writes : 0;
	disk->written = *stored;
	disk->unconfirmed++;
	if (!survives(disk))
		return false;
	disk->unconfirmed--;
	return true;
}

static bool
store_sync(void *context)
{
	Disk *disk = context;

	sleep_us(any_scale(idgen_min(world.tempo_us, 20 * MS)));
	if (!survives(disk))
		return false;
	TRACE("%s: synced", disk->name);
	disk->durable = disk->written;
	return survives(disk);
}

static void
store_unlock(void *context)
{
	disk_release(context, this_process());
}

Disk
disk_new(const char *name, DiskFaults faults, bool has_versions)
{
	return (Disk){name, faults, has_versions, .written.limit = IDGEN_NONE,
				  .durable.limit = IDGEN_NONE};
}

IdgenStore
disk_store(Disk *disk)
{
	return (IdgenStore){disk,       store_lock,   store_read,      store_write,
						store_sync, store_unlock, .allocate = NULL};
}

void
disk_overwrite(Disk *disk, int64_t limit)
{
	TRACE("%s: overwritten with %" PRId64, disk->name, limit);
	disk->written.limit = limit;
	disk->written.version = ++disk->writes;
	disk->durable = disk->written;
}

void
disk_crash(Disk *disk, bool loses_power)
{
	if (one_in(2))
		disk->written = disk->durable;
	if (loses_power)
		disk->durable = disk->written;
	disk->holder = NULL;
	disk->unconfirmed = 0;
}
