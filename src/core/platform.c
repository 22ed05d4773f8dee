/*
 * platform.c
 *		What only some operating systems tell.  Each answer is 0 where this one does not.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#endif

#include "core/platform.h"

#ifdef __linux__

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* musl has statx only from 1.2.5.  This is the part of the kernel's interface that idgen reads. */
#ifndef STATX_BTIME
#define STATX_BTIME 0x800U

struct statx
{
	uint32_t stx_mask;
	uint32_t before[19];
	struct
	{
		int64_t tv_sec;
		uint32_t tv_nsec;
		int32_t reserved;
	} stx_btime;
	uint64_t after[20];
};

_Static_assert(sizeof(struct statx) == 256, "the kernel fills 256 bytes");

#define statx(...) syscall(SYS_statx, __VA_ARGS__)
#endif

static bool
read_line(const char *path, char *line, int size)
{
	FILE *file = fopen(path, "re");
	bool has_line = file != NULL && fgets(line, size, file) != NULL;

	if (file != NULL)
		(void) fclose(file);
	return has_line;
}

int64_t
idgen_file_birth_ns(int file)
{
	struct statx about;

	if (statx(file, "", AT_EMPTY_PATH, STATX_BTIME, &about) != 0 || !(about.stx_mask & STATX_BTIME))
		return 0;
	return about.stx_btime.tv_sec * 1000000000 + about.stx_btime.tv_nsec;
}

uint64_t
idgen_boot_id(void)
{
	char uuid[64];

	/* Its first and last groups of digits have 80 random bits. */
	if (!read_line("/proc/sys/kernel/random/boot_id", uuid, sizeof(uuid)) || !strchr(uuid, '-'))
		return 0;
	return strtoull(uuid, NULL, 16) << 32 ^ strtoull(strrchr(uuid, '-') + 1, NULL, 16);
}

int64_t
idgen_process_start_us(int pid)
{
	char path[32];
	char line[1024];
	const char *field;

	(void) snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	field = read_line(path, line, sizeof(line)) ? strrchr(line, ')') : NULL;

	/* The second field is the name in parentheses, and the 22nd the start in clock ticks. */
	for (int number = 2; number < 22 && field != NULL; number++)
		field = strchr(field + 1, ' ');
	return field == NULL ? 0 : strtoll(field, NULL, 10) * (1000000 / sysconf(_SC_CLK_TCK));
}

#else

int64_t
idgen_file_birth_ns(int file)
{
	return 0;
}

uint64_t
idgen_boot_id(void)
{
	return 0;
}

int64_t
idgen_process_start_us(int pid)
{
	return 0;
}

#endif
