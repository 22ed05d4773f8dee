/*
 * text.h
 *		Numbers, times and UUIDs as text, which is how the servers pass them.
 */
#ifndef IDGEN_MYSQL_TEXT_H
#define IDGEN_MYSQL_TEXT_H

#include "core/uuid.h"

#define IDGEN_TIME_TEXT_SIZE 48
#define IDGEN_UUID_LENGTH 36

/* The length of the UTF-8 text without a last character that was cut short. */
extern size_t idgen_text_whole_length(const char *text, size_t length);

/* Adds a text, with its terminator, to a hash.  Stored hashes depend on how. */
extern uint64_t idgen_text_hash(uint64_t hash, const char *text);

/* False unless all of the text is a number that fits. */
extern bool idgen_integer_parse(const char *text, int64_t *value);

/* Writes at least `width` decimal digits and no terminator, and returns their end. */
extern char *idgen_digits_write(char *text, uint64_t number, int width);

/* Writes 2026-01-31 23:59:59.123, in UTC, and returns the length. */
extern size_t idgen_time_format(int64_t unix_ms, char text[IDGEN_TIME_TEXT_SIZE]);

/* Reads a date, with or without a time; in UTC unless an offset follows. */
extern bool idgen_time_parse(const char *text, int64_t *unix_ms);

/* Reads a decimal number of seconds since 1970. */
extern int64_t idgen_time_of_seconds(const char *text);

/* Writes no terminator. */
extern void idgen_uuid_format(const unsigned char uuid[IDGEN_UUID_SIZE],
							  char text[IDGEN_UUID_LENGTH]);

/* Takes either letter case, with or without hyphens. */
extern bool idgen_uuid_parse(const char *text, unsigned char uuid[IDGEN_UUID_SIZE]);

/* Reads pairs of hexadecimal digits, with hyphens between any.  Returns their number, or 0 if it
 * fails. */
extern size_t idgen_hex_parse(const char *text, unsigned char *bytes, size_t capacity);

#endif
