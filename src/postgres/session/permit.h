/*
 * permit.h
 *		A privilege on a sequence that a session need not look up again.
 */
#ifndef IDGEN_PERMIT_H
#define IDGEN_PERMIT_H

#include "postgres/compat.h"

#include "utils/acl.h"

/* Zero it first. */
typedef struct IdgenPermit
{
	Oid sequence;
	Oid user;
	uint64 changes; /* to relations and roles, before the look-up */
} IdgenPermit;

/*
 * Has the current user any of these privileges?  The answer is always that of
 * pg_class_aclcheck.  Ask a permit about one mode only.
 */
extern bool idgen_permit_check(IdgenPermit *permit, Oid sequence, AclMode mode);

#endif
