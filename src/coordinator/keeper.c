/*
 * keeper.c
 *		Keeps a server's lease: decides when to step it, and publishes the outcome.
 *
 * The invariant: a status answers only the requests that were made before its
 * step began, so no caller takes an older outcome for its own.
 */
#include "coordinator/keeper.h"

#include <string.h>

#include "coordinator/witness.h"

#define IDLE_US 1000000
#define MIN_PAUSE_US 50000
#define REMINDERS_PER_STEP 64

static int64_t
now_us(const IdgenKeeper *keeper)
{
	return keeper->lessee.host->monotonic_us();
}

static void
publish(IdgenKeeper *keeper)
{
	IdgenKeeperStatus *status = &keeper->status;

	status->held = keeper->lessee.held;
	status->lease = keeper->lessee.lease;
	status->layout = keeper->lessee.layout;
	status->wanted = keeper->lessee.wanted;
	keeper->server->publish(keeper->context, status);
}

/* Returns whether an outage has just begun or ended. */
static bool
note_outage(IdgenKeeper *keeper, const IdgenProblem *problem, int64_t began_us)
{
	bool failing = problem->status == IDGEN_FLEET_UNREACHABLE;

	if (failing == (keeper->status.failing_since_us != 0))
		return false;
	keeper->status.failing_since_us = failing ? began_us : 0;
	return true;
}

/* Logs the start and the end of each problem.  Founding a fleet is none. */
static void
note_problem(IdgenKeeper *keeper, const IdgenProblem *problem)
{
	IdgenFleetStatus before = keeper->status.problem.status;

	keeper->status.problem = *problem;
	if (problem->status == before || problem->status == IDGEN_FLEET_FOUNDING)
		return;
	if (problem->status != IDGEN_FLEET_OK)
		keeper->server->log(keeper->context, idgen_fleet_message(problem->status), problem);
	else if (before != IDGEN_FLEET_FOUNDING)
		keeper->server->log(keeper->context, "the coordinator is in order again", NULL);
}

/* Under a new URL the lease is kept: it may well lead to the same coordinator. */
bool
idgen_keeper_follow(IdgenKeeper *keeper, const IdgenKeeperSettings *settings)
{
	IdgenLessee *lessee = &keeper->lessee;
	bool is_new = settings->id != keeper->settings.id;

	keeper->settings = *settings;
	lessee->ttl_ms = settings->ttl_ms;
	if (!is_new)
		return false;
	if (!settings->can_lease || settings->wanted != lessee->wanted ||
		memcmp(&settings->layout, &lessee->layout, sizeof(IdgenLayout)) != 0)
	{
		idgen_lessee_release(lessee);
		keeper->accepted.falls_short = false;
	}
	lessee->layout = settings->layout;
	lessee->wanted = settings->wanted;
	lessee->due_us = lessee->renew_us = 0;
	keeper->status = (IdgenKeeperStatus){.answered = keeper->status.answered};
	publish(keeper);
	return true;
}

int64_t
idgen_keeper_due_us(const IdgenKeeper *keeper, const IdgenLeaseRequests *requests)
{
	if (requests->count > keeper->status.answered)
		return idgen_min(keeper->lessee.due_us, keeper->accept_after_us);
	return keeper->lessee.due_us;
}

bool
idgen_keeper_accept(IdgenKeeper *keeper, IdgenLeaseRequests *requests)
{
	if (now_us(keeper) < idgen_keeper_due_us(keeper, requests))
		return false;

	/* A search for a free id takes several steps, and answers only what came before the first. */
	if (!keeper->lessee.searching)
	{
		keeper->accepted.count = requests->count;
		keeper->accepted.falls_short |= requests->falls_short;
		requests->falls_short = false;
	}
	return true;
}

/* The Unix time that the lease must cover. */
static int64_t
next_snowflake_ms(const IdgenKeeper *keeper)
{
	const IdgenLessee *lessee = &keeper->lessee;
	IdgenSnowflake *snowflake = lessee->snowflake;
	int64_t last_ms = idgen_snowflake_last_ms(snowflake, &lessee->layout);
	int64_t now_ms =
		idgen_clock_read(&snowflake->clock, lessee->host, keeper->settings.max_clock_jump_ms).ms;

	/*
	 * The word may be an ID of an earlier layout, which this one reads as a time far ahead.  So
	 * follow it past the lease only when a draw, which checks the layout, has asked for that.
	 */
	if (keeper->accepted.falls_short || (lessee->held && last_ms <= lessee->lease.until_ms))
		return idgen_max(now_ms, last_ms);
	return now_ms;
}

/* At the first step, names this run of the server and recalls what the last one knew. */
static bool
has_identity(IdgenKeeper *keeper, IdgenProblem *problem)
{
	IdgenLessee *lessee = &keeper->lessee;
	IdgenWitness *witness = lessee->backend->witness;

	if (lessee->holder == 0)
	{
		(void) keeper->server->identify(keeper->context, lessee, problem);
		keeper->saved = lessee->memory;
	}
	if (!idgen_load(&witness->is_recalled))
	{
		idgen_store(&witness->place, lessee->memory.place);
		idgen_store(&witness->fleet, lessee->memory.fleet);
		idgen_store(&witness->health_number, lessee->memory.health_number);
		idgen_store(&witness->is_recalled, true);
	}
	return lessee->holder != 0;
}

/* Saves what has changed.  A failure is the step's problem, unless that has another. */
static void
save_memory(IdgenKeeper *keeper, IdgenProblem *problem)
{
	IdgenLeaseMemory *memory = &keeper->lessee.memory;
	IdgenProblem failure;

	memory->place = idgen_load(&keeper->lessee.backend->witness->place);
	memory->health_number = idgen_load(&keeper->lessee.backend->witness->health_number);
	if (keeper->lessee.holder == 0 || memcmp(&keeper->saved, memory, sizeof(*memory)) == 0)
		return;
	if (keeper->server->save(keeper->context, memory, &failure))
		keeper->saved = *memory;
	else if (problem->status == IDGEN_FLEET_OK)
		*problem = failure;
}

/* Acts on what the fleet has learnt since the last step. */
static void
heed_news(IdgenKeeper *keeper)
{
	const IdgenHealth *health = &keeper->lessee.health;
	const IdgenKeeperServer *server = keeper->server;
	IdgenWitness *witness = keeper->lessee.backend->witness;
	bool is_first = !keeper->heeded.is_read;
	bool is_again = keeper->discard_us != 0 && now_us(keeper) >= keeper->discard_us;

	if (!health->is_read)
		return;
	if (is_again)
		keeper->discard_us = 0;

	/* A batch that was on its way to memory escapes the first discard. */
	if (health->notice != keeper->heeded.notice && !is_first)
		keeper->discard_us = now_us(keeper) + (int64_t) IDGEN_WATCH_MS * 1000 / 2;
	if ((is_again || health->notice != keeper->heeded.notice) && server->discard != NULL)
		server->discard(keeper->context);
	if (health->era != keeper->heeded.era && health->era != 0 && !is_first)
		server->log(
			keeper->context,
			health->set_back != keeper->heeded.set_back
				? "the coordinator has lost writes: shared counters jump, and no node id is granted for one lease"
				: "the coordinator has failed over or restarted, and may have lost writes: shared counters jump, and no node id is granted for one lease",
			NULL);
	if (health->era != keeper->heeded.era ||
		keeper->lessee.memory.fleet != idgen_load(&witness->fleet))
		keeper->to_remind = 1;
	keeper->heeded = *health;
	idgen_store(&witness->fleet, keeper->lessee.memory.fleet);
}

/* Tells of only a few counters, so that the lease is not kept waiting.  The next step goes on. */
static void
remind(IdgenKeeper *keeper)
{
	const IdgenBackend *backend = keeper->lessee.backend;
	IdgenCounterCall call;

	for (int told = 0; keeper->to_remind > 0 && told < REMINDERS_PER_STEP; told++)
		if (!idgen_witness_recall(backend->witness, keeper->to_remind - 1, &call))
			keeper->to_remind = 0;
		else if (!idgen_counter_call(backend, &call) &&
				 (call.problem.status == IDGEN_FLEET_UNREACHABLE ||
				  call.problem.status == IDGEN_FLEET_BAD_SETTING))
			return;
		else
			keeper->to_remind++;
	if (keeper->to_remind > 0)
		keeper->lessee.due_us = 0;
}

/* Batches of the short way leave the health record alone, and a restore must show all the same. */
static void
note_batches(const IdgenKeeper *keeper)
{
	const IdgenBackend *backend = keeper->lessee.backend;
	IdgenProblem ignored;
	IdgenHealth health;

	if (idgen_cas(&backend->witness->owes_write, true, false) &&
		!(idgen_health_read(backend, &health, &ignored) &&
		  idgen_health_write(backend, &health, &ignored)))
		idgen_store(&backend->witness->owes_write, true);
}

void
idgen_keeper_step(IdgenKeeper *keeper)
{
	IdgenLessee *lessee = &keeper->lessee;
	int64_t began_us = now_us(keeper);
	int64_t term = lessee->lease.term;
	IdgenProblem problem = {0};

	lessee->due_us = began_us + IDLE_US;
	if (has_identity(keeper, &problem) && keeper->settings.can_lease)
	{
		idgen_lessee_step(lessee, next_snowflake_ms(keeper));
		if (lessee->searching)
			return;
		problem = lessee->problem;
	}
	else
	{
		IdgenHealth health;
		IdgenProblem ignored;

		/* Shared tags need no lease, but must hear of a loss. */
		if (idgen_health_read(lessee->backend, &health, &ignored))
			lessee->health = health;
	}
	heed_news(keeper);
	if (keeper->discard_us != 0)
		lessee->due_us = idgen_min(lessee->due_us, keeper->discard_us);
	if (lessee->lease.term != term)
	{
		char message[40];

		(void) snprintf(message, sizeof(message), "leased node id %d", lessee->lease.node);
		keeper->server->log(keeper->context, message, NULL);
	}

	/* Callers that fail must not turn into load on the coordinator. */
	keeper->accept_after_us = 0;
	if (problem.status == IDGEN_FLEET_OK)
		keeper->accepted.falls_short = false;
	else
	{
		int64_t ended_us = now_us(keeper);

		keeper->accept_after_us =
			ended_us + idgen_max(MIN_PAUSE_US, (lessee->due_us - ended_us) / 4);
	}
	if (problem.status != IDGEN_FLEET_UNREACHABLE)
		note_batches(keeper);
	save_memory(keeper, &problem);
	note_outage(keeper, &problem, began_us);
	note_problem(keeper, &problem);
	keeper->status.settings_id = keeper->settings.id;
	keeper->status.answered = keeper->accepted.count;
	publish(keeper);
	if (problem.status != IDGEN_FLEET_UNREACHABLE)
		remind(keeper);
}

void
idgen_keeper_note_call(IdgenKeeper *keeper, const IdgenProblem *problem, int64_t began_us)
{
	if (!note_outage(keeper, problem, began_us))
		return;
	if (keeper->status.failing_since_us != 0)
		note_problem(keeper, problem);
	else
		keeper->lessee.due_us = 0;
	publish(keeper);
}

void
idgen_keeper_stop(IdgenKeeper *keeper)
{
	idgen_lessee_release(&keeper->lessee);
	if (keeper->lessee.backend != NULL)
	{
		if (keeper->status.failing_since_us == 0)
			note_batches(keeper);
		save_memory(keeper, &(IdgenProblem){0});
		idgen_store(&keeper->lessee.backend->witness->is_recalled, false);
		idgen_witness_forget(keeper->lessee.backend->witness);
	}
	keeper->status = (IdgenKeeperStatus){0};
	publish(keeper);
}
