/*
 * Segments: batches, prefetching, the step, and the ends of a range.
 */
#include "rig.h"

#include "core/segment.h"

static IdgenSegment segment;
static IdgenWindow window;
static IdgenTagRules rules;
static Disk disk;
static bool has_worker;
static int requests; /* for a prefetch */

static void
restart(void)
{
	idgen_segment_init(&segment);
	window = (IdgenWindow){0};
	disk.written = disk.durable;
}

static void
create(int64_t start, int32_t increment, int32_t step)
{
	rules = (IdgenTagRules){start, INT64_MAX, increment, step, step, 0.2F, 0};
	has_worker = true;
	requests = 0;
	disk_init(&disk);
	restart();
}

/* Returns the ID, or the status negated. */
static int64_t
draw(void)
{
	bool current = idgen_segment_is_current(&segment, &rules, &disk.written);
	IdgenSegmentDraw drawn;

	if (current && idgen_segment_try(&segment, &window, &drawn.id))
		return drawn.id;
	if (!current || !idgen_segment_draw(&segment, &window, &drawn))
	{
		IdgenStatus status = idgen_segment_stall(&segment, &disk.store, &rules, &rig_host, &drawn);

		if (status != IDGEN_OK)
			return -(int64_t) status;
	}
	requests += drawn.prefetch_due;
	if (drawn.prefetch_due && has_worker)
		idgen_segment_prefetch(&segment, &disk.store, &rules, &rig_host);
	return drawn.id;
}

/* Are the next IDs these, each durable when it is issued? */
static bool
counts(int64_t first, int count)
{
	for (int64_t i = 0; i < count; i++)
		if (draw() != first + i * rules.increment ||
			first + i * rules.increment > disk.durable.limit)
			return false;
	return true;
}

static void
ids_count_without_gaps(void)
{
	static const float fractions[] = {0, 0.2F, 0.999F, 1};
	bool right = true;

	for (int i = 0; i < 2 * 3 * 4 * 12; i++)
	{
		create(i % 2 ? 0 : 7, i / 2 % 3 + 1, i / 24 + 1);
		rules.prefetch = fractions[i / 6 % 4];
		right &= counts(rules.start, 50);
		has_worker = false;
		right &= counts(rules.start + 50 * (int64_t) rules.increment, 50);
	}
	TAP_OK(right, "IDs count from start by increment, for every step and prefetch");
}

static void
the_next_batch_comes_early(void)
{
	create(1, 1, 1000);
	TAP_OK(counts(1, 199) && disk.durable.limit == 1000, "no prefetch before a fifth is used");
	TAP_OK(counts(200, 1) && disk.durable.limit == 2000, "and one just then");
	TAP_INT(idgen_segment_cached(&segment), 1800, "both batches count as cached");
	idgen_segment_prefetch(&segment, &disk.store, &rules, &rig_host);
	TAP_INT(disk.durable.limit, 2000, "a prefetch that is not due does nothing");
	TAP_OK(counts(201, 9800) && idgen_load(&segment.stalls) == 1 &&
			   idgen_load(&segment.prefetches) == 10 && requests == 10,
		   "only the first call stalls, and each batch is asked for once");

	create(1, 1, 1000);
	has_worker = false;
	TAP_OK(counts(1, 1000) && requests > 5 && requests <= 17,
		   "a prefetch that does not come is asked for again, %d times", requests);

	create(1, 1, 1);
	rules.prefetch = 1;
	TAP_OK(counts(1, 20) && disk.durable.limit == 20 && requests == 0,
		   "the ticket table reserves nothing ahead");
}

static void
the_step_follows_the_load(void)
{
	create(1, 1, 10);
	rules.max_step = 1000;
	TAP_OK(counts(1, 5000) && idgen_load(&segment.step) == 1000, "the step grows to max_step");
	for (int i = 0; i < 3000; i++)
	{
		rig_pass_ms(5000);
		draw();
	}
	TAP_INT(idgen_load(&segment.step), 10, "and shrinks back to step");

	create(0, INT32_MAX, INT32_MAX);
	TAP_OK(counts(0, 3) &&
			   disk.durable.limit == (int64_t) INT32_MAX * (INT64_MAX / INT32_MAX / 100),
		   "the largest step and increment do not overflow");
}

static void
a_restart_loses_at_most_two_batches(void)
{
	bool bounded = true;

	for (int drawn = 1; drawn < 40; drawn++)
	{
		int64_t next;

		create(1, 1, 10);
		bounded &= counts(1, drawn);
		restart();
		next = draw();
		bounded &= next > drawn && next - drawn - 1 <= 20;
	}
	TAP_OK(bounded, "a restart at any point repeats nothing and loses at most two batches");
}

static void
a_range_ends(int64_t start, int32_t increment, int64_t max_value, int count)
{
	create(start, increment, 4);
	rules.max_value = max_value;
	TAP_OK(idgen_tag_ids_above(&rules, IDGEN_NONE) == count && counts(start, count),
		   "%d IDs by %d fit up to %" PRId64, count, increment, max_value);
	TAP_OK(draw() == -IDGEN_RANGE_ENDED && draw() == -IDGEN_RANGE_ENDED, "and then no more");
	restart();
	TAP_INT(draw(), -IDGEN_RANGE_ENDED, "even after a restart");
}

static void
a_failed_operation_loses_nothing(int operation)
{
	create(1, 1, 10);
	has_worker = false;
	counts(1, 10);
	disk.fail_in = operation;
	TAP_INT(draw(), -IDGEN_STORE_FAILED, "failing operation %d fails the call", operation);
	TAP_OK(counts(11, 15), "and the next goes on without a gap");
}

static void
new_rules_begin_above_all_that_is_reserved(void)
{
	create(1, 2, 10);
	counts(1, 3);
	rules.increment = 3;
	TAP_OK(counts(40, 30), "a new increment begins above both batches");
	rules.start = 1000;
	TAP_OK(counts(1000, 1), "a new start is the next ID");
	rules.max_value = 1010;
	TAP_INT(draw(), -IDGEN_RANGE_ENDED, "a lower max_value ends the batch in memory");
}

static void
a_restore_is_noticed(void)
{
	create(1, 1, 100);
	counts(1, 5);
	disk_overwrite(&disk, 100);
	TAP_INT(draw(), 101, "a restore of the very same limit ends the batch");
	disk_overwrite(&disk, 5000);
	TAP_INT(draw(), 5001, "IDs exceed a higher limit");
	disk_overwrite(&disk, 3);
	TAP_OK(draw() == 5002 && disk.durable.limit == 5002, "a lower limit takes nothing back");
}

static void
advancing_only_raises(void)
{
	create(1, 5, 100);
	counts(1, 2);
	idgen_segment_advance(&segment, &disk.store, &rules, 53);
	TAP_INT(draw(), 56, "an advance inside a batch keeps to the increment");
	idgen_segment_advance(&segment, &disk.store, &rules, -9);
	TAP_INT(draw(), 61, "an advance never moves a tag back");
	idgen_segment_advance(&segment, &disk.store, &rules, 10001);
	restart();
	TAP_INT(draw(), 10006, "an advance is durable");
	idgen_segment_advance(&segment, &disk.store, &rules, INT64_MAX);
	TAP_INT(draw(), -IDGEN_RANGE_ENDED, "an advance to the largest number ends the range");
}

static void
a_range_is_reserved_whole(void)
{
	IdgenBatch batch = {0};

	create(1, 1, 10);
	rules.max_value = 1000;
	counts(1, 1);
	idgen_segment_reserve(&segment, &disk.store, &rules, 50, &batch);
	TAP_OK(batch.first == 11 && batch.last == 60 && disk.durable.limit == 60,
		   "a range lies above the batch in memory");
	TAP_INT(idgen_segment_reserve(&segment, &disk.store, &rules, 941, &batch), IDGEN_RANGE_ENDED,
			"one that does not fit is refused");
	TAP_OK(counts(2, 9) && counts(61, 940), "and draws use all the rest");

	create(1, 1, 1000);
	rules.max_value = 32767;
	TAP_OK(counts(1, 1) && disk.durable.limit == 328,
		   "a batch is at most a hundredth of the range");
}

static IdgenStatus
allocate_from_one(void *context, const IdgenTagRules *shared, int64_t reserved, int32_t min_count,
				  int32_t count, IdgenBatch *batch)
{
	(void) context;
	(void) reserved;
	return idgen_tag_batch_above(shared, IDGEN_NONE, min_count, count, batch);
}

static void
other_reservers_are_respected(void)
{
	IdgenSegmentDraw drawn;

	create(1, 1, 10);
	disk.store.has_other_writers = true;
	counts(1, 1);
	disk_overwrite(&disk, 500);
	TAP_OK(idgen_segment_stall(&segment, &disk.store, &rules, &rig_host, &drawn) == IDGEN_OK &&
			   drawn.id == 2,
		   "another writer of the store leaves our batch alone");
	idgen_segment_prefetch(&segment, &disk.store, &rules, &rig_host);
	TAP_OK(counts(3, 8) && counts(501, 5), "and the next lies above its IDs");

	create(1, 1, 10);
	disk.store.allocate = allocate_from_one;
	TAP_OK(counts(1, 10) && draw() == -IDGEN_COUNTER_LOST,
		   "a shared counter that starts again is refused");
}

int
main(void)
{
	ids_count_without_gaps();
	the_next_batch_comes_early();
	the_step_follows_the_load();
	a_restart_loses_at_most_two_batches();
	a_range_ends(0, 1, 0, 1);
	a_range_ends(1, 1, 10, 10);
	a_range_ends(2, 3, 10, 3);
	a_range_ends(INT64_MAX - 9, 1, INT64_MAX, 10);
	a_range_ends(INT64_MAX - 9, 4, INT64_MAX, 3);
	a_range_ends(INT64_MAX, INT32_MAX, INT64_MAX, 1);
	for (int operation = 1; operation <= 4; operation++)
		a_failed_operation_loses_nothing(operation);
	new_rules_begin_above_all_that_is_reserved();
	a_restore_is_noticed();
	advancing_only_raises();
	a_range_is_reserved_whole();
	other_reservers_are_respected();
	return tap_done();
}
