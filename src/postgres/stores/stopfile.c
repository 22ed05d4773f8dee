/*
 * stopfile.c
 *		The file in which a clean stop leaves each counter's unissued IDs.
 *
 * Losing the file costs only a gap, so one that is damaged or foreign is passed
 * over.  It names its own inode and time of birth, which no copy has.
 */
#include "postgres/stores/stopfile.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "port/pg_crc32c.h"
#include "storage/fd.h"

#include "postgres/failover/timeline.h"

#define FILE_NAME "idgen.stop"
#define FORMAT 1

typedef struct Header
{
	uint32 format;
	pg_crc32c check; /* of the records */
	uint64 timeline;
	uint64 inode;
	uint64 born_ns;
} Header;

static Header
header_for(int file, const void *records, size_t size)
{
	Header header = {.format = FORMAT, .timeline = idgen_timeline()};
	struct statx about = {0};

	(void) statx(file, "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &about);
	header.inode = about.stx_ino;
	header.born_ns = (uint64) about.stx_btime.tv_sec * 1000000000 + about.stx_btime.tv_nsec;
	INIT_CRC32C(header.check);
	COMP_CRC32C(header.check, records, size);
	FIN_CRC32C(header.check);
	return header;
}

void
idgen_stopfile_write(const StringInfoData *records)
{
	int file = OpenTransientFile(FILE_NAME, O_WRONLY | O_CREAT | O_TRUNC | PG_BINARY);
	Header header = file < 0 ? (Header){0} : header_for(file, records->data, records->len);

	if (file < 0 || write(file, &header, sizeof(header)) != sizeof(header) ||
		write(file, records->data, records->len) != records->len || pg_fsync(file) != 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not write file \"%s\": %m", FILE_NAME),
				errdetail("Each counter will skip the IDs that it had in memory."));
	CloseTransientFile(file);
	fsync_fname(".", true);
}

void
idgen_stopfile_take(void (*restore)(const IdgenStopRecord *record))
{
	int file = OpenTransientFile(FILE_NAME, O_RDONLY | PG_BINARY);
	IdgenStopRecord *records;
	Header expected;
	Header found;
	ssize_t size;

	if (file < 0)
		return;
	size = lseek(file, 0, SEEK_END) - (off_t) sizeof(found);
	size = Max(size, 0);
	records = palloc_extended(size + 1, MCXT_ALLOC_HUGE);
	if (pread(file, &found, sizeof(found), 0) == sizeof(found) &&
		pread(file, records, size, sizeof(found)) == size)
	{
		expected = header_for(file, records, size);
		if (memcmp(&found, &expected, sizeof(found)) == 0)
			for (size_t i = 0; i < size / sizeof(*records); i++)
				restore(&records[i]);
	}
	pfree(records);
	CloseTransientFile(file);
	(void) unlink(FILE_NAME);
}
