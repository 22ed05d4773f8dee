/*
 * fleet.c
 *		The record that names a fleet, and fixes its layout and the length of its leases.
 *
 * The invariant: after a loss, no node id is granted until every forgotten lease has run out.
 * So whoever finds the loss must know how long those last, from however old a record, or from
 * its own memory.  Hence no lease is longer than the founder's until an operator says so.
 */
#include "coordinator/fleet.h"

#include <string.h>

#include "coordinator/record.h"
#include "coordinator/step.h"

#define FLEET_KEY "fleet"

#define FLEET_FIELDS(fleet)                                                                        \
	((const IdgenField[]){{"id", &(fleet).id},                                                     \
						  {"layout", &(fleet).layout},                                             \
						  {"ttl", &(fleet).ttl},                                                   \
						  {"since", &(fleet).since},                                               \
						  {"closed", &(fleet).closed},                                             \
						  {"floor", &(fleet).floor},                                               \
						  {NULL, NULL}})

static bool
get_fleet(const IdgenBackend *backend, IdgenRecord *record, IdgenFleet *fleet,
		  IdgenProblem *problem)
{
	*fleet = (IdgenFleet){0};
	return idgen_record_get(backend, FLEET_KEY, record, FLEET_FIELDS(*fleet), problem);
}

bool
idgen_fleet_read(const IdgenBackend *backend, IdgenFleet *fleet, IdgenProblem *problem)
{
	return get_fleet(backend, &(IdgenRecord){0}, fleet, problem);
}

/* Keeps the fleet closed until every lease granted before `since` has run out. */
static void
close_fleet(IdgenStep *step)
{
	IdgenFleet *fleet = &step->fleet;
	int64_t ttl = idgen_max(fleet->ttl, step->lessee->memory.ttl_ms);
	int64_t left = fleet->since + ttl - step->now;

	if (left <= 0)
		return;

	/* The earlier of two clocks, since one that is far ahead would drag every ID with it. */
	fleet->floor = idgen_max(fleet->floor, idgen_min(step->now, step->next_ms) + left);
	fleet->closed = idgen_max(fleet->closed, ttl);
	fleet->ttl = ttl;
}

static bool
refuse_layout(IdgenStep *step)
{
	char text[IDGEN_LAYOUT_TEXT_SIZE];

	if (step->lessee->held)
		idgen_lessee_stop_issuing(step->lessee);
	idgen_layout_format(&step->lessee->layout, text);
	return idgen_problem(&step->problem, IDGEN_FLEET_LAYOUT_DIFFERS,
						 "This server has layout \"%s\", and the fleet was founded with another.",
						 text);
}

bool
idgen_step_visit_fleet(IdgenStep *step, IdgenLoss loss)
{
	IdgenLessee *lessee = step->lessee;
	const IdgenBackend *backend = lessee->backend;
	int64_t layout = idgen_layout_fingerprint(&lessee->layout);
	IdgenFleet *fleet = &step->fleet;
	bool done = false;

	for (int tries = 0; !done; tries++)
	{
		IdgenRecord record;
		IdgenFleet found;

		if (tries == IDGEN_SWAP_TRIES)
			return idgen_record_contended(FLEET_KEY, &step->problem);
		if (!get_fleet(backend, &record, &found, &step->problem) ||
			!backend->time(backend->context, &step->now, &step->problem))
			return false;
		*fleet = found;
		if (!record.exists)
		{
			*fleet = (IdgenFleet){.layout = layout,
								  .ttl = lessee->memory.ttl_ms > 0 ? lessee->memory.ttl_ms
																   : lessee->ttl_ms,
								  .since = step->now,
								  .closed = idgen_min(lessee->ttl_ms, IDGEN_FOUNDING_MS)};
			if (!idgen_step_random(step, &fleet->id))
				return false;
		}
		if (fleet->layout != layout)
			return refuse_layout(step);

		/* If the coordinator's clock is set back, the fleet must not stay closed for that long. */
		fleet->since = idgen_min(fleet->since, step->now);
		if (loss == IDGEN_NEW_LOSS)
		{
			fleet->since = step->now;
			fleet->closed = 0;
		}

		/* A fleet with another id has taken the place of ours, at the time of its founding. */
		if (loss != IDGEN_NO_LOSS ||
			(lessee->memory.fleet != 0 && lessee->memory.fleet != fleet->id))
			close_fleet(step);
		done = memcmp(fleet, &found, sizeof(found)) == 0;
		if (!done && !idgen_record_swap(backend, FLEET_KEY, &record, FLEET_FIELDS(*fleet),
										record.number + 1, &done, &step->problem))
			return false;
	}

	/* Until it has held a lease there, a server knows of none that could be lost. */
	if (lessee->memory.fleet != 0)
		lessee->memory.fleet = fleet->id;
	lessee->memory.ttl_ms = fleet->ttl;
	return true;
}

bool
idgen_lessee_reopen(IdgenLessee *lessee, IdgenProblem *problem)
{
	const IdgenBackend *backend = lessee->backend;
	bool done = false;

	/* This follows the coordinator to a new primary. */
	if (!idgen_health_read(backend, &(IdgenHealth){0}, problem))
		return false;
	for (int tries = 0; !done; tries++)
	{
		IdgenRecord record;
		IdgenFleet fleet;

		if (tries == IDGEN_SWAP_TRIES)
			return idgen_record_contended(FLEET_KEY, problem);
		if (!get_fleet(backend, &record, &fleet, problem))
			return false;
		if (!record.exists)
			break;
		if (fleet.closed > lessee->ttl_ms && fleet.floor != 0)
			fleet.floor -= fleet.closed - lessee->ttl_ms;
		fleet.closed = idgen_min(fleet.closed, lessee->ttl_ms);
		fleet.ttl = lessee->ttl_ms;
		if (!idgen_record_swap(backend, FLEET_KEY, &record, FLEET_FIELDS(fleet), record.number + 1,
							   &done, problem))
			return false;
	}
	lessee->memory.ttl_ms = lessee->ttl_ms;
	lessee->due_us = lessee->renew_us = 0;
	return true;
}
