/*
 * blocks.h
 *		Shared memory that needs no preloading.
 */
#ifndef IDGEN_BLOCKS_H
#define IDGEN_BLOCKS_H

#include "postgres/compat.h"

/*
 * Attaches to a named block for the rest of the process; call it once for each.
 * A block must begin with an LWLock.  The first caller in the server finds it
 * zeroed with the lock ready, and runs `init`, which may be NULL and must not fail.
 */
extern void *idgen_block_attach(const char *name, size_t size, void (*init)(void *block));

#endif
