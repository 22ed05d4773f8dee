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
 */
extern bool idgen_identity_begin(IdgenLessee *lessee, const char *directory, IdgenProblem *problem);

extern bool idgen_identity_save(const IdgenLeaseMemory *memory, const char *directory,
								IdgenProblem *problem);

#endif
