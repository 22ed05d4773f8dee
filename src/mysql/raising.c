/*
 * raising.c
 *		Keeps a tag from issuing a key that was given by hand.
 *
 * Most such keys are no news, and must cost no commit: a dump is being loaded, or
 * the key was drawn beforehand, perhaps on another shard.  So there are three cases:
 *
 * - The key is in a batch in memory.  The IDs up to it are given up.
 * - It is in the part of the tag that has been handed out, or out of its reach.
 * - Otherwise the tag is advanced above it, and with a shared tag its counter.
 */
#include "mysql/raising.h"

#include <string.h>

#include "mysql/work.h"

/* A user can lower a tag's row, so what was read from it is trusted for only so long. */
#define SURVEY_LIFE_US 1000000

/* False unless the key is among the IDs that have been in memory. */
static bool
pass_in_memory(IdgenSegment *segment, int64_t key)
{
	for (;;)
	{
		int64_t last = idgen_load(&segment->word.last);
		int64_t to = last;
		IdgenBatch batch;

		if (key <= last)
			return true;

		/* What is read here is whole if the word has not moved meanwhile. */
		for (int slot = 0; slot < 2; slot++)
			if (idgen_segment_unissued(segment, slot, &batch) && key >= batch.first &&
				key <= batch.last)
				to = key - (key - batch.first) % batch.increment;
		if (idgen_cas(&segment->word.last, last, to))
			return to != last;
	}
}

/* Finds out how far the tag has been handed out.  A lost shared counter fails it. */
static bool
survey(IdgenJob *job, IdgenQuery *query)
{
	IdgenTag *tag = job->subject;
	IdgenCounterCall call = {.action = IDGEN_COUNTER_VERIFY, .last = IDGEN_NONE};
	bool has_joined;
	IdgenTagRow row;

	if (!idgen_tagrow_open(&row, job->name, query) || !idgen_tagrow_read(&row))
		return false;
	idgen_query_end(query);
	has_joined = row.counter.name[0] != '\0' && idgen_reservation_is_from(&row.last, &row.counter);
	call.reserved = row.last.limit;

	/* A counter that is due to jump has still said how far it is. */
	if (has_joined && !idgen_counters_call(&row.counter, &call, query->error) &&
		call.problem.status != IDGEN_FLEET_NEEDS_ROOM)
		return false;
	idgen_store(&tag->handed_out, idgen_max(row.limit, call.last));
	idgen_store(&tag->last_possible, row.rules.max_value);
	idgen_store(&tag->surveyed_us, idgen_system_monotonic_us());
	return true;
}

/*
 * Nothing can set a shared counter back, so one slip on one shard must not use it up.
 * A key that is more than a hundredth of its range ahead waits until it comes closer.
 */
static bool
is_out_of_reach(const IdgenTag *tag, int64_t key)
{
	int64_t handed_out = idgen_load(&tag->handed_out);
	int64_t end = idgen_load(&tag->last_possible);
	int64_t from = idgen_max(idgen_max(handed_out, idgen_load(&tag->state.segment.reserved)), 0);

	if (idgen_load(&tag->state.is_shared) && from < end)
		end = from + (int64_t) idgen_share_of_range((uint64_t) (end - from));
	return key <= handed_out || key > end;
}

bool
idgen_raising_pass(IdgenTag *tag, int64_t key, IdgenError *error)
{
	IdgenSegment *segment = &tag->state.segment;
	bool is_shared = idgen_load(&tag->state.is_shared);
	int64_t surveyed_us = idgen_load(&tag->surveyed_us);
	IdgenJob job;

	/* A shared counter never goes back, so a shard needs no coordinator to remember this. */
	if (pass_in_memory(segment, key) ||
		(surveyed_us > idgen_cache_expired_us() && is_out_of_reach(tag, key) &&
		 (is_shared || surveyed_us > idgen_system_monotonic_us() - SURVEY_LIFE_US)))
		return true;

	/* In the lane of the tag's reservations, so that none is half done. */
	job = (IdgenJob){is_shared ? IDGEN_LANE_SHARED : IDGEN_LANE_RESERVE, survey, "read tag",
					 .subject = tag};
	memcpy(job.name, tag->entry.name, sizeof(job.name));
	return idgen_work_call(&job, idgen_work_deadline(), error) &&
		   (pass_in_memory(segment, key) || is_out_of_reach(tag, key) ||
			idgen_tag_raise(tag, key, error));
}
