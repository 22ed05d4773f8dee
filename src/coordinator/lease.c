/*
 * lease.c
 *		Keeps and gives back the lease of a node id.
 *
 * The invariant: no ID of a node has a time above its record's `until`.  A
 * holder raises that before it issues, lowers it only to what it did issue once
 * it has stopped, and the next holder starts above it.  Clocks only decide when
 * an id is offered again, so a wrong one can cost a lease but cannot repeat an ID.
 *
 * That needs the records to last.  If they may not have, the fleet is closed to new
 * leases for as long as an old one can run (fleet.c), and holders put theirs back.
 */
#include "coordinator/lease.h"

#include <inttypes.h>

#include "coordinator/record.h"
#include "coordinator/step.h"

#define RENEWALS_PER_TTL 6

#define NODE_FIELDS(node)                                                                          \
	((const IdgenField[]){{"holder", &(node)->holder},                                             \
						  {"after", &(node)->after},                                               \
						  {"inherited", &(node)->inherited},                                       \
						  {"until", &(node)->until},                                               \
						  {"expires", &(node)->expires},                                           \
						  {NULL, NULL}})

bool
idgen_step_get_node(IdgenStep *step, int64_t id, IdgenNodeRecord *node)
{
	*node = (IdgenNodeRecord){0};
	(void) snprintf(node->key, sizeof(node->key), "node.%" PRId64, id);
	return idgen_record_get(step->lessee->backend, node->key, &node->record, NODE_FIELDS(node),
							&step->problem);
}

bool
idgen_step_swap_node(IdgenStep *step, IdgenNodeRecord *node, bool *swapped)
{
	return idgen_record_swap(step->lessee->backend, node->key, &node->record, NODE_FIELDS(node),
							 node->record.number + 1, swapped, &step->problem);
}

bool
idgen_step_random(IdgenStep *step, int64_t *value)
{
	uint64_t bits;

	if (!step->lessee->host->random(&bits, sizeof(bits)))
		return idgen_problem(&step->problem, IDGEN_FLEET_UNREACHABLE,
							 "Could not generate random values.");
	*value = (int64_t) (bits >> 2) + 1;
	return true;
}

int64_t
idgen_lessee_stop_issuing(IdgenLessee *lessee)
{
	lessee->held = false;
	return idgen_snowflake_retire(lessee->snowflake, &lessee->layout, lessee->lease.term);
}

/* This server's setting, unless the fleet allows no lease so long. */
static int64_t
lease_ms(const IdgenLessee *lessee)
{
	return lessee->memory.ttl_ms > 0 ? idgen_min(lessee->ttl_ms, lessee->memory.ttl_ms)
									 : lessee->ttl_ms;
}

bool
idgen_step_extend(IdgenStep *step, IdgenNodeRecord *node, bool *swapped)
{
	IdgenLessee *lessee = step->lessee;

	node->holder = lessee->holder;
	node->until = idgen_max(node->until, idgen_max(step->next_ms, node->after) + lease_ms(lessee) +
											 2 * (int64_t) lessee->layout.tick_ms);
	node->expires = step->now + lease_ms(lessee);
	if (!idgen_step_swap_node(step, node, swapped))
		return false;
	if (*swapped)
	{
		lessee->fleet = step->fleet.id;
		lessee->era = lessee->health.era;
		lessee->expires = node->expires;
		lessee->lease.after_ms = node->after;
		lessee->lease.until_ms = node->until;
		lessee->lease.deadline_us = step->began_us + lease_ms(lessee) * 1000;
		lessee->renew_us = step->began_us + lease_ms(lessee) * 1000 / RENEWALS_PER_TTL;
	}
	return true;
}

/* Also once the setting is lowered, since the operator will rely on the shorter lease. */
static bool
is_renewal_due(const IdgenStep *step)
{
	const IdgenLessee *lessee = step->lessee;

	return step->began_us >= lessee->renew_us ||
		   step->began_us + lease_ms(lessee) * 1000 < lessee->lease.deadline_us ||
		   step->next_ms + lease_ms(lessee) / 2 + lessee->layout.tick_ms > lessee->lease.until_ms;
}

int64_t
idgen_step_forgotten_ms(const IdgenStep *step, const IdgenNodeRecord *node)
{
	const IdgenFleet *fleet = &step->fleet;

	if (fleet->floor == 0 || node->expires == 0)
		return 0;
	return idgen_max(fleet->since + fleet->closed - node->expires, 0);
}

/* By either clock, since ours can stand still while its machine is paused. */
static bool
has_run_out(const IdgenStep *step)
{
	const IdgenLessee *lessee = step->lessee;

	return lessee->host->monotonic_us() >= lessee->lease.deadline_us ||
		   step->now >= lessee->expires;
}

/*
 * For a lease that is over and whose record went back: notes how far it reached, so that the
 * next holder starts above it.  The holder is nobody, or it would trust its own marks instead.
 */
static bool
note_ended_lease(IdgenStep *step, IdgenNodeRecord *node)
{
	const IdgenLessee *lessee = step->lessee;
	int64_t further_ms = lessee->lease.until_ms - node->until;
	int64_t ended = idgen_min(lessee->expires, step->now);
	bool swapped;

	if (further_ms <= 0 || (node->holder != lessee->holder && node->expires > step->now))
		return true;

	/* What a later expiry takes from idgen_step_forgotten_ms() must not exceed what `until` gains.
	 */
	if (node->expires != 0)
		ended = idgen_min(ended, node->expires + further_ms);
	node->expires = idgen_max(node->expires, ended);

	/* With `after` there too, a lapsed holder sees that the id has passed on, and not a loss. */
	node->after = node->inherited = node->until = lessee->lease.until_ms;
	return idgen_step_random(step, &node->holder) && idgen_step_swap_node(step, node, &swapped);
}

/* Reads the health record, and closes the fleet if a new era calls for that. */
static bool
heed_health(IdgenStep *step)
{
	IdgenLessee *lessee = step->lessee;
	IdgenHealth health;

	if (!idgen_health_read(lessee->backend, &health, &step->problem))
		return false;
	lessee->health = health;
	if (!health.must_close)
		return true;
	health.must_close = false;
	return idgen_step_visit_fleet(step, IDGEN_NEW_LOSS) &&
		   idgen_health_write(lessee->backend, &health, &step->problem);
}

/* Looks at the lease's record and renews it if that is due.  May find that the lease is gone. */
static bool
keep(IdgenStep *step)
{
	IdgenLessee *lessee = step->lessee;
	const IdgenLease *lease = &lessee->lease;
	bool swapped = false;

	for (int tries = 0; !swapped; tries++)
	{
		IdgenNodeRecord node;
		bool intact;
		bool passed_on;

		if (!idgen_step_get_node(step, lease->node, &node))
			return false;
		if (tries == IDGEN_SWAP_TRIES)
			return idgen_record_contended(node.key, &step->problem);
		intact = node.holder == lessee->holder && node.until >= lease->until_ms;
		passed_on = node.holder != lessee->holder && node.after >= lease->until_ms;
		if (intact && !is_renewal_due(step))
			return true;

		/* A lost record is put back only by a holder that nobody can have followed. */
		if (!intact && (lessee->host->monotonic_us() >= lease->deadline_us ||
						(node.holder != lessee->holder && node.until > lease->after_ms)))
			idgen_lessee_stop_issuing(lessee);
		if (!idgen_step_visit_fleet(step, intact || passed_on ? IDGEN_NO_LOSS : IDGEN_LAST_LOSS))
			return false;

		/* A record went back, and neither a new era nor a new fleet accounts for that. */
		if (!intact && !passed_on && step->fleet.id == lessee->fleet &&
			!idgen_health_has_moved_on(&lessee->health, lessee->era) &&
			!(idgen_health_report_loss(lessee->backend, &step->problem) && heed_health(step)))
			return false;

		/* A lease that ran out may have passed on, in a write that has been lost since. */
		if (lessee->held && has_run_out(step) &&
			(!intact || lessee->health.era != lessee->era ||
			 idgen_step_forgotten_ms(step, &node) > 0))
			idgen_lessee_stop_issuing(lessee);
		if (!lessee->held)
			return note_ended_lease(step, &node);
		if (!intact)
		{
			node.after = lease->after_ms;
			node.inherited = node.until = lease->until_ms;
		}
		if (!idgen_step_extend(step, &node, &swapped))
			return false;
	}
	return true;
}

void
idgen_lessee_step(IdgenLessee *lessee, int64_t next_ms)
{
	IdgenStep step = {.lessee = lessee,
					  .next_ms = next_ms,
					  .began_us = lessee->host->monotonic_us(),
					  .pause_ms = idgen_min(IDGEN_RETRY_MS, lease_ms(lessee) / RENEWALS_PER_TTL)};
	bool ok;

	lessee->searching = false;
	ok = heed_health(&step) && (!lessee->held || keep(&step)) &&
		 (lessee->held || idgen_step_acquire(&step));
	lessee->due_us = lessee->host->monotonic_us();
	if (lessee->searching)
		return;
	lessee->searched = 0;
	lessee->problem = step.problem;
	if (ok)
		lessee->due_us =
			idgen_min(lessee->renew_us, lessee->due_us + (int64_t) IDGEN_WATCH_MS * 1000);
	else
		lessee->due_us += step.pause_ms * 1000;
}

void
idgen_lessee_release(IdgenLessee *lessee)
{
	IdgenStep step = {.lessee = lessee};
	int64_t issued_ms;
	bool swapped;
	IdgenNodeRecord node;

	lessee->searched = 0;
	if (!lessee->held)
		return;
	issued_ms = idgen_lessee_stop_issuing(lessee);
	if (!idgen_step_get_node(&step, lessee->lease.node, &node) || node.holder != lessee->holder)
		return;

	/* How far a crashed predecessor got is not known here, so its part of the lease stands. */
	issued_ms = idgen_min(issued_ms, lessee->lease.until_ms);
	node.until = idgen_max(issued_ms, idgen_max(node.after, node.inherited));
	if (node.until <= idgen_max(issued_ms, lessee->host->wall_ms()) + IDGEN_NEAR_MS ||
		node.inherited <= node.after)
		node.expires = 0;
	(void) idgen_step_swap_node(&step, &node, &swapped);
}
