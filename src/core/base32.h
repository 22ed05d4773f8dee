/*
 * base32.h
 *		Crockford's base32: IDs as 13 characters and UUIDs as 26, which sort as the values do.
 *
 * A UUID in upper case is a ULID.  In lower case it is the end of a TypeID.
 */
#ifndef IDGEN_BASE32_H
#define IDGEN_BASE32_H

#include <stddef.h>
#include <stdint.h>

#include "core/uuid.h"

#define IDGEN_BASE32_LENGTH 13
#define IDGEN_BASE32_UUID_LENGTH 26

#define IDGEN_BASE32_UPPER "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
#define IDGEN_BASE32_LOWER "0123456789abcdefghjkmnpqrstvwxyz"

/* These write no terminator.  An ID must not be negative.  The alphabet is one of those above. */
extern void idgen_base32_encode(int64_t id, char text[IDGEN_BASE32_LENGTH]);
extern void idgen_base32_encode_uuid(const unsigned char uuid[IDGEN_UUID_SIZE],
									 const char *alphabet, char text[IDGEN_BASE32_UUID_LENGTH]);

/*
 * These take either case, hyphens, surrounding blanks, O for 0, and I or L for 1.
 * They return NULL, or what is wrong with the text as a lowercase clause.
 */
extern const char *idgen_base32_decode(const char *text, size_t length, int64_t *id);
extern const char *idgen_base32_decode_uuid(const char *text, size_t length,
											unsigned char uuid[IDGEN_UUID_SIZE]);

/* False unless the text is exactly as IDGEN_BASE32_LOWER encodes some UUID. */
extern bool idgen_base32_decode_lower(const char text[IDGEN_BASE32_UUID_LENGTH],
									  unsigned char uuid[IDGEN_UUID_SIZE]);

#endif
