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
#include "storage/lock.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/guc.h"

#if PG_VERSION_NUM < 140000
#error "idgen needs PostgreSQL 14 or later"
#endif

#if PG_VERSION_NUM >= 150000
#include "access/xlogrecovery.h"
#else
#define GetWALInsertionTimeLine() ThisTimeLineID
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

/*
 * Before 17 a named segment needs its handle in the main shared memory.  That is all
 * we take of it: a library that is not preloaded gets only what the lock table leaves.
 */
#define IDGEN_BLOCK_NEEDS_HANDLE (PG_VERSION_NUM < 170000)

/* Call with AddinShmemInitLock held.  The size differs from earlier releases', as block.c needs. */
static inline dsm_handle *
idgen_named_handle(const char *name)
{
	bool found;
	dsm_handle *handle = ShmemInitStruct(name, 2 * sizeof(*handle), &found);

	if (!found)
		*handle = DSM_HANDLE_INVALID;
	return handle;
}

#if PG_VERSION_NUM >= 170000
#define idgen_lock_is_held(tag, mode) LockHeldByMe(tag, mode, false)
#else
#define idgen_lock_is_held(tag, mode) LockHeldByMe(tag, mode)
#endif

#if PG_VERSION_NUM >= 170000
#include "storage/dsm_registry.h"
#else
static inline void *
GetNamedDSMSegment(const char *name, size_t size, void (*init)(void *), bool *found)
{
	dsm_handle *handle;
	dsm_segment *segment;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	handle = idgen_named_handle(name);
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

#if PG_VERSION_NUM >= 190000
#define IDGEN_SUBSCRIPTIONS_COPY_SEQUENCES
#define IdgenCacheId SysCacheIdentifier
#else
#define IdgenCacheId int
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
 * WalSndCtl has one byte that tells whether the server, as opposed to this
 * process, has synchronous standbys in its settings.  It was a bool, and became
 * flags in a minor release.  The headers decide only its name: its meaning
 * depends on the release that runs, which is flags from the one given here.
 */
#ifdef SYNC_STANDBY_DEFINED
#define IDGEN_SYNC_STANDBYS_BYTE sync_standbys_status
#else
#define IDGEN_SYNC_STANDBYS_BYTE sync_standbys_defined
#endif
#define IDGEN_SYNC_FLAGS_SINCE                                                                     \
	(PG_VERSION_NUM >= 180000   ? 180000                                                           \
	 : PG_VERSION_NUM >= 170000 ? 170005                                                           \
	 : PG_VERSION_NUM >= 160000 ? 160009                                                           \
	 : PG_VERSION_NUM >= 150000 ? 150013                                                           \
								: 140018)

#if PG_VERSION_NUM >= 160000
#define idgen_relation_file(relation) ((relation)->rd_locator)
#define idgen_relation_file_number(relation) ((relation)->rd_locator.relNumber)
#define idgen_relation_has_new_file(relation) ((relation)->rd_firstRelfilelocatorSubid != 0)
#else
#define idgen_relation_file(relation) ((relation)->rd_node)
#define idgen_relation_file_number(relation) ((relation)->rd_node.relNode)
#define idgen_relation_has_new_file(relation) ((relation)->rd_firstRelfilenodeSubid != 0)
#endif

#if PG_VERSION_NUM >= 150000
#define idgen_foreign_key_columns(row, count, from, to)                                            \
	DeconstructFkConstraintRow(row, count, from, to, NULL, NULL, NULL, NULL, NULL)
#else
#define idgen_foreign_key_columns(row, count, from, to)                                            \
	DeconstructFkConstraintRow(row, count, from, to, NULL, NULL, NULL)
#endif

#if PG_VERSION_NUM >= 190000
#include "commands/sequence_xlog.h"
#endif

#if PG_VERSION_NUM >= 160000
#define idgen_tuplesort_next_datum(sort, value, null)                                              \
	tuplesort_getdatum(sort, true, false, value, null, NULL)
#else
#define idgen_tuplesort_next_datum(sort, value, null)                                              \
	tuplesort_getdatum(sort, true, value, null, NULL)
#endif

/* What a planner's hook takes after the query, and passes on. */
#if PG_VERSION_NUM >= 190000
#define IDGEN_PLANNER_PARAMETERS                                                                   \
	const char *source, int options, ParamListInfo parameters, ExplainState *explain
#define IDGEN_PLANNER_ARGUMENTS source, options, parameters, explain
#else
#define IDGEN_PLANNER_PARAMETERS const char *source, int options, ParamListInfo parameters
#define IDGEN_PLANNER_ARGUMENTS source, options, parameters
#endif

#if PG_VERSION_NUM < 170000
#define WaitEventExtensionNew(name) ((void) (name), PG_WAIT_EXTENSION)
#endif

#endif
