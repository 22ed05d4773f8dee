/*
 * resume.h
 *		A clean stop and start that skips no ID.
 */
#ifndef IDGEN_RESUME_H
#define IDGEN_RESUME_H

#include "core/segment.h"

/* What was in memory at the stop.  It is stored as it is, so it has no padding. */
typedef struct IdgenStopped
{
	int64_t is_valid;
	int64_t limit; /* with the version, what the store held */
	int64_t version;
	int64_t rules_hash;
	int64_t reserved;
	int64_t last;
	struct
	{
		int64_t first;
		int64_t increment;
		int64_t trigger;
		int64_t last;
	} batches[2];
} IdgenStopped;

/*
 * Under the store's lock: takes the unissued IDs out of memory and into `stopped`,
 * which stays as it is if the counter has not been used since it was filled.
 */
extern void idgen_segment_stop(IdgenSegment *segment, IdgenStopped *stopped);

/* Does the store hold just what it held at the stop? */
extern bool idgen_stopped_matches(const IdgenStopped *stopped, const IdgenStored *stored);

/* For display: makes a private copy of a segment what it would be after resuming. */
extern void idgen_stopped_show(const IdgenStopped *stopped, IdgenSegment *copy);

/*
 * Puts them back, if it does.  Call it before any other use of the store, and not
 * on another timeline or for a shared counter.  `stopped` is used up either way.
 */
extern IdgenStatus idgen_segment_resume(IdgenSegment *segment, const IdgenStore *store,
										IdgenStopped *stopped);

#endif
