/*
 * disk.c
 *		Preloaded into a server, to watch its disk, to fill it or to stall it.
 *
 * DISK_TRACE names a file that gets a record of each write to WAL or the mark
 * file, each sync and rename, and each message to a client: a line with the
 * call, its path, offset and length, and then that many bytes.  Syncs are
 * slowed, so that an ID that does not wait for one gets out first.
 *
 * DISK_FULL names a symbolic link.  While it exists, a write to a path that
 * contains the link's text fails for lack of space.  DISK_STALL is alike: a
 * sync of such a path is recorded as a stall, and waits until the link is gone.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define SYNC_DELAY_US 15000

typedef struct Path
{
	char text[PATH_MAX];
} Path;

static Path
target_of(const char *link)
{
	Path path = {""};

	if (link == NULL || readlink(link, path.text, sizeof(path.text) - 1) < 0)
		path.text[0] = '\0';
	return path;
}

static Path
path_of(int file)
{
	char link[64];

	(void) snprintf(link, sizeof(link), "/proc/self/fd/%d", file);
	return target_of(link);
}

/* In one system call, so that the records of several processes do not mix. */
static void
record(const char *call, const char *path, off_t offset, const void *bytes, size_t length)
{
	const char *trace = getenv("DISK_TRACE");
	char line[PATH_MAX + 100];
	struct iovec parts[] = {{line, 0}, {(void *) bytes, length}};
	int file;

	if (trace == NULL)
		return;
	parts[0].iov_len = (size_t) snprintf(line, sizeof(line), "%s\t%s\t%lld\t%zu\n", call, path,
										 (long long) offset, length);
	file = open(trace, O_WRONLY | O_APPEND | O_CREAT, 0600);
	if (file < 0 || writev(file, parts, 2) < 0)
		_exit(2);
	close(file);
}

static bool
is_named_by(const char *variable, const Path *path)
{
	Path part = target_of(getenv(variable));

	return part.text[0] != '\0' && strstr(path->text, part.text) != NULL;
}

static ssize_t
write_with(long call, int file, const void *bytes, size_t length, off_t offset)
{
	Path path = path_of(file);
	ssize_t written;

	if (is_named_by("DISK_FULL", &path))
	{
		errno = ENOSPC;
		return -1;
	}
	written = syscall(call, file, bytes, length, offset);
	if (written > 0 && (strstr(path.text, "/pg_wal/0") || strstr(path.text, "/idgen.mark")))
		record("write", path.text, offset, bytes, (size_t) written);
	return written;
}

static int
sync_with(long call, int file)
{
	Path path = path_of(file);

	usleep(SYNC_DELAY_US);
	while (is_named_by("DISK_STALL", &path))
	{
		record("stall", path.text, 0, NULL, 0);
		usleep(SYNC_DELAY_US);
	}
	if (syscall(call, file) != 0)
		return -1;
	record("sync", path.text, 0, NULL, 0);
	return 0;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved names */
ssize_t
write(int file, const void *bytes, size_t length)
{
	return write_with(SYS_write, file, bytes, length, 0);
}

ssize_t
pwrite(int file, const void *bytes, size_t length, off_t offset)
{
	return write_with(SYS_pwrite64, file, bytes, length, offset);
}

int
fsync(int file)
{
	return sync_with(SYS_fsync, file);
}

int
fdatasync(int file)
{
	return sync_with(SYS_fdatasync, file);
}

int
rename(const char *from, const char *to)
{
	if (renameat(AT_FDCWD, from, AT_FDCWD, to) != 0)
		return -1;
	record("rename", to, 0, NULL, 0);
	return 0;
}

/* Recorded before it is sent, as syncs are after they end: a doubt counts against the server. */
ssize_t
send(int socket, const void *bytes, size_t length, int flags)
{
	record("send", "", 0, bytes, length);
	return sendto(socket, bytes, length, flags, NULL, 0);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
