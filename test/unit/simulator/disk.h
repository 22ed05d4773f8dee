/*
 * disk.h
 *		A store whose operations can be slow, fail or be abandoned, and that can lose power.
 */
#ifndef IDGEN_DISK_H
#define IDGEN_DISK_H

#include "core/store.h"
#include "simulator/scheduler.h"

/* One operation in this many; 0 for none. */
typedef struct DiskFaults
{
	int slow;
	int failed;
	int abandoned;
} DiskFaults;

typedef struct Disk
{
	const char *name;
	DiskFaults faults;
	bool has_versions;
	IdgenStored written;
	IdgenStored durable;
	int64_t writes;
	int64_t unconfirmed; /* writes that were made, although their writer never learnt so */
	const Process *holder;
} Disk;

extern Disk disk_new(const char *name, DiskFaults faults, bool has_versions);
extern IdgenStore disk_store(Disk *disk);

/* For writers other than the core.  These have no faults. */
extern void disk_lock(Disk *disk);
extern void disk_overwrite(Disk *disk, int64_t limit);

/* Frees the lock, if that process holds it. */
extern void disk_release(Disk *disk, const Process *process);

/* A write that was not synced may survive a crash, only to be lost with the power later. */
extern void disk_crash(Disk *disk, bool loses_power);

#endif
