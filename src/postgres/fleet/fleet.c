/*
 * fleet.c
 *		What the generators and the health check ask of the coordinator.
 */
#include "postgres/fleet/fleet.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "postgres/fleet/fleet_desk.h"

static int
sqlstate_of(IdgenFleetStatus status)
{
	switch (status)
	{
		case IDGEN_FLEET_BAD_SETTING:
		case IDGEN_FLEET_COUNTER_DIFFERS:
			return ERRCODE_INVALID_PARAMETER_VALUE;
		case IDGEN_FLEET_NOT_BUILT:
			return ERRCODE_FEATURE_NOT_SUPPORTED;
		case IDGEN_FLEET_UNREACHABLE:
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

static char *
describe(const IdgenProblem *problem)
{
	return psprintf("%s: %s", idgen_fleet_message(problem->status), detail_of(problem));
}

static void
report(const IdgenProblem *problem, const char *task)
{
	ereport(ERROR, errcode(sqlstate_of(problem->status)),
			errmsg("%s: %s", task, idgen_fleet_message(problem->status)),
			errdetail("%s", detail_of(problem)), errhint("%s", idgen_fleet_hint(problem->status)));
}

bool
idgen_fleet_address_has_password(const char *address)
{
	return idgen_link_url_has_password(address);
}

static bool
has_coordinator(void)
{
	return idgen_settings()->coordinator[0] != '\0';
}

static bool
has_lease(const IdgenBulletin *bulletin)
{
	const IdgenSettings *settings = idgen_settings();

	return bulletin->held && bulletin->wanted == settings->node &&
		   memcmp(&bulletin->layout, &settings->layout, sizeof(IdgenLayout)) == 0;
}

static bool
is_current(const IdgenBulletin *bulletin)
{
	return bulletin->basis == idgen_desk_basis(idgen_settings());
}

/* Waits for a lease, which must be better than `spent` unless that is NULL. */
static IdgenLease
await_lease(const IdgenLease *spent)
{
	IdgenPatience patience = {.began_us = idgen_system_monotonic_us(), .is_for_lease = true};
	uint64 ask = idgen_desk_ask_lease(spent != NULL);

	do
	{
		const IdgenBulletin *bulletin = idgen_desk_bulletin();
		const IdgenLease *lease = &bulletin->lease;
		IdgenFleetStatus status = bulletin->problem.status;
		bool answered = bulletin->answered >= ask && is_current(bulletin);

		/*
		 * Even an unchanged lease is worth a try once the worker has seen to it.
		 * One that ran out on its way is not: each would start the wait afresh.
		 */
		if (has_lease(bulletin) && idgen_system_monotonic_us() < lease->deadline_us &&
			(spent == NULL || lease->term != spent->term ||
			 lease->deadline_us != spent->deadline_us || (answered && status == IDGEN_FLEET_OK)))
		{
			ConditionVariableCancelSleep();
			return *lease;
		}
		if (answered && status != IDGEN_FLEET_OK && status != IDGEN_FLEET_UNREACHABLE &&
			status != IDGEN_FLEET_FOUNDING)
		{
			patience.problem = bulletin->problem;
			break;
		}

		/* The settings may change under a wait. */
		if (idgen_snowflake_settings()->coordinator[0] == '\0')
		{
			ConditionVariableCancelSleep();
			return idgen_lease_forever(Max(idgen_settings()->node, 0));
		}
	} while (idgen_desk_wait(&patience));

	ConditionVariableCancelSleep();
	report(&patience.problem, "no lease of a node id");
	pg_unreachable();
}

IdgenLease
idgen_fleet_lease(void)
{
	const IdgenBulletin *bulletin = idgen_desk_bulletin();

	return has_lease(bulletin) ? bulletin->lease : await_lease(NULL);
}

void
idgen_fleet_await_lease(const IdgenLease *lease)
{
	(void) await_lease(lease);
}

IdgenFleetHealth
idgen_fleet_status(void)
{
	IdgenPatience patience = {.began_us = idgen_system_monotonic_us(), .is_for_lease = true};
	IdgenFleetHealth health = {.node = IDGEN_NODE_UNSET};
	const IdgenBulletin *bulletin;
	int64 left_ms;

	while ((!is_current(bulletin = idgen_desk_bulletin()) ||
			bulletin->problem.status == IDGEN_FLEET_FOUNDING) &&
		   has_coordinator() && idgen_desk_wait(&patience))
		;
	ConditionVariableCancelSleep();

	left_ms = (bulletin->lease.deadline_us - idgen_system_monotonic_us()) / 1000;
	if (has_lease(bulletin) && left_ms > 0)
	{
		health.node = bulletin->lease.node;
		health.expires_ms = idgen_system_wall_ms() + left_ms;
	}
	if (patience.problem.status != IDGEN_FLEET_OK)
		health.error = describe(&patience.problem);
	else if (bulletin->problem.status != IDGEN_FLEET_OK)
		health.error = describe(&bulletin->problem);
	else if (has_lease(bulletin) && left_ms <= 0)
		health.error = "the lease has run out, and the coordinator has not answered yet";
	return health;
}

static IdgenErrand
errand_for(IdgenCounterAction action, const char *shared_as, const IdgenTagRules *rules,
		   int64 reserved)
{
	IdgenErrand errand = {.call = {.action = action, .rules = *rules, .reserved = reserved}};

	/* So that databases of different encodings mean one counter by one name. */
	const char *name = pg_server_to_any(shared_as, (int) strlen(shared_as), PG_UTF8);

	if (!has_coordinator())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("counter \"%s\" cannot be shared without a coordinator", shared_as),
				errhint("Set idgen.coordinator in the server's configuration, and reload it."));
	if (strlcpy(errand.call.name, name, sizeof(errand.call.name)) >= sizeof(errand.call.name))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the name of counter \"%s\" is too long", shared_as),
				errhint("Use at most 128 characters."));
	return errand;
}

static void
report_counter(const IdgenErrand *errand, const char *shared_as)
{
	report(&errand->call.problem, psprintf("shared counter \"%s\"", shared_as));
}

IdgenStatus
idgen_fleet_allocate(const char *shared_as, const IdgenTagRules *rules, int64 reserved,
					 int32 min_count, int32 count, IdgenBatch *batch)
{
	IdgenErrand errand = errand_for(IDGEN_COUNTER_ALLOCATE, shared_as, rules, reserved);

	errand.call.min_count = min_count;
	errand.call.count = count;
	if (idgen_desk_run(&errand))
	{
		*batch = errand.call.batch;
		return IDGEN_OK;
	}

	/* The caller knows the tag, and so can spell out the call that mends it. */
	if (errand.call.problem.status != IDGEN_FLEET_COUNTER_LOST)
		report_counter(&errand, shared_as);
	return IDGEN_COUNTER_LOST;
}

void
idgen_fleet_join(const char *shared_as, const IdgenTagRules *rules, int64 reserved)
{
	IdgenErrand errand = errand_for(IDGEN_COUNTER_JOIN, shared_as, rules, reserved);

	if (!idgen_desk_run(&errand))
		report_counter(&errand, shared_as);
}

int64
idgen_fleet_last(const char *shared_as, const IdgenTagRules *rules, int64 reserved)
{
	IdgenErrand errand = errand_for(IDGEN_COUNTER_VERIFY, shared_as, rules, reserved);

	if (idgen_desk_run(&errand))
		return Max(errand.call.last, reserved);
	if (errand.call.problem.status != IDGEN_FLEET_COUNTER_DIFFERS)
		report_counter(&errand, shared_as);
	return reserved;
}

void
idgen_fleet_advance(const char *shared_as, const IdgenTagRules *rules, int64 reserved, int64 past)
{
	IdgenErrand errand = errand_for(IDGEN_COUNTER_ADVANCE, shared_as, rules, reserved);

	errand.call.past = past;
	if (!idgen_desk_run(&errand))
		report_counter(&errand, shared_as);
}

/* The health check reports an outage once, and does not wait it out for each tag. */
static bool
is_worth_asking(void)
{
	const IdgenBulletin *bulletin = idgen_desk_bulletin();

	return has_coordinator() && is_current(bulletin) && bulletin->failing_since_us == 0;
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
	IdgenErrand errand = {.is_inspection = true};
	Datum texts[2 * IDGEN_MAX_FINDINGS];
	Datum *next = texts;

	if (!is_worth_asking() || !idgen_desk_run(&errand))
		PG_RETURN_NULL();
	for (int i = 0; i < errand.findings.count; i++)
	{
		const IdgenFinding *finding = &errand.findings.items[i];

		*next++ = CStringGetTextDatum(finding->code);
		*next++ = CStringGetTextDatum(psprintf("%s; %s", finding->problem, finding->fix));
	}
	return pairs_of(texts, errand.findings.count);
}

PG_FUNCTION_INFO_V1(idgen_pg_counter_faults);
Datum
idgen_pg_counter_faults(PG_FUNCTION_ARGS)
{
	IdgenTagRules rules = {.start = PG_GETARG_INT64(1),
						   .increment = PG_GETARG_INT32(2),
						   .max_value = PG_GETARG_INT64(3)};
	const IdgenProblem *problem;
	IdgenErrand errand;
	Datum texts[2];

	if (!has_coordinator())
	{
		texts[0] = CStringGetTextDatum("no_coordinator");
		texts[1] = CStringGetTextDatum("the tag is shared, but idgen.coordinator is not set");
		return pairs_of(texts, 1);
	}
	errand = errand_for(IDGEN_COUNTER_VERIFY, text_to_cstring(PG_GETARG_TEXT_PP(0)), &rules,
						PG_GETARG_INT64(4));
	if (!is_worth_asking() || idgen_desk_run(&errand))
		PG_RETURN_NULL();

	problem = &errand.call.problem;
	if (problem->status == IDGEN_FLEET_COUNTER_LOST)
		texts[0] = CStringGetTextDatum("counter_lost");
	else if (problem->status == IDGEN_FLEET_COUNTER_DIFFERS)
		texts[0] = CStringGetTextDatum("counter_differs");
	else
		texts[0] = CStringGetTextDatum("coordinator_error");
	texts[1] = CStringGetTextDatum(
		psprintf("%s %s", describe(problem), idgen_fleet_hint(problem->status)));
	return pairs_of(texts, 1);
}
