/*
 * version.h
 *		Whether this library can serve the SQL objects that are installed in this database.
 */
#ifndef IDGEN_VERSION_H
#define IDGEN_VERSION_H

#include "postgres/compat.h"

/* Fails unless it can.  Returns the schema in which the extension was created. */
extern Oid idgen_version_check(void);

#endif
