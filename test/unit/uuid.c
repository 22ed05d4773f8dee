/*
 * UUIDs: their fixed bits, their random bits, their order and their time.
 */
#include "rig.h"

#include "core/uuid.h"

static IdgenWord word;
static IdgenClock believed;
static IdgenUuidSession sessions[2];
static const IdgenUuidSource source = {&word, &believed, &rig_host, DAY_MS};
static unsigned char uuid[IDGEN_UUID_SIZE];

static bool
draw(int version, int session)
{
	if (version == 4)
		return idgen_uuid_draw_v4(&sessions[session], &rig_host, uuid);
	return idgen_uuid_draw_v7(&sessions[session], &source, rig_wall_ms(), uuid);
}

static int64_t
time_of(const unsigned char *bytes)
{
	int64_t ms;

	return idgen_uuid_read_time(bytes, &ms) ? ms : -1;
}

static void
bits_are_fixed_or_random(int version, int first_random, int random_bits)
{
	int ones[128] = {0};
	int fair = 0;
	bool marked = true;

	for (int i = 0; i < 10000; i++)
	{
		marked &= draw(version, 0) && uuid[6] >> 4 == version && uuid[8] >> 6 == 2;
		for (int bit = 0; bit < 128; bit++)
			ones[bit] += uuid[bit / 8] >> (7 - bit % 8) & 1;
	}
	for (int bit = first_random; bit < 128; bit++)
		fair += abs(ones[bit] - 5000) < 250;
	TAP_OK(marked, "version %d has its version and variant", version);
	TAP_INT(fair, random_bits, "and %d random bits", random_bits);
}

static int
compare_tails(const void *a, const void *b)
{
	return memcmp(a, b, 7);
}

static void
no_random_byte_is_used_twice(void)
{
	static unsigned char tails[5000][7];
	int repeats = 0;

	for (int i = 0; i < LENGTH(tails); i++)
	{
		draw(rig_below(2) ? 4 : 7, 0);
		memcpy(tails[i], uuid + 9, 7);
	}
	qsort(tails, LENGTH(tails), 7, compare_tails);
	for (int i = 1; i < LENGTH(tails); i++)
		repeats += compare_tails(tails[i - 1], tails[i]) == 0;
	TAP_INT(repeats, 0, "both versions share a pool, and use none of it twice");
}

/* From two sessions in turn. */
static bool
rise(int count, int64_t gap_ns)
{
	for (int i = 0; i < count; i++)
	{
		unsigned char last[IDGEN_UUID_SIZE];

		memcpy(last, uuid, sizeof(last));
		rig.monotonic_ns += gap_ns;
		if (!draw(7, i % 2) || memcmp(uuid, last, sizeof(last)) <= 0)
			return false;
	}
	return true;
}

static void
version_7_rises(void)
{
	unsigned char floor[IDGEN_UUID_SIZE];
	int64_t high_ms;

	draw(7, 0);
	TAP_OK(rise(10000, 30000), "version 7 rises across sessions");
	TAP_INT(time_of(uuid), rig_wall_ms(), "and holds the time");
	idgen_uuid_write_floor(rig_wall_ms(), floor);
	TAP_OK(memcmp(floor, uuid, sizeof(floor)) <= 0, "above the floor of its instant");
	idgen_uuid_write_floor(rig_wall_ms() + 1, floor);
	TAP_OK(memcmp(floor, uuid, sizeof(floor)) > 0, "and below that of the next");

	high_ms = rig_wall_ms() + 1;
	TAP_OK(rise(70000, 0) && time_of(uuid) == high_ms, "a full counter carries into the time");
	rig.offset_ms -= 10000;
	TAP_OK(rise(1000, 100000) && time_of(uuid) == high_ms, "it rises through a rollback");
	rig.offset_ms += 10000 + 3650 * DAY_MS;
	TAP_OK(rise(10, 0) && time_of(uuid) < high_ms + 1000, "a jump of ten years is not believed");
	rig_set_clock(-5);
	TAP_OK(rise(10, 0), "it rises with a clock before 1970");
}

static void
times_are_read_and_clamped(void)
{
	static const unsigned char rfc_example[] = {0x01, 0x7f, 0x22, 0xe2, 0x79, 0xb0, 0x7c, 0xc3,
												0x98, 0xc4, 0xdc, 0x0c, 0x0c, 0x07, 0x39, 0x8f};

	TAP_INT(time_of(rfc_example), 1645557742000, "the time of RFC 9562's example");
	draw(4, 0);
	TAP_INT(time_of(uuid), -1, "version 4 has no time");
	idgen_uuid_write_floor(INT64_MIN, uuid);
	TAP_INT(time_of(uuid), 0, "a floor is clamped below");
	idgen_uuid_write_floor(INT64_MAX, uuid);
	TAP_INT(time_of(uuid), IDGEN_UUID_MAX_MS, "and above");
}

static void
no_randomness_is_an_error(void)
{
	sessions[0].left = 0;
	rig.random_fails = true;
	TAP_OK(!draw(4, 0) && !draw(7, 0), "no UUID without random bytes");
	rig.random_fails = false;
	TAP_OK(draw(4, 0), "and the next call works");
}

int
main(void)
{
	idgen_clock_init(&believed, rig_wall_ms(), rig_monotonic_us());
	bits_are_fixed_or_random(4, 0, 122);
	bits_are_fixed_or_random(7, 70, 58);
	no_random_byte_is_used_twice();
	version_7_rises();
	times_are_read_and_clamped();
	no_randomness_is_an_error();
	return tap_done();
}
