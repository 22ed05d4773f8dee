/*
 * jump.c
 *		The size of a jump, and the file that tells a copy from a restart.
 */
#include <stdlib.h>
#include <unistd.h>

#include "common.h"
#include "core/incarnation.h"
#include "core/jump.h"
#include "tap.h"

#define ROUNDS 200000

static uint64_t state = 1;

static uint64_t
next_bits(void)
{
	state ^= state << 13;
	state ^= state >> 7;
	return state ^= state << 17;
}

/* Each power of two is as likely as another. */
static int64_t
any_size(void)
{
	return (int64_t) (next_bits() >> (1 + next_bits() % 63));
}

static bool
fill(void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((unsigned char *) bytes)[i] = (unsigned char) next_bits();
	return true;
}

static void
check_sizes(void)
{
	IdgenTagRules tag = {.start = 1, .increment = 1, .max_value = INT64_MAX};
	IdgenJumpRules rules = idgen_jump_rules(&tag, IDGEN_MARGIN_UNSET);

	TAP_INT(idgen_least_jump(&rules, 0), INT64_C(90071992547410), "the least is 1%% of 2^53");
	TAP_INT(idgen_jump(&rules, 0, INT64_C(90071992547410)), INT64_C(180143985094820),
			"the most 2%%");
	TAP_INT(idgen_switchover_jump(&rules, 5000), 1005000, "a switchover jumps a million");
	idgen_jump_narrow(&rules, 0, 9999999);
	TAP_INT(idgen_least_jump(&rules, 0), 1000000, "no jump is less, where the room has that");
	idgen_jump_narrow(&rules, 0, INT16_MAX);
	TAP_INT(idgen_switchover_jump(&rules, 0), 328, "and a hundredth of the room where it has not");
	rules = idgen_jump_rules(&tag, 70);
	TAP_INT(idgen_jump(&rules, 5, 12345), 75, "a margin fixes the size");
	rules.margin = 0;
	TAP_INT(idgen_jump(&rules, 5, 12345), 5, "and 0 turns it off");

	rules = idgen_jump_rules(&tag, IDGEN_MARGIN_UNSET);
	rules.period_size = 1000000;
	idgen_jump_narrow(&rules, 7000000, 999);
	TAP_INT(idgen_least_jump(&rules, 7000000), 7000250, "a column narrows each period of a series");
	idgen_jump_narrow(&rules, 7000000, 9999);
	idgen_jump_narrow(&rules, 7000000, 0);
	TAP_INT(rules.width_end, 999, "a wider column, or one with no room for a digit, does not");
}

static void
check_properties(void)
{
	int outside = 0;
	int unmoved = 0;
	int falling = 0;

	for (int i = 0; i < ROUNDS; i++)
	{
		IdgenTagRules tag = {.increment = (int32_t) (1 + next_bits() % 3), .max_value = any_size()};
		IdgenJumpRules rules =
			idgen_jump_rules(&tag, next_bits() % 4 ? IDGEN_MARGIN_UNSET : 1 + any_size());
		int64_t limit = idgen_min(any_size(), tag.max_value);
		int64_t landed;

		rules.is_sequence = next_bits() % 2;
		idgen_jump_narrow(&rules, limit, any_size());
		landed = idgen_jump(&rules, limit, next_bits());
		outside += landed > rules.room_end || landed < idgen_least_jump(&rules, limit);
		unmoved += landed <= limit && limit < rules.room_end;
		falling +=
			limit + 1 + tag.increment < rules.room_end &&
			idgen_least_jump(&rules, limit + tag.increment) < idgen_least_jump(&rules, limit);
	}
	TAP_INT(outside, 0, "a jump is at least the least, and stays in the room");
	TAP_INT(unmoved, 0, "it moves any counter that has room");
	TAP_INT(falling, 0, "a higher limit never has a lower least jump, as the watch needs");
}

static void
check_incarnations(void)
{
	static const IdgenHost host = {.random = fill};
	char problem[IDGEN_LAYOUT_TEXT_SIZE];
	char directory[] = "incarnation.XXXXXX";
	IdgenIncarnation first;
	IdgenIncarnation found;
	IdgenLayout layout;
	char text[512] = "";
	int clashes = 0;
	FILE *file;

	if (chdir("/tmp") != 0 || mkdtemp(directory) == NULL || chdir(directory) != 0 ||
		!idgen_layout_parse("js53", &layout, problem))
		abort();
	TAP_INT(idgen_incarnation_read(".", &first), IDGEN_FIRST_START, "no file is a first start");
	first.notes[1] = 7;
	TAP_OK(idgen_incarnation_renew(&first, &host, &layout, IDGEN_NODE_UNSET) &&
			   idgen_incarnation_write(".", &first, false) &&
			   idgen_incarnation_read(".", &found) == IDGEN_RESTARTED && found.id == first.id &&
			   found.notes[1] == 7,
		   "a crash under the same boot is a restart");

	file = fopen(IDGEN_INCARNATION_FILE, "r");
	if (file == NULL || fgets(text, sizeof(text), file) == NULL || fclose(file) != 0 ||
		!idgen_incarnation_write(".", &first, true))
		abort();
	file = fopen(IDGEN_INCARNATION_FILE, "w");
	if (file == NULL || fputs(text, file) < 0 || fclose(file) != 0)
		abort();
	TAP_INT(idgen_incarnation_read(".", &found), IDGEN_COPIED,
			"an old file's bytes are a copy, in place too");
	TAP_OK(truncate(IDGEN_INCARNATION_FILE, 20) == 0 &&
			   idgen_incarnation_read(".", &found) == IDGEN_COPIED,
		   "and so is a damaged file");
	if (unlink(IDGEN_INCARNATION_FILE) != 0 || chdir("..") != 0 || rmdir(directory) != 0)
		abort();

	for (int i = 0; i < 1000; i++)
	{
		int32_t old = idgen_node_of_draw(&layout, first.node_draw);
		int32_t taken = idgen_node_of_draw(&layout, next_bits());
		int32_t node;

		(void) idgen_incarnation_renew(&first, &host, &layout, taken);
		node = idgen_node_of_draw(&layout, first.node_draw);
		clashes += node == old || node == taken || node <= idgen_layout_max_node(&layout) / 2;
	}
	TAP_INT(clashes, 0, "a copy draws another node id than its origin's, from the upper half");
}

int
main(void)
{
	check_sizes();
	check_properties();
	check_incarnations();
	return tap_done();
}
