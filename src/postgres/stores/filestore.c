/*
 * filestore.c
 *		The file in the data directory that holds the whole server's mark.
 */
#include "postgres/stores/filestore.h"

#include <fcntl.h>
#include <unistd.h>

#include "storage/fd.h"

#include "core/markfile.h"
#include "postgres/stores/locks.h"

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
