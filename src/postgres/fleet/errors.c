/*
 * errors.c
 *		A coordinator's problem as a PostgreSQL error, or as text.
 */
#include "postgres/fleet/errors.h"

#include "mb/pg_wchar.h"

static int
sqlstate_of(const IdgenProblem *problem)
{
	switch (problem->status)
	{
		case IDGEN_FLEET_BAD_SETTING:
			return problem->is_refusal ? ERRCODE_SYSTEM_ERROR : ERRCODE_INVALID_PARAMETER_VALUE;
		case IDGEN_FLEET_COUNTER_DIFFERS:
			return ERRCODE_INVALID_PARAMETER_VALUE;
		case IDGEN_FLEET_NOT_BUILT:
			return ERRCODE_FEATURE_NOT_SUPPORTED;
		case IDGEN_FLEET_UNREACHABLE:
		case IDGEN_FLEET_GATHERING:
			/* Not of class 08, for which a client's pool would drop its own connection. */
			return ERRCODE_SYSTEM_ERROR;
		case IDGEN_FLEET_POOL_FULL:
			return ERRCODE_CONFIGURATION_LIMIT_EXCEEDED;
		case IDGEN_FLEET_NODE_HELD:
			return ERRCODE_OBJECT_IN_USE;
		case IDGEN_FLEET_BAD_RECORD:
		case IDGEN_FLEET_COUNTER_LOST:
			return ERRCODE_DATA_CORRUPTED;
		case IDGEN_FLEET_RANGE_ENDED:
			return ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED;
		default:
			return ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE;
	}
}

/* A detail may quote another server, in any encoding, and may have been cut short. */
static char *
detail_of(const IdgenProblem *problem)
{
	return pnstrdup(problem->detail, pg_encoding_verifymbstr(GetDatabaseEncoding(), problem->detail,
															 (int) strlen(problem->detail)));
}

char *
idgen_fleet_describe(const IdgenProblem *problem)
{
	return psprintf("%s: %s", idgen_fleet_message(problem->status), detail_of(problem));
}

void
idgen_fleet_report(const IdgenProblem *problem, const char *task)
{
	ereport(ERROR, errcode(sqlstate_of(problem)),
			errmsg("%s: %s", task, idgen_fleet_message(problem->status)),
			errdetail("%s", detail_of(problem)), errhint("%s", idgen_fleet_hint(problem->status)));
}
