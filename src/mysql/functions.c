/*
 * functions.c
 *		What all the loadable functions share: setting up, arguments and errors.
 */
#include "mysql/functions.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/typeid.h"
#include "mysql/routines.h"
#include "mysql/settings.h"

#define INIT_MESSAGE_SIZE 80

IdgenAtomic idgen_failed_draws;

/* Is the view idgen.segments being created?  It has just one call that reads this field. */
static bool
is_defining_segments(const IdgenFunction *function, const IdgenUdfArgs *args)
{
	static const char field[] = "failed_draws";

	return args->count >= 2 && args->types[1] == IDGEN_UDF_STRING && args->values[1] != NULL &&
		   args->lengths[1] == strlen(field) &&
		   memcmp(args->values[1], field, strlen(field)) == 0 &&
		   strcmp(function->name, "idgen_tag_status") == 0 && idgen_config()->installed &&
		   idgen_server_is_creating_view() &&
		   idgen_server_missing_grant(IDGEN_PRIVILEGE_ADMIN) == NULL;
}

/*
 * MariaDB calls this when it opens a table whose DEFAULT calls idgen, and a failure
 * makes the table unreadable.  So only a wrong number of arguments is refused here.
 */
bool
idgen_function_init(const IdgenFunction *function, IdgenUdf *udf, IdgenUdfArgs *args, char *message)
{
	size_t most = strlen(function->arguments);
	size_t least = strcspn(function->arguments, "lp");
	const char *optional = function->arguments[least] == 'l' ? ", and optionally a layout"
															 : ", and optionally a prefix";

	if (args->count < least || args->count > most)
	{
		snprintf(message, INIT_MESSAGE_SIZE, "%s() takes %zu argument%s%s", function->name, least,
				 least == 1 ? "" : "s", most > least ? optional : "");
		return true;
	}

	if (is_defining_segments(function, args))
		idgen_routines_finish_load();

	/* Numbers are asked for as text, since the servers silently turn any text into an integer. */
	for (unsigned i = 0; i < args->count; i++)
	{
		if (function->arguments[i] == 't' && args->types[i] != IDGEN_UDF_STRING)
			args->types[i] = IDGEN_UDF_DECIMAL;
		else if (function->arguments[i] != 'i' || args->types[i] != IDGEN_UDF_INTEGER)
			args->types[i] = IDGEN_UDF_STRING;
	}

	udf->call = malloc(sizeof(IdgenCall));
	if (udf->call == NULL)
	{
		snprintf(message, INIT_MESSAGE_SIZE, "out of memory");
		return true;
	}
	*udf->call = (IdgenCall){.statement = -1};
	udf->maybe_null = function->flavour != IDGEN_VOLATILE;
	udf->is_constant &= function->flavour == IDGEN_STABLE;
	udf->max_length = function->result;
	udf->decimals = 0;
	return false;
}

void
idgen_function_deinit(IdgenUdf *udf)
{
	if (udf->call->mask.aes != NULL)
		idgen_mask_release(&udf->call->mask);
	free(udf->call->text);
	free(udf->call);
}

long long
idgen_function_raise(const IdgenError *error, char *is_null)
{
	if (!idgen_server_is_unbound())
		idgen_server_raise(error);
	*is_null = true;
	return 0;
}

char *
idgen_function_raise_text(const IdgenError *error, char *is_null)
{
	idgen_function_raise(error, is_null);
	return NULL;
}

bool
idgen_argument_is_given(const IdgenUdfArgs *args, unsigned index, const char *what,
						IdgenError *error)
{
	return args->values[index] != NULL ||
		   idgen_fail(error, IDGEN_ER_BAD_ARGUMENT, "%s must not be NULL", what);
}

bool
idgen_function_has_null(const IdgenUdfArgs *args, char *is_null)
{
	*is_null = false;
	for (unsigned i = 0; i < args->count; i++)
		if (args->values[i] == NULL)
			*is_null = true;
	return *is_null;
}

bool
idgen_argument_text(const IdgenUdfArgs *args, unsigned index, char *text, size_t size,
					IdgenError *error)
{
	const char *start = args->values[index];
	size_t length = args->lengths[index];

	while (length > 0 && isspace((unsigned char) start[length - 1]))
		length--;
	for (; length > 0 && isspace((unsigned char) *start); length--)
		start++;
	if (length >= size || memchr(start, '\0', length) != NULL)
		return idgen_fail(error, IDGEN_ER_BAD_ARGUMENT, "argument %u is too long, or is not text",
						  index + 1);
	memcpy(text, start, length);
	text[length] = '\0';
	return true;
}

bool
idgen_argument_integer(const IdgenUdfArgs *args, unsigned index, int64_t *value, IdgenError *error)
{
	char text[64];

	if (args->types[index] == IDGEN_UDF_INTEGER)
	{
		memcpy(value, args->values[index], sizeof(*value));
		return true;
	}
	if (!idgen_argument_text(args, index, text, sizeof(text), error))
		return false;
	return idgen_integer_parse(text, value) ||
		   idgen_fail(error, IDGEN_ER_BAD_ARGUMENT,
					  "\"%s\" is not a whole number that fits a BIGINT", text);
}

bool
idgen_argument_id(const IdgenUdfArgs *args, int64_t max, int64_t *id, IdgenError *error)
{
	return idgen_argument_integer(args, 0, id, error) &&
		   ((*id >= 0 && *id <= max) ||
			idgen_fail(error, IDGEN_ER_OUT_OF_RANGE, "ID %" PRId64 " is outside 0 to %" PRId64, *id,
					   max));
}

bool
idgen_argument_uuid(const IdgenUdfArgs *args, unsigned index, unsigned char uuid[IDGEN_UUID_SIZE],
					IdgenError *error)
{
	char text[64];

	if (args->lengths[index] == IDGEN_UUID_SIZE)
	{
		memcpy(uuid, args->values[index], IDGEN_UUID_SIZE);
		return true;
	}
	return (idgen_argument_text(args, index, text, sizeof(text), error) &&
			idgen_uuid_parse(text, uuid)) ||
		   idgen_fail(error, IDGEN_ER_BAD_ARGUMENT, "a UUID is 32 hexadecimal digits, or 16 bytes");
}

bool
idgen_argument_prefix(const IdgenUdfArgs *args, unsigned index, IdgenError *error)
{
	const char *problem = idgen_typeid_check_prefix(args->values[index], args->lengths[index]);

	return problem == NULL ||
		   idgen_fail(error, IDGEN_ER_BAD_ARGUMENT,
					  "the prefix of a TypeID is not valid: %s; use up to 63 small letters, with"
					  " underscores only between them",
					  problem);
}

char *
idgen_function_return_uuid(const unsigned char uuid[IDGEN_UUID_SIZE], IdgenResult form,
						   char *result, unsigned long *length)
{
	if (form == IDGEN_RESULT_BINARY)
		memcpy(result, uuid, IDGEN_UUID_SIZE);
	else
		idgen_uuid_format(uuid, result);
	*length = form;
	return result;
}
