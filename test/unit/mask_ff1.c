/*
 * Masks are FF1. The product's code covers only what masks need, so it is held
 * against a plain rendering of the standard, and that against all of NIST's samples.
 */
#include <openssl/evp.h>
#include <stdlib.h>

#include "core/mask.h"

#include "parser_properties.h"
#include "tap.h"

__extension__ typedef unsigned __int128 Wide;

static const char numerals[] = "0123456789abcdefghijklmnopqrstuvwxyz";

/* NIST's keys are the first 16, 24 and 32 bytes of this. */
static const unsigned char secret[] =
	"\x2b\x7e\x15\x16\x28\xae\xd2\xa6\xab\xf7\x15\x88\x09\xcf\x4f\x3c"
	"\xef\x43\x59\xd8\xd5\x80\xaa\x4f\x7f\x03\x6d\x6f\x04\xfc\x6a\x94";

static const struct
{
	int secret_size;
	int radix;
	const char *tweak;
	const char *masked;
} samples[] = {
	{16, 10, "", "2433477484"},
	{16, 10, "9876543210", "6124200773"},
	{16, 36, "7777pqrs777", "a9tv40mll9kdu509eum"},
	{24, 10, "", "2830668132"},
	{24, 10, "9876543210", "2496655549"},
	{24, 36, "7777pqrs777", "xbj3kv35jrawxv32ysr"},
	{32, 10, "", "6657667009"},
	{32, 10, "9876543210", "1001623463"},
	{32, 36, "7777pqrs777", "xs8a0azh2avyalyzuwd"},
};

static Wide
number_of(const char *text, int length, int radix)
{
	Wide number = 0;

	for (int i = 0; i < length; i++)
		number = number * radix + (strchr(numerals, text[i]) - numerals);
	return number;
}

static Wide
power(int radix, int exponent)
{
	return exponent == 0 ? 1 : radix * power(radix, exponent - 1); /* NOLINT(misc-no-recursion) */
}

/* The first `size` bytes of the message's CBC-MAC. */
static Wide
prf(int secret_size, const unsigned char *message, int length, int size)
{
	const EVP_CIPHER *ciphers[] = {EVP_aes_128_cbc(), EVP_aes_192_cbc(), EVP_aes_256_cbc()};
	const unsigned char zeros[16] = {0};
	EVP_CIPHER_CTX *aes = EVP_CIPHER_CTX_new();
	unsigned char output[64];
	Wide y = 0;

	if (!EVP_EncryptInit_ex(aes, ciphers[secret_size / 8 - 2], NULL, secret, zeros) ||
		!EVP_EncryptUpdate(aes, output, &length, message, length))
		abort();
	EVP_CIPHER_CTX_free(aes);
	for (int i = 0; i < size; i++)
		y = y << 8 | output[length - 16 + i];
	return y;
}

/* Algorithm 7 of SP 800-38G, in its letters. */
static Wide
standard_ff1(int secret_size, int radix, const char *tweak, int n, Wide x)
{
	int t = (int) strlen(tweak);
	int u = n / 2;
	int v = n - u;
	int b = 0;
	Wide A = x / power(radix, v);
	Wide B = x % power(radix, v);

	while (power(256, b) < power(radix, v))
		b++;
	for (int i = 0; i < 10; i++)
	{
		unsigned char PQ[48] = {1, 2, 1, 0, 0, radix, 10, u, 0, 0, 0, n, 0, 0, 0, t};
		int end = 16 + (t + b + 1 + 15) / 16 * 16;
		Wide C;

		for (int j = 0; j < t; j++)
			PQ[16 + j] = tweak[j];
		PQ[end - b - 1] = i;
		for (int j = 0; j < b; j++)
			PQ[end - 1 - j] = (unsigned char) (B >> 8 * j);
		C = (A + prf(secret_size, PQ, end, 4 * ((b + 3) / 4) + 4)) % power(radix, i % 2 ? v : u);
		A = B;
		B = C;
	}
	return A * power(radix, v) + B;
}

static void
test_domains(int radix, int min_length, int max_length)
{
	uint64_t state = 38;
	int wrong = 0;
	int escaped = 0;
	IdgenMask mask;

	for (int length = min_length; length <= max_length; length++)
		for (int round = 0; round < 30; round++)
		{
			int size = 16 + round % 3 * 8;
			int64_t max = (int64_t) (power(radix, length) - 1);
			int64_t id = round < 6 ? round % 2 * max : (int64_t) (next_random(&state) % max);
			int64_t masked = -1;
			int64_t back = -1;

			wrong += idgen_mask_prepare(&mask, secret, size, radix, length) != NULL ||
					 !idgen_mask_encrypt(&mask, id, &masked) ||
					 (Wide) masked != standard_ff1(size, radix, "", length, id) ||
					 !idgen_mask_decrypt(&mask, masked, &back) || back != id;
			escaped += idgen_mask_encrypt(&mask, -1, &masked) ||
					   (max < INT64_MAX && idgen_mask_decrypt(&mask, max + 1, &back));
			idgen_mask_release(&mask);
		}
	TAP_INT(wrong, 0, "every domain of radix %d masks as the standard does, and unmasks", radix);
	TAP_INT(escaped, 0, "values outside a domain of radix %d are refused", radix);
	TAP_OK(idgen_mask_prepare(&mask, secret, 16, radix, min_length - 1) != NULL,
		   "a domain of radix %d below a million values is refused", radix);
	TAP_OK(idgen_mask_prepare(&mask, secret, 16, radix, max_length + 1) != NULL,
		   "a domain of radix %d beyond a bigint is refused", radix);
	TAP_OK(idgen_mask_prepare(&mask, secret, 17, radix, max_length) != NULL,
		   "a secret that is no AES key is refused");
}

int
main(void)
{
	for (size_t i = 0; i < sizeof(samples) / sizeof(samples[0]); i++)
	{
		int radix = samples[i].radix;
		int n = (int) strlen(samples[i].masked);

		TAP_OK(standard_ff1(samples[i].secret_size, radix, samples[i].tweak, n,
							number_of(numerals, n, radix)) ==
				   number_of(samples[i].masked, n, radix),
			   "the standard's rendering gives NIST's sample %zu", i + 1);
	}
	test_domains(2, 20, 63);
	test_domains(10, 6, 18);
	return tap_done();
}
