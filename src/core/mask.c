/*
 * mask.c
 *		FF1 (NIST SP 800-38G, algorithms 7 and 8) for numbers that fit a bigint.
 *
 * The two halves of the numeral string stay numbers throughout.  Each is at
 * most 32 bits, so the standard's b is at most 4 and its d is 8.  With no tweak
 * Q is then one block, and since P is the same in every round, its CBC-MAC is
 * computed once for the key: a round is a single AES block.
 */
#include "core/mask.h"

#include <string.h>

#include <openssl/crypto.h>
#include <openssl/evp.h>

#include "core/bytes.h"

#define ROUNDS 10

/* As one value, so that AES's load of it need not wait for several stores to reach the cache. */
typedef uint64_t Block __attribute__((vector_size(IDGEN_MASK_BLOCK_SIZE)));

static uint64_t
power(int radix, int exponent)
{
	uint64_t result = 1;

	while (exponent-- > 0)
		result *= (uint64_t) radix;
	return result;
}

static const EVP_CIPHER *
cipher_for(size_t secret_size)
{
	switch (secret_size)
	{
		case 16:
			return EVP_aes_128_ecb();
		case 24:
			return EVP_aes_192_ecb();
		case 32:
			return EVP_aes_256_ecb();
		default:
			return NULL;
	}
}

/* EVP_EncryptUpdate would cost as much again as AES itself, for buffering that a block needs not.
 */
static inline bool
encrypt_block(const IdgenMask *mask, const void *in, void *out)
{
	return EVP_Cipher(mask->aes, out, in, IDGEN_MASK_BLOCK_SIZE) > 0;
}

const char *
idgen_mask_prepare(IdgenMask *mask, const unsigned char *secret, size_t secret_size, int radix,
				   int length)
{
	const EVP_CIPHER *cipher = cipher_for(secret_size);

	/* P: three constants, the radix in 3 bytes, 10, u, then n and the tweak's length in 4 each. */
	const unsigned char header[IDGEN_MASK_BLOCK_SIZE] = {1,
														 2,
														 1,
														 [5] = (unsigned char) radix,
														 [6] = ROUNDS,
														 [7] = (unsigned char) (length / 2),
														 [11] = (unsigned char) length};

	memset(mask, 0, sizeof(*mask));
	if (radix != 2 && radix != 10)
		return "the radix must be 2 or 10";
	if (radix == 2 && (length < IDGEN_MASK_MIN_BITS || length > IDGEN_MASK_MAX_BITS))
		return "bits must be from 20 to 63";
	if (radix == 10 && (length < IDGEN_MASK_MIN_DIGITS || length > IDGEN_MASK_MAX_DIGITS))
		return "digits must be from 6 to 18";
	if (cipher == NULL)
		return "the secret must be 16, 24 or 32 bytes long";

	mask->left_modulus = power(radix, length / 2);
	mask->right_modulus = power(radix, length - length / 2);
	mask->max = (int64_t) (mask->left_modulus * mask->right_modulus - 1);
	for (uint64_t rest = mask->right_modulus - 1; rest != 0; rest >>= 8)
		mask->right_bytes++;

	mask->aes = EVP_CIPHER_CTX_new();
	if (mask->aes == NULL || EVP_EncryptInit_ex(mask->aes, cipher, NULL, secret, NULL) != 1 ||
		!encrypt_block(mask, header, mask->header_mac))
	{
		idgen_mask_release(mask);
		return "OpenSSL could not set up AES";
	}
	return NULL;
}

void
idgen_mask_release(IdgenMask *mask)
{
	EVP_CIPHER_CTX_free(mask->aes);
	OPENSSL_cleanse(mask, sizeof(*mask));
}

static uint64_t
modulus_of(const IdgenMask *mask, int round)
{
	return round % 2 == 0 ? mask->left_modulus : mask->right_modulus;
}

/* The standard's y for a round, reduced by that round's modulus. */
static inline bool
round_value(const IdgenMask *mask, int round, uint64_t half, uint64_t *value)
{
	uint64_t modulus = modulus_of(mask, round);
	Block block;
	uint64_t y;

	memcpy(&block, mask->header_mac, sizeof(block));
	block ^= (Block){0, idgen_big_endian((uint64_t) round << (8 * mask->right_bytes) | half)};
	if (!encrypt_block(mask, &block, &block))
		return false;
	y = idgen_big_endian(block[0]);

	/* Each round waits for the one before, so a division is worth avoiding. */
	*value = (modulus & (modulus - 1)) == 0 ? y & (modulus - 1) : y % modulus;
	return true;
}

/*
 * The standard swaps the halves after each round.  Leaving them in place, even
 * rounds change the left one and odd rounds the right.
 */
static bool
permute(const IdgenMask *mask, bool forward, int64_t in, int64_t *out)
{
	uint64_t halves[2];

	if (in < 0 || in > mask->max)
		return false;
	halves[0] = (uint64_t) in / mask->right_modulus;
	halves[1] = (uint64_t) in % mask->right_modulus;
	for (int step = 0; step < ROUNDS; step++)
	{
		int round = forward ? step : ROUNDS - 1 - step;
		uint64_t modulus = modulus_of(mask, round);
		uint64_t value;

		if (!round_value(mask, round, halves[1 - round % 2], &value))
			return false;
		value = halves[round % 2] + (forward ? value : modulus - value);
		halves[round % 2] = value >= modulus ? value - modulus : value;
	}
	*out = (int64_t) (halves[0] * mask->right_modulus + halves[1]);
	return true;
}

bool
idgen_mask_encrypt(const IdgenMask *mask, int64_t id, int64_t *masked)
{
	return permute(mask, true, id, masked);
}

bool
idgen_mask_decrypt(const IdgenMask *mask, int64_t masked, int64_t *id)
{
	return permute(mask, false, masked, id);
}
