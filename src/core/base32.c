/*
 * base32.c
 *		Crockford's base32: IDs as 13 characters and UUIDs as 26, which sort as the values do.
 */
#include "core/base32.h"

#include <stdbool.h>
#include <string.h>

#define SYMBOL_BITS 5

static const char symbols[] = IDGEN_BASE32_UPPER;

/* How many symbols a kind of text has, and what to say when it is otherwise. */
typedef struct Form
{
	int length;
	const char *too_long;
	const char *too_short;
	const char *too_large;
} Form;

static const Form id_form = {IDGEN_BASE32_LENGTH, "it has more than 13 digits and letters",
							 "it has fewer than 13 digits and letters",
							 "it is above the largest ID, 7ZZZZZZZZZZZZ"};
static const Form uuid_form = {IDGEN_BASE32_UUID_LENGTH, "it has more than 26 digits and letters",
							   "it has fewer than 26 digits and letters",
							   "its first digit is above 7, so it needs more than 128 bits"};

void
idgen_base32_encode(int64_t id, char text[IDGEN_BASE32_LENGTH])
{
	uint64_t rest = (uint64_t) id;

	for (int i = IDGEN_BASE32_LENGTH - 1; i >= 0; i--, rest >>= SYMBOL_BITS)
		text[i] = symbols[rest & 31];
}

static inline uint64_t
big_endian(uint64_t value)
{
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
	value = __builtin_bswap64(value);
#endif
	return value;
}

void
idgen_base32_encode_uuid(const unsigned char uuid[IDGEN_UUID_SIZE], const char *alphabet,
						 char text[IDGEN_BASE32_UUID_LENGTH])
{
	uint64_t halves[2];
	uint64_t high;
	uint64_t low;

	memcpy(halves, uuid, sizeof(halves));
	high = big_endian(halves[0]);
	low = big_endian(halves[1]);

	/* The first 13 symbols hold 63 bits.  The other 13 hold 65, one of them from the high half. */
	text[13] = alphabet[(high & 1) << 4 | low >> 60];
#pragma GCC unroll 13
	for (int i = 0; i < 13; i++)
		text[12 - i] = alphabet[high >> (1 + i * SYMBOL_BITS) & 31];
#pragma GCC unroll 12
	for (int i = 0; i < 12; i++)
		text[25 - i] = alphabet[low >> i * SYMBOL_BITS & 31];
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

/* Reads a number of up to 128 bits.  In both forms the first symbol holds only three. */
static const char *
decode(const Form *form, const char *text, size_t length, uint64_t *high, uint64_t *low)
{
	const char *end = text + length;
	bool too_large = false;
	int count = 0;

	while (text < end && is_blank(*text))
		text++;
	while (text < end && is_blank(end[-1]))
		end--;
	for (*high = *low = 0; text < end; text++)
	{
		int value = value_of(*text);

		if (*text == '-')
			continue;
		if (is_blank(*text))
			return "it has a space inside, where only hyphens may separate groups";
		if (value < 0)
			return "it has a character other than digits, hyphens and the letters A to Z except U";
		if (++count > form->length)
			return form->too_long;
		too_large |= count == 1 && value > 7;
		*high = *high << SYMBOL_BITS | *low >> (64 - SYMBOL_BITS);
		*low = *low << SYMBOL_BITS | (uint64_t) value;
	}

	/* A text that was cut short would otherwise read as another ID. */
	if (count < form->length)
		return form->too_short;
	return too_large ? form->too_large : NULL;
}

const char *
idgen_base32_decode(const char *text, size_t length, int64_t *id)
{
	uint64_t high;
	uint64_t low;
	const char *problem = decode(&id_form, text, length, &high, &low);

	if (problem == NULL)
		*id = (int64_t) low;
	return problem;
}

const char *
idgen_base32_decode_uuid(const char *text, size_t length, unsigned char uuid[IDGEN_UUID_SIZE])
{
	uint64_t high;
	uint64_t low;
	const char *problem = decode(&uuid_form, text, length, &high, &low);

	if (problem == NULL)
		memcpy(uuid, (uint64_t[]){big_endian(high), big_endian(low)}, IDGEN_UUID_SIZE);
	return problem;
}
