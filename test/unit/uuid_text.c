/*
 * ULIDs and TypeIDs keep every UUID and their order, and read no text as a UUID that it does not
 * spell.
 */
#include <regex.h>

#include "parser_properties.h"
#include "tap.h"
#include "text_properties.h"

#define ROUNDS 30000

/* The specification's grammar, as a second opinion on what the decoder accepts. */
#define GRAMMAR "^([a-z]([a-z_]{0,61}[a-z])?_)?[0-7][0-9a-hjkmnp-tv-z]{25}$"

static void
check_example(void)
{
	static const unsigned char uuid[] = {0x01, 0x89, 0x0a, 0x5d, 0xac, 0x96, 0x77, 0x4b,
										 0xbc, 0xce, 0xb3, 0x02, 0x09, 0x9a, 0x80, 0x57};
	char text[IDGEN_TYPEID_MAX_LENGTH + 1] = "";
	unsigned char decoded[IDGEN_UUID_SIZE];

	idgen_base32_encode_uuid(uuid, IDGEN_BASE32_UPPER, text);
	TAP_STR(text, "01H455VB4PEX5VSKNK084SN02Q", "a known UUID as a ULID");
	idgen_typeid_encode("user", 4, uuid, text);
	TAP_STR(text, "user_01h455vb4pex5vsknk084sn02q", "and as a TypeID");
	TAP_OK(idgen_typeid_decode(text, strlen(text), "usex", 4, decoded) != NULL &&
			   idgen_typeid_decode(text, strlen(text), "", 0, decoded) != NULL,
		   "another prefix does not match, nor does the empty one");
	text[10] = '\0';
	TAP_OK(idgen_typeid_decode(text, idgen_typeid_length(4), NULL, 0, decoded) != NULL,
		   "a zero byte is no symbol");
}

int
main(void)
{
	static const char *const prefixes[] = {"", "a", "user", "api_key", "a_b_c"};
	unsigned char previous[IDGEN_UUID_SIZE] = {0};
	char previous_ulid[] = "00000000000000000000000000";
	uint64_t state = 26;
	regex_t grammar;
	int changed = 0;
	int misordered = 0;
	int misread = 0;
	int misjudged = 0;

	check_example();
	TAP_INT(regcomp(&grammar, GRAMMAR, REG_EXTENDED | REG_NOSUB), 0, "the grammar compiles");
	for (int round = 0; round < ROUNDS; round++)
	{
		const char *prefix = prefixes[round % 5];
		unsigned char uuid[IDGEN_UUID_SIZE] = {0};
		unsigned char decoded[IDGEN_UUID_SIZE];
		char ulid[IDGEN_BASE32_UUID_LENGTH + 1] = "";
		char typed[IDGEN_TYPEID_MAX_LENGTH + 1] = "";

		for (int i = round % IDGEN_UUID_SIZE; i < IDGEN_UUID_SIZE; i++)
			uuid[i] = (unsigned char) next_random(&state);
		idgen_base32_encode_uuid(uuid, IDGEN_BASE32_UPPER, ulid);
		idgen_typeid_encode(prefix, strlen(prefix), uuid, typed);
		changed += idgen_base32_decode_uuid(ulid, strlen(ulid), decoded) != NULL ||
				   memcmp(decoded, uuid, sizeof(uuid)) != 0;
		memset(decoded, 0, sizeof(decoded));
		changed +=
			idgen_typeid_decode(typed, strlen(typed), prefix, strlen(prefix), decoded) != NULL ||
			memcmp(decoded, uuid, sizeof(uuid)) != 0;
		misordered +=
			(strcmp(ulid, previous_ulid) < 0) != (memcmp(uuid, previous, sizeof(uuid)) < 0);
		memcpy(previous_ulid, ulid, sizeof(ulid));
		memcpy(previous, uuid, sizeof(uuid));

		mistype(ulid, &state);
		mistype(typed, &state);
		misread += !ulid_text_is_handled(ulid, strlen(ulid)) ||
				   !typeid_text_is_handled(typed, strlen(typed));
		misjudged += (idgen_typeid_decode(typed, strlen(typed), NULL, 0, decoded) == NULL) !=
					 (regexec(&grammar, typed, 0, NULL, 0) == 0);
	}
	regfree(&grammar);
	TAP_INT(changed, 0, "UUIDs of every size come back from both texts");
	TAP_INT(misordered, 0, "ULIDs sort as their UUIDs do");
	TAP_INT(misread, 0, "a mistyped text is refused, or is the UUID that it spells");
	TAP_INT(misjudged, 0, "a TypeID is accepted exactly when the grammar allows it");
	return tap_done();
}
