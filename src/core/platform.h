/*
 * platform.h
 *		What only some operating systems tell.  Each answer is 0 where this one does not.
 */
#ifndef IDGEN_PLATFORM_H
#define IDGEN_PLATFORM_H

#include <stdint.h>

/* When an open file was created, in nanoseconds of Unix time.  No tool can copy or set that. */
extern int64_t idgen_file_birth_ns(int file);

/* A number that tells this boot of the machine from every other. */
extern uint64_t idgen_boot_id(void);

/* When a process started, on the clock of idgen_system_monotonic_us. */
extern int64_t idgen_process_start_us(int pid);

#endif
