/*
 * identity.h
 *		What a lessee keeps in its server's data directory.
 */
#ifndef IDGEN_IDENTITY_H
#define IDGEN_IDENTITY_H

#include "coordinator/lease.h"

/*
 * Sets the lessee's holder, predecessor and memory.  The server must have the
 * directory to itself, and keep there a mark that covers all its snowflakes.
 * `directory` is its path, untyped so that both functions fit IdgenKeeperServer.
 */
extern bool idgen_identity_begin(void *directory, IdgenLessee *lessee, IdgenProblem *problem);

extern bool idgen_identity_save(void *directory, const IdgenLeaseMemory *memory,
								IdgenProblem *problem);

#endif
