/*
 * masking.c
 *		idgen_mask and idgen_unmask, with keys that are rows of idgen.mask_key.
 */
#include <inttypes.h>
#include <pthread.h>
#include <string.h>

#include <openssl/crypto.h>

#include "mysql/functions.h"
#include "mysql/privileges.h"
#include "mysql/text.h"

#define MAX_SECRET_SIZE 32

typedef struct Key
{
	IdgenEntry entry;
	int radix;
	int length;
	size_t secret_size;
	unsigned char secret[MAX_SECRET_SIZE];
} Key;

/* Guards what follows the entry, in every key. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void
init_key(IdgenEntry *entry)
{
	(void) entry;
}

static bool
read_key(IdgenEntry *entry, IdgenQuery *query)
{
	Key *key = (Key *) entry;
	char hex[IDGEN_HEX_SIZE];
	int64_t domain[2];

	idgen_query_hex(entry->name, hex);
	if (!idgen_query(
			query,
			"SELECT CONCAT(IF(digits IS NULL, 2, 10), ' ', COALESCE(digits, bits, %d), ' ',"
			" HEX(secret)) FROM idgen.mask_key WHERE name = _utf8mb4 X'%s'",
			IDGEN_MASK_MAX_BITS, hex))
		return false;
	if (query->reply.rows == 0)
		return idgen_fail(query->error, IDGEN_ER_NOT_FOUND,
						  "mask key \"%.150s\" does not exist; create it, and commit, with"
						  " INSERT INTO idgen.mask_key (name) VALUES ('%.150s')",
						  entry->name, entry->name);
	if (!idgen_query_integers(query, 2, domain))
		return false;

	pthread_mutex_lock(&mutex);
	key->radix = (int) domain[0];
	key->length = (int) domain[1];
	key->secret_size =
		idgen_hex_parse(strrchr(query->reply.value, ' ') + 1, key->secret, MAX_SECRET_SIZE);
	pthread_mutex_unlock(&mutex);
	return true;
}

static IdgenCache keys = {"mask key's name", "read mask key", sizeof(Key),
						  init_key,          read_key,        {NULL}};

static bool
prepare_key(IdgenCall *call, const IdgenUdfArgs *args, IdgenPrivilege privilege, IdgenError *error)
{
	const char *problem;
	Key key;

	call->statement = -1;
	idgen_mask_release(&call->mask);
	if (!idgen_privileges_require(privilege, args->values[1], args->lengths[1], error))
		return false;
	call->entry = idgen_cache_get(&keys, args->values[1], args->lengths[1], error);
	if (call->entry == NULL)
		return false;

	pthread_mutex_lock(&mutex);
	memcpy(&key.radix, &((Key *) call->entry)->radix, sizeof(Key) - offsetof(Key, radix));
	pthread_mutex_unlock(&mutex);
	problem = idgen_mask_prepare(&call->mask, key.secret, key.secret_size, key.radix, key.length);
	OPENSSL_cleanse(key.secret, sizeof(key.secret));
	if (problem != NULL)
		return idgen_fail(error, IDGEN_ER_FAILED, "mask key \"%s\" cannot be used: %s",
						  call->entry->name, problem);
	call->statement = idgen_server_statement();
	return true;
}

static long long
permute(IdgenCall *call, const IdgenUdfArgs *args, IdgenPrivilege privilege,
		bool (*direction)(const IdgenMask *, int64_t, int64_t *), char *is_null)
{
	IdgenError error;
	int64_t value;
	int64_t permuted;

	if (idgen_function_has_null(args, is_null))
		return 0;
	if (!(idgen_call_has_entry(call, args, 1) || prepare_key(call, args, privilege, &error)) ||
		!idgen_argument_integer(args, 0, &value, &error))
		return idgen_function_raise(&error, is_null);
	if (direction(&call->mask, value, &permuted))
		return permuted;

	if (value < 0 || value > call->mask.max)
		idgen_fail(&error, IDGEN_ER_OUT_OF_RANGE,
				   "%" PRId64 " is outside the domain of mask key \"%s\", 0 to %" PRId64, value,
				   call->entry->name, call->mask.max);
	else
		idgen_fail(&error, IDGEN_ER_FAILED, "OpenSSL could not encrypt");
	return idgen_function_raise(&error, is_null);
}

IDGEN_INTEGER_FUNCTION(mask)
{
	return permute(udf->call, args, IDGEN_PRIVILEGE_MASK, idgen_mask_encrypt, is_null);
}

IDGEN_INTEGER_FUNCTION(unmask)
{
	return permute(udf->call, args, IDGEN_PRIVILEGE_UNMASK, idgen_mask_decrypt, is_null);
}
