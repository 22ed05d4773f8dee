/*
 * segment.h
 *		Segments: a tag's counter, issued from two batches in memory.
 *
 * A server draws like this:
 *
 *		if (idgen_segment_try(segment, window, &id))
 *			return id;
 *		if (!idgen_segment_draw(segment, window, &draw))
 *			idgen_segment_stall(segment, store, rules, host, &draw);
 *		if (draw.prefetch_due)
 *			have a worker call idgen_segment_prefetch;
 *
 * Whatever takes a store reads the rules only after the store's read callback,
 * which may therefore fill them in.  Rules that differ from those of the
 * batches in memory discard the batches.
 */
#ifndef IDGEN_SEGMENT_H
#define IDGEN_SEGMENT_H

#include "core/host.h"
#include "core/store.h"

typedef struct IdgenTagRules
{
	int64_t start; /* not negative */
	int64_t max_value;
	int32_t increment; /* this and the steps are positive */
	int32_t step;
	int32_t max_step;
	float prefetch;   /* 0 to 1 */
	uint64_t counter; /* tells shared counters apart; 0 for a tag that is not shared */
} IdgenTagRules;

/* first, first + increment, ... last */
typedef struct IdgenBatch
{
	int64_t first;
	int64_t last;
	int32_t increment;
} IdgenBatch;

typedef struct IdgenSlot
{
	IdgenAtomic first;
	IdgenAtomic increment;
	IdgenAtomic trigger; /* the ID at which the next batch is due, or IDGEN_NONE */
	IdgenAtomic last;
} IdgenSlot;

/* Shared by all who draw from a tag.  Only the word and the stalls change outside the lock. */
typedef struct IdgenSegment
{
	IdgenWord word; /* the last ID issued or passed over; IDGEN_NONE at first */
	IdgenSlot slots[2];
	IdgenReceipt receipt;
	IdgenAtomic rules_hash;
	IdgenAtomic reserved; /* any ID up to this may have been issued */
	IdgenAtomic step;     /* of the last batch; 0 before the first */
	int64_t refilled_us;  /* when that was fetched; 0 unless another came before it */

	IdgenAtomic prefetches;
	IdgenAtomic stalls;
	IdgenAtomic stall_us;
} IdgenSegment;

/* Private to one process or thread: where the word may stand for the fast path.  Zero it first. */
typedef struct IdgenWindow
{
	int64_t from;
	uint64_t width;
	int64_t increment;
} IdgenWindow;

typedef struct IdgenSegmentDraw
{
	int64_t id;
	bool prefetch_due;
} IdgenSegmentDraw;

extern void idgen_segment_init(IdgenSegment *segment);

/* Takes the next ID in memory, if there is one.  Never blocks. */
extern bool idgen_segment_draw(IdgenSegment *segment, IdgenWindow *window, IdgenSegmentDraw *draw);

/* The same for `count` consecutive IDs.  False, with none taken, unless one batch has them all. */
extern bool idgen_segment_take(IdgenSegment *segment, int32_t count, IdgenBatch *range,
							   bool *prefetch_due);

/*
 * Takes `count` consecutive IDs, from memory if it can.  Otherwise it gives up the IDs in
 * memory that are too few, and reserves a batch that begins with the range.
 */
extern IdgenStatus idgen_segment_stall_for(IdgenSegment *segment, const IdgenStore *store,
										   const IdgenTagRules *rules, const IdgenHost *host,
										   int32_t count, IdgenBatch *range, bool *prefetch_due);

/* Waits for the reservation under way or makes one, and takes the next ID. */
extern IdgenStatus idgen_segment_stall(IdgenSegment *segment, const IdgenStore *store,
									   const IdgenTagRules *rules, const IdgenHost *host,
									   IdgenSegmentDraw *draw);

/* Fetches the next batch, if that is still due. */
extern IdgenStatus idgen_segment_prefetch(IdgenSegment *segment, const IdgenStore *store,
										  const IdgenTagRules *rules, const IdgenHost *host);

/* Reserves exactly `count` IDs for the caller alone. */
extern IdgenStatus idgen_segment_reserve(IdgenSegment *segment, const IdgenStore *store,
										 const IdgenTagRules *rules, int32_t count,
										 IdgenBatch *batch);

/* Later IDs exceed `past`. */
extern IdgenStatus idgen_segment_advance(IdgenSegment *segment, const IdgenStore *store,
										 const IdgenTagRules *rules, int64_t past);

extern int64_t idgen_tag_rules_hash(const IdgenTagRules *rules);

/* Do the batches in memory belong to these rules and this store?  If not, stall: do not draw. */
extern bool idgen_segment_is_current(const IdgenSegment *segment, const IdgenTagRules *rules,
									 const IdgenStored *stored);

/* Gives up the IDs in memory. */
extern void idgen_segment_discard(IdgenSegment *segment);

/* What is left of the batch in slot 0 or 1, if anything.  Like the next, only for display. */
extern bool idgen_segment_unissued(const IdgenSegment *segment, int slot, IdgenBatch *batch);

/* The number of IDs in memory. */
extern int64_t idgen_segment_cached(const IdgenSegment *segment);

/* The number of a tag's IDs above `past`, at most INT64_MAX. */
extern int64_t idgen_tag_ids_above(const IdgenTagRules *rules, int64_t past);

/* The first `count` of a tag's IDs above `past`; near the end, as few as `min_count`. */
extern IdgenStatus idgen_tag_batch_above(const IdgenTagRules *rules, int64_t past,
										 int32_t min_count, int32_t count, IdgenBatch *batch);

/* The most that a batch or a jump takes of this many IDs: a hundredth, rounded up. */
static inline uint64_t
idgen_share_of_range(uint64_t left)
{
	return left / 100 + (left % 100 != 0);
}

/* The fast path. */
static inline bool
idgen_segment_try(IdgenSegment *segment, const IdgenWindow *window, int64_t *id)
{
	for (;;)
	{
		int64_t last = idgen_load(&segment->word.last);

		if ((uint64_t) last - (uint64_t) window->from >= window->width)
			return false;
		if (idgen_cas(&segment->word.last, last, last + window->increment))
		{
			*id = last + window->increment;
			return true;
		}
	}
}

#endif
