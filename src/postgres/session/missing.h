/*
 * missing.h
 *		What can be done for a tag that a restore has left incomplete.
 */
#ifndef IDGEN_MISSING_H
#define IDGEN_MISSING_H

#include "postgres/compat.h"

/* False under the SQL objects of 0.1.0, which have neither idgen_resync() nor its helpers. */
extern bool idgen_can_resync(void);

/* The error for a tag whose sequence still waits for a restore's setval. */
extern void idgen_tag_report_unrestored(const char *name) __attribute__((noreturn));

#endif
