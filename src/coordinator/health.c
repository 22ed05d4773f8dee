/*
 * health.c
 *		The record in which a fleet notes its coordinator's failovers and losses.
 *
 * The invariant: a primary that may lack a confirmed write grants nothing until
 * the record there has a new era.  Counters then skip to their bounds (bound.c),
 * and the fleet is closed for one lease (lease.c).  A loss that no failover
 * accounts for has no such bound, so it stops every counter until it is advanced.
 */
#include "coordinator/health.h"

#include "coordinator/record.h"
#include "core/atomic.h"

#define HEALTH_KEY "health"

/* A loss stays in the status for this long after a call last met it. */
#define SHOW_MS 60000

#define HEALTH_FIELDS(health)                                                                      \
	((const IdgenField[]){{"process", &(health)->process},                                         \
						  {"history", &(health)->history},                                         \
						  {"era", &(health)->era},                                                 \
						  {"replicas", &(health)->replicas},                                       \
						  {"close", &(health)->must_close},                                        \
						  {"stopped", &(health)->stopped},                                         \
						  {"notice", &(health)->notice},                                           \
						  {"until", &(health)->shown_until},                                       \
						  {"raises", &(health)->raises},                                           \
						  {"confirmed", &(health)->confirmed},                                     \
						  {"inherited", &(health)->inherited},                                     \
						  {NULL, NULL}})

static bool
get_health(const IdgenBackend *backend, IdgenHealth *health, IdgenProblem *problem)
{
	*health = (IdgenHealth){.is_read = true, .primary = health->primary};
	return idgen_record_get(backend, HEALTH_KEY, &health->record, HEALTH_FIELDS(health), problem);
}

static bool
swap_health(const IdgenBackend *backend, IdgenHealth *health, bool *swapped, IdgenProblem *problem)
{
	return idgen_record_swap(backend, HEALTH_KEY, &health->record, HEALTH_FIELDS(health),
							 health->record.number + 1, swapped, problem);
}

/* The record itself may have gone back, so a mere count could take a value for the second time. */
static int64_t
unused_value(int64_t value, int64_t now)
{
	return idgen_max(value + 1, now);
}

static bool
is_other_primary(const IdgenHealth *health)
{
	return health->primary.process != health->process || health->primary.history != health->history;
}

/* Brings the fields up to date with the primary, and returns whether any has changed. */
static bool
follow_primary(IdgenHealth *health, int64_t now)
{
	const IdgenPrimary *primary = &health->primary;
	bool is_other = is_other_primary(health);
	int64_t replicas = health->replicas;

	if (primary->process == 0)
		return false;

	/* A server that has restarted may be a replica that was promoted just before. */
	if (is_other && health->process != 0 &&
		(primary->promoted || (primary->process != health->process && replicas > 0)))
	{
		/*
		 * An old primary that restarts may have been replaced meanwhile.  So it must still hear
		 * from every replica, and keeps the parity by which the two sides choose node ids.
		 */
		int64_t era = unused_value(health->era, now);

		health->era = era + (era + health->era + primary->promoted) % 2;
		health->inherited = health->raises;
		health->must_close = true;
		if (primary->promoted && replicas > 0)
			replicas--;
	}
	if (primary->required != IDGEN_ALL_ATTACHED)
		replicas = primary->required;
	replicas = idgen_max(replicas, primary->attached);
	if (!is_other && replicas == health->replicas)
		return false;
	health->process = primary->process;
	health->history = primary->history;
	health->replicas = replicas;
	return true;
}

bool
idgen_health_read(const IdgenBackend *backend, IdgenHealth *health, IdgenProblem *problem)
{
	int64_t now = 0;

	*health = (IdgenHealth){0};
	for (int tries = 0;; tries++)
	{
		bool swapped;

		if (tries == IDGEN_SWAP_TRIES)
			return idgen_record_contended(HEALTH_KEY, problem);
		if ((backend->describe != NULL &&
			 !backend->describe(backend->context, &health->primary, problem)) ||
			!get_health(backend, health, problem))
			return false;
		if (health->primary.process != 0 && is_other_primary(health) &&
			!backend->time(backend->context, &now, problem))
			return false;
		if (!follow_primary(health, now))
			break;
		if (!swap_health(backend, health, &swapped, problem))
			return false;
	}
	if (health->shown_until == 0)
		return true;
	if (!backend->time(backend->context, &now, problem))
		return false;
	health->shows_loss = now < health->shown_until && health->shown_until <= now + SHOW_MS;
	if (health->shows_loss || health->must_close)
		return true;
	health->shown_until = 0;
	return swap_health(backend, health, &(bool){0}, problem);
}

bool
idgen_health_report(const IdgenBackend *backend, IdgenNews news, IdgenProblem *problem)
{
	IdgenHealth health = {0};
	bool done = false;

	for (int tries = 0; !done; tries++)
	{
		int64_t now;

		if (tries == IDGEN_SWAP_TRIES)
			return idgen_record_contended(HEALTH_KEY, problem);
		if (!get_health(backend, &health, problem) ||
			!backend->time(backend->context, &now, problem))
			return false;
		if (news == IDGEN_NEWS_STILL_LOST && health.shown_until > now + SHOW_MS / 2)
			return true;

		/* A server of 0.1.0 stops a counter without a notice. */
		if (news != IDGEN_NEWS_STILL_LOST || health.shown_until == 0)
			health.notice = unused_value(health.notice, now);
		health.shown_until = news == IDGEN_NEWS_MENDED ? 0 : now + SHOW_MS;
		if (news == IDGEN_NEWS_SET_BACK)
		{
			health.stopped = unused_value(health.stopped, now);
			health.must_close = true;
		}
		if (!swap_health(backend, &health, &done, problem))
			return false;
	}
	return true;
}

/* A notice is the time at which it was given, unless the clock has been set back. */
bool
idgen_health_has_fresh_notice(const IdgenBackend *backend, bool *is_fresh, IdgenProblem *problem)
{
	IdgenHealth health = {0};
	int64_t now;

	if (!get_health(backend, &health, problem) || !backend->time(backend->context, &now, problem))
		return false;
	*is_fresh = health.notice > now - IDGEN_DISCARD_MS && health.notice < now + IDGEN_DISCARD_MS;
	return true;
}

bool
idgen_health_note_raise(const IdgenBackend *backend, int64_t *raise, IdgenProblem *problem)
{
	IdgenHealth health = {0};
	bool done = false;

	for (int tries = 0; !done; tries++)
	{
		if (tries == IDGEN_SWAP_TRIES)
			return idgen_record_contended(HEALTH_KEY, problem);
		if (!get_health(backend, &health, problem))
			return false;
		health.raises += *raise == 0;
		health.confirmed = idgen_max(health.confirmed, *raise);
		if (!swap_health(backend, &health, &done, problem))
			return false;
	}
	if (*raise == 0)
		*raise = health.raises;
	return true;
}

bool
idgen_health_note_closed(const IdgenBackend *backend, IdgenHealth *health, IdgenProblem *problem)
{
	health->must_close = false;
	return swap_health(backend, health, &(bool){0}, problem);
}
