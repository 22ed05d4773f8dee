/*
 * bytes.h
 *		The byte order in which UUIDs and FF1 hold numbers.
 */
#ifndef IDGEN_BYTES_H
#define IDGEN_BYTES_H

#include <stdint.h>

/* Converts to or from the machine's own order. */
static inline uint64_t
idgen_big_endian(uint64_t value)
{
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
	value = __builtin_bswap64(value);
#endif
	return value;
}

#endif
