/*
 * work.c
 *		Background threads, which do all that touches a table or a disk.
 *
 * Threads start when there is work and leave when there has been none for a
 * while, so there is nothing to start or to stop with the plugin.
 */
#include "mysql/work.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mysql/settings.h"

#define IDLE_US 5000000

/* How often a caller looks whether it has been killed. */
#define NAP_US 20000

typedef enum TicketState
{
	TICKET_QUEUED,
	TICKET_RUNNING,
	TICKET_SUCCEEDED,
	TICKET_FAILED
} TicketState;

/* Freed by the caller while one waits for it, otherwise by the worker. */
typedef struct Ticket
{
	struct Ticket *next;
	IdgenJob job;
	TicketState state;
	pthread_cond_t *caller;
	IdgenError error;
} Ticket;

typedef struct Lane
{
	Ticket *tickets; /* queued and running, oldest first */
	pthread_cond_t wakeup;
	int threads;
} Lane;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Lane lanes[IDGEN_LANES];
static char last_error[IDGEN_MESSAGE_SIZE];

void
idgen_work_init_condition(pthread_cond_t *condition)
{
	pthread_condattr_t attributes;

	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(condition, &attributes);
	pthread_condattr_destroy(&attributes);
}

__attribute__((constructor)) static void
init_lanes(void)
{
	for (int i = 0; i < IDGEN_LANES; i++)
		idgen_work_init_condition(&lanes[i].wakeup);
}

bool
idgen_work_wait(pthread_cond_t *condition, pthread_mutex_t *held, int64_t until_us)
{
	struct timespec until;

	/* The core's clock counts time spent suspended, and a condition's does not. */
	clock_gettime(CLOCK_MONOTONIC, &until);
	until_us = idgen_max(until_us - idgen_system_monotonic_us(), 0) + until.tv_nsec / 1000;
	until.tv_sec += until_us / 1000000;
	until.tv_nsec = until_us % 1000000 * 1000;
	return pthread_cond_timedwait(condition, held, &until) != ETIMEDOUT;
}

/* The pointer that leads to a ticket of the lane, or for NULL the one at the lane's end. */
static Ticket **
link_to(Lane *lane, const Ticket *ticket)
{
	Ticket **link = &lane->tickets;

	while (*link != ticket)
		link = &(*link)->next;
	return link;
}

static bool
is_blocked(const Lane *lane, const Ticket *ticket)
{
	for (const Ticket *other = lane->tickets; other != ticket; other = other->next)
		if (other->job.subject == ticket->job.subject)
			return true;
	return false;
}

static Ticket *
next_ticket(const Lane *lane)
{
	Ticket *ticket = lane->tickets;

	while (ticket != NULL && (ticket->state != TICKET_QUEUED || is_blocked(lane, ticket)))
		ticket = ticket->next;
	return ticket;
}

static void
describe(const IdgenJob *job, char text[IDGEN_MESSAGE_SIZE])
{
	snprintf(text, IDGEN_MESSAGE_SIZE, job->name[0] == '\0' ? "%s" : "%s \"%.200s\"", job->action,
			 job->name);
}

static void
log_failure(const Ticket *ticket)
{
	char action[IDGEN_MESSAGE_SIZE];
	IdgenError error;

	describe(&ticket->job, action);
	idgen_fail(&error, ticket->error.code, "could not %s: %s", action, ticket->error.message);
	if (strcmp(last_error, error.message) != 0)
		idgen_warn("%s", error.message);
	memcpy(last_error, error.message, sizeof(last_error));
}

/* Called with the mutex, which it gives up meanwhile. */
static void
run_ticket(Lane *lane, Ticket *ticket)
{
	IdgenQuery query = {.error = &ticket->error};
	IdgenJob job = ticket->job;
	bool succeeded;

	ticket->state = TICKET_RUNNING;
	pthread_mutex_unlock(&mutex);
	succeeded = idgen_config_require(idgen_config(), NULL, query.error) && job.run(&job, &query);
	idgen_query_end(&query);
	pthread_mutex_lock(&mutex);

	*link_to(lane, ticket) = ticket->next;
	ticket->job = job;
	ticket->state = succeeded ? TICKET_SUCCEEDED : TICKET_FAILED;
	if (ticket->caller != NULL)
		pthread_cond_signal(ticket->caller);
	else
	{
		if (!succeeded && idgen_config()->installed)
			log_failure(ticket);
		free(ticket);
	}
}

static void *
work(void *argument)
{
	Lane *lane = argument;

	pthread_mutex_lock(&mutex);
	for (;;)
	{
		Ticket *ticket = next_ticket(lane);

		if (ticket != NULL)
			run_ticket(lane, ticket);
		else if (!idgen_work_wait(&lane->wakeup, &mutex, idgen_system_monotonic_us() + IDLE_US) &&
				 next_ticket(lane) == NULL)
			break;
	}
	lane->threads--;
	pthread_mutex_unlock(&mutex);
	return NULL;
}

bool
idgen_work_spawn(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	return pthread_create(&thread, NULL, run, argument) == 0 && pthread_detach(thread) == 0;
}

/* Called with the mutex.  NULL if there is no memory or no thread. */
static Ticket *
enqueue(const IdgenJob *job, pthread_cond_t *caller)
{
	Lane *lane = &lanes[job->lane];
	int max_threads = job->lane >= IDGEN_LANE_RESERVE ? idgen_config()->max_workers : 1;
	Ticket *ticket;

	if (lane->threads < max_threads && idgen_work_spawn(work, lane))
		lane->threads++;
	ticket = lane->threads > 0 ? calloc(1, sizeof(Ticket)) : NULL;
	if (ticket == NULL)
		return NULL;
	ticket->job = *job;
	ticket->caller = caller;
	*link_to(lane, NULL) = ticket;
	pthread_cond_signal(&lane->wakeup);
	return ticket;
}

void
idgen_work_post(const IdgenJob *job)
{
	const Ticket *ticket;

	pthread_mutex_lock(&mutex);
	ticket = lanes[job->lane].tickets;
	while (ticket != NULL && (ticket->job.subject != job->subject || ticket->job.run != job->run))
		ticket = ticket->next;
	if (ticket == NULL)
		enqueue(job, NULL);
	pthread_mutex_unlock(&mutex);
}

static bool
is_alive(IdgenError *error)
{
	return !idgen_server_is_killed() ||
		   idgen_fail(error, IDGEN_ER_INTERRUPTED,
					  "the statement was killed or ran out of time while it waited");
}

static bool
run_and_wait(IdgenJob *job, int64_t deadline_us, IdgenError *error)
{
	pthread_cond_t finished;
	bool alive = true;
	Ticket *ticket;
	TicketState state;

	idgen_work_init_condition(&finished);
	pthread_mutex_lock(&mutex);
	ticket = enqueue(job, &finished);
	if (ticket == NULL)
	{
		pthread_mutex_unlock(&mutex);
		return idgen_fail(error, IDGEN_ER_FAILED, "could not start a worker thread");
	}
	while (ticket->state < TICKET_SUCCEEDED && alive && idgen_system_monotonic_us() < deadline_us)
	{
		idgen_work_wait(&finished, &mutex, idgen_system_monotonic_us() + NAP_US);
		alive = is_alive(error);
	}

	state = ticket->state;
	if (state == TICKET_SUCCEEDED)
		*job = ticket->job;
	else if (state == TICKET_FAILED)
		*error = ticket->error;
	else if (alive)
		error->code = IDGEN_ER_TIMEOUT;

	ticket->caller = NULL;
	if (state == TICKET_QUEUED)
		*link_to(&lanes[job->lane], ticket) = ticket->next;
	if (state != TICKET_RUNNING)
		free(ticket);
	pthread_mutex_unlock(&mutex);
	pthread_cond_destroy(&finished);
	return state == TICKET_SUCCEEDED;
}

bool
idgen_work_call(IdgenJob *job, int64_t deadline_us, IdgenError *error)
{
	char action[IDGEN_MESSAGE_SIZE];

	while (!run_and_wait(job, deadline_us, error))
	{
		if (error->code != IDGEN_ER_TIMEOUT)
			return false;
		if (idgen_system_monotonic_us() >= deadline_us)
		{
			describe(job, action);
			return idgen_fail(
				error, IDGEN_ER_TIMEOUT,
				"could not %s within " IDGEN_SETTING "max_wait; a session, perhaps"
				" this one, has locked the row or its table, or commits are"
				" waiting for a replica%s",
				action,
				job->lane == IDGEN_LANE_SHARED ? ", or the coordinator does not answer" : "");
		}
	}
	return true;
}

int64_t
idgen_work_deadline(void)
{
	return idgen_system_monotonic_us() + idgen_config()->max_wait_ms * 1000;
}

bool
idgen_work_nap(int64_t duration_us, IdgenError *error)
{
	struct timespec nap = {0, idgen_min(duration_us, NAP_US) * 1000};

	nanosleep(&nap, NULL);
	return is_alive(error);
}

void
idgen_work_last_error(char message[IDGEN_MESSAGE_SIZE])
{
	pthread_mutex_lock(&mutex);
	memcpy(message, last_error, sizeof(last_error));
	pthread_mutex_unlock(&mutex);
}
