/*
 * sentinel.c
 *		Asks Redis sentinels which server is the primary.
 *
 * Their answer only finds the server.  One that is out of date costs time, but
 * repeats no ID: health.c does not rest on there being one primary.
 */
#include "coordinator/drivers/redis/sentinel.h"

#include <stdatomic.h>
#include <time.h>

/* A silent sentinel must leave time for the next, and hold up a working connection even less. */
#define FIND_MS 700
#define CHECK_MS 200
#define CHECK_EVERY_MS 1000

/* Outlasts a connection, so that the next does not begin with a sentinel that has just failed. */
static atomic_uint first;

static int64_t
monotonic_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t) now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool
wait_briefly(IdgenWaiter *waiter, int fd, short events, IdgenProblem *problem)
{
	struct pollfd watched = {.fd = fd, .events = events};
	int64_t left_ms;

	do
	{
		left_ms = ((Sentinels *) waiter)->deadline_ms - monotonic_ms();
		if (poll(&watched, 1, left_ms > 0 ? (int) left_ms : 0) > 0)
			return true;
	} while (left_ms > 0);
	return idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "A Redis sentinel did not answer.");
}

void
sentinels_pass_over(void)
{
	atomic_fetch_add(&first, 1);
}

/* Leaves the host and the port in the channel's reply.  Logs in only if the sentinel insists. */
static bool
ask(Sentinels *sentinels, const Access *access, IdgenProblem *problem)
{
	static const char question[] = "SENTINEL get-master-addr-by-name %s";
	IdgenEndpoint endpoint = sentinels->endpoints[atomic_load(&first) % sentinels->count];
	Channel *channel = &sentinels->channel;

	if ((channel->redis == NULL && !channel_open(channel, endpoint, access, problem)) ||
		!channel_exchange(channel, problem, question, sentinels->name))
		return false;
	if (channel_refused(channel, "NOAUTH") &&
		!(channel_log_in(channel, access, problem) &&
		  channel_exchange(channel, problem, question, sentinels->name)))
		return false;
	if (channel->reply->type == REDIS_REPLY_NIL)
		return idgen_problem(problem, IDGEN_FLEET_BAD_SETTING,
							 "The Redis sentinel knows no primary named \"%.100s\".",
							 sentinels->name);
	return channel_expect(channel, REDIS_REPLY_ARRAY, 2, problem);
}

static bool
ask_or_pass_over(Sentinels *sentinels, const Access *access, IdgenWaiter *waiter, int within_ms,
				 IdgenProblem *problem)
{
	sentinels->waiter.wait = wait_briefly;
	sentinels->channel.waiter = waiter != NULL ? waiter : &sentinels->waiter;
	sentinels->deadline_ms = monotonic_ms() + within_ms;
	sentinels->next_check_ms = monotonic_ms() + CHECK_EVERY_MS;
	if (ask(sentinels, access, problem))
		return true;
	channel_close(&sentinels->channel);
	sentinels_pass_over();
	return false;
}

bool
sentinels_find(Sentinels *sentinels, const Access *access, IdgenWaiter *waiter,
			   IdgenProblem *problem)
{
	int64_t hurry_until_ms = monotonic_ms() + FIND_MS + FIND_MS / 2;

	for (int i = 1; i <= sentinels->count; i++)
	{
		/* The last try has all the time that is left. */
		bool is_last = i == sentinels->count || monotonic_ms() > hurry_until_ms;

		if (ask_or_pass_over(sentinels, access, is_last ? waiter : NULL, FIND_MS, problem))
		{
			(void) snprintf(sentinels->host, HOST_SIZE, "%s",
							channel_element(&sentinels->channel, 0));
			sentinels->port =
				idgen_read_number(channel_element(&sentinels->channel, 1), UINT16_MAX);
			*problem = (IdgenProblem){0};
			return sentinels->port > 0 || idgen_problem(problem, IDGEN_FLEET_UNREACHABLE,
														"The Redis sentinel names no port.");
		}
		if (is_last)
			break;
	}
	return false;
}

bool
sentinels_check(Sentinels *sentinels, const Access *access, IdgenProblem *problem)
{
	const Channel *channel = &sentinels->channel;
	IdgenProblem ignored;

	if (sentinels->count == 0 || monotonic_ms() < sentinels->next_check_ms ||
		!ask_or_pass_over(sentinels, access, NULL, CHECK_MS, &ignored))
		return true;
	return (strcmp(channel_element(channel, 0), sentinels->host) == 0 &&
			idgen_read_number(channel_element(channel, 1), UINT16_MAX) == sentinels->port) ||
		   idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "The sentinels name another primary.");
}
