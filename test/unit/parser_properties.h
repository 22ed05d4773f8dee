/*
 * What must hold of the parsers for any input. The seeded tests and the fuzzer share these.
 */
#ifndef IDGEN_PARSER_PROPERTIES_H
#define IDGEN_PARSER_PROPERTIES_H

#include <string.h>

#include "core/base32.h"
#include "core/layout.h"

static inline uint64_t
next_random(uint64_t *state)
{
	*state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return *state ^ *state >> 32;
}

/* Replaces or removes a few characters. */
static inline void
mistype(char *text, uint64_t *state)
{
	static const char keys[] = "0123456789 ,=-+:.tTzUoIms\t\xc3\xff";

	for (uint64_t count = 1 + next_random(state) % 3; count > 0 && text[0] != '\0'; count--)
	{
		char *place = text + next_random(state) % strlen(text);

		if (next_random(state) % 3 == 0)
			memmove(place, place + 1, strlen(place));
		else
			*place = keys[next_random(state) % (sizeof(keys) - 1)];
	}
}

/* A refusal is printable ASCII. What is accepted fits a bigint and reads back the same. */
static inline bool
layout_text_is_handled(const char *text)
{
	char output[IDGEN_LAYOUT_TEXT_SIZE] = "";
	char problem[IDGEN_LAYOUT_TEXT_SIZE];
	IdgenLayout layout;
	IdgenLayout again;

	if (!idgen_layout_parse(text, &layout, output))
	{
		for (const char *c = output; *c != '\0'; c++)
			if (*c < ' ' || *c > '~')
				return false;
		return output[0] != '\0';
	}
	idgen_layout_format(&layout, output);
	return layout.time_bits + layout.node_bits + layout.sequence_bits <= 63 &&
		   idgen_layout_time_of(&layout, idgen_layout_max_tick(&layout) + 1) < INT64_MAX / 1000 &&
		   idgen_layout_parse(output, &again, problem) &&
		   idgen_layout_fingerprint(&again) == idgen_layout_fingerprint(&layout);
}

/* What is accepted is, symbol for symbol, the encoding of the ID that it gave. */
static inline bool
base32_text_is_handled(const char *text, size_t length)
{
	char encoded[IDGEN_BASE32_LENGTH];
	int64_t id = -1;
	int count = 0;

	if (idgen_base32_decode(text, length, &id) != NULL)
		return id == -1;
	idgen_base32_encode(id, encoded);
	for (size_t i = 0; i < length; i++)
	{
		int symbol = text[i] >= 'a' ? text[i] - 'a' + 'A' : text[i];

		if (strchr("- \t\n\v\f\r", symbol) != NULL)
			continue;
		if (symbol == 'O' || symbol == 'I' || symbol == 'L')
			symbol = symbol == 'O' ? '0' : '1';
		if (count == IDGEN_BASE32_LENGTH || encoded[count++] != symbol)
			return false;
	}
	return id >= 0 && count == IDGEN_BASE32_LENGTH;
}

#endif
