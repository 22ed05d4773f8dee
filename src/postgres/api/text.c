/*
 * text.c
 *		The SQL functions that write UUIDs as ULIDs and TypeIDs, and read IDs from text.
 */
#include "postgres/base/compat.h"

#include "mb/pg_wchar.h"
#include "utils/uuid.h"

#include "core/typeid.h"

#define MAX_QUOTED_BYTES IDGEN_TYPEID_MAX_LENGTH

/* The arguments of "%.*s" for the beginning of a text. */
#define QUOTED(value)                                                                              \
	pg_mbcliplen(VARDATA_ANY(value), (int) VARSIZE_ANY_EXHDR(value), MAX_QUOTED_BYTES),            \
		VARDATA_ANY(value)

extern PGDLLEXPORT Datum idgen_pg_uuid(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum idgen_pg_uuid_time(PG_FUNCTION_ARGS);

PG_FUNCTION_INFO_V1(idgen_pg_ulid);
PG_FUNCTION_INFO_V1(idgen_pg_ulid_encode);
PG_FUNCTION_INFO_V1(idgen_pg_ulid_decode);
PG_FUNCTION_INFO_V1(idgen_pg_ulid_time);
PG_FUNCTION_INFO_V1(idgen_pg_typeid);
PG_FUNCTION_INFO_V1(idgen_pg_typeid_encode);
PG_FUNCTION_INFO_V1(idgen_pg_typeid_decode);
PG_FUNCTION_INFO_V1(idgen_pg_try_decode);

static inline text *
new_text(size_t length)
{
	text *result = palloc(VARHDRSZ + length);

	SET_VARSIZE(result, VARHDRSZ + length);
	return result;
}

static inline Datum
ulid_of(const pg_uuid_t *uuid)
{
	text *result = new_text(IDGEN_BASE32_UUID_LENGTH);

	idgen_base32_encode_uuid(uuid->data, IDGEN_BASE32_UPPER, VARDATA(result));
	return PointerGetDatum(result);
}

Datum
idgen_pg_ulid(PG_FUNCTION_ARGS)
{
	return ulid_of(DatumGetUUIDP(idgen_pg_uuid(fcinfo)));
}

Datum
idgen_pg_ulid_encode(PG_FUNCTION_ARGS)
{
	return ulid_of(PG_GETARG_UUID_P(0));
}

Datum
idgen_pg_ulid_decode(PG_FUNCTION_ARGS)
{
	const text *encoded = PG_GETARG_TEXT_PP(0);
	pg_uuid_t *uuid = palloc(sizeof(pg_uuid_t));
	const char *problem =
		idgen_base32_decode_uuid(VARDATA_ANY(encoded), VARSIZE_ANY_EXHDR(encoded), uuid->data);

	if (problem != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				errmsg("invalid ULID \"%.*s\": %s", QUOTED(encoded), problem),
				errhint("A ULID has 26 digits and letters, as in 01H455VB4PEX5VSKNK084SN02Q."));
	PG_RETURN_UUID_P(uuid);
}

/* A ULID has its time where a UUID of version 7 has it, but no version and no variant. */
Datum
idgen_pg_ulid_time(PG_FUNCTION_ARGS)
{
	pg_uuid_t *uuid = DatumGetUUIDP(idgen_pg_ulid_decode(fcinfo));

	uuid->data[6] = 0x70;
	uuid->data[8] = 0x80;
	return DirectFunctionCall1(idgen_pg_uuid_time, UUIDPGetDatum(uuid));
}

static inline const text *
prefix_argument(FunctionCallInfo fcinfo, int number)
{
	const text *prefix = PG_GETARG_TEXT_PP(number);
	const char *problem = idgen_typeid_check_prefix(VARDATA_ANY(prefix), VARSIZE_ANY_EXHDR(prefix));

	if (unlikely(problem != NULL))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid TypeID prefix \"%.*s\": %s", QUOTED(prefix), problem),
				errhint("Use up to 63 small letters, with underscores only between them, as in "
						"'user' or 'api_key'."));
	return prefix;
}

static inline Datum
typeid_of(const text *prefix, const pg_uuid_t *uuid)
{
	size_t length = VARSIZE_ANY_EXHDR(prefix);
	text *result = new_text(idgen_typeid_length(length));

	idgen_typeid_encode(VARDATA_ANY(prefix), length, uuid->data, VARDATA(result));
	return PointerGetDatum(result);
}

/* Not strict: a generator that returned NULL would leave a row without its key. */
Datum
idgen_pg_typeid(PG_FUNCTION_ARGS)
{
	if (unlikely(PG_ARGISNULL(0)))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("prefix must not be null"),
				errhint("For a TypeID without a prefix, pass ''."));
	return typeid_of(prefix_argument(fcinfo, 0), DatumGetUUIDP(idgen_pg_uuid(fcinfo)));
}

Datum
idgen_pg_typeid_encode(PG_FUNCTION_ARGS)
{
	return typeid_of(prefix_argument(fcinfo, 0), PG_GETARG_UUID_P(1));
}

Datum
idgen_pg_typeid_decode(PG_FUNCTION_ARGS)
{
	const text *prefix = PG_ARGISNULL(1) ? NULL : prefix_argument(fcinfo, 1);
	const text *encoded;
	const char *problem;
	pg_uuid_t *uuid;

	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	encoded = PG_GETARG_TEXT_PP(0);
	uuid = palloc(sizeof(pg_uuid_t));
	problem = idgen_typeid_decode(VARDATA_ANY(encoded), VARSIZE_ANY_EXHDR(encoded),
								  prefix ? VARDATA_ANY(prefix) : NULL,
								  prefix ? VARSIZE_ANY_EXHDR(prefix) : 0, uuid->data);
	if (problem != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				errmsg("invalid TypeID \"%.*s\": %s", QUOTED(encoded), problem),
				prefix ? errdetail("The expected prefix is \"%.*s\".", QUOTED(prefix)) : 0,
				errhint("Pass the text exactly as idgen_typeid_encode() returned it%s.",
						prefix ? ", for an ID of that type" : ""));
	PG_RETURN_UUID_P(uuid);
}

Datum
idgen_pg_try_decode(PG_FUNCTION_ARGS)
{
	const text *encoded = PG_GETARG_TEXT_PP(0);
	int64_t id = 0;

	if (idgen_base32_decode(VARDATA_ANY(encoded), VARSIZE_ANY_EXHDR(encoded), &id) != NULL)
		PG_RETURN_NULL();
	PG_RETURN_INT64(id);
}
