/*
 * backend.h
 *		All that a fleet asks of its coordinator: a clock, and records to compare and swap.
 *
 * Each operation is atomic, sees every write acknowledged before it began, and
 * returns only once its own write is durable.  One that returns false has set
 * the problem, and its write may have been made, or may yet be.
 */
#ifndef IDGEN_BACKEND_H
#define IDGEN_BACKEND_H

#include <stdint.h>

#include "coordinator/problem.h"
#include "core/host.h"

/* Keys hold only ASCII letters, digits and "._-%"; texts only printable ASCII. */
#define IDGEN_KEY_SIZE 1600
#define IDGEN_RECORD_TEXT_SIZE 384

typedef struct IdgenRecord
{
	bool exists;
	int64_t number;
	char text[IDGEN_RECORD_TEXT_SIZE];
	int64_t version; /* the back end's own, to carry from a get to a swap */
} IdgenRecord;

/* Adds `amount` to a record that has this text and a number from `min` to `max`, both >= 0. */
typedef struct IdgenAddition
{
	const char *text;
	int64_t min;
	int64_t max;
	int64_t amount;

	bool added;
	int64_t sum;
} IdgenAddition;

/* The server that answers.  health.c decides from this whether writes may have been lost. */
typedef struct IdgenPrimary
{
	int64_t process;    /* changes at a restart; 0 if the coordinator does not tell */
	int64_t history;    /* changes at a promotion */
	bool history_tells; /* a change of it means that this server is a copy of another */
	bool is_durable;    /* it is known to keep each confirmed write over a crash */
	int replicas;       /* 0 if it has none */
} IdgenPrimary;

typedef struct IdgenBackend
{
	void *context;

	/* The coordinator's Unix time.  It decides when a lease is free; safety never rests on it. */
	bool (*time)(void *context, int64_t *now_ms, IdgenProblem *problem);

	bool (*get)(void *context, const char *key, IdgenRecord *record, IdgenProblem *problem);

	/* Writes `next` only if the record is still as a get found it, or still missing. */
	bool (*swap)(void *context, const char *key, const IdgenRecord *found, const IdgenRecord *next,
				 bool *swapped, IdgenProblem *problem);

	/* May be NULL.  Spares a busy counter the second round trip and the retries of a swap. */
	bool (*add)(void *context, const char *key, IdgenAddition *addition, IdgenProblem *problem);

	/* May be NULL.  Other operations then fail, rather than reach any other process or history. */
	bool (*describe)(void *context, IdgenPrimary *primary, IdgenProblem *problem);

	/* A driver leaves these zero. */
	const IdgenHost *host;
	struct IdgenCounterCache *cache; /* kept by counter.c for this back end's one user */
	struct IdgenWitness *witness;    /* shared by all back ends of one server */
	int64_t place;                   /* a hash of the URL */
} IdgenBackend;

#define IDGEN_URL_SIZE 1024
#define IDGEN_MAX_FINDINGS 4

/* No operation takes longer, apart from looking up a host name. */
#define IDGEN_LINK_TIMEOUT_MS 3000

/* A setting of the coordinator's own that the health check reports. */
typedef struct IdgenFinding
{
	char code[40];
	char problem[200];
	char fix[120];
} IdgenFinding;

typedef struct IdgenFindings
{
	int count;
	IdgenFinding items[IDGEN_MAX_FINDINGS];
} IdgenFindings;

#endif
