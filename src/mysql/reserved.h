/*
 * reserved.h
 *		The file idgen.reserved: how far this data directory has reserved each tag.
 */
#ifndef IDGEN_MYSQL_RESERVED_H
#define IDGEN_MYSQL_RESERVED_H

#include <stdint.h>

#include "mysql/error.h"

/* A key is a hash that names a tag.  The limit is IDGEN_NONE if nothing has been reserved here. */
extern bool idgen_reserved_get(uint64_t key, int64_t *limit, IdgenError *error);

/* Raises the limit, and returns once that would survive a power loss. */
extern bool idgen_reserved_raise(uint64_t key, int64_t limit, IdgenError *error);

#endif
