/*
 * bound.c
 *		The record beside each counter that lets it survive a failover to a replica that lags.
 *
 * The invariant: a primary hands out no ID above a bound that every replica that
 * could be promoted has confirmed, and a new primary starts above the highest
 * bound that it finds.  So a failover repeats nothing, whichever replica takes
 * over and however far it lagged, even if the old primary is still serving.
 *
 * The bound is kept a margin ahead of the counter, so a primary can go on for
 * that long with a replica missing.  Beyond it, the primary refuses.  A replica
 * counts from the first time that a server sees it attached.  If a copy that is
 * older than a confirmed bound takes over all the same, the servers that saw the
 * confirmation report a loss.
 */
#include "coordinator/bound.h"

#include <inttypes.h>

#include "coordinator/record.h"

/* The simulator reaches a bound only if it is near. */
#ifdef IDGEN_SIMULATION
#define MIN_MARGIN 1
#define MARGIN_BATCHES 8
#else
#define MIN_MARGIN 1000000
#define MARGIN_BATCHES 100
#endif

#define BOUND_FIELDS(bound)                                                                        \
	((const IdgenField[]){{"confirmed", &(bound)->confirmed},                                      \
						  {"era", &(bound)->era},                                                  \
						  {"stopped", &(bound)->stopped},                                          \
						  {NULL, NULL}})

/* A distance above `last` that stays within the range: at most a hundredth of what is left. */
static int64_t
margin_above(const IdgenTagRules *rules, int64_t last)
{
	int64_t ids = idgen_max(MIN_MARGIN, (int64_t) rules->max_step * MARGIN_BATCHES);

	return idgen_min(ids, idgen_tag_ids_above(rules, last) / 100) * rules->increment;
}

static int64_t
bound_above(const IdgenTagRules *rules, int64_t last)
{
	return idgen_max(last, rules->start - 1) + margin_above(rules, last);
}

static bool
swap_bound(const IdgenBackend *backend, IdgenBound *bound, bool *swapped, IdgenProblem *problem)
{
	return idgen_record_swap(backend, bound->key, &bound->record, BOUND_FIELDS(bound),
							 bound->proposed, swapped, problem);
}

bool
idgen_bound_read(const IdgenBackend *backend, IdgenBound *bound, IdgenProblem *problem)
{
	bound->confirmed = IDGEN_NONE;
	bound->era = bound->stopped = 0;
	if (!idgen_record_get(backend, bound->key, &bound->record, BOUND_FIELDS(bound), problem))
		return false;
	bound->proposed = bound->record.exists ? bound->record.number : IDGEN_NONE;
	return true;
}

bool
idgen_bound_is_current(const IdgenBound *bound, const IdgenHealth *health)
{
	return bound->era == health->era && bound->stopped == health->stopped;
}

/* A counter that only servers of 0.1.0 have used has no bound, and gets the margin. */
int64_t
idgen_bound_after_failover(const IdgenBound *bound, const IdgenTagRules *rules, int64_t last)
{
	return bound->proposed != IDGEN_NONE ? bound->proposed : bound_above(rules, last);
}

bool
idgen_bound_catch_up(const IdgenBackend *backend, IdgenBound *bound, const IdgenHealth *health,
					 IdgenProblem *problem)
{
	bound->era = health->era;
	bound->stopped = health->stopped;
	return swap_bound(backend, bound, &(bool){0}, problem);
}

int64_t
idgen_bound_ceiling(const IdgenBound *bound, const IdgenHealth *health, const IdgenTagRules *rules)
{
	if (health->primary.process == 0)
		return INT64_MAX;
	return idgen_max(bound->confirmed - margin_above(rules, bound->confirmed) / 2, IDGEN_NONE);
}

/* Writes a higher bound, and records it as confirmed once every replica has it. */
static bool
raise_bound(const IdgenBackend *backend, IdgenBound *bound, const IdgenHealth *health,
			int64_t target, bool *undisturbed, IdgenProblem *problem)
{
	int replicas = (int) health->replicas;
	int64_t era = bound->era;
	bool confirmed = true;
	int64_t raise = 0;
	IdgenHealth after;

	bound->proposed = idgen_max(bound->proposed, target);
	if (!swap_bound(backend, bound, undisturbed, problem) ||
		(*undisturbed && !idgen_health_note_raise(backend, &raise, problem)) ||
		(*undisturbed && replicas > 0 &&
		 !backend->confirm(backend->context, replicas, &confirmed, problem)))
		return false;
	if (!*undisturbed || !confirmed)
		return true;

	/* A replica that has attached meanwhile may have missed the write. */
	if (!idgen_health_read(backend, &after, problem) || !idgen_bound_read(backend, bound, problem))
		return false;
	*undisturbed = after.era == era && after.replicas <= health->replicas && bound->era == era &&
				   bound->proposed >= target;
	bound->confirmed = idgen_max(bound->confirmed, target);
	return !*undisturbed || (idgen_health_note_raise(backend, &raise, problem) &&
							 swap_bound(backend, bound, undisturbed, problem));
}

bool
idgen_bound_cover(const IdgenBackend *backend, IdgenBound *bound, const IdgenHealth *health,
				  const IdgenTagRules *rules, int64_t last, bool *covered, IdgenProblem *problem)
{
	*covered = true;
	if (health->primary.process == 0 ||
		(bound->confirmed != IDGEN_NONE && last <= idgen_bound_ceiling(bound, health, rules)))
		return true;
	if (health->primary.attached >= health->replicas &&
		!raise_bound(backend, bound, health, bound_above(rules, last), covered, problem))
		return false;
	return !*covered || last <= bound->confirmed ||
		   idgen_bound_report_missing(
			   health,
			   "The counter has reached the bound that every replica knows, and a failover could repeat IDs above it.",
			   problem);
}

bool
idgen_bound_report_missing(const IdgenHealth *health, const char *refusal, IdgenProblem *problem)
{
	int attached = health->primary.attached;

	return idgen_problem(
		problem, IDGEN_FLEET_UNREACHABLE,
		"%s  Replicas needed: %d; attached: %d.  Attach the one that is missing, or to go on without it, "
		"set ?replicas=%d in every server's URL.",
		refusal, (int) health->replicas, attached, attached);
}
