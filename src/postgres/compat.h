/*
 * compat.h
 *		Every difference between the supported versions of PostgreSQL.
 */
#ifndef IDGEN_COMPAT_H
#define IDGEN_COMPAT_H

#include "postgres.h"

#include "fmgr.h"
#include "replication/walsender_private.h"
#include "storage/dsm.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/guc.h"

#if PG_VERSION_NUM < 140000
#error "idgen needs PostgreSQL 14 or later"
#endif

#if PG_VERSION_NUM < 150000
#define MarkGUCPrefixReserved(prefix) EmitWarningsOnPlaceholders(prefix)
#endif

#if PG_VERSION_NUM >= 160000
#include "utils/conffiles.h"
#include "varatt.h"
#define pg_proc_aclcheck(function, role, mode)                                                     \
	object_aclcheck(ProcedureRelationId, function, role, mode)
#else
#define guc_free(pointer) free(pointer)
#define guc_strdup(elevel, text) strdup(text)
#endif

#if PG_VERSION_NUM >= 170000
#include "storage/dsm_registry.h"
#else
/*
 * Only a handle is taken from the main shared memory: a library that is not
 * preloaded gets no more of it than the lock table has left over.
 */
static inline void *
GetNamedDSMSegment(const char *name, size_t size, void (*init)(void *), bool *found)
{
	dsm_handle *handle;
	dsm_segment *segment;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	handle = ShmemInitStruct(name, sizeof(*handle), found);
	if (!*found)
		*handle = DSM_HANDLE_INVALID;
	*found = *handle != DSM_HANDLE_INVALID;
	segment = *found ? dsm_attach(*handle) : dsm_create(size, 0);
	if (segment == NULL)
		elog(ERROR, "could not attach to shared memory \"%s\"", name);
	if (!*found)
	{
		init(dsm_segment_address(segment));
		dsm_pin_segment(segment);
		*handle = dsm_segment_handle(segment);
	}
	dsm_pin_mapping(segment);
	LWLockRelease(AddinShmemInitLock);
	return dsm_segment_address(segment);
}
#endif

#if PG_VERSION_NUM >= 180000
#define IDGEN_MODULE_MAGIC PG_MODULE_MAGIC_EXT(.name = "idgen", .version = IDGEN_VERSION)
#else
#define IDGEN_MODULE_MAGIC PG_MODULE_MAGIC
#endif

/* These took more arguments in 19.  Callers use the earlier forms. */
#if PG_VERSION_NUM >= 190000
#include "access/tableam.h"

static inline void
idgen_call_block_init(void *block, void *init)
{
	((void (*)(void *)) init)(block);
}

#define GetNamedDSMSegment(name, size, init, found)                                                \
	GetNamedDSMSegment(name, size, idgen_call_block_init, found, (void *) (init))
#define LWLockNewTrancheId() LWLockNewTrancheId("idgen")
#define LWLockRegisterTranche(tranche, name) ((void) 0)
#define table_beginscan(table, snapshot, count, keys)                                              \
	table_beginscan(table, snapshot, count, keys, SO_NONE)
#endif

/*
 * Does the server, as opposed to this process, have synchronous standbys in its
 * settings?  Call with SyncRepLock held.  The flags arrived in minor releases.
 */
static inline bool
idgen_sync_standbys_defined(void)
{
#ifdef SYNC_STANDBY_DEFINED
	if (WalSndCtl->sync_standbys_status & SYNC_STANDBY_INIT)
		return (WalSndCtl->sync_standbys_status & SYNC_STANDBY_DEFINED) != 0;
#else
	if (WalSndCtl->sync_standbys_defined)
		return true;
#endif
	return SyncRepStandbyNames != NULL && SyncRepStandbyNames[0] != '\0';
}

#endif
