/*
 * identity.c
 *		What a lessee keeps in its server's data directory.
 *
 * A server that crashed should get its lease back at once, but a copy of it must not.  So the
 * file names the last holder together with its incarnation (core/incarnation.h).  The same
 * incarnation has the directory to itself, so that holder is dead.
 */
#include "coordinator/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "coordinator/record.h"

#define MEMORY_FILE "idgen.fleet"

#define MEMORY_FIELDS(memory)                                                                      \
	((const IdgenField[]){{"fleet", &(memory).fleet},                                              \
						  {"ttl", &(memory).ttl_ms},                                               \
						  {"node", &(memory).node},                                                \
						  {"health", &(memory).health_number},                                     \
						  {"place", &(memory).place},                                              \
						  {"incarnation", &(memory).incarnation},                                  \
						  {"holder", &(memory).holder},                                            \
						  {NULL, NULL}})

static void
read_memory(const char *directory, IdgenLeaseMemory *memory)
{
	char text[IDGEN_RECORD_TEXT_SIZE] = "";
	char path[PATH_MAX];
	FILE *file;

	(void) snprintf(path, sizeof(path), "%s/" MEMORY_FILE, directory);
	if ((file = fopen(path, "re")) != NULL)
	{
		if (fgets(text, sizeof(text), file) == NULL)
			text[0] = '\0';
		(void) fclose(file);
	}

	/* The file of an earlier release lacks the last fields. */
	if (strstr(text, " health=") == NULL)
		(void) snprintf(text + strlen(text), sizeof(text) - strlen(text),
						" health=0 place=0 incarnation=0 holder=0");
	if (!idgen_fields_parse(MEMORY_FIELDS(*memory), text))
		*memory = (IdgenLeaseMemory){0};
}

bool
idgen_identity_begin(void *directory, IdgenLessee *lessee, IdgenProblem *problem)
{
	IdgenLeaseMemory *memory = &lessee->memory;
	uint64_t random;

	read_memory(directory, memory);
	if (lessee->incarnation != 0 && memory->incarnation == lessee->incarnation)
		lessee->predecessor = memory->holder;
	if (!lessee->host->random(&random, sizeof(random)))
		return idgen_problem(problem, IDGEN_FLEET_BAD_SETTING, "Could not generate random values.");
	memory->incarnation = lessee->incarnation;
	memory->holder = (int64_t) (random >> 2) + 1;
	if (idgen_identity_save(directory, memory, problem))
		lessee->holder = memory->holder;
	return lessee->holder != 0;
}

/* The file only saves time or adds caution, so a torn one may count as absent. */
bool
idgen_identity_save(void *directory, const IdgenLeaseMemory *memory, IdgenProblem *problem)
{
	IdgenLeaseMemory saved = *memory;
	char text[IDGEN_RECORD_TEXT_SIZE];
	char path[PATH_MAX];
	ssize_t length;
	bool ok;
	int fd;

	idgen_fields_format(MEMORY_FIELDS(saved), text);
	length = (ssize_t) strlen(text);
	(void) snprintf(path, sizeof(path), "%s/" MEMORY_FILE, (const char *) directory);
	fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR | S_IRGRP);
	ok = fd >= 0 && write(fd, text, (size_t) length) == length && ftruncate(fd, length) == 0 &&
		 fsync(fd) == 0;
	if (!ok)
		idgen_problem(problem, IDGEN_FLEET_BAD_SETTING,
					  "Could not write file \"" MEMORY_FILE "\": %s.", strerror(errno));
	if (fd >= 0)
		close(fd);
	return ok;
}
