/*
 * word.c
 *		What a draw from the shared word costs, with no database around it.
 *
 *		word {free|turns} THREADS DRAWS
 *
 * Prints the nanoseconds a draw, over all threads.  Free-running threads keep
 * the cache line for many draws at a time.  Taking turns moves it between cores
 * for every draw, which is the worst that contention can do to one hand-over.
 */
#include "core/segment.h"

#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static IdgenSegment segment;
static long threads;
static long draws;
static bool in_turns;

static void *
draw(void *argument)
{
	long turn = *(const long *) argument;
	IdgenWindow window = {.from = 0, .width = (uint64_t) draws, .increment = 1};
	int64_t id;

	do
	{
		while (in_turns && idgen_load(&segment.word.last) < turn &&
			   idgen_load(&segment.word.last) < draws)
			;
		turn += threads;
	} while (idgen_segment_try(&segment, &window, &id));
	return NULL;
}

int
main(int argc, char **argv)
{
	struct
	{
		pthread_t thread;
		long number;
	} * workers;
	int64_t began_us;

	if (argc != 4 || (threads = strtol(argv[2], NULL, 10)) < 1 ||
		(draws = strtol(argv[3], NULL, 10)) < 1)
		errx(2, "usage: word {free|turns} THREADS DRAWS");
	in_turns = strcmp(argv[1], "turns") == 0;
	workers = calloc((size_t) threads, sizeof(*workers));
	if (workers == NULL)
		err(2, "calloc");

	began_us = idgen_system_monotonic_us();
	for (long i = 0; i < threads; i++)
	{
		workers[i].number = i;
		if (pthread_create(&workers[i].thread, NULL, draw, &workers[i].number) != 0)
			errx(2, "could not start a thread");
	}
	for (long i = 0; i < threads; i++)
		pthread_join(workers[i].thread, NULL);
	printf("%f\n", (double) (idgen_system_monotonic_us() - began_us) * 1000 / (double) draws);
	free(workers);
	return 0;
}
