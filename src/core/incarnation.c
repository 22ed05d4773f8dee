/*
 * incarnation.c
 *		The file in a data directory that tells a restart from a copy.
 *
 * The invariant: the file names its own inode and time of birth, and each start
 * and each clean stop makes a new one.  Whatever copies its bytes, even back into
 * the same directory, puts them in a file that they do not describe.  Changing
 * its owner, or moving the directory within its file system, changes neither.
 *
 * A snapshot of the disk keeps both.  So the file of a running server also names
 * the machine's boot and the device, which a snapshot does not take along.
 */
#include "core/incarnation.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/platform.h"

/* The file is one line: this, the fields below in hexadecimal, and their sum. */
#define HEADER "idgen 1"
#define TEXT_SIZE 512

enum
{
	FIELD_INODE,
	FIELD_BIRTH,
	FIELD_IS_STOPPED,
	FIELD_BOOT,
	FIELD_DEVICE,
	FIELD_ID,
	FIELD_NODE_DRAW,
	FIELD_NOTES,
	FIELDS = FIELD_NOTES + IDGEN_INCARNATION_NOTES
};

/* Fills in the fields that describe an open file. */
static bool
describe(int file, uint64_t fields[FIELDS])
{
	struct stat status;

	if (fstat(file, &status) != 0)
		return false;
	fields[FIELD_INODE] = status.st_ino;
	fields[FIELD_BIRTH] = (uint64_t) idgen_file_birth_ns(file);
	fields[FIELD_BOOT] = idgen_boot_id();
	fields[FIELD_DEVICE] = status.st_dev;
	return true;
}

static size_t
format(const uint64_t fields[FIELDS], char text[TEXT_SIZE])
{
	int length = snprintf(text, TEXT_SIZE, HEADER);
	uint64_t sum = 0;

	for (int i = 0; i < FIELDS; i++)
	{
		length += snprintf(text + length, TEXT_SIZE - length, " %" PRIx64, fields[i]);
		sum += fields[i];
	}
	return (size_t) length + snprintf(text + length, TEXT_SIZE - length, " %" PRIx64 "\n", sum);
}

static bool
parse(char text[TEXT_SIZE], uint64_t fields[FIELDS])
{
	char *rest = text + strlen(HEADER);
	char expected[TEXT_SIZE];

	for (int i = 0; i < FIELDS; i++)
		fields[i] = strtoull(rest, &rest, 16);
	format(fields, expected);
	return strcmp(text, expected) == 0;
}

IdgenStart
idgen_incarnation_read(const char *directory, IdgenIncarnation *incarnation)
{
	char text[TEXT_SIZE] = "";
	char path[PATH_MAX];
	uint64_t stored[FIELDS];
	uint64_t found[FIELDS];
	bool is_whole;
	int file;

	*incarnation = (IdgenIncarnation){0};
	(void) snprintf(path, sizeof(path), "%s/" IDGEN_INCARNATION_FILE, directory);
	file = open(path, O_RDONLY | O_CLOEXEC);
	if (file < 0)
		return errno == ENOENT ? IDGEN_FIRST_START : IDGEN_COPIED;
	is_whole =
		read(file, text, sizeof(text) - 1) > 0 && parse(text, stored) && describe(file, found);
	close(file);
	if (!is_whole)
		return IDGEN_COPIED;

	incarnation->id = stored[FIELD_ID];
	incarnation->node_draw = stored[FIELD_NODE_DRAW];
	memcpy(incarnation->notes, stored + FIELD_NOTES, sizeof(incarnation->notes));
	if (stored[FIELD_INODE] != found[FIELD_INODE] || stored[FIELD_BIRTH] != found[FIELD_BIRTH])
		return IDGEN_COPIED;
	if (stored[FIELD_IS_STOPPED])
		return IDGEN_RESTARTED;
	if (found[FIELD_BOOT] == 0 || stored[FIELD_BOOT] != found[FIELD_BOOT])
		return IDGEN_REBOOTED;
	return stored[FIELD_DEVICE] == found[FIELD_DEVICE] ? IDGEN_RESTARTED : IDGEN_COPIED;
}

bool
idgen_incarnation_renew(IdgenIncarnation *incarnation, const IdgenHost *host,
						const IdgenLayout *layout, int32_t taken)
{
	uint64_t random[2];

	if (!host->random(random, sizeof(random)))
		return false;
	if (layout != NULL)
	{
		int32_t old =
			incarnation->id != 0 ? idgen_node_of_draw(layout, incarnation->node_draw) : taken;

		/* The next draw gives the next id, so two steps avoid both where the layout has three. */
		for (int step = 0; step < 2; step++)
		{
			int32_t node = idgen_node_of_draw(layout, random[1]);

			random[1] += node == old || (node == taken && layout->node_bits > 2);
		}
	}
	incarnation->id = random[0] >> 2 | 1;
	incarnation->node_draw = random[1];
	return true;
}

static bool
sync_directory(const char *directory)
{
	int file = open(directory, O_RDONLY | O_CLOEXEC);
	bool is_synced = file >= 0 && (fsync(file) == 0 || errno == EINVAL);

	if (file >= 0)
		close(file);
	return is_synced;
}

bool
idgen_incarnation_write(const char *directory, const IdgenIncarnation *incarnation,
						bool is_stopping)
{
	uint64_t fields[FIELDS] = {[FIELD_IS_STOPPED] = is_stopping,
							   [FIELD_ID] = incarnation->id,
							   [FIELD_NODE_DRAW] = incarnation->node_draw};
	char new_path[PATH_MAX];
	char path[PATH_MAX];
	char text[TEXT_SIZE];
	bool is_written;
	size_t length;
	int file;

	(void) snprintf(path, sizeof(path), "%s/" IDGEN_INCARNATION_FILE, directory);
	(void) snprintf(new_path, sizeof(new_path), "%s/" IDGEN_INCARNATION_FILE ".tmp", directory);
	(void) unlink(new_path);
	file = open(new_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR | S_IRGRP);
	if (file < 0)
		return false;
	memcpy(fields + FIELD_NOTES, incarnation->notes, sizeof(incarnation->notes));
	is_written = describe(file, fields);
	length = format(fields, text);
	errno = ENOSPC; /* what a short write means */
	is_written = is_written && write(file, text, length) == (ssize_t) length && fsync(file) == 0;
	close(file);
	return is_written && rename(new_path, path) == 0 && sync_directory(directory);
}

const char *
idgen_start_reason(IdgenStart start)
{
	return start == IDGEN_REBOOTED
			   ? "the server did not stop cleanly, and runs under another boot of the machine"
			   : "the data directory is a copy";
}
