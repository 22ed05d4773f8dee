/*
 * Layouts as text: what is accepted, how a refusal names its cause, and that
 * the canonical spelling reads back as the same layout.
 */
#include "core/decode.h"

#include "parser_properties.h"
#include "tap.h"

#define FIELDS ", time=41, node=10, sequence=12"
#define PLAIN "epoch=2026-01-01, tick=1ms" FIELDS
#define ROUNDS 20000

static const char *const accepted[][2] = {
	{" Twitter\n", "twitter"},
	{"JS53", "js53"},
	{"epoch=1288834974657" FIELDS, "twitter"},
	{"epoch=2010-11-04T01:42:54.657Z" FIELDS, "twitter"},
	{"epoch=2014-09-01, tick=10ms, time=39, sequence=8, node=16", "sonyflake"},
	{"epoch=2016-05-20 00:00 +08:00, tick=1 s, time=28, node=22, sequence=13", "baidu"},
	{"  EPOCH = 2026-1-1 ,\tTick = 1 MS,\r\n Time=41 ,node = 10,sequence=12, ", PLAIN},
	{"time=41,node=10,sequence=12,epoch=2026-01-01 00:00:00+00", PLAIN},
	{"epoch=2025-12-31 18:30:00-0530" FIELDS, PLAIN},
	{"epoch=2026-01-01 UTC" FIELDS, PLAIN},
	{"epoch=2024-02-29 1:02:03.5" FIELDS, "epoch=2024-02-29T01:02:03.500Z, tick=1ms" FIELDS},
	{"epoch=0, time=45, sequence=18, node=0",
	 "epoch=1970-01-01, tick=1ms, time=45, node=0, sequence=18"},
};

static const char *const refused[][2] = {
	{"", "not one of the presets"},
	{"twiter", "\"twiter\" is not one of the presets"},
	{"twitter, node=5", "\"twitter\" is not of the form"},
	{"time=41, node=10, sequence=12", "epoch is missing"},
	{"epoch=2026-01-01, time=41, node=10", "sequence is missing"},
	{"epoch=2026-01-01; time=41", "comma is missing after the value of epoch"},
	{PLAIN ", worker=5", "\"worker\" is not one of"},
	{PLAIN ", node=10", "node is given twice"},
	{"epoch=1767225600" FIELDS, "multiply seconds by 1000"},
	{"epoch=20260101" FIELDS, "too small for Unix milliseconds"},
	{"epoch=1767225600000000" FIELDS, "epoch must be in the years"},
	{"epoch=1969-12-31" FIELDS, "epoch must be in the years"},
	{"epoch=2026-02-29" FIELDS, "epoch must be a date"},
	{"epoch=2026-00-10" FIELDS, "epoch must be a date"},
	{"epoch=2026-01-00" FIELDS, "epoch must be a date"},
	{"epoch=01/02/2026" FIELDS, "epoch must be a date"},
	{"epoch=2026-01-01 CST" FIELDS, "epoch must be a date"},
	{"epoch=2026-01-01 00:00:00.0001" FIELDS, "epoch must be a date"},
	{"epoch=1.76723E+12" FIELDS, "epoch must be a date"},
	{"epoch=2026-01-01, tick=10" FIELDS, "tick must be"},
	{"epoch=2026-01-01, tick=0ms" FIELDS, "tick must be"},
	{"epoch=2026-01-01, tick=2s" FIELDS, "tick must be"},
	{"epoch=2026-01-01, time=4 1, node=10, sequence=12", "time must be a number"},
	{"epoch=2026-01-01, time=41, node=-1, sequence=12", "node must be a number"},
	{"epoch=2026-01-01, time=41, node=10, sequence=0", "sequence must be a number"},
	{"epoch=2026-01-01, time=42, node=10, sequence=12", "take 64 bits"},
	{"epoch=2026-01-01, node=10, time=41, sequence=12", "time must come before"},
	{"epoch=2026-01-01, time=54, node=0, sequence=9", "outlast every timestamp"},
	{PLAIN PLAIN PLAIN PLAIN PLAIN, "at most 255 characters"},
};

static uint64_t random_state = 20260101;

static int
below(int bound)
{
	return (int) (next_random(&random_state) % (uint64_t) bound);
}

static void
test_examples(void)
{
	IdgenLayout layout;
	char text[IDGEN_LAYOUT_TEXT_SIZE];

	for (size_t i = 0; i < sizeof(accepted) / sizeof(accepted[0]); i++)
	{
		if (idgen_layout_parse(accepted[i][0], &layout, text))
			idgen_layout_format(&layout, text);
		TAP_STR(text, accepted[i][1], "spelling %zu reads as %s", i, accepted[i][1]);
	}
	for (size_t i = 0; i < sizeof(refused) / sizeof(refused[0]); i++)
		TAP_OK(!idgen_layout_parse(refused[i][0], &layout, text) && strstr(text, refused[i][1]),
			   "refusal %zu says: %s", i, refused[i][1]);

	idgen_layout_parse("twitter", &layout, text);
	TAP_INT(idgen_layout_fingerprint(&layout), INT64_C(1803010517815521859),
			"the fingerprint that is stored beside marks stays the same");
}

static void
test_random_layouts(void)
{
	int64_t previous = 0;
	int failures = 0;

	for (int round = 0; round < ROUNDS; round++)
	{
		IdgenLayout made = {.epoch_ms = (int64_t) (next_random(&random_state) % 253402300800000),
							.tick_ms = 1 + below(1000),
							.node_bits = (uint8_t) below(16),
							.sequence_bits = (uint8_t) (1 + below(8)),
							.time_bits = (uint8_t) (1 + below(40))};
		int64_t id = (int64_t) next_random(&random_state) & idgen_layout_max_id(&made);
		int64_t time = idgen_layout_time_of(&made, idgen_layout_tick_of(&made, id));
		char text[IDGEN_LAYOUT_TEXT_SIZE];
		char problem[IDGEN_LAYOUT_TEXT_SIZE];
		IdgenLayout read;

		made.ends_in_node = made.node_bits > 0 && below(2);
		idgen_layout_format(&made, text);
		if (!idgen_layout_parse(text, &read, problem) ||
			idgen_layout_fingerprint(&read) != idgen_layout_fingerprint(&made) ||
			idgen_layout_fingerprint(&made) == previous || idgen_layout_floor(&made, time) > id ||
			idgen_layout_floor(&made, time + made.tick_ms) < id)
		{
			if (failures++ == 0)
				tap_diag("%s, ID %" PRId64, text, id);
		}
		previous = idgen_layout_fingerprint(&made);
	}
	TAP_INT(failures, 0, "random layouts read back, and floors enclose their IDs");
}

static void
test_typos(void)
{
	int failures = 0;

	for (int round = 0; round < ROUNDS; round++)
	{
		char text[IDGEN_LAYOUT_TEXT_SIZE];

		snprintf(text, sizeof(text), "%s",
				 accepted[below(sizeof(accepted) / sizeof(accepted[0]))][0]);
		mistype(text, &random_state);
		if (!layout_text_is_handled(text) && failures++ == 0)
			tap_diag("%s", text);
	}
	TAP_INT(failures, 0, "a mistyped layout is a sound layout or gets a message in ASCII");
}

int
main(void)
{
	test_examples();
	test_random_layouts();
	test_typos();
	return tap_done();
}
