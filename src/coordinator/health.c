/*
 * health.c
 *		The record in which a fleet notes that its coordinator may have lost writes.
 *
 * The invariant: a coordinator that may lack a confirmed write is a copy, and grants
 * nothing until this record has a new era.  In a new era each counter jumps (counter.c),
 * and the fleet is closed for one lease (fleet.c).  An era begins at:
 *
 * - a primary that was promoted;
 * - a new process that is not known to be durable;
 * - a record that went back.  This record's number rises as batches are handed out, and
 *   each server remembers the highest that it saw, so even an idle one notices a restore.
 */
#include "coordinator/health.h"

#include "coordinator/fleet.h"
#include "coordinator/record.h"
#include "coordinator/witness.h"

#define HEALTH_KEY "health"

#define HEALTH_FIELDS(health)                                                                      \
	((const IdgenField[]){{"process", &(health)->process},                                         \
						  {"history", &(health)->history},                                         \
						  {"era", &(health)->era},                                                 \
						  {"replicas", &(health)->replicas},                                       \
						  {"close", &(health)->must_close},                                        \
						  {"stopped", &(health)->set_back},                                        \
						  {"notice", &(health)->notice},                                           \
						  {"until", &(health)->unused[0]},                                         \
						  {"raises", &(health)->unused[1]},                                        \
						  {"confirmed", &(health)->unused[2]},                                     \
						  {"inherited", &(health)->unused[3]},                                     \
						  {NULL, NULL}})

/* What a caller of update() has to say. */
typedef enum News
{
	NO_NEWS,
	NOTICE,
	LOSS
} News;

static bool
swap_health(const IdgenBackend *backend, IdgenHealth *health, int64_t number, bool *swapped,
			IdgenProblem *problem)
{
	if (!idgen_record_swap(backend, HEALTH_KEY, &health->record, HEALTH_FIELDS(health), number,
						   swapped, problem))
		return false;
	if (*swapped)
		idgen_raise(&backend->witness->health_number, number);
	return true;
}

/* Gets the record, and tells whether this server has seen a later version of it. */
static bool
get_health(const IdgenBackend *backend, IdgenHealth *health, bool *went_back, IdgenProblem *problem)
{
	IdgenWitness *witness = backend->witness;
	int64_t seen;

	/* A new URL may lead to another fleet, where what was seen in the last proves nothing. */
	if (idgen_load(&witness->place) != backend->place)
	{
		IdgenFleet fleet;

		if (!idgen_fleet_read(backend, &fleet, problem))
			return false;
		if (fleet.id == 0 || fleet.id != idgen_load(&witness->fleet))
			idgen_witness_forget(witness);
		idgen_store(&witness->place, backend->place);
	}
	seen = idgen_load(&witness->health_number); /* before the get, as other threads raise it */
	*health = (IdgenHealth){.is_read = true};
	if (!idgen_record_get(backend, HEALTH_KEY, &health->record, HEALTH_FIELDS(health), problem))
		return false;
	*went_back = health->record.number < seen;
	idgen_raise(&witness->health_number, health->record.number);
	return true;
}

/* The record itself may have gone back, so a mere count could take a value for the second time. */
static int64_t
unused_value(int64_t value, int64_t now)
{
	return idgen_max(value + 1, now);
}

static bool
was_promoted(const IdgenHealth *health, const IdgenPrimary *primary)
{
	return health->process != 0 && primary->history != health->history && primary->history_tells;
}

/* If its history does not tell, a new process may also be a replica that was made the primary. */
static bool
restarted_unsafely(const IdgenHealth *health, const IdgenPrimary *primary)
{
	return health->process != 0 && primary->process != 0 && primary->process != health->process &&
		   (!primary->is_durable || (health->replicas > 0 && !primary->history_tells));
}

/* Reads the record, and writes it if there is news or the primary is not the one on record. */
static bool
update(const IdgenBackend *backend, News news, IdgenHealth *health, IdgenProblem *problem)
{
	for (int tries = 0; tries < IDGEN_SWAP_TRIES; tries++)
	{
		IdgenPrimary primary = {0};
		bool is_lost;
		bool is_other;
		bool swapped;
		int64_t number;
		int64_t now;

		if ((backend->describe != NULL &&
			 !backend->describe(backend->context, &primary, problem)) ||
			!get_health(backend, health, &is_lost, problem))
			return false;
		is_lost = is_lost || news == LOSS;
		is_other = primary.process != 0 &&
				   (primary.process != health->process || primary.history != health->history);
		if (news == NO_NEWS && !is_lost && !is_other &&
			(health->replicas > 0 || primary.replicas == 0))
			return true;
		if (!backend->time(backend->context, &now, problem))
			return false;

		number = health->record.number + 1;
		if (is_lost || was_promoted(health, &primary) || restarted_unsafely(health, &primary))
		{
			/* The two sides of a split prefer node ids of their own era's parity (grant.c). */
			int64_t era = unused_value(health->era, now);

			health->era = era + (era + health->era + was_promoted(health, &primary)) % 2;
			health->must_close = true;

			/* Above any number that was lost, or each server would find the same loss again. */
			number = unused_value(idgen_load(&backend->witness->health_number), now * 1000);
		}
		if (is_lost)
			health->set_back = unused_value(health->set_back, now);

		/* Until the loss was noticed, two servers may have been given the same batch. */
		if (is_lost || news == NOTICE)
			health->notice = unused_value(health->notice, now);
		if (was_promoted(health, &primary) || health->replicas == 0)
			health->replicas = primary.replicas;
		if (is_other)
		{
			health->process = primary.process;
			health->history = primary.history;
		}
		if (!swap_health(backend, health, number, &swapped, problem))
			return false;
		if (swapped)
			news = NO_NEWS;
	}
	return idgen_record_contended(HEALTH_KEY, problem);
}

bool
idgen_health_read(const IdgenBackend *backend, IdgenHealth *health, IdgenProblem *problem)
{
	return update(backend, NO_NEWS, health, problem);
}

bool
idgen_health_report_loss(const IdgenBackend *backend, IdgenProblem *problem)
{
	return update(backend, LOSS, &(IdgenHealth){0}, problem);
}

bool
idgen_health_give_notice(const IdgenBackend *backend, IdgenProblem *problem)
{
	return update(backend, NOTICE, &(IdgenHealth){0}, problem);
}

bool
idgen_health_write(const IdgenBackend *backend, IdgenHealth *health, IdgenProblem *problem)
{
	return swap_health(backend, health, health->record.number + 1, &(bool){0}, problem);
}

bool
idgen_health_is_recent(const IdgenBackend *backend, const IdgenHealth *health, int64_t ms,
					   bool *is_recent, IdgenProblem *problem)
{
	int64_t now = 0;

	if (health->era != 0 && !backend->time(backend->context, &now, problem))
		return false;
	*is_recent = health->era != 0 && now < health->era + ms && health->era < now + ms;
	return true;
}
