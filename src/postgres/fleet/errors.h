/*
 * errors.h
 *		A coordinator's problem as a PostgreSQL error, or as text.
 */
#ifndef IDGEN_FLEET_ERRORS_H
#define IDGEN_FLEET_ERRORS_H

#include "postgres/base/compat.h"

#include "coordinator/problem.h"

/* The message and the detail, in the database's encoding. */
extern char *idgen_fleet_describe(const IdgenProblem *problem);

/* Raises an error whose message begins with `task`. */
extern void idgen_fleet_report(const IdgenProblem *problem, const char *task);

#endif
