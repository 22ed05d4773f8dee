/*
 * text.c
 *		Numbers, times and UUIDs as text, which is how the servers pass them.
 */
#include "mysql/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <openssl/crypto.h>

/* Past the end of any layout, and still safe to multiply by a thousand. */
#define MAX_SECONDS (INT64_MAX / 2000)

size_t
idgen_text_whole_length(const char *text, size_t length)
{
	size_t lead = length;
	unsigned char byte;

	while (lead > 0 && ((unsigned char) text[lead - 1] & 0xc0) == 0x80)
		lead--;
	if (lead == 0)
		return 0;
	byte = (unsigned char) text[--lead];
	return length - lead < 1U + (byte >= 0xc0) + (byte >= 0xe0) + (byte >= 0xf0) ? lead : length;
}

uint64_t
idgen_text_hash(uint64_t hash, const char *text)
{
	do
		hash = (hash ^ (unsigned char) *text) * UINT64_C(0x100000001b3);
	while (*text++ != '\0');
	return hash;
}

bool
idgen_integer_parse(const char *text, int64_t *value)
{
	char *end;

	errno = 0;
	*value = strtoll(text, &end, 10);
	return errno == 0 && end != text && *end == '\0';
}

size_t
idgen_time_format(int64_t unix_ms, char text[IDGEN_TIME_TEXT_SIZE])
{
	int milliseconds = (int) ((unix_ms % 1000 + 1000) % 1000);
	time_t seconds = (unix_ms - milliseconds) / 1000;
	struct tm parts;
	size_t length = strftime(text, IDGEN_TIME_TEXT_SIZE, "%F %T", gmtime_r(&seconds, &parts));

	return length +
		   (size_t) snprintf(text + length, IDGEN_TIME_TEXT_SIZE - length, ".%03d", milliseconds);
}

/* Steps over a fraction of a second, if there is one, and returns its whole milliseconds. */
static int
read_fraction(const char **text)
{
	int milliseconds = 0;

	if (**text == '.')
		for (int worth = 100; isdigit((unsigned char) *++*text); worth /= 10)
			milliseconds += (**text - '0') * worth;
	return milliseconds;
}

bool
idgen_time_parse(const char *text, int64_t *unix_ms)
{
	struct tm parts = {0};
	const char *rest = strptime(text, "%Y-%m-%d", &parts);
	int day = parts.tm_mday;
	int milliseconds = 0;

	if (rest != NULL && *rest != '\0')
		rest = strptime(rest + (toupper((unsigned char) *rest) == 'T'), " %H:%M", &parts);
	if (rest != NULL && *rest == ':')
		rest = strptime(rest, ":%S", &parts);
	if (rest != NULL)
		milliseconds = read_fraction(&rest);
	if (rest != NULL && *rest != '\0')
		rest = strptime(rest, " %z", &parts);

	/* The servers read a year of two digits in their own way, so none is taken. */
	if (rest == NULL || *rest != '\0' || strspn(text, "0123456789") != 4)
		return false;
	*unix_ms = milliseconds - parts.tm_gmtoff * 1000;
	*unix_ms += (int64_t) timegm(&parts) * 1000;
	return parts.tm_mday == day;
}

int64_t
idgen_time_of_seconds(const char *text)
{
	char *end;
	int64_t seconds = idgen_max(idgen_min(strtoll(text, &end, 10), MAX_SECONDS), -MAX_SECONDS);
	const char *rest = end;

	return seconds * 1000 + (int64_t) read_fraction(&rest) * (text[0] == '-' ? -1 : 1);
}

/* Spreads four bytes over eight, and makes each a hexadecimal digit at once. */
static inline uint64_t
hex_digits(const unsigned char *bytes)
{
	const uint64_t ones = UINT64_C(0x0101010101010101);
	uint64_t spread = bytes[0] | (uint64_t) bytes[1] << 16 | (uint64_t) bytes[2] << 32 |
					  (uint64_t) bytes[3] << 48;
	uint64_t nibbles = (spread >> 4 | spread << 8) & 15 * ones;
	uint64_t digits = nibbles + '0' * ones + ((nibbles + 6 * ones) >> 4 & ones) * ('a' - '0' - 10);

#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
	digits = __builtin_bswap64(digits);
#endif
	return digits;
}

void
idgen_uuid_format(const unsigned char uuid[IDGEN_UUID_SIZE], char text[IDGEN_UUID_LENGTH])
{
	uint64_t words[] = {hex_digits(uuid), hex_digits(uuid + 4), hex_digits(uuid + 8),
						hex_digits(uuid + 12)};
	const char *digits = (const char *) words;

	memcpy(text, digits, 8);
	memcpy(text + 9, digits + 8, 4);
	memcpy(text + 14, digits + 12, 4);
	memcpy(text + 19, digits + 16, 4);
	memcpy(text + 24, digits + 20, 4);
	memcpy(text + 28, digits + 24, 8);
	text[8] = text[13] = text[18] = text[23] = '-';
}

size_t
idgen_hex_parse(const char *text, unsigned char *bytes, size_t capacity)
{
	size_t size = 0;

	for (; *(text += strspn(text, "-")) != '\0'; text += 2)
	{
		int high = OPENSSL_hexchar2int((unsigned char) text[0]);
		int low = OPENSSL_hexchar2int((unsigned char) text[1]);

		if (high < 0 || low < 0 || size == capacity)
			return 0;
		bytes[size++] = (unsigned char) (high << 4 | low);
	}
	return size;
}

bool
idgen_uuid_parse(const char *text, unsigned char uuid[IDGEN_UUID_SIZE])
{
	return idgen_hex_parse(text, uuid, IDGEN_UUID_SIZE) == IDGEN_UUID_SIZE;
}
