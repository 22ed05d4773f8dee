/*
 * mask.h
 *		Masks: a keyed permutation of the numbers of so many bits or digits.
 *
 * This is FF1 of NIST SP 800-38G with AES.  Masked numbers are printed and
 * stored outside the database, so these choices can never change:
 *
 *	- the secret is the AES key as it stands: 16, 24 or 32 bytes
 *	- the radix is 2 for a domain of bits, and 10 for one of digits
 *	- the numeral string is the number at full length, most significant first
 *	- the tweak is empty
 *
 * Link with OpenSSL's libcrypto.
 */
#ifndef IDGEN_MASK_H
#define IDGEN_MASK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* FF1 needs a million values at least, and a bigint must hold them all. */
#define IDGEN_MASK_MIN_BITS 20
#define IDGEN_MASK_MAX_BITS 63
#define IDGEN_MASK_MIN_DIGITS 6
#define IDGEN_MASK_MAX_DIGITS 18

#define IDGEN_MASK_BLOCK_SIZE 16

/* A prepared key.  Use it in one thread at a time. */
typedef struct IdgenMask
{
	int64_t max; /* the domain is 0 to this */
	uint64_t left_modulus;
	uint64_t right_modulus;
	int right_bytes;
	unsigned char header_mac[IDGEN_MASK_BLOCK_SIZE];
	struct evp_cipher_ctx_st *aes;
} IdgenMask;

/*
 * Prepares a key for numbers of `length` numerals in a radix of 2 or 10.
 * Returns NULL, or what is wrong as a lowercase clause; then nothing is held.
 */
extern const char *idgen_mask_prepare(IdgenMask *mask, const unsigned char *secret,
									  size_t secret_size, int radix, int length);

/* Wipes the key.  A mask that is zeroed or released already may be released. */
extern void idgen_mask_release(IdgenMask *mask);

/* These fail for a value outside 0 to mask->max, or if OpenSSL does. */
extern bool idgen_mask_encrypt(const IdgenMask *mask, int64_t id, int64_t *masked);
extern bool idgen_mask_decrypt(const IdgenMask *mask, int64_t masked, int64_t *id);

#endif
