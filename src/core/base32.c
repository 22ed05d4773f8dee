/*
 * base32.c
 *		IDs as 13 characters of Crockford's base32, which sort as the IDs do.
 */
#include "core/base32.h"

#include <stdbool.h>
#include <string.h>

#define SYMBOL_BITS 5

static const char symbols[] = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";

void
idgen_base32_encode(int64_t id, char text[IDGEN_BASE32_LENGTH])
{
	uint64_t rest = (uint64_t) id;

	for (int i = IDGEN_BASE32_LENGTH - 1; i >= 0; i--, rest >>= SYMBOL_BITS)
		text[i] = symbols[rest & 31];
}

static bool
is_blank(char c)
{
	return c == ' ' || (c >= '\t' && c <= '\r');
}

/* Returns -1 for a character that is no symbol. */
static int
value_of(char c)
{
	const char *found;

	if (c >= 'a' && c <= 'z')
		c = (char) (c - 'a' + 'A');
	if (c == 'O')
		return 0;
	if (c == 'I' || c == 'L')
		return 1;
	found = memchr(symbols, c, sizeof(symbols) - 1);
	return found == NULL ? -1 : (int) (found - symbols);
}

const char *
idgen_base32_decode(const char *text, size_t length, int64_t *id)
{
	const char *end = text + length;
	uint64_t number = 0;
	bool too_large = false;
	int count = 0;

	while (text < end && is_blank(*text))
		text++;
	while (text < end && is_blank(end[-1]))
		end--;
	for (; text < end; text++)
	{
		int value = value_of(*text);

		if (*text == '-')
			continue;
		if (is_blank(*text))
			return "it has a space inside, where only hyphens may separate groups";
		if (value < 0)
			return "it has a character other than digits, hyphens and the letters A to Z except U";
		if (++count > IDGEN_BASE32_LENGTH)
			return "it has more than 13 digits and letters";
		too_large |= number > (uint64_t) INT64_MAX >> SYMBOL_BITS;
		number = number << SYMBOL_BITS | (uint64_t) value;
	}

	/* A text that was cut short would otherwise read as another ID. */
	if (count < IDGEN_BASE32_LENGTH)
		return "it has fewer than 13 digits and letters";
	if (too_large)
		return "it is above the largest ID, 7ZZZZZZZZZZZZ";
	*id = (int64_t) number;
	return NULL;
}
