/*
 * tags.c
 *		The tags in memory, and the jobs that workers run for them.
 */
#include "mysql/tags.h"

#include <stdlib.h>
#include <string.h>

#include "mysql/cluster.h"
#include "mysql/sharing.h"

#define CLUSTER_TRIES 10

/* Guards every tag's last_error. */
static pthread_mutex_t error_mutex = PTHREAD_MUTEX_INITIALIZER;

static void
init_tag(IdgenEntry *entry)
{
	IdgenTagState *state = &((IdgenTag *) entry)->state;

	idgen_segment_init(&state->segment);
	pthread_mutex_init(&state->mutex, NULL);
}

/*
 * Gives up the batches in memory if the row has been changed or cannot be read.
 * It takes no lock, so a reservation may commit at any point in it.
 */
static bool
check_tag(IdgenEntry *entry, IdgenQuery *query)
{
	IdgenTag *tag = (IdgenTag *) entry;
	IdgenSegment *segment = &tag->state.segment;
	int64_t committed = idgen_load(&tag->state.committed);
	IdgenStored ours = {0};
	int64_t reserved; /* by idgen, on any member of a cluster */
	IdgenTagRow row;

	if (!idgen_tagrow_open(&row, entry->name, query) || !idgen_query_require_writable(query) ||
		!idgen_tagrow_read(&row))
	{
		if (query->error->code != IDGEN_ER_TIMEOUT)
			idgen_segment_discard(segment);
		return false;
	}
	idgen_store(&tag->state.is_shared, row.counter.name[0] != '\0');
	idgen_store(&tag->step, row.rules.step);

	/* A copy's row may have the very limit that ours had. */
	if (row.last.server_id != IDGEN_NONE &&
		(!idgen_copies_is_ours(&row) || (int64_t) row.last.birth != idgen_load(&tag->state.birth)))
		idgen_segment_discard(segment);

	idgen_store(&tag->state.rules_seen, idgen_tag_rules_hash(&row.rules));

	/* We pass the core the limit that it wrote itself, so that it compares only the rules. */
	ours.limit = idgen_load(&segment->receipt.limit);
	reserved = idgen_cluster_name() != 0 ? row.last.limit : idgen_load(&tag->state.written);
	if (row.limit < committed || (row.limit > reserved && !row.is_foreign) ||
		(!idgen_segment_is_current(segment, &row.rules, &ours) &&
		 ours.limit == idgen_load(&segment->receipt.limit)))
		idgen_segment_discard(segment);
	return true;
}

IdgenCache idgen_tags = {"tag", "read tag", sizeof(IdgenTag), init_tag, check_tag, {NULL}};

/* Turns the core's status into a job's outcome, and keeps that as the tag's last error. */
static bool
finish(IdgenTag *tag, IdgenStatus status, IdgenError *error)
{
	if (status == IDGEN_RANGE_ENDED)
		idgen_fail(error, IDGEN_ER_OUT_OF_RANGE,
				   "tag \"%.150s\" has reached the end of its range; raise its max_value",
				   tag->entry.name);
	else
		idgen_check_status(status, error);

	pthread_mutex_lock(&error_mutex);
	free(tag->last_error);
	tag->last_error = status == IDGEN_OK ? NULL : strdup(error->message);
	pthread_mutex_unlock(&error_mutex);
	return status == IDGEN_OK;
}

static IdgenJob
job_for(IdgenTag *tag, bool (*run)(IdgenJob *, IdgenQuery *), int64_t value)
{
	IdgenJob job = {idgen_load(&tag->state.is_shared) ? IDGEN_LANE_SHARED : IDGEN_LANE_RESERVE, run,
					"reserve a batch of tag", .subject = tag, .value = value};

	memcpy(job.name, tag->entry.name, sizeof(job.name));
	return job;
}

/* In a cluster another member may reserve at the same time, and then only one commit succeeds. */
static bool
prefetch(IdgenJob *job, IdgenQuery *query)
{
	IdgenTag *tag = job->subject;
	IdgenTagStore store;

	for (int tries = idgen_cluster_name() != 0 ? CLUSTER_TRIES : 1;;)
	{
		if (idgen_tagstore_open(&store, job->name, &tag->state, query) &&
			finish(tag,
				   idgen_segment_prefetch(&tag->state.segment, &store.store, &store.row.rules,
										  &idgen_host),
				   query->error))
			return true;
		if (query->error->code != IDGEN_ER_TIMEOUT || --tries == 0)
			return false;
	}
}

static __attribute__((noinline)) void
ask_for_prefetch(IdgenTag *tag)
{
	IdgenJob job = job_for(tag, prefetch, 0);

	idgen_work_post(&job);
}

/* Draws for a caller that found too few IDs in memory.  The job's value is how many it needs. */
static bool
stall(IdgenJob *job, IdgenQuery *query)
{
	IdgenTag *tag = job->subject;
	IdgenSegment *segment = &tag->state.segment;
	int32_t count = (int32_t) job->value;
	IdgenTagStore store;
	bool prefetch_due;

	/* The job before this one has usually fetched a batch. */
	if (!idgen_segment_take(segment, count, &job->range, &prefetch_due) &&
		!(idgen_tagstore_open(&store, job->name, &tag->state, query) &&
		  finish(tag,
				 idgen_segment_stall_for(segment, &store.store, &store.row.rules, &idgen_host,
										 count, &job->range, &prefetch_due),
				 query->error)))
		return false;
	if (prefetch_due)
		ask_for_prefetch(tag);
	return true;
}

static __attribute__((noinline)) bool
await_ids(IdgenTag *tag, int32_t count, IdgenBatch *range, IdgenError *error)
{
	IdgenJob job = job_for(tag, stall, count);
	int64_t began_us = idgen_system_monotonic_us();
	bool drawn;

	idgen_add(&tag->stalls, 1);
	drawn = idgen_work_call(&job, idgen_work_deadline(), error);
	idgen_add(&tag->stall_us, idgen_system_monotonic_us() - began_us);
	*range = job.range;
	return drawn;
}

bool
idgen_tag_draw(IdgenTag *tag, IdgenWindow *window, int64_t *id, IdgenError *error)
{
	IdgenSegmentDraw draw;
	IdgenBatch range;

	if (!idgen_segment_draw(&tag->state.segment, window, &draw))
	{
		if (!await_ids(tag, 1, &range, error))
			return false;
		draw = (IdgenSegmentDraw){.id = range.first};
	}
	if (draw.prefetch_due)
		ask_for_prefetch(tag);
	*id = draw.id;
	return true;
}

bool
idgen_tag_draw_run(IdgenTag *tag, int32_t count, IdgenBatch *range, IdgenError *error)
{
	bool prefetch_due;

	if (!idgen_segment_take(&tag->state.segment, count, range, &prefetch_due))
		return await_ids(tag, count, range, error);
	if (prefetch_due)
		ask_for_prefetch(tag);
	return true;
}

/* The job's value is the count, and then the first ID. */
static bool
reserve(IdgenJob *job, IdgenQuery *query)
{
	IdgenTag *tag = job->subject;
	IdgenTagStore store;
	IdgenStatus status;
	IdgenBatch batch;

	if (!idgen_tagstore_open(&store, job->name, &tag->state, query))
		return false;
	status = idgen_segment_reserve(&tag->state.segment, &store.store, &store.row.rules,
								   (int32_t) job->value, &batch);
	if (status == IDGEN_RANGE_ENDED)
		return idgen_fail(
			query->error, IDGEN_ER_OUT_OF_RANGE,
			"tag \"%.150s\" has fewer than %d IDs left; ask for fewer, or raise its max_value",
			job->name, (int) job->value);
	if (!finish(tag, status, query->error))
		return false;
	job->value = batch.first;
	return true;
}

bool
idgen_tag_reserve(IdgenTag *tag, int32_t count, int64_t *first, IdgenError *error)
{
	IdgenJob job = job_for(tag, reserve, count);
	bool reserved = idgen_work_call(&job, idgen_work_deadline(), error);

	*first = job.value;
	return reserved;
}

/* The job's value is the ID to pass, and then whether the fleet is giving up its batches. */
static bool
advance(IdgenJob *job, IdgenQuery *query)
{
	IdgenTag *tag = job->subject;
	IdgenTagStore store;
	IdgenStatus status;

	if (!idgen_tagstore_open(&store, job->name, &tag->state, query))
		return false;
	store.past = job->value;
	status = idgen_segment_advance(&tag->state.segment, &store.store, &store.row.rules, job->value);
	if (!finish(tag, status, query->error))
		return false;
	job->value = store.mended;
	return true;
}

bool
idgen_tag_advance(IdgenTag *tag, int64_t past, IdgenError *error)
{
	IdgenJob job = job_for(tag, advance, idgen_min(past, INT64_MAX - 1));

	job.action = "advance tag";
	return idgen_work_call(&job, idgen_work_deadline(), error) &&
		   (!job.value || idgen_sharing_await_advance(tag, error));
}

/* The next batch is fetched at once, since the next key of a bulk load is likely to be in it. */
static bool
raise_tag(IdgenJob *job, IdgenQuery *query)
{
	if (!advance(job, query))
		return false;
	(void) prefetch(job, query);
	return true;
}

bool
idgen_tag_raise(IdgenTag *tag, int64_t past, IdgenError *error)
{
	IdgenJob job = job_for(tag, raise_tag, idgen_min(past, INT64_MAX - 1));

	job.action = "advance tag";
	return idgen_work_call(&job, idgen_work_deadline(), error);
}

void
idgen_tags_discard_shared(void)
{
	for (int i = 0; i < IDGEN_CACHE_BUCKETS; i++)
		for (IdgenEntry *entry = idgen_tags.buckets[i]; entry != NULL; entry = entry->next)
		{
			IdgenTagState *state = &((IdgenTag *) entry)->state;

			if (idgen_load(&state->is_shared))
				idgen_segment_discard(&state->segment);
		}
}

void
idgen_tag_last_error(const IdgenTag *tag, char message[IDGEN_MESSAGE_SIZE])
{
	pthread_mutex_lock(&error_mutex);
	snprintf(message, IDGEN_MESSAGE_SIZE, "%s", tag->last_error == NULL ? "" : tag->last_error);
	pthread_mutex_unlock(&error_mutex);
}

IdgenTagTotals
idgen_tag_totals(void)
{
	IdgenTagTotals totals = {.safe_lag_ms = IDGEN_NONE};

	for (int i = 0; i < IDGEN_CACHE_BUCKETS; i++)
		for (IdgenEntry *entry = idgen_tags.buckets[i]; entry != NULL; entry = entry->next)
		{
			const IdgenTag *tag = (IdgenTag *) entry;
			int64_t lag_ms = idgen_safe_lag_ms(&tag->state.safe_lag);

			if (lag_ms != IDGEN_NONE &&
				(totals.safe_lag_ms == IDGEN_NONE || lag_ms < totals.safe_lag_ms))
				totals.safe_lag_ms = lag_ms;
			totals.prefetches += idgen_load(&tag->state.segment.prefetches);
			totals.stalls += idgen_load(&tag->stalls);
			totals.stall_us += idgen_load(&tag->stall_us);
		}
	return totals;
}
