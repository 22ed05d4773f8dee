/*
 * base32.c
 *		Crockford's base32: IDs as 13 characters and UUIDs as 26, which sort as the values do.
 */
#include "core/base32.h"

#include <stdbool.h>
#include <string.h>

#include "core/bytes.h"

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

#pragma GCC unroll 13
	for (int i = IDGEN_BASE32_LENGTH - 1; i >= 0; i--, rest >>= SYMBOL_BITS)
		text[i] = symbols[rest & 31];
}

void
idgen_base32_encode_uuid(const unsigned char uuid[IDGEN_UUID_SIZE], const char *alphabet,
						 char text[IDGEN_BASE32_UUID_LENGTH])
{
	uint64_t halves[2];
	uint64_t high;
	uint64_t low;

	memcpy(halves, uuid, sizeof(halves));
	high = idgen_big_endian(halves[0]);
	low = idgen_big_endian(halves[1]);

	/* The first 13 symbols hold 63 bits.  The other 13 hold 65, one of them from the high half. */
	text[13] = alphabet[(high & 1) << 4 | low >> 60];
#pragma GCC unroll 13
	for (int i = 0; i < 13; i++)
		text[12 - i] = alphabet[high >> (1 + i * SYMBOL_BITS) & 31];
#pragma GCC unroll 12
	for (int i = 0; i < 12; i++)
		text[25 - i] = alphabet[low >> i * SYMBOL_BITS & 31];
}

/*
 * What each byte reads as: its value, and which readers take it.  A TypeID has
 * only the symbols themselves, in lower case.  Any other byte is 0.
 */
#define VALUE_MASK 31
#define IS_SYMBOL 32
#define IS_LOWER_SYMBOL 64

#define DIGIT(value) ['0' + (value)] = ((value) | IS_SYMBOL | IS_LOWER_SYMBOL)
#define ALIAS(upper, value)                                                                        \
	[upper] = ((value) | IS_SYMBOL), [(upper) - 'A' + 'a'] = ((value) | IS_SYMBOL)
#define LETTER(upper, value)                                                                       \
	[upper] = ((value) | IS_SYMBOL), [(upper) - 'A' + 'a'] = ((value) | IS_SYMBOL | IS_LOWER_SYMBOL)

static const unsigned char readings[256] = {
	DIGIT(0),        DIGIT(1),        DIGIT(2),        DIGIT(3),        DIGIT(4),
	DIGIT(5),        DIGIT(6),        DIGIT(7),        DIGIT(8),        DIGIT(9),
	LETTER('A', 10), LETTER('B', 11), LETTER('C', 12), LETTER('D', 13), LETTER('E', 14),
	LETTER('F', 15), LETTER('G', 16), LETTER('H', 17), LETTER('J', 18), LETTER('K', 19),
	LETTER('M', 20), LETTER('N', 21), LETTER('P', 22), LETTER('Q', 23), LETTER('R', 24),
	LETTER('S', 25), LETTER('T', 26), LETTER('V', 27), LETTER('W', 28), LETTER('X', 29),
	LETTER('Y', 30), LETTER('Z', 31), ALIAS('O', 0),   ALIAS('I', 1),   ALIAS('L', 1)};

static inline unsigned
reading_of(char c)
{
	return readings[(unsigned char) c];
}

/* Returns the low 64 bits of 13 symbols, and clears from `kinds` what any of them is not. */
static inline uint64_t
read_thirteen(const char *text, unsigned *kinds)
{
	uint64_t number = 0;

#pragma GCC unroll 13
	for (int i = 0; i < IDGEN_BASE32_LENGTH; i++)
	{
		unsigned reading = reading_of(text[i]);

		*kinds &= reading;
		number = number << SYMBOL_BITS | (reading & VALUE_MASK);
	}
	return number;
}

/* In both forms the first symbol holds only three bits. */
static inline bool
is_too_large(const char *text)
{
	return (reading_of(text[0]) & VALUE_MASK) > 7;
}

/* These two read exactly their number of symbols.  False if one is none, or the number too large.
 */
static inline bool
read_id(const char *text, int64_t *id)
{
	unsigned kinds = IS_SYMBOL;
	uint64_t number = read_thirteen(text, &kinds);

	if (kinds == 0 || is_too_large(text))
		return false;
	*id = (int64_t) number;
	return true;
}

static bool
read_uuid(const char *text, unsigned kinds, unsigned char uuid[IDGEN_UUID_SIZE])
{
	const char *second = text + IDGEN_BASE32_LENGTH;
	uint64_t high = read_thirteen(text, &kinds) << 1 | (reading_of(*second) & VALUE_MASK) >> 4;
	uint64_t low = read_thirteen(second, &kinds);

	if (kinds == 0 || is_too_large(text))
		return false;
	memcpy(uuid, (uint64_t[]){idgen_big_endian(high), idgen_big_endian(low)}, IDGEN_UUID_SIZE);
	return true;
}

static bool
is_blank(char c)
{
	return c == ' ' || (c >= '\t' && c <= '\r');
}

/* For text as a person typed it: copies its symbols into `bare`, or says what is wrong. */
static const char *
strip(const Form *form, const char *text, size_t length, char *bare)
{
	const char *end = text + length;
	int count = 0;

	while (text < end && is_blank(*text))
		text++;
	while (text < end && is_blank(end[-1]))
		end--;
	for (; text < end; text++)
	{
		if (*text == '-')
			continue;
		if (reading_of(*text) == 0)
			return is_blank(*text)
					   ? "it has a space inside, where only hyphens may separate groups"
					   : "it has a character other than digits, hyphens and the letters A to Z except U";
		if (count == form->length)
			return form->too_long;
		bare[count++] = *text;
	}

	/* A text that was cut short would otherwise read as another ID. */
	return count < form->length ? form->too_short : NULL;
}

const char *
idgen_base32_decode(const char *text, size_t length, int64_t *id)
{
	char bare[IDGEN_BASE32_LENGTH];
	const char *problem;

	if (length == sizeof(bare) && read_id(text, id))
		return NULL;
	problem = strip(&id_form, text, length, bare);
	return problem != NULL || read_id(bare, id) ? problem : id_form.too_large;
}

const char *
idgen_base32_decode_uuid(const char *text, size_t length, unsigned char uuid[IDGEN_UUID_SIZE])
{
	char bare[IDGEN_BASE32_UUID_LENGTH];
	const char *problem;

	if (length == sizeof(bare) && read_uuid(text, IS_SYMBOL, uuid))
		return NULL;
	problem = strip(&uuid_form, text, length, bare);
	return problem != NULL || read_uuid(bare, IS_SYMBOL, uuid) ? problem : uuid_form.too_large;
}

bool
idgen_base32_decode_lower(const char text[IDGEN_BASE32_UUID_LENGTH],
						  unsigned char uuid[IDGEN_UUID_SIZE])
{
	return read_uuid(text, IS_LOWER_SYMBOL, uuid);
}
