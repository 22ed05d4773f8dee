/*
 * blocks.h
 *		Shared memory that needs no preloading.
 */
#ifndef IDGEN_BLOCKS_H
#define IDGEN_BLOCKS_H

#include "postgres/compat.h"

/*
 * Both attach to a named block for the rest of the process.  A block must begin
 * with an LWLock.  The first caller in the server finds it zeroed with the lock
 * ready, and runs `init`, which may be NULL and must not fail.
 *
 * After a package upgrade, sessions of two releases share these blocks.  Those of
 * 0.1.0, which the first function serves, can never change.  Any other has a
 * format, which must rise with each change to its layout or meaning; a library
 * that finds another format there refuses to go on.
 */
extern void *idgen_block_attach(const char *name, size_t size, void (*init)(void *block));
extern void *idgen_block_attach_format(const char *name, int format, size_t size,
									   void (*init)(void *block));

/* For any other shared state that has a format. */
extern void idgen_block_check_format(const char *name, int found, int format);

/* Call while the library is preloaded. */
extern void idgen_blocks_preload(void);

#endif
