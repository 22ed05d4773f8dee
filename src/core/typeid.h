/*
 * typeid.h
 *		TypeIDs of specification 0.3: a prefix that names a type, an underscore, and a UUID.
 *
 * No text here has a terminator.  A problem is a lowercase clause, or NULL if
 * there is none.
 */
#ifndef IDGEN_TYPEID_H
#define IDGEN_TYPEID_H

#include "core/base32.h"

#define IDGEN_TYPEID_MAX_PREFIX 63
#define IDGEN_TYPEID_MAX_LENGTH (IDGEN_TYPEID_MAX_PREFIX + 1 + IDGEN_BASE32_UUID_LENGTH)

/* An empty prefix is valid, and has no underscore after it. */
static inline size_t
idgen_typeid_length(size_t prefix_length)
{
	return prefix_length + (prefix_length > 0) + IDGEN_BASE32_UUID_LENGTH;
}

/* Returns the problem with a prefix. */
extern const char *idgen_typeid_check_prefix(const char *prefix, size_t length);

/* The prefix must have been checked.  Writes idgen_typeid_length() characters. */
extern void idgen_typeid_encode(const char *prefix, size_t prefix_length,
								const unsigned char uuid[IDGEN_UUID_SIZE], char *text);

/*
 * Returns the problem with a text.  Only what idgen_typeid_encode writes is
 * accepted.  Unless `prefix` is NULL, the text must have exactly that one.
 */
extern const char *idgen_typeid_decode(const char *text, size_t length, const char *prefix,
									   size_t prefix_length, unsigned char uuid[IDGEN_UUID_SIZE]);

#endif
