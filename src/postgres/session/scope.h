/*
 * scope.h
 *		How long a session may rely on what it has locked and checked.
 *
 * A scope is at most one statement of one user.  It also ends with a
 * transaction, a failed subtransaction or any change to a relation.  Locks,
 * privileges and stored limits are checked once in each, not for every ID.
 */
#ifndef IDGEN_SCOPE_H
#define IDGEN_SCOPE_H

#include "postgres/compat.h"

#include "access/xact.h"
#include "miscadmin.h"

typedef struct IdgenScope
{
	uint64 number; /* never 0 */
	TimestampTz statement;
	Oid user;
} IdgenScope;

extern IdgenScope idgen_current_scope;

/*
 * Rises whenever a relation may have been created, altered or dropped.  What was
 * looked up after idgen_scope() holds, under a lock, while this stays the same.
 */
extern uint64 idgen_relation_changes;

/* Returns the number of the current scope. */
extern uint64 idgen_scope(void);

extern void idgen_scope_end(void);

/* For fast paths, which go the long way after a "no". */
static inline bool
idgen_scope_lasts(uint64 number)
{
	return number == idgen_current_scope.number &&
		   idgen_current_scope.statement == GetCurrentStatementStartTimestamp();
}

/* The same where a counter's privileges were checked. */
static inline bool
idgen_scope_allows_draws(uint64 number)
{
	return idgen_scope_lasts(number) && idgen_current_scope.user == GetUserId() && !XactReadOnly;
}

#endif
