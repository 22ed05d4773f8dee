/*
 * formats.c
 *		The functions that write IDs and UUIDs as text, and read them back.
 */
#include <inttypes.h>

#include "core/typeid.h"
#include "mysql/functions.h"

IDGEN_TEXT_FUNCTION(encode)
{
	IdgenError error;
	int64_t id;

	if (idgen_function_has_null(args, is_null))
		return NULL;
	if (!idgen_argument_id(args, INT64_MAX, &id, &error))
		return idgen_function_raise_text(&error, is_null);
	idgen_base32_encode(id, result);
	*length = IDGEN_BASE32_LENGTH;
	return result;
}

IDGEN_INTEGER_FUNCTION(decode)
{
	const char *problem;
	IdgenError error;
	int64_t id;

	(void) udf;
	if (idgen_function_has_null(args, is_null))
		return 0;
	problem = idgen_base32_decode(args->values[0], args->lengths[0], &id);
	if (problem == NULL)
		return id;
	idgen_fail(&error, IDGEN_ER_BAD_ARGUMENT, "the text is not an encoded ID: %s", problem);
	return idgen_function_raise(&error, is_null);
}

IDGEN_INTEGER_FUNCTION(try_decode)
{
	int64_t id = 0;

	(void) udf;
	if (!idgen_function_has_null(args, is_null))
		*is_null = idgen_base32_decode(args->values[0], args->lengths[0], &id) != NULL;
	return id;
}

static char *
refuse(const char *format, const char *problem, char *is_null)
{
	IdgenError error;

	idgen_fail(&error, IDGEN_ER_BAD_ARGUMENT, "the text is not a %s: %s", format, problem);
	return idgen_function_raise_text(&error, is_null);
}

IDGEN_ULID_FUNCTION(ulid_encode)
{
	unsigned char uuid[IDGEN_UUID_SIZE];
	IdgenError error;

	if (idgen_function_has_null(args, is_null))
		return NULL;
	if (!idgen_argument_uuid(args, 0, uuid, &error))
		return idgen_function_raise_text(&error, is_null);
	idgen_base32_encode_uuid(uuid, IDGEN_BASE32_UPPER, result);
	*length = IDGEN_BASE32_UUID_LENGTH;
	return result;
}

static char *
decode_ulid(const IdgenUdfArgs *args, IdgenResult form, char *result, unsigned long *length,
			char *is_null)
{
	unsigned char uuid[IDGEN_UUID_SIZE];
	const char *problem;

	if (idgen_function_has_null(args, is_null))
		return NULL;
	problem = idgen_base32_decode_uuid(args->values[0], args->lengths[0], uuid);
	return problem != NULL ? refuse("ULID", problem, is_null)
						   : idgen_function_return_uuid(uuid, form, result, length);
}

IDGEN_UUID_FUNCTION(ulid_decode)
{
	return decode_ulid(args, IDGEN_RESULT_UUID, result, length, is_null);
}

IDGEN_BINARY_FUNCTION(ulid_decode_bin)
{
	return decode_ulid(args, IDGEN_RESULT_BINARY, result, length, is_null);
}

IDGEN_TEXT_FUNCTION(typeid_encode)
{
	unsigned char uuid[IDGEN_UUID_SIZE];
	IdgenError error;

	if (idgen_function_has_null(args, is_null))
		return NULL;
	if (!idgen_argument_prefix(args, 0, &error) || !idgen_argument_uuid(args, 1, uuid, &error))
		return idgen_function_raise_text(&error, is_null);
	idgen_typeid_encode(args->values[0], args->lengths[0], uuid, result);
	*length = idgen_typeid_length(args->lengths[0]);
	return result;
}

/* A prefix that is left out or NULL matches any. */
static char *
decode_typeid(const IdgenUdfArgs *args, IdgenResult form, char *result, unsigned long *length,
			  char *is_null)
{
	const char *prefix = args->count > 1 ? args->values[1] : NULL;
	unsigned char uuid[IDGEN_UUID_SIZE];
	const char *problem;
	IdgenError error;

	*is_null = args->values[0] == NULL;
	if (*is_null)
		return NULL;
	if (prefix != NULL && !idgen_argument_prefix(args, 1, &error))
		return idgen_function_raise_text(&error, is_null);
	problem = idgen_typeid_decode(args->values[0], args->lengths[0], prefix,
								  prefix == NULL ? 0 : args->lengths[1], uuid);
	return problem != NULL ? refuse("TypeID", problem, is_null)
						   : idgen_function_return_uuid(uuid, form, result, length);
}

IDGEN_UUID_FUNCTION(typeid_decode)
{
	return decode_typeid(args, IDGEN_RESULT_UUID, result, length, is_null);
}

IDGEN_BINARY_FUNCTION(typeid_decode_bin)
{
	return decode_typeid(args, IDGEN_RESULT_BINARY, result, length, is_null);
}
