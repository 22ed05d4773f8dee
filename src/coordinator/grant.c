/*
 * grant.c
 *		Chooses a node id that is free, and takes its first lease.
 */
#include <inttypes.h>

#include "coordinator/step.h"

#define PROBES_PER_STEP 64
#define CLOCK_SLACK_MS 60000

static bool
is_ours(const IdgenLessee *lessee, const IdgenNodeRecord *node)
{
	return node->record.exists &&
		   (node->holder == lessee->holder || node->holder == lessee->predecessor);
}

/*
 * Raises the word over a time of our own past, as the marks do unless a restore
 * has set them back.  Unlike the start of a lease, a reset can undo that.
 */
static void
pass_over(IdgenLessee *lessee, int64_t node, int64_t ms)
{
	const IdgenLayout *layout = &lessee->layout;
	int64_t tick = idgen_min(idgen_layout_tick_at(layout, ms), idgen_layout_max_tick(layout));

	if (tick >= 0)
		idgen_raise(
			&lessee->snowflake->word.last,
			idgen_layout_compose(layout, tick, (int32_t) node, idgen_layout_max_sequence(layout)));
}

/*
 * Could a server on the other side of a split coordinator have this free id?  That
 * side keeps renewing what was held at the split, and grants ids of its own era's
 * parity.  And the id that a copy remembers is its origin's.
 */
static bool
is_doubtful(const IdgenLessee *lessee, int64_t id, const IdgenNodeRecord *node)
{
	const IdgenHealth *health = &lessee->health;
	bool lapsed = node->expires != 0 && !is_ours(lessee, node);

	if (node->holder == lessee->holder && node->expires != 0)
		return false;
	if (id == lessee->memory.node - 1 && (lapsed || !node->record.exists))
		return true;
	return (health->era > 0 || health->replicas > 0) && (lapsed || id % 2 != health->era % 2);
}

/* Keeps the best id to fall back on. */
static void
note_spare(IdgenLessee *lessee, int64_t id, int64_t after_ms, bool doubtful)
{
	if (lessee->spare_after_ms != INT64_MAX &&
		(doubtful != lessee->spare_is_doubtful ? doubtful : after_ms >= lessee->spare_after_ms))
		return;
	lessee->spare_node = id;
	lessee->spare_after_ms = after_ms;
	lessee->spare_is_doubtful = doubtful;
}

/* A lease that outlasts the longest was dated by a clock that has since been set back. */
static bool
correct_expiry(IdgenStep *step, IdgenNodeRecord *node)
{
	bool swapped;

	if (node->expires <= step->now + 2 * step->fleet.ttl + CLOCK_SLACK_MS)
		return true;
	node->expires = step->now + step->fleet.ttl;
	return idgen_step_swap_node(step, node, &swapped);
}

/*
 * Takes an id if it is free, and its IDs need not start after `latest_ms`.
 * INT64_MAX is for the last resort, which takes any id that can be had.
 */
static bool
try_node(IdgenStep *step, int64_t id, int64_t latest_ms, IdgenNodeRecord *node)
{
	IdgenLessee *lessee = step->lessee;
	int64_t after_ms;
	bool trusts_marks;
	bool doubtful;
	bool swapped;

	if (!idgen_step_get_node(step, id, node))
		return false;

	/*
	 * What this server issued before a crash is below its marks, so it need not
	 * sit out the rest of that lease.  But a restore in place may have set the
	 * marks back, so any other id is better.
	 */
	trusts_marks =
		is_ours(lessee, node) && node->holder != lessee->holder && node->expires > step->now;

	/* After a loss, another server may have followed this one unrecorded. */
	if (is_ours(lessee, node) && idgen_step_forgotten_ms(step, node) == 0)
		after_ms = idgen_max(node->after, idgen_min(node->until, step->next_ms));
	else if (node->expires <= step->now)
		after_ms = node->until + idgen_step_forgotten_ms(step, node);
	else
		return correct_expiry(step, node);

	after_ms = idgen_max(after_ms, step->fleet.floor);
	doubtful = is_doubtful(lessee, id, node);
	if (after_ms > latest_ms || ((trusts_marks || doubtful) && latest_ms != INT64_MAX))
	{
		note_spare(lessee, id, after_ms, doubtful);
		return true;
	}

	/* Should the answer be lost, the next step looks here first. */
	lessee->memory.node = id + 1;
	node->after = after_ms;
	node->inherited = node->until;
	if (is_ours(lessee, node) && node->expires <= step->now)
	{
		pass_over(lessee, id, node->until);
		node->inherited = node->after;
	}
	if (!idgen_step_extend(step, node, &swapped))
		return false;
	if (swapped)
	{
		lessee->held = true;
		lessee->lease.node = (int32_t) id;
		lessee->lease.term =
			idgen_max(lessee->lease.term + 1, idgen_load(&lessee->snowflake->min_term));
		lessee->memory.fleet = step->fleet.id;
	}
	return true;
}

/* From a random id on, so that servers seldom meet and a free one is found in a few reads. */
static bool
search(IdgenStep *step)
{
	IdgenLessee *lessee = step->lessee;
	int64_t pool = idgen_layout_max_node(&lessee->layout) + 1;
	int64_t near_ms = idgen_max(step->next_ms, step->fleet.floor) + IDGEN_NEAR_MS;
	IdgenNodeRecord node;

	if (lessee->searched == 0)
	{
		lessee->spare_after_ms = INT64_MAX;
		if (!idgen_step_random(step, &lessee->search_from))
			return false;
		if (lessee->memory.node > 0 && lessee->memory.node <= pool &&
			!try_node(step, lessee->memory.node - 1, near_ms, &node))
			return false;
	}
	for (int probes = 0; !lessee->held && lessee->searched < pool; probes++)
	{
		lessee->searching = probes == PROBES_PER_STEP;
		if (lessee->searching)
			return true;
		if (!try_node(step, (lessee->search_from + lessee->searched++) % pool, near_ms, &node))
			return false;
	}
	if (!lessee->held && lessee->spare_after_ms != INT64_MAX &&
		!try_node(step, lessee->spare_node, INT64_MAX, &node))
		return false;
	if (lessee->held)
		return true;

	/* Reading a whole pool is dear: keep it to some 200 records a second. */
	step->pause_ms = idgen_max(IDGEN_RETRY_MS, pool * 5);
	return idgen_problem(&step->problem, IDGEN_FLEET_POOL_FULL,
						 "Other servers hold all %" PRId64 " node ids of the layout.", pool);
}

bool
idgen_step_acquire(IdgenStep *step)
{
	IdgenLessee *lessee = step->lessee;
	int64_t closed_ms;
	IdgenNodeRecord node;

	if (!idgen_step_visit_fleet(step, IDGEN_NO_LOSS))
		return false;
	closed_ms = step->fleet.since + step->fleet.closed - step->now;
	if (closed_ms > 0)
	{
		step->pause_ms = idgen_min(closed_ms, IDGEN_WATCH_MS);
		return idgen_problem(&step->problem,
							 step->fleet.floor == 0 ? IDGEN_FLEET_FOUNDING : IDGEN_FLEET_RECOVERING,
							 "No node id is granted for another %" PRId64 " ms.", closed_ms);
	}
	if (lessee->wanted == IDGEN_NODE_UNSET)
		return search(step);
	if (!try_node(step, lessee->wanted, INT64_MAX, &node))
		return false;
	return lessee->held ||
		   idgen_problem(&step->problem, IDGEN_FLEET_NODE_HELD,
						 "Node id %d is leased for another %" PRId64 " ms, unless it is renewed.",
						 lessee->wanted, node.expires - step->now);
}
