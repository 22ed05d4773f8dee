/*
 * identity.c
 *		What a lessee keeps in its server's data directory.
 *
 * A server that crashed should get its lease back at once, but a copy of it must
 * not.  So a holder is named after what no copy shares: the running kernel, and
 * the inode and change time of a file that each start rewrites.  Whoever finds
 * that very file has the directory to itself, so its writer is dead.
 */
#include "coordinator/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "coordinator/record.h"
#include "core/platform.h"

#define HOLDER_FILE "idgen.holder"
#define MEMORY_FILE "idgen.fleet"

#define MEMORY_FIELDS(memory)                                                                      \
	((const IdgenField[]){{"fleet", &(memory).fleet},                                              \
						  {"ttl", &(memory).ttl_ms},                                               \
						  {"node", &(memory).node},                                                \
						  {"health", &(memory).health_number},                                     \
						  {"place", &(memory).place},                                              \
						  {NULL, NULL}})

static bool
read_file(const char *directory, const char *name, char text[IDGEN_RECORD_TEXT_SIZE],
		  struct stat *status)
{
	char path[PATH_MAX];
	ssize_t length;
	bool ok;
	int fd;

	(void) snprintf(path, sizeof(path), "%s/%s", directory, name);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	length = read(fd, text, IDGEN_RECORD_TEXT_SIZE - 1);
	ok = length > 0 && fstat(fd, status) == 0;
	text[ok ? length : 0] = '\0';
	close(fd);
	return ok;
}

/* Both files only save time or add caution, so a torn one may count as absent. */
static bool
write_file(const char *directory, const char *name, const IdgenField *fields, IdgenProblem *problem)
{
	char text[IDGEN_RECORD_TEXT_SIZE];
	char path[PATH_MAX];
	ssize_t length;
	bool ok;
	int fd;

	idgen_fields_format(fields, text);
	length = (ssize_t) strlen(text);
	(void) snprintf(path, sizeof(path), "%s/%s", directory, name);
	fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR | S_IRGRP);
	ok = fd >= 0 && write(fd, text, (size_t) length) == length && ftruncate(fd, length) == 0 &&
		 fsync(fd) == 0;
	if (!ok)
		idgen_problem(problem, IDGEN_FLEET_BAD_SETTING, "Could not write file \"%s\": %s.", name,
					  strerror(errno));
	if (fd >= 0)
		close(fd);
	return ok;
}

/* Returns 0 where there is no such file, or the system does not tell its boots apart. */
static int64_t
name_holder(const char *directory)
{
	uint64_t boot = idgen_boot_id();
	char text[IDGEN_RECORD_TEXT_SIZE];
	uint64_t hash = IDGEN_HASH_SEED;
	struct stat status;

	if (boot == 0 || !read_file(directory, HOLDER_FILE, text, &status))
		return 0;
	hash = idgen_hash(hash, &boot, sizeof(boot));
	hash = idgen_hash(hash, text, strlen(text));
	hash = idgen_hash(hash, &status.st_dev, sizeof(status.st_dev));
	hash = idgen_hash(hash, &status.st_ino, sizeof(status.st_ino));
	hash = idgen_hash(hash, &status.st_ctime, sizeof(status.st_ctime));
	return (int64_t) (hash >> 2) + 1;
}

bool
idgen_identity_begin(void *directory, IdgenLessee *lessee, IdgenProblem *problem)
{
	char text[IDGEN_RECORD_TEXT_SIZE] = "";
	struct stat status;
	int64_t run;

	/* The file of an earlier release lacks the last fields. */
	if (read_file(directory, MEMORY_FILE, text, &status) && strstr(text, " health=") == NULL)
		(void) snprintf(text + strlen(text), sizeof(text) - strlen(text), " health=0 place=0");
	if (!idgen_fields_parse(MEMORY_FIELDS(lessee->memory), text))
		lessee->memory = (IdgenLeaseMemory){0};

	lessee->predecessor = name_holder(directory);
	if (!lessee->host->random(&run, sizeof(run)))
		return idgen_problem(problem, IDGEN_FLEET_BAD_SETTING, "Could not generate random values.");
	run = (int64_t) ((uint64_t) run >> 2) + 1;
	if (!write_file(directory, HOLDER_FILE, (const IdgenField[]){{"run", &run}, {NULL, NULL}},
					problem))
		return false;
	lessee->holder = name_holder(directory);
	if (lessee->holder == 0)
		lessee->holder = run;
	return true;
}

bool
idgen_identity_save(void *directory, const IdgenLeaseMemory *memory, IdgenProblem *problem)
{
	IdgenLeaseMemory saved = *memory;

	return write_file(directory, MEMORY_FILE, MEMORY_FIELDS(saved), problem);
}
