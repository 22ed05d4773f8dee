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

#define DAY_MS 86400000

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

char *
idgen_digits_write(char *text, uint64_t number, int width)
{
	for (uint64_t rest = number, digits = 1; rest >= 10; rest /= 10)
		if (++digits > (uint64_t) width)
			width++;
	for (int i = width - 1; i >= 0; i--, number /= 10)
		text[i] = (char) ('0' + number % 10);
	return text + width;
}

static inline char *
write_pair(char *text, char separator, int number)
{
	text[0] = separator;
	text[1] = (char) ('0' + number / 10);
	text[2] = (char) ('0' + number % 10);
	return text + 3;
}

/* The C library takes a lock to work out a date, so a thread keeps its last one. */
size_t
idgen_time_format(int64_t unix_ms, char text[IDGEN_TIME_TEXT_SIZE])
{
	static _Thread_local struct
	{
		int64_t midnight_ms;
		size_t length; /* 0 at first */
		char text[24];
	} date;
	int in_day = (int) ((unix_ms % DAY_MS + DAY_MS) % DAY_MS);
	char *next;

	if (date.length == 0 || date.midnight_ms != unix_ms - in_day)
	{
		time_t seconds = (unix_ms - in_day) / 1000;
		struct tm parts = {0};

		gmtime_r(&seconds, &parts);
		next = idgen_digits_write(date.text, (uint64_t) idgen_max(parts.tm_year + 1900, 0), 4);
		next = write_pair(write_pair(next, '-', parts.tm_mon + 1), '-', parts.tm_mday);
		date.length = (size_t) (next - date.text);
		date.midnight_ms = unix_ms - in_day;
	}
	memcpy(text, date.text, sizeof(date.text));
	next = write_pair(text + date.length, ' ', in_day / 3600000);
	next = write_pair(next, ':', in_day / 60000 % 60);
	next = write_pair(next, ':', in_day / 1000 % 60);
	next = write_pair(next, '.', in_day / 10 % 100);
	*next++ = (char) ('0' + in_day % 10);
	*next = '\0';
	return (size_t) (next - text);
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

	for (;; text += 2)
	{
		int high;
		int low;

		while (*text == '-')
			text++;
		if (*text == '\0')
			return size;
		high = OPENSSL_hexchar2int((unsigned char) text[0]);
		low = OPENSSL_hexchar2int((unsigned char) text[1]);
		if (high < 0 || low < 0 || size == capacity)
			return 0;
		bytes[size++] = (unsigned char) (high << 4 | low);
	}
}

bool
idgen_uuid_parse(const char *text, unsigned char uuid[IDGEN_UUID_SIZE])
{
	return idgen_hex_parse(text, uuid, IDGEN_UUID_SIZE) == IDGEN_UUID_SIZE;
}
