/*
 * problem.h
 *		Why a server has no lease, or got no batch.  Each server turns these into its own errors.
 */
#ifndef IDGEN_PROBLEM_H
#define IDGEN_PROBLEM_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

#define IDGEN_DETAIL_SIZE 512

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

	IDGEN_FLEET_GATHERING,    /* passes within IDGEN_NEWS_MS: callers should wait */
	IDGEN_FLEET_NEEDS_ROOM,   /* see IdgenCounterCall.room */
	IDGEN_FLEET_COUNTER_LOST, /* and it is too narrow to jump */
	IDGEN_FLEET_COUNTER_DIFFERS,
	IDGEN_FLEET_RANGE_ENDED
} IdgenFleetStatus;

typedef struct IdgenProblem
{
	IdgenFleetStatus status;
	char detail[IDGEN_DETAIL_SIZE]; /* whole sentences, and never a password */
	bool is_refusal; /* a bad setting that the coordinator refuses, such as a wrong password */
} IdgenProblem;

/* What went wrong, in lower case, and what to do about it, as a sentence. */
extern const char *idgen_fleet_message(IdgenFleetStatus status);
extern const char *idgen_fleet_hint(IdgenFleetStatus status);

/* Is it worth a caller's while to wait, and to ask again? */
static inline bool
idgen_problem_may_pass(const IdgenProblem *problem)
{
	return problem->status == IDGEN_FLEET_UNREACHABLE || problem->status == IDGEN_FLEET_FOUNDING ||
		   problem->status == IDGEN_FLEET_GATHERING;
}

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
