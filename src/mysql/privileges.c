/*
 * privileges.c
 *		Who may draw from a tag, reserve its ranges, use a mask key or advance a generator.
 *
 * idgen keeps no grants of its own.  A right to one tag or key is the server's
 * EXECUTE privilege on a database that does not exist, and whose name is made from
 * the tag's.  So roles, definers, DROP USER and replication all work as usual.
 */
#include "mysql/privileges.h"

#include <pthread.h>
#include <stdio.h>
#include <strings.h>

#include <openssl/evp.h>

#include "mysql/functions.h"
#include "mysql/settings.h"

/* The name begins like the tag's, for whoever reads SHOW GRANTS, and ends in a digest of it. */
#define READABLE_BYTES 16
#define DIGEST_BYTES 16

static const struct
{
	const char *word;      /* for idgen_may and idgen_grant_name */
	const char *action;    /* followed by the name */
	const char *procedure; /* that grants it */
	const char *prefix;    /* of the database's name */
	IdgenPrivilege for_all;
} privileges[IDGEN_PRIVILEGES] = {
	[IDGEN_PRIVILEGE_DRAW] = {"draw", "drawing from tag", "grant_segment", "idgen-draw-",
							  IDGEN_PRIVILEGE_DRAW},
	[IDGEN_PRIVILEGE_RESERVE] = {"reserve", "reserving a range of tag", "grant_segment_reserve",
								 "idgen-reserve-", IDGEN_PRIVILEGE_DRAW},
	[IDGEN_PRIVILEGE_MASK] = {"mask", "masking with key", "grant_mask_key", "idgen-key-",
							  IDGEN_PRIVILEGE_MASK},
	[IDGEN_PRIVILEGE_UNMASK] = {"unmask", "unmasking with key", "grant_mask_key", "idgen-key-",
								IDGEN_PRIVILEGE_UNMASK},
	[IDGEN_PRIVILEGE_ADMIN] = {"admin", .for_all = IDGEN_PRIVILEGE_ADMIN}};

static const EVP_MD *sha256;

static void
fetch_digest(void)
{
#if OPENSSL_VERSION_NUMBER >= 0x30000000
	sha256 = EVP_MD_fetch(NULL, "SHA256", NULL); /* or each digest would look it up again */
#else
	sha256 = EVP_sha256();
#endif
}

/* The name has no capital, "_" or "%", which the servers would fold or take for a wildcard. */
void
idgen_privileges_grant_name(IdgenPrivilege privilege, const char *name, size_t length,
							char database[IDGEN_GRANT_NAME_SIZE])
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	unsigned char digest[EVP_MAX_MD_SIZE];
	char *next = stpcpy(database, privileges[privilege].prefix);

	for (size_t i = 0; i < length && i < READABLE_BYTES; i++)
		if ((name[i] >= 'a' && name[i] <= 'z') || (name[i] >= '0' && name[i] <= '9'))
			*next++ = name[i];
	*next++ = '-';

	/* Without a digest the name is none that a procedure has granted. */
	pthread_once(&once, fetch_digest);
	if (sha256 != NULL && EVP_Digest(name, length, digest, NULL, sha256, NULL) == 1)
		for (int i = 0; i < 2 * DIGEST_BYTES; i++)
			*next++ = "0123456789abcdef"[digest[i / 2] >> (i % 2 == 0 ? 4 : 0) & 15];
	*next = '\0';
}

/* A trigger asks again for each row, so the thread keeps the last name that it has made. */
static bool
has_grant_on(IdgenPrivilege privilege, const char *name, size_t length)
{
	static _Thread_local struct
	{
		IdgenPrivilege privilege;
		size_t length;
		char name[IDGEN_NAME_SIZE];
		char database[IDGEN_GRANT_NAME_SIZE];
	} last;

	if (name == NULL || length == 0 || length >= IDGEN_NAME_SIZE)
		return false;
	if (privilege != last.privilege || length != last.length ||
		memcmp(name, last.name, length) != 0)
	{
		last.privilege = privilege;
		last.length = length;
		memcpy(last.name, name, length);
		idgen_privileges_grant_name(privilege, name, length, last.database);
	}
	return idgen_server_may_execute(last.database);
}

/* Whoever may advance a tag to its end may draw from it too. */
static bool
has_privilege(IdgenPrivilege privilege, const char *name, size_t length)
{
	IdgenPrivilege for_all = privileges[privilege].for_all;

	if (privilege == IDGEN_PRIVILEGE_ADMIN)
		return idgen_server_missing_grant(privilege) == NULL;
	return !idgen_config()->require_privileges || has_grant_on(privilege, name, length) ||
		   idgen_server_missing_grant(for_all) == NULL ||
		   (for_all == IDGEN_PRIVILEGE_DRAW &&
			idgen_server_missing_grant(IDGEN_PRIVILEGE_ADMIN) == NULL);
}

bool
idgen_privileges_require(IdgenPrivilege privilege, const char *name, size_t length,
						 IdgenError *error)
{
	const char *grant;
	int shown;

	if (!idgen_config_require(idgen_config(), NULL, error))
		return false;
	if (has_privilege(privilege, name, length))
		return true;

	/* Another session may have granted it this very moment. */
	grant = idgen_server_missing_grant(privileges[privilege].for_all);
	if (grant == NULL)
		return true;
	if (privilege == IDGEN_PRIVILEGE_ADMIN)
		return idgen_fail(error, IDGEN_ER_DENIED,
						  "advancing or inspecting a generator needs GRANT %s TO this account, or"
						  " in a trigger to its definer",
						  grant);
	shown = (int) idgen_text_whole_length(name, length < 128 ? length : 128);
	return idgen_fail(error, IDGEN_ER_DENIED,
					  "%s \"%.*s\" needs CALL idgen.%s(name, user, host) for this account, or in"
					  " a trigger for its definer; GRANT %s TO this account covers all names",
					  privileges[privilege].action, shown, name, privileges[privilege].procedure,
					  grant);
}

/* Reads the first argument. */
static bool
read_privilege(const IdgenUdfArgs *args, IdgenPrivilege *privilege, IdgenError *error)
{
	char word[16];

	if (!idgen_argument_is_given(args, 0, "the privilege", error) ||
		!idgen_argument_text(args, 0, word, sizeof(word), error))
		return false;
	for (*privilege = 0; *privilege < IDGEN_PRIVILEGES; (*privilege)++)
		if (strcasecmp(word, privileges[*privilege].word) == 0)
			return true;
	return idgen_fail(error, IDGEN_ER_BAD_ARGUMENT,
					  "the privilege must be draw, reserve, mask, unmask or admin");
}

IDGEN_INTEGER_FUNCTION(may)
{
	IdgenPrivilege privilege;
	IdgenError error;

	(void) udf;
	if (!idgen_config_require(idgen_config(), NULL, &error) ||
		!read_privilege(args, &privilege, &error))
		return idgen_function_raise(&error, is_null);
	return has_privilege(privilege, args->values[1], args->lengths[1]);
}

IDGEN_TEXT_FUNCTION(grant_name)
{
	IdgenPrivilege privilege;
	IdgenError error;

	if (idgen_function_has_null(args, is_null))
		return NULL;
	if (!read_privilege(args, &privilege, &error))
		return idgen_function_raise_text(&error, is_null);
	*is_null = privilege == IDGEN_PRIVILEGE_ADMIN;
	if (*is_null)
		return NULL;
	idgen_privileges_grant_name(privilege, args->values[1], args->lengths[1], result);
	*length = strlen(result);
	return result;
}
