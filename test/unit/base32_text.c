/*
 * Base32 keeps every ID and their order, and reads no text as an ID that it does not spell.
 */
#include "parser_properties.h"
#include "tap.h"

#define ROUNDS 100000

int
main(void)
{
	uint64_t state = 32;
	char previous_text[IDGEN_BASE32_LENGTH + 1] = "0000000000000";
	int64_t previous = 0;
	int changed = 0;
	int misordered = 0;
	int misread = 0;

	for (int round = 0; round < ROUNDS; round++)
	{
		int64_t id = (int64_t) (next_random(&state) >> (1 + round % 63));
		char text[IDGEN_BASE32_LENGTH + 1] = "";
		int64_t decoded = -1;

		idgen_base32_encode(id, text);
		changed += idgen_base32_decode(text, strlen(text), &decoded) != NULL || decoded != id;
		misordered += (strcmp(text, previous_text) < 0) != (id < previous);
		memcpy(previous_text, text, sizeof(text));
		previous = id;

		mistype(text, &state);
		misread += !base32_text_is_handled(text, strlen(text));
	}
	TAP_INT(changed, 0, "IDs of every size come back from their text");
	TAP_INT(misordered, 0, "texts sort as their IDs do");
	TAP_INT(misread, 0, "a mistyped text is refused, or is the ID that it spells");
	TAP_OK(idgen_base32_decode("000000\0"
							   "000000",
							   IDGEN_BASE32_LENGTH, &previous) != NULL,
		   "a zero byte is no symbol");
	return tap_done();
}
