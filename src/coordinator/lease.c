/*
 * lease.c
 *		Takes, keeps and gives back the lease of a node id.
 *
 * The invariant: no ID of a node has a time above its record's `until`.  A
 * holder raises that before it issues, lowers it only to what it did issue once
 * it has stopped, and the next holder starts above it.  Clocks only decide when
 * an id is offered again, so a wrong one can cost a lease but cannot repeat an ID.
 *
 * That needs the records to last.  A server that finds proof of a loss closes
 * the fleet to new leases for as long as an old one can run, and so does a
 * failover that may have lost a write.
 */
#include "coordinator/lease.h"

#include <inttypes.h>
#include <string.h>

#include "coordinator/record.h"

#define FLEET_KEY "fleet"
#define NODE_KEY_SIZE 32
#define RENEWALS_PER_TTL 6
#define PROBES_PER_STEP 64
#define RETRY_MS 500
#define CLOCK_SLACK_MS 60000

/* A free id is as good as new if its last lease ends no further ahead of our IDs than this. */
#define NEAR_MS 1000

/* Times are the coordinator's, except for `floor`, which is a time of IDs. */
typedef struct Fleet
{
	int64_t id;
	int64_t layout;
	int64_t ttl;    /* the longest of any server */
	int64_t since;  /* no id is granted from then, */
	int64_t closed; /* for this long */
	int64_t floor;  /* after a loss, where the forgotten leases are taken to have ended */
} Fleet;

#define FLEET_FIELDS(fleet)                                                                        \
	((const IdgenField[]){{"id", &(fleet).id},                                                     \
						  {"layout", &(fleet).layout},                                             \
						  {"ttl", &(fleet).ttl},                                                   \
						  {"since", &(fleet).since},                                               \
						  {"closed", &(fleet).closed},                                             \
						  {"floor", &(fleet).floor},                                               \
						  {NULL, NULL}})

/* Times are those of IDs, except for `expires`, which is the coordinator's. */
typedef struct Node
{
	int64_t holder;
	int64_t after;     /* the holder issues above this */
	int64_t inherited; /* `until` as the holder found it */
	int64_t until;
	int64_t expires;

	char key[NODE_KEY_SIZE];
	IdgenRecord record; /* its number counts the writes, so that a late swap finds no match */
} Node;

#define NODE_FIELDS(node)                                                                          \
	((const IdgenField[]){{"holder", &(node)->holder},                                             \
						  {"after", &(node)->after},                                               \
						  {"inherited", &(node)->inherited},                                       \
						  {"until", &(node)->until},                                               \
						  {"expires", &(node)->expires},                                           \
						  {NULL, NULL}})

typedef struct Step
{
	IdgenLessee *lessee;
	int64_t next_ms;
	int64_t began_us;
	int64_t now; /* the coordinator's time, read after began_us */
	Fleet fleet;
	int64_t pause_ms;
	IdgenProblem problem;
} Step;

static bool
get_node(Step *step, int64_t id, Node *node)
{
	*node = (Node){0};
	(void) snprintf(node->key, sizeof(node->key), "node.%" PRId64, id);
	return idgen_record_get(step->lessee->backend, node->key, &node->record, NODE_FIELDS(node),
							&step->problem);
}

static bool
swap_node(Step *step, Node *node, bool *swapped)
{
	return idgen_record_swap(step->lessee->backend, node->key, &node->record, NODE_FIELDS(node),
							 node->record.number + 1, swapped, &step->problem);
}

static bool
get_random(Step *step, int64_t *value)
{
	uint64_t bits;

	if (!step->lessee->host->random(&bits, sizeof(bits)))
		return idgen_problem(&step->problem, IDGEN_FLEET_UNREACHABLE,
							 "Could not generate random values.");
	*value = (int64_t) (bits >> 2) + 1;
	return true;
}

/* Returns a time that no ID issued under the lease exceeds. */
static int64_t
stop_issuing(IdgenLessee *lessee)
{
	lessee->held = false;
	return idgen_snowflake_retire(lessee->snowflake, &lessee->layout, lessee->lease.term);
}

/* Keeps the fleet closed until every lease granted before `lost_at` has run out. */
static void
close_fleet(Step *step, int64_t lost_at)
{
	Fleet *fleet = &step->fleet;
	int64_t opens = lost_at + fleet->ttl;

	/* The earlier of two clocks, since one that is far ahead would drag every ID with it. */
	if (opens > step->now)
		fleet->floor =
			idgen_max(fleet->floor, idgen_min(step->now, step->next_ms) + (opens - step->now));
	fleet->closed = idgen_max(fleet->closed, opens - fleet->since);
}

/* Reads the fleet's record and the time.  Founds the fleet, or closes it, if that is called for. */
static bool
visit_fleet(Step *step, bool node_was_lost)
{
	IdgenLessee *lessee = step->lessee;
	const IdgenBackend *backend = lessee->backend;
	int64_t layout = idgen_layout_fingerprint(&lessee->layout);
	Fleet *fleet = &step->fleet;
	bool done = false;

	for (int tries = 0; !done; tries++)
	{
		IdgenRecord record;
		Fleet found = {0};

		if (tries == IDGEN_SWAP_TRIES)
			return idgen_record_contended(FLEET_KEY, &step->problem);
		if (!idgen_record_get(backend, FLEET_KEY, &record, FLEET_FIELDS(found), &step->problem) ||
			!backend->time(backend->context, &step->now, &step->problem))
			return false;
		*fleet = found;
		if (!record.exists)
		{
			*fleet = (Fleet){.layout = layout,
							 .since = step->now,
							 .closed = idgen_min(lessee->ttl_ms, IDGEN_FOUNDING_MS)};
			if (!get_random(step, &fleet->id))
				return false;
		}
		if (fleet->layout != layout)
		{
			char text[IDGEN_LAYOUT_TEXT_SIZE];

			if (lessee->held)
				stop_issuing(lessee);
			idgen_layout_format(&lessee->layout, text);
			return idgen_problem(
				&step->problem, IDGEN_FLEET_LAYOUT_DIFFERS,
				"This server has layout \"%s\", and the fleet was founded with another.", text);
		}

		/* If the coordinator's clock is set back, the fleet must not stay closed for that long. */
		fleet->since = idgen_min(fleet->since, step->now);
		fleet->ttl = idgen_max(fleet->ttl, lessee->ttl_ms);
		if (lessee->memory.fleet != 0 && lessee->memory.fleet != fleet->id)
		{
			fleet->ttl = idgen_max(fleet->ttl, lessee->memory.ttl_ms);
			close_fleet(step, fleet->since);
		}
		else if (node_was_lost)
		{
			fleet->since = step->now;
			fleet->closed = 0;
			close_fleet(step, step->now);
		}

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

/* Writes a lease from now into the node's record.  Only then does the server have it. */
static bool
extend(Step *step, Node *node, bool *swapped)
{
	IdgenLessee *lessee = step->lessee;

	node->holder = lessee->holder;
	node->until = idgen_max(node->until, idgen_max(step->next_ms, node->after) + lessee->ttl_ms +
											 2 * (int64_t) lessee->layout.tick_ms);
	node->expires = step->now + lessee->ttl_ms;
	if (!swap_node(step, node, swapped))
		return false;
	if (*swapped)
	{
		lessee->fleet = step->fleet.id;
		lessee->era = lessee->health.era;
		lessee->expires = node->expires;
		lessee->lease.after_ms = node->after;
		lessee->lease.until_ms = node->until;
		lessee->lease.deadline_us = step->began_us + lessee->ttl_ms * 1000;
		lessee->renew_us = step->began_us + lessee->ttl_ms * 1000 / RENEWALS_PER_TTL;
	}
	return true;
}

/* Also once the setting is lowered, since the operator will rely on the shorter lease. */
static bool
is_renewal_due(const Step *step)
{
	const IdgenLessee *lessee = step->lessee;

	return step->began_us >= lessee->renew_us ||
		   step->began_us + lessee->ttl_ms * 1000 < lessee->lease.deadline_us ||
		   step->next_ms + lessee->ttl_ms / 2 + lessee->layout.tick_ms > lessee->lease.until_ms;
}

/*
 * How far renewals that were lost can have taken a lease.  Unlike the fleet's
 * floor, this holds however far the holder's clock was from ours.
 */
static int64_t
forgotten_ms(const Step *step, const Node *node)
{
	const Fleet *fleet = &step->fleet;

	if (fleet->floor == 0 || node->expires == 0)
		return 0;
	return idgen_max(fleet->since + fleet->closed - node->expires, 0);
}

/* By either clock, since ours can stand still while its machine is paused. */
static bool
has_run_out(const Step *step)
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
note_ended_lease(Step *step, Node *node)
{
	const IdgenLessee *lessee = step->lessee;
	int64_t further_ms = lessee->lease.until_ms - node->until;
	int64_t ended = idgen_min(lessee->expires, step->now);
	bool swapped;

	if (further_ms <= 0 || (node->holder != lessee->holder && node->expires > step->now))
		return true;

	/* What a later expiry takes from forgotten_ms() must not exceed what `until` gains. */
	if (node->expires != 0)
		ended = idgen_min(ended, node->expires + further_ms);
	node->expires = idgen_max(node->expires, ended);

	/* With `after` there too, a lapsed holder sees that the id has passed on, and not a loss. */
	node->after = node->inherited = node->until = lessee->lease.until_ms;
	return get_random(step, &node->holder) && swap_node(step, node, &swapped);
}

/* Looks at the lease's record and renews it if that is due.  May find that the lease is gone. */
static bool
keep(Step *step)
{
	IdgenLessee *lessee = step->lessee;
	const IdgenLease *lease = &lessee->lease;
	bool swapped = false;

	for (int tries = 0; !swapped; tries++)
	{
		Node node;
		bool intact;
		bool passed_on;

		if (!get_node(step, lease->node, &node))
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
			stop_issuing(lessee);
		if (!visit_fleet(step, !intact && !passed_on))
			return false;

		/* Counters have gone back too, unless they are wholly gone or a failover has moved them. */
		if (!intact && !passed_on && step->fleet.id == lessee->fleet &&
			!idgen_health_has_failed_over(&lessee->health, lessee->era) &&
			!idgen_health_report(lessee->backend, IDGEN_NEWS_SET_BACK, &step->problem))
			return false;

		/* A lease that ran out may have passed on, in a write that has been lost since. */
		if (lessee->held && has_run_out(step) &&
			(!intact || lessee->health.era != lessee->era || forgotten_ms(step, &node) > 0))
			stop_issuing(lessee);
		if (!lessee->held)
			return note_ended_lease(step, &node);
		if (!intact)
		{
			node.after = lease->after_ms;
			node.inherited = node.until = lease->until_ms;
		}
		if (!extend(step, &node, &swapped))
			return false;
	}
	return true;
}

static bool
is_ours(const IdgenLessee *lessee, const Node *node)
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
is_doubtful(const IdgenLessee *lessee, int64_t id, const Node *node)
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
correct_expiry(Step *step, Node *node)
{
	bool swapped;

	if (node->expires <= step->now + 2 * step->fleet.ttl + CLOCK_SLACK_MS)
		return true;
	node->expires = step->now + step->fleet.ttl;
	return swap_node(step, node, &swapped);
}

/*
 * Takes an id if it is free, and its IDs need not start after `latest_ms`.
 * INT64_MAX is for the last resort, which takes any id that can be had.
 */
static bool
try_node(Step *step, int64_t id, int64_t latest_ms, Node *node)
{
	IdgenLessee *lessee = step->lessee;
	int64_t after_ms;
	bool trusts_marks;
	bool doubtful;
	bool swapped;

	if (!get_node(step, id, node))
		return false;

	/*
	 * What this server issued before a crash is below its marks, so it need not
	 * sit out the rest of that lease.  But a restore in place may have set the
	 * marks back, so any other id is better.
	 */
	trusts_marks =
		is_ours(lessee, node) && node->holder != lessee->holder && node->expires > step->now;

	/* After a loss, another server may have followed this one unrecorded. */
	if (is_ours(lessee, node) && forgotten_ms(step, node) == 0)
		after_ms = idgen_max(node->after, idgen_min(node->until, step->next_ms));
	else if (node->expires <= step->now)
		after_ms = node->until + forgotten_ms(step, node);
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
	if (!extend(step, node, &swapped))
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
search(Step *step)
{
	IdgenLessee *lessee = step->lessee;
	int64_t pool = idgen_layout_max_node(&lessee->layout) + 1;
	int64_t near_ms = idgen_max(step->next_ms, step->fleet.floor) + NEAR_MS;
	Node node;

	if (lessee->searched == 0)
	{
		lessee->spare_after_ms = INT64_MAX;
		if (!get_random(step, &lessee->search_from))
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
	step->pause_ms = idgen_max(RETRY_MS, pool * 5);
	return idgen_problem(&step->problem, IDGEN_FLEET_POOL_FULL,
						 "Other servers hold all %" PRId64 " node ids of the layout.", pool);
}

static bool
acquire(Step *step)
{
	IdgenLessee *lessee = step->lessee;
	int64_t closed_ms;
	Node node;

	if (!visit_fleet(step, false))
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

/* Closes the fleet if a failover, or a counter that went back, calls for that. */
static bool
heed_health(Step *step)
{
	IdgenLessee *lessee = step->lessee;
	IdgenHealth health;

	if (!idgen_health_read(lessee->backend, &health, &step->problem))
		return false;

	/* What was seen in another fleet, as before a change of the URL, proves nothing here. */
	if (idgen_health_lacks_bounds(&health, &lessee->health))
	{
		if (!visit_fleet(step, false))
			return false;
		if (step->fleet.id == lessee->fleet &&
			!(idgen_health_report(lessee->backend, IDGEN_NEWS_SET_BACK, &step->problem) &&
			  idgen_health_read(lessee->backend, &health, &step->problem)))
			return false;
	}
	lessee->health = health;

	/* A server that remembers another fleet spends its first visit on that older loss. */
	return !health.must_close ||
		   (visit_fleet(step, false) && visit_fleet(step, true) &&
			idgen_health_note_closed(lessee->backend, &health, &step->problem));
}

void
idgen_lessee_step(IdgenLessee *lessee, int64_t next_ms)
{
	Step step = {.lessee = lessee,
				 .next_ms = next_ms,
				 .began_us = lessee->host->monotonic_us(),
				 .pause_ms = idgen_min(RETRY_MS, lessee->ttl_ms / RENEWALS_PER_TTL)};
	bool ok;

	lessee->searching = false;
	ok = heed_health(&step) && (!lessee->held || keep(&step)) && (lessee->held || acquire(&step));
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

bool
idgen_longest_lease(const IdgenBackend *backend, int64_t *ttl_ms, IdgenProblem *problem)
{
	IdgenRecord record;
	Fleet fleet = {0};

	if (!idgen_record_get(backend, FLEET_KEY, &record, FLEET_FIELDS(fleet), problem))
		return false;
	*ttl_ms = fleet.ttl;
	return true;
}

bool
idgen_lessee_reopen(IdgenLessee *lessee, IdgenProblem *problem)
{
	const IdgenBackend *backend = lessee->backend;
	bool done = false;

	for (int tries = 0; !done; tries++)
	{
		IdgenRecord record;
		Fleet fleet;

		if (tries == IDGEN_SWAP_TRIES)
			return idgen_record_contended(FLEET_KEY, problem);
		if (!idgen_record_get(backend, FLEET_KEY, &record, FLEET_FIELDS(fleet), problem))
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
	lessee->due_us = 0;
	return true;
}

void
idgen_lessee_release(IdgenLessee *lessee)
{
	Step step = {.lessee = lessee};
	int64_t issued_ms;
	bool swapped;
	Node node;

	lessee->searched = 0;
	if (!lessee->held)
		return;
	issued_ms = stop_issuing(lessee);
	if (!get_node(&step, lessee->lease.node, &node) || node.holder != lessee->holder)
		return;

	/* How far a crashed predecessor got is not known here, so its part of the lease stands. */
	issued_ms = idgen_min(issued_ms, lessee->lease.until_ms);
	node.until = idgen_max(issued_ms, idgen_max(node.after, node.inherited));
	if (node.until <= idgen_max(issued_ms, lessee->host->wall_ms()) + NEAR_MS ||
		node.inherited <= node.after)
		node.expires = 0;
	(void) swap_node(&step, &node, &swapped);
}
