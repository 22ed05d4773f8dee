/*
 * reserved.c
 *		The file idgen.reserved: how far this data directory has reserved each tag.
 *
 * A tag's row can go back while the data directory lives on: a dump is loaded, CLONE
 * replaces the tables, or the server's recovery drops a commit.  None of those touches
 * this file.  The invariant: no ID of a tag that is not shared is issued before this
 * file, synced, holds a limit that covers it.
 *
 * The file is an array of records, each rewritten in place.  A record never crosses
 * a sector, so a power loss leaves the old one or the new.
 */
#include "mysql/reserved.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/store.h"

#define FILE_NAME "idgen.reserved"

typedef struct Record
{
	uint64_t key;
	int64_t limit;
} Record;

_Static_assert(512 % sizeof(Record) == 0, "a record could cross a sector");

typedef struct Entry
{
	Record record;
	off_t offset;
} Entry;

/* Guards the rest.  The file stays open once it has been read. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int file = -1;
static off_t file_end;
static void *entries; /* a tree for tsearch */

static int
compare_keys(const void *one, const void *other)
{
	uint64_t keys[] = {((const Record *) one)->key, ((const Record *) other)->key};

	return (keys[0] > keys[1]) - (keys[0] < keys[1]);
}

static bool
fail(const char *verb, IdgenError *error)
{
	return idgen_fail(error, IDGEN_ER_FAILED,
					  "could not %s " FILE_NAME " in the data directory: %s", verb,
					  strerror(errno));
}

static Entry *
find_entry(uint64_t key)
{
	Entry **found = tfind(&(Record){.key = key}, &entries, compare_keys);

	return found == NULL ? NULL : *found;
}

/* Raises the record's entry, or makes one for the place at the file's end.  NULL without memory. */
static Entry *
enter(Record record)
{
	Entry *entry = find_entry(record.key);

	if (entry != NULL)
	{
		entry->record.limit = idgen_max(entry->record.limit, record.limit);
		return entry;
	}
	entry = malloc(sizeof(Entry));
	if (entry == NULL)
		return NULL;
	*entry = (Entry){record, file_end};
	if (tsearch(entry, &entries, compare_keys) != NULL)
		return entry;
	free(entry);
	return NULL;
}

/* A last record that is cut short was being added at a power loss, so no ID depends on it. */
static bool
read_records(int opened)
{
	Record record;
	ssize_t length;

	for (file_end = 0; (length = read(opened, &record, sizeof(record))) == sizeof(record);
		 file_end += (off_t) sizeof(record))
		if (enter(record) == NULL)
			return false;
	return length >= 0;
}

/* With the mutex. */
static bool
load(IdgenError *error)
{
	int directory;
	int opened;

	if (file >= 0)
		return true;
	opened = open(FILE_NAME, O_RDWR | O_CREAT | O_CLOEXEC, 0640);
	if (opened < 0)
		return fail("open", error);
	directory = open(".", O_RDONLY | O_CLOEXEC);
	if (directory >= 0 && (fsync(directory) == 0 || errno == EINVAL) && read_records(opened))
		file = opened;
	else
	{
		fail("read", error);
		close(opened);
	}
	if (directory >= 0)
		close(directory);
	return file >= 0;
}

bool
idgen_reserved_get(uint64_t key, int64_t *limit, IdgenError *error)
{
	const Entry *entry;
	bool is_loaded;

	pthread_mutex_lock(&mutex);
	is_loaded = load(error);
	entry = find_entry(key);
	*limit = entry != NULL ? entry->record.limit : IDGEN_NONE;
	pthread_mutex_unlock(&mutex);
	return is_loaded;
}

/* With the mutex. */
static bool
write_record(Record record, IdgenError *error)
{
	const Entry *entry = enter(record);

	if (entry == NULL)
		return idgen_fail_memory(error);
	if (entry->offset == file_end)
		file_end += (off_t) sizeof(record);
	errno = ENOSPC; /* a short write sets none */
	return pwrite(file, &entry->record, sizeof(record), entry->offset) == sizeof(record) ||
		   fail("write", error);
}

bool
idgen_reserved_raise(uint64_t key, int64_t limit, IdgenError *error)
{
	bool is_written;

	pthread_mutex_lock(&mutex);
	is_written = load(error) && write_record((Record){key, limit}, error);
	pthread_mutex_unlock(&mutex);
	return is_written && (fdatasync(file) == 0 || fail("sync", error));
}
