/*
 * What must hold of ULIDs and TypeIDs for any input. The seeded tests and the fuzzer share these.
 */
#ifndef IDGEN_TEXT_PROPERTIES_H
#define IDGEN_TEXT_PROPERTIES_H

#include <string.h>

#include "core/typeid.h"

/* What is accepted is, symbol for symbol, the encoding of the UUID that it gave. */
static inline bool
ulid_text_is_handled(const char *text, size_t length)
{
	unsigned char uuid[IDGEN_UUID_SIZE];
	char encoded[IDGEN_BASE32_UUID_LENGTH];
	int count = 0;

	if (idgen_base32_decode_uuid(text, length, uuid) != NULL)
		return true;
	idgen_base32_encode_uuid(uuid, IDGEN_BASE32_UPPER, encoded);
	for (size_t i = 0; i < length; i++)
	{
		int symbol = text[i] >= 'a' ? text[i] - 'a' + 'A' : text[i];

		if (strchr("- \t\n\v\f\r", symbol) != NULL)
			continue;
		if (symbol == 'O' || symbol == 'I' || symbol == 'L')
			symbol = symbol == 'O' ? '0' : '1';
		if (count == IDGEN_BASE32_UUID_LENGTH || encoded[count++] != symbol)
			return false;
	}
	return count == IDGEN_BASE32_UUID_LENGTH;
}

/* What is accepted is, byte for byte, what the encoder writes, and it has no other prefix. */
static inline bool
typeid_text_is_handled(const char *text, size_t length)
{
	unsigned char uuid[IDGEN_UUID_SIZE];
	char encoded[IDGEN_TYPEID_MAX_LENGTH];
	size_t prefix;

	if (idgen_typeid_decode(text, length, NULL, 0, uuid) != NULL)
		return true;
	prefix = length > IDGEN_BASE32_UUID_LENGTH ? length - IDGEN_BASE32_UUID_LENGTH - 1 : 0;
	if (idgen_typeid_check_prefix(text, prefix) != NULL || idgen_typeid_length(prefix) != length)
		return false;
	idgen_typeid_encode(text, prefix, uuid, encoded);
	return memcmp(encoded, text, length) == 0 &&
		   idgen_typeid_decode(text, length, text, prefix, uuid) == NULL &&
		   idgen_typeid_decode(text, length, text, prefix + 1, uuid) != NULL;
}

#endif
