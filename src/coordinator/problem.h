/*
 * problem.h
 *		Why a server has no lease, or got no batch.  Each server turns these into its own errors.
 */
#ifndef IDGEN_PROBLEM_H
#define IDGEN_PROBLEM_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

#define IDGEN_DETAIL_SIZE 511

typedef enum IdgenFleetStatus
{
	IDGEN_FLEET_OK,
	IDGEN_FLEET_BAD_SETTING,
	IDGEN_FLEET_NOT_BUILT,
	IDGEN_FLEET_UNREACHABLE, /* or it refused; a write may or may not have been made */
	IDGEN_FLEET_BAD_RECORD,

	IDGEN_FLEET_FOUNDING,   /* passes within IDGEN_FOUNDING_MS: callers should wait */
	IDGEN_FLEET_RECOVERING, /* passes within a lease's length */
	IDGEN_FLEET_LAYOUT_DIFFERS,
	IDGEN_FLEET_POOL_FULL,
	IDGEN_FLEET_NODE_HELD,

	IDGEN_FLEET_COUNTER_LOST,
	IDGEN_FLEET_COUNTER_DIFFERS,
	IDGEN_FLEET_RANGE_ENDED,

	IDGEN_FLEET_STATUSES
} IdgenFleetStatus;

typedef struct IdgenProblem
{
	IdgenFleetStatus status;
	char detail[IDGEN_DETAIL_SIZE]; /* whole sentences, and never a password */

	/*
	 * With IDGEN_FLEET_BAD_SETTING: it is the coordinator that refuses, as for a wrong
	 * password.  0.1.0 has a longer detail, whose last byte is this one and is never set.
	 */
	bool is_refusal;
} IdgenProblem;

/* What went wrong, in lower case, and what to do about it, as a sentence. */
extern const char *idgen_fleet_message(IdgenFleetStatus status);
extern const char *idgen_fleet_hint(IdgenFleetStatus status);

/* Returns false, for the caller to return in turn. */
__attribute__((format(__printf__, 3, 4))) static inline bool
idgen_problem(IdgenProblem *problem, IdgenFleetStatus status, const char *format, ...)
{
	va_list arguments;

	problem->status = status;
	problem->is_refusal = false;
	va_start(arguments, format);
	(void) vsnprintf(problem->detail, sizeof(problem->detail), format, arguments);
	va_end(arguments);
	return false;
}

/* Marks a problem, if it `lasts`, as a refusal that another try will not mend.  Returns false. */
static inline bool
idgen_problem_lasts(IdgenProblem *problem, bool lasts)
{
	if (lasts)
	{
		problem->status = IDGEN_FLEET_BAD_SETTING;
		problem->is_refusal = true;
	}
	return false;
}

#endif
