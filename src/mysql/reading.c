/*
 * reading.c
 *		The functions that find the time and the node in an ID, and the ID for a time.
 */
#include <string.h>

#include "core/base32.h"
#include "core/decode.h"
#include "mysql/functions.h"
#include "mysql/settings.h"
#include "mysql/text.h"

#define HALF_BITS 5

/* Leaves in the call the layout that the second argument names, or else the server's. */
static bool
find_layout(IdgenCall *call, const IdgenUdfArgs *args, IdgenError *error)
{
	char text[IDGEN_SETTING_SIZE];
	char problem[IDGEN_LAYOUT_TEXT_SIZE];
	size_t length;

	if (args->count < 2)
	{
		const IdgenConfig *config = idgen_config();

		call->layout = config->rules.layout;
		return idgen_config_require(config, &config->layout_error, error);
	}

	length = args->lengths[1];
	if (length > 0 && length == call->layout_length &&
		memcmp(args->values[1], call->layout_text, length) == 0)
		return true;
	call->layout_length = 0;
	if (!idgen_argument_text(args, 1, text, sizeof(text), error))
		return false;
	if (!idgen_layout_parse(text, &call->layout, problem))
		return idgen_fail(error, IDGEN_ER_BAD_ARGUMENT, "the layout is not valid: %s", problem);
	if (length <= sizeof(call->layout_text))
	{
		memcpy(call->layout_text, args->values[1], length);
		call->layout_length = length;
	}
	return true;
}

static bool
read_snowflake(IdgenCall *call, const IdgenUdfArgs *args, int64_t *id, IdgenError *error)
{
	return find_layout(call, args, error) &&
		   idgen_argument_id(args, idgen_layout_max_id(&call->layout), id, error);
}

static size_t
write_time_of(const IdgenLayout *layout, int64_t id, char *text)
{
	return idgen_time_format(idgen_layout_time_of(layout, idgen_layout_tick_of(layout, id)), text);
}

/* Writes the text before a JSON value, and the number, which is null if it is negative. */
static inline char *
write_member(char *text, const char *before, int64_t number)
{
	text = stpcpy(text, before);
	return number < 0 ? stpcpy(text, "null") : idgen_digits_write(text, (uint64_t) number, 1);
}

static bool
read_time(const IdgenUdfArgs *args, int64_t *unix_ms, IdgenError *error)
{
	char text[96];

	if (!idgen_argument_text(args, 0, text, sizeof(text), error))
		return false;
	if (args->types[0] == IDGEN_UDF_DECIMAL && strchr(text, 'e') == NULL)
	{
		*unix_ms = idgen_time_of_seconds(text);
		return true;
	}
	return idgen_time_parse(text, unix_ms) ||
		   idgen_fail(error, IDGEN_ER_BAD_ARGUMENT,
					  "\"%s\" is not a time; write '2026-01-31 23:59:59' for UTC, add an offset"
					  " such as +08:00, or pass UNIX_TIMESTAMP(...)",
					  text);
}

IDGEN_TEXT_FUNCTION(snowflake_time)
{
	IdgenError error;
	int64_t id;

	if (idgen_function_has_null(args, is_null))
		return NULL;
	if (!read_snowflake(udf->call, args, &id, &error))
		return idgen_function_raise_text(&error, is_null);
	*length = write_time_of(&udf->call->layout, id, result);
	return result;
}

IDGEN_TEXT_FUNCTION(snowflake_decode)
{
	const IdgenLayout *layout = &udf->call->layout;
	bool has_halves;
	char *next;
	IdgenError error;
	int64_t node;
	int64_t id;

	if (idgen_function_has_null(args, is_null))
		return NULL;
	if (!read_snowflake(udf->call, args, &id, &error))
		return idgen_function_raise_text(&error, is_null);
	node = idgen_layout_node_of(layout, id);
	has_halves = layout->node_bits == 2 * HALF_BITS;
	next = stpcpy(result, "{\"created_at\": \"");
	next += write_time_of(layout, id, next);
	next = write_member(next, "\", \"node_id\": ", node);
	next = write_member(next, ", \"datacenter_id\": ", has_halves ? node >> HALF_BITS : -1);
	next = write_member(next, ", \"worker_id\": ", has_halves ? node % (1 << HALF_BITS) : -1);
	next = write_member(next, ", \"sequence\": ", idgen_layout_sequence_of(layout, id));
	*next++ = '}';
	*length = (unsigned long) (next - result);
	return result;
}

IDGEN_INTEGER_FUNCTION(snowflake_floor)
{
	IdgenError error;
	int64_t unix_ms;

	if (idgen_function_has_null(args, is_null))
		return 0;
	if (!find_layout(udf->call, args, &error) || !read_time(args, &unix_ms, &error))
		return idgen_function_raise(&error, is_null);
	return idgen_layout_floor(&udf->call->layout, unix_ms);
}

IDGEN_TEXT_FUNCTION(uuid_time)
{
	unsigned char uuid[IDGEN_UUID_SIZE];
	IdgenError error;
	int64_t unix_ms;

	if (idgen_function_has_null(args, is_null))
		return NULL;
	if (!idgen_argument_uuid(args, 0, uuid, &error))
		return idgen_function_raise_text(&error, is_null);
	if (!idgen_uuid_read_time(uuid, &unix_ms))
	{
		*is_null = true;
		return NULL;
	}
	*length = idgen_time_format(unix_ms, result);
	return result;
}

IDGEN_TEXT_FUNCTION(ulid_time)
{
	unsigned char uuid[IDGEN_UUID_SIZE];
	const char *problem;
	IdgenError error;
	int64_t unix_ms;

	if (idgen_function_has_null(args, is_null))
		return NULL;
	problem = idgen_base32_decode_uuid(args->values[0], args->lengths[0], uuid);
	if (problem != NULL)
	{
		idgen_fail(&error, IDGEN_ER_BAD_ARGUMENT, "the text is not a ULID: %s", problem);
		return idgen_function_raise_text(&error, is_null);
	}

	/* A ULID has its time where a UUID of version 7 has it, but no version and no variant. */
	uuid[6] = 0x70;
	uuid[8] = 0x80;
	(void) idgen_uuid_read_time(uuid, &unix_ms);
	*length = idgen_time_format(unix_ms, result);
	return result;
}

static char *
uuid_floor(const IdgenUdfArgs *args, IdgenResult form, char *result, unsigned long *length,
		   char *is_null)
{
	unsigned char uuid[IDGEN_UUID_SIZE];
	IdgenError error;
	int64_t unix_ms;

	if (idgen_function_has_null(args, is_null))
		return NULL;
	if (!read_time(args, &unix_ms, &error))
		return idgen_function_raise_text(&error, is_null);
	idgen_uuid_write_floor(unix_ms, uuid);
	return idgen_function_return_uuid(uuid, form, result, length);
}

IDGEN_UUID_FUNCTION(uuid_floor)
{
	return uuid_floor(args, IDGEN_RESULT_UUID, result, length, is_null);
}

IDGEN_BINARY_FUNCTION(uuid_floor_bin)
{
	return uuid_floor(args, IDGEN_RESULT_BINARY, result, length, is_null);
}
