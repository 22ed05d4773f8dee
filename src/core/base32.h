/*
 * base32.h
 *		IDs as 13 characters of Crockford's base32, which sort as the IDs do.
 */
#ifndef IDGEN_BASE32_H
#define IDGEN_BASE32_H

#include <stddef.h>
#include <stdint.h>

#define IDGEN_BASE32_LENGTH 13

/* The ID must not be negative.  Writes no terminator. */
extern void idgen_base32_encode(int64_t id, char text[IDGEN_BASE32_LENGTH]);

/*
 * Takes either case, hyphens, surrounding blanks, O for 0, and I or L for 1.
 * Returns NULL, or what is wrong with the text as a lowercase clause.
 */
extern const char *idgen_base32_decode(const char *text, size_t length, int64_t *id);

#endif
