/*
 * filestore.h
 *		The file in the data directory that holds the whole server's mark.
 */
#ifndef IDGEN_FILESTORE_H
#define IDGEN_FILESTORE_H

#include "postgres/compat.h"

#include "core/store.h"

/* Its callbacks raise their errors.  With give_way, it fails rather than wait for its lock. */
extern IdgenStore idgen_file_store(bool give_way);

#endif
