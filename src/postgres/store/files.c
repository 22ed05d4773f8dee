/*
 * files.c
 *		The files in the data directory that hold the server's mark, and a clean stop's batches.
 */
#include "postgres/store/store.h"

#include <fcntl.h>
#include <unistd.h>

#include "port/pg_crc32c.h"
#include "storage/fd.h"

#include "core/markfile.h"

#define NEW_FILE IDGEN_MARKFILE_NAME ".tmp"

static void
fail(const char *action, const char *path)
{
	ereport(ERROR, errcode_for_file_access(), errmsg("could not %s file \"%s\": %m", action, path),
			errhint("No snowflake can be issued beyond the mark until the file can be replaced. "
					"Check the data directory's free space and permissions."));
}

static bool
lock_or_wait(void *context)
{
	return idgen_reservation_lock(InvalidOid, false);
}

static bool
lock_or_give_way(void *context)
{
	return idgen_reservation_lock(InvalidOid, true);
}

static void
store_unlock(void *context)
{
	idgen_reservation_unlock(InvalidOid);
}

static bool
store_read(void *context, IdgenStored *stored)
{
	char text[IDGEN_MARKFILE_SIZE] = "";
	int file = OpenTransientFile(IDGEN_MARKFILE_NAME, O_RDONLY | PG_BINARY);

	if (file < 0 && errno == ENOENT)
	{
		*stored = (IdgenStored){.limit = IDGEN_NONE};
		return true;
	}
	if (file < 0 || read(file, text, sizeof(text) - 1) < 0)
		fail("read", IDGEN_MARKFILE_NAME);
	CloseTransientFile(file);
	if (!idgen_markfile_parse(text, stored))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("the snowflake mark in file \"%s\" is damaged", IDGEN_MARKFILE_NAME),
				errhint("Make sure that the clock is right and past every snowflake issued, then "
						"remove the file from the data directory. Each database's own mark still "
						"holds."));
	return true;
}

static bool
store_write(void *context, IdgenStored *stored)
{
	char text[IDGEN_MARKFILE_SIZE];
	size_t length = idgen_markfile_format(stored, text);
	int file = OpenTransientFile(NEW_FILE, O_WRONLY | O_CREAT | O_TRUNC | PG_BINARY);

	if (file < 0)
		fail("create", NEW_FILE);
	errno = ENOSPC; /* what a short write means */
	if (write(file, text, length) != (ssize_t) length || CloseTransientFile(file) != 0)
		fail("write", NEW_FILE);
	stored->version = 0;
	return durable_rename(NEW_FILE, IDGEN_MARKFILE_NAME, ERROR) == 0;
}

/* The rename has synced the file and its directory. */
static bool
store_sync(void *context)
{
	return true;
}

IdgenStore
idgen_file_store(bool give_way)
{
	return (IdgenStore){.lock = give_way ? lock_or_give_way : lock_or_wait,
						.read = store_read,
						.write = store_write,
						.sync = store_sync,
						.unlock = store_unlock};
}

#define STOP_FILE "idgen.stop"
#define STOP_FORMAT 2

/* The records of format 1 begin as ours do, and end in a trail of another shape. */
#define FORMAT_1_RECORD_SIZE 352

/*
 * Losing the stop file costs only a gap, so a damaged one is passed over.  One that
 * was copied does no harm either: a copy's jump outdates its records.
 */
typedef struct StopHeader
{
	uint32 format;
	pg_crc32c check; /* of the records */
	uint64 timeline;
	uint64 unused[2];
} StopHeader;

static pg_crc32c
check_of(const void *records, size_t size)
{
	pg_crc32c check;

	INIT_CRC32C(check);
	COMP_CRC32C(check, records, size);
	FIN_CRC32C(check);
	return check;
}

void
idgen_stopfile_write(const StringInfoData *records)
{
	int file = OpenTransientFile(STOP_FILE, O_WRONLY | O_CREAT | O_TRUNC | PG_BINARY);
	StopHeader header = {STOP_FORMAT, check_of(records->data, records->len), idgen_timeline(), {0}};

	if (file < 0 || write(file, &header, sizeof(header)) != sizeof(header) ||
		write(file, records->data, records->len) != records->len || pg_fsync(file) != 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not write file \"%s\": %m", STOP_FILE),
				errdetail("Each counter will lose the IDs that it had in memory."));
	CloseTransientFile(file);
	fsync_fname(".", true);
}

void
idgen_stopfile_take(void (*restore)(const IdgenStopRecord *record))
{
	int file = OpenTransientFile(STOP_FILE, O_RDONLY | PG_BINARY);
	StopHeader header;
	char *records;
	ssize_t size;

	if (file < 0)
		return;
	size = lseek(file, 0, SEEK_END) - (off_t) sizeof(header);
	size = Max(size, 0);
	records = palloc_extended(size + 1, MCXT_ALLOC_HUGE);
	if (pread(file, &header, sizeof(header), 0) == sizeof(header) &&
		pread(file, records, size, sizeof(header)) == size && header.format <= STOP_FORMAT &&
		header.check == check_of(records, size) && header.timeline == idgen_timeline())
	{
		bool is_current = header.format == STOP_FORMAT;
		ssize_t each = is_current ? sizeof(IdgenStopRecord) : FORMAT_1_RECORD_SIZE;

		for (ssize_t at = 0; at + each <= size; at += each)
		{
			IdgenStopRecord record = {0};

			memcpy(&record, records + at,
				   is_current ? sizeof(record) : offsetof(IdgenStopRecord, trail));
			restore(&record);
		}
	}
	pfree(records);
	CloseTransientFile(file);
	(void) unlink(STOP_FILE);
}
