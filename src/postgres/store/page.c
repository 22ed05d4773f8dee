/*
 * page.c
 *		The one page of a sequence.
 *
 * We write it as setval does, under the buffer's lock and with the same WAL
 * record.  setval itself will not do.  It cannot compare first, so it would undo
 * a nextval or a restore that came after our read.  It also makes the limit the
 * caller's currval, and takes a transaction ID, whose commit waits for standbys.
 */
#include "postgres/store/store.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "access/xlogutils.h"
#include "commands/sequence.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/rel.h"

/* What the server puts in the special space of a sequence's page.  It is part of the disk format.
 */
#define SEQUENCE_MAGIC 0x1717

typedef struct OpenPage
{
	Relation relation;
	Buffer buffer;
	HeapTupleData row;
	Form_pg_sequence_data data;
} OpenPage;

static IdgenPage
describe(const OpenPage *open)
{
	const uint64 *lsn_at = (const uint64 *) &((PageHeader) BufferGetPage(open->buffer))->pd_lsn;

	return (IdgenPage){.value = open->data->last_value,
					   .is_called = open->data->is_called,
					   .ahead = open->data->log_cnt,
					   .file = idgen_relation_file_number(open->relation),
					   .lsn = BufferGetLSNAtomic(open->buffer),
					   .lsn_at = lsn_at,
					   .lsn_bytes = *lsn_at,
					   .buffer = open->buffer,
					   .buffer_tag = GetBufferDescriptor(open->buffer - 1)->tag};
}

/* Locks the page of an open relation, and finds its row.  A zeroed page passes the server's read.
 */
static void
lock_page(OpenPage *open, bool to_write)
{
	Page bytes;
	ItemId item;

	open->buffer = ReadBuffer(open->relation, 0);
	LockBuffer(open->buffer, to_write ? BUFFER_LOCK_EXCLUSIVE : BUFFER_LOCK_SHARE);
	bytes = BufferGetPage(open->buffer);
	item = PageGetItemId(bytes, FirstOffsetNumber);
	if (((PageHeader) bytes)->pd_special != BLCKSZ - MAXALIGN(sizeof(uint32)) ||
		*(uint32 *) PageGetSpecialPointer(bytes) != SEQUENCE_MAGIC ||
		PageGetMaxOffsetNumber(bytes) != FirstOffsetNumber || !ItemIdIsNormal(item) ||
		ItemIdGetLength(item) < MAXALIGN(SizeofHeapTupleHeader) + 2 * sizeof(int64) + 1 ||
		ItemIdGetOffset(item) + ItemIdGetLength(item) > ((PageHeader) bytes)->pd_special)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("the page of sequence \"%s\" is damaged",
					   RelationGetRelationName(open->relation)),
				errdetail("Without it, nothing tells which IDs have been issued."),
				errhint("Restore it from a backup, or drop the tag or the sequence and create it "
						"again with a start above every ID in use."));
	open->row.t_data = (HeapTupleHeader) PageGetItem(bytes, item);
	open->row.t_len = ItemIdGetLength(item);
	open->data = (Form_pg_sequence_data) GETSTRUCT(&open->row);
}

static bool
open_page(Oid sequence, bool to_write, OpenPage *open, IdgenPage *page)
{
	open->relation = try_relation_open(sequence, NoLock);
	if (open->relation == NULL)
		return false;
	if (open->relation->rd_rel->relkind != RELKIND_SEQUENCE || !RelationIsPermanent(open->relation))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a logged sequence", RelationGetRelationName(open->relation)),
				errhint("A crash would reset it. Use ALTER SEQUENCE ... SET LOGGED."));

	Assert(CheckRelationLockedByMe(open->relation, to_write ? RowExclusiveLock : AccessShareLock,
								   true));
	lock_page(open, to_write);
	*page = describe(open);
	return true;
}

static void
close_page(const OpenPage *open)
{
	UnlockReleaseBuffer(open->buffer);
	relation_close(open->relation, NoLock);
}

static void __attribute__((noreturn)) report_dropped(Oid sequence)
{
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("idgen's sequence with OID %u has been dropped", sequence),
			errhint("If the extension was created again, try again."));
}

bool
idgen_page_try_read(Oid sequence, IdgenPage *page)
{
	OpenPage open;

	if (!open_page(sequence, false, &open, page))
		return false;
	close_page(&open);
	return true;
}

IdgenPage
idgen_page_read(Oid sequence)
{
	IdgenPage page;

	if (!idgen_page_try_read(sequence, &page))
		report_dropped(sequence);
	return page;
}

bool
idgen_page_is_unchanged(const IdgenPage *page)
{
	/* Only with nothing logged in advance is every write a logged one, which moves the LSN. */
	if (page->lsn == 0 || page->ahead > 0 || idgen_page_may_differ(page))
		return false;

	/* A buffer gets its new tag before another page's bytes. */
	pg_read_barrier();
	return memcmp(&GetBufferDescriptor(page->buffer - 1)->tag, &page->buffer_tag,
				  sizeof(BufferTag)) == 0;
}

IdgenPage
idgen_page_glance(Oid sequence)
{
	IdgenPage page;

	LockRelationOid(sequence, AccessShareLock);
	page = idgen_page_read(sequence);
	UnlockRelationOid(sequence, AccessShareLock);
	return page;
}

/* Sets the value of a page that is locked for writing. */
static void
write_value(OpenPage *open, int64 value, bool is_called)
{
	Assert(!RecoveryInProgress() && !BufferIsLocal(open->buffer));
	START_CRIT_SECTION();
	open->data->last_value = value;
	open->data->is_called = is_called;
	open->data->log_cnt = 0;
	MarkBufferDirty(open->buffer);
	if (RelationNeedsWAL(open->relation))
	{
		xl_seq_rec record = {idgen_relation_file(open->relation)};
		XLogRecPtr end;

		XLogBeginInsert();
		XLogRegisterBuffer(0, open->buffer, REGBUF_WILL_INIT);
		XLogRegisterData((char *) &record, sizeof(record));
		XLogRegisterData((char *) open->row.t_data, open->row.t_len);
		end = XLogInsert(RM_SEQ_ID, XLOG_SEQ_LOG);
		PageSetLSN(BufferGetPage(open->buffer), end);
	}
	END_CRIT_SECTION();
}

bool
idgen_page_swap(Oid sequence, IdgenPage *page, int64 value)
{
	IdgenPage found;
	OpenPage open;
	bool unchanged;

	PreventCommandDuringRecovery("a reservation of IDs");
	if (!open_page(sequence, true, &open, &found))
		report_dropped(sequence);
	unchanged = found.value == page->value && found.is_called == page->is_called &&
				found.file == page->file && found.lsn == page->lsn;
	if (unchanged)
	{
		write_value(&open, value, true);
		*page = describe(&open);
	}
	close_page(&open);
	return unchanged;
}

void
idgen_page_touch(Oid sequence)
{
	OpenPage open;
	IdgenPage page;

	if (!open_page(sequence, true, &open, &page))
		report_dropped(sequence);
	write_value(&open, page.value, page.is_called);
	close_page(&open);
}

void
idgen_page_set(Oid sequence, int64 value)
{
	IdgenPage page;

	LockRelationOid(sequence, RowExclusiveLock);
	do
		page = idgen_page_read(sequence);
	while (!idgen_page_swap(sequence, &page, value));
	UnlockRelationOid(sequence, RowExclusiveLock);
}

bool
idgen_page_is_logged(Oid sequence)
{
	Relation relation = relation_open(sequence, NoLock);
	bool is_logged = RelationNeedsWAL(relation);

	relation_close(relation, NoLock);
	return is_logged;
}

void
idgen_page_raise_in_file(Relation sequence, Oid file, int64 increment, int64 max_value, int64 value)
{
	RelationData other = *sequence;
	OpenPage open;
	IdgenSequenceState state = {.increment = increment, .max_value = max_value};
	XLogRecPtr lsn;

	idgen_relation_file_number(&other) = file;
	open.relation = CreateFakeRelcacheEntry(idgen_relation_file(&other));
	lock_page(&open, true);
	state.value = open.data->last_value;
	if (state.value < value || (state.value == value && !open.data->is_called))
		write_value(&open, idgen_nextval_reach(&state, value), true);
	lsn = PageGetLSN(BufferGetPage(open.buffer));
	UnlockReleaseBuffer(open.buffer);
	FreeFakeRelcacheEntry(open.relation);
	XLogFlush(lsn);
}
