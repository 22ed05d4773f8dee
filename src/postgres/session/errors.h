/*
 * errors.h
 *		The SQL error for each status of the core.
 */
#ifndef IDGEN_ERRORS_H
#define IDGEN_ERRORS_H

#include "postgres/compat.h"

#include "core/status.h"

/* Raises the error for a status other than IDGEN_OK.  `tag` is NULL unless one is concerned. */
extern void idgen_check_status(IdgenStatus status, const char *tag);

#endif
