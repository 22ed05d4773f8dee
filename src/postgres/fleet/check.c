/*
 * check.c
 *		What the health check finds at the coordinator.
 */
#include "postgres/base/compat.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "postgres/fleet/errors.h"
#include "postgres/fleet/request.h"

/* The health check reports an outage once, and does not wait it out for each tag. */
static bool
is_worth_asking(void)
{
	const IdgenKeeperStatus *status = idgen_fleet_keeper_status();

	return idgen_fleet_is_configured() &&
		   status->settings_id == idgen_fleet_keeper_settings(idgen_settings()).id &&
		   status->failing_since_us == 0;
}

/* Findings as an array of (code, problem) pairs. */
static Datum
pairs_of(Datum *texts, int count)
{
	int dimensions[] = {count, 2};
	int bounds[] = {1, 1};

	return PointerGetDatum(
		construct_md_array(texts, NULL, 2, dimensions, bounds, TEXTOID, -1, false, TYPALIGN_INT));
}

PG_FUNCTION_INFO_V1(idgen_pg_coordinator_risks);
Datum
idgen_pg_coordinator_risks(PG_FUNCTION_ARGS)
{
	IdgenFleetRequest request = {.kind = IDGEN_REQUEST_INSPECTION};
	Datum texts[2 * IDGEN_MAX_FINDINGS];
	Datum *next = texts;

	if (!is_worth_asking() || !idgen_fleet_run(&request))
		PG_RETURN_NULL();
	for (int i = 0; i < request.findings.count; i++)
	{
		const IdgenFinding *finding = &request.findings.items[i];

		*next++ = CStringGetTextDatum(finding->code);
		*next++ = CStringGetTextDatum(psprintf("%s; %s", finding->problem, finding->fix));
	}
	return pairs_of(texts, request.findings.count);
}

PG_FUNCTION_INFO_V1(idgen_pg_counter_faults);
Datum
idgen_pg_counter_faults(PG_FUNCTION_ARGS)
{
	IdgenCounterCall call = {IDGEN_COUNTER_VERIFY,
							 .rules = {.start = PG_GETARG_INT64(1),
									   .increment = PG_GETARG_INT32(2),
									   .max_value = PG_GETARG_INT64(3),
									   .max_step = PG_NARGS() > 5 ? PG_GETARG_INT32(5) : 1},
							 .reserved = PG_GETARG_INT64(4)};
	const IdgenProblem *problem = &call.problem;
	Datum texts[2];

	if (!idgen_fleet_is_configured())
	{
		texts[0] = CStringGetTextDatum("no_coordinator");
		texts[1] = CStringGetTextDatum(
			"the tag is shared, but idgen.coordinator is not set; set it, or on a copy that has left its fleet call idgen_unshare_segment()");
		return pairs_of(texts, 1);
	}
	if (call.rules.start < 0 || call.rules.increment <= 0 || !is_worth_asking() ||
		idgen_fleet_call(text_to_cstring(PG_GETARG_TEXT_PP(0)), &call))
		PG_RETURN_NULL();
	if (problem->status == IDGEN_FLEET_COUNTER_LOST)
		texts[0] = CStringGetTextDatum("counter_lost");
	else if (problem->status == IDGEN_FLEET_COUNTER_DIFFERS)
		texts[0] = CStringGetTextDatum("counter_differs");
	else
		texts[0] = CStringGetTextDatum("coordinator_error");
	texts[1] = CStringGetTextDatum(
		psprintf("%s %s", idgen_fleet_describe(problem), idgen_fleet_hint(problem->status)));
	return pairs_of(texts, 1);
}
