/*
 * reading.c
 *		SQL functions that read IDs: their time, their fields and their text form.
 */
#include "postgres/base/compat.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"
#include "utils/uuid.h"

#include "core/base32.h"
#include "core/decode.h"
#include "core/uuid.h"
#include "postgres/shmem/settings.h"

#define UNIX_TO_POSTGRES_MS                                                                        \
	((int64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY * 1000)
#define HALF_NODE_BITS 5
#define MAX_QUOTED_BYTES 40

/* What a call site keeps from one row to the next. */
typedef struct ReadingCache
{
	text *spelling; /* of the layout; NULL until one has been parsed */
	IdgenLayout layout;
	TupleDesc result;
} ReadingCache;

PG_FUNCTION_INFO_V1(idgen_pg_snowflake_time);
PG_FUNCTION_INFO_V1(idgen_pg_snowflake_decode);
PG_FUNCTION_INFO_V1(idgen_pg_snowflake_floor);
PG_FUNCTION_INFO_V1(idgen_pg_layout_fingerprint);
PG_FUNCTION_INFO_V1(idgen_pg_uuid_time);
PG_FUNCTION_INFO_V1(idgen_pg_uuid_floor);
PG_FUNCTION_INFO_V1(idgen_pg_encode);
PG_FUNCTION_INFO_V1(idgen_pg_decode);

static TimestampTz
from_unix_ms(int64 unix_ms)
{
	return (unix_ms - UNIX_TO_POSTGRES_MS) * 1000;
}

/* Rounds down.  The infinities come out beyond either end of every layout. */
static int64
to_unix_ms(TimestampTz at)
{
	return at / 1000 - (at % 1000 < 0) + UNIX_TO_POSTGRES_MS;
}

static ReadingCache *
cache_of(FunctionCallInfo fcinfo)
{
	FmgrInfo *function = fcinfo->flinfo;

	if (function->fn_extra == NULL)
		function->fn_extra = MemoryContextAllocZero(function->fn_mcxt, sizeof(ReadingCache));
	return function->fn_extra;
}

/* The layout in an argument, or the server's if the function does not have that argument. */
static const IdgenLayout *
layout_of(FunctionCallInfo fcinfo, int argument)
{
	ReadingCache *cache;
	text *spelling;
	char problem[IDGEN_LAYOUT_TEXT_SIZE];

	if (PG_NARGS() <= argument)
		return idgen_server_layout();

	cache = cache_of(fcinfo);
	spelling = PG_GETARG_TEXT_PP(argument);
	if (cache->spelling != NULL)
	{
		if (VARSIZE_ANY(cache->spelling) == VARSIZE_ANY(spelling) &&
			memcmp(cache->spelling, spelling, VARSIZE_ANY(spelling)) == 0)
			return &cache->layout;
		pfree(cache->spelling);
		cache->spelling = NULL;
	}
	if (!idgen_layout_parse(text_to_cstring(spelling), &cache->layout, problem))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("invalid snowflake layout: %s", problem),
						errhint("Name a preset such as \"twitter\", or spell the layout out as in "
								"\"epoch=2026-01-01, tick=1ms, time=41, node=10, sequence=12\".")));
	cache->spelling = MemoryContextAlloc(fcinfo->flinfo->fn_mcxt, VARSIZE_ANY(spelling));
	memcpy(cache->spelling, spelling, VARSIZE_ANY(spelling));
	return &cache->layout;
}

static TimestampTz
snowflake_time(const IdgenLayout *layout, int64 id)
{
	char name[IDGEN_LAYOUT_TEXT_SIZE];

	if (id >= 0 && id <= idgen_layout_max_id(layout))
		return from_unix_ms(idgen_layout_time_of(layout, idgen_layout_tick_of(layout, id)));

	idgen_layout_format(layout, name);
	ereport(ERROR, (errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
					errmsg("%lld is not a snowflake of layout \"%s\"", (long long) id, name),
					errdetail("The layout's IDs are from 0 to %lld.",
							  (long long) idgen_layout_max_id(layout)),
					errhint("Pass the layout that made the ID as the second argument.")));
}

Datum
idgen_pg_snowflake_time(PG_FUNCTION_ARGS)
{
	PG_RETURN_TIMESTAMPTZ(snowflake_time(layout_of(fcinfo, 1), PG_GETARG_INT64(0)));
}

Datum
idgen_pg_snowflake_decode(PG_FUNCTION_ARGS)
{
	const IdgenLayout *layout = layout_of(fcinfo, 1);
	ReadingCache *cache = cache_of(fcinfo);
	int64 id = PG_GETARG_INT64(0);
	int32 node = (int32) idgen_layout_node_of(layout, id);
	bool no_halves = layout->node_bits != 2 * HALF_NODE_BITS;
	Datum values[] = {TimestampTzGetDatum(snowflake_time(layout, id)), Int32GetDatum(node),
					  Int32GetDatum(node >> HALF_NODE_BITS),
					  Int32GetDatum(node % (1 << HALF_NODE_BITS)),
					  Int32GetDatum((int32) idgen_layout_sequence_of(layout, id))};
	bool nulls[] = {false, false, no_halves, no_halves, false};

	if (cache->result == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
		TupleDesc result;

		if (get_call_result_type(fcinfo, NULL, &result) != TYPEFUNC_COMPOSITE)
			elog(ERROR, "return type must be a row type");
		cache->result = BlessTupleDesc(result);
		MemoryContextSwitchTo(caller);
	}
	return HeapTupleGetDatum(heap_form_tuple(cache->result, values, nulls));
}

Datum
idgen_pg_snowflake_floor(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(idgen_layout_floor(layout_of(fcinfo, 1), to_unix_ms(PG_GETARG_TIMESTAMPTZ(0))));
}

Datum
idgen_pg_layout_fingerprint(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(idgen_layout_fingerprint(layout_of(fcinfo, 0)));
}

Datum
idgen_pg_uuid_time(PG_FUNCTION_ARGS)
{
	int64_t unix_ms;

	if (!idgen_uuid_read_time(PG_GETARG_UUID_P(0)->data, &unix_ms))
		PG_RETURN_NULL();
	PG_RETURN_TIMESTAMPTZ(from_unix_ms(unix_ms));
}

Datum
idgen_pg_uuid_floor(PG_FUNCTION_ARGS)
{
	pg_uuid_t *uuid = palloc(sizeof(pg_uuid_t));

	idgen_uuid_write_floor(to_unix_ms(PG_GETARG_TIMESTAMPTZ(0)), uuid->data);
	PG_RETURN_UUID_P(uuid);
}

Datum
idgen_pg_encode(PG_FUNCTION_ARGS)
{
	int64 id = PG_GETARG_INT64(0);
	char encoded[IDGEN_BASE32_LENGTH];

	if (id < 0)
		ereport(ERROR, (errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
						errmsg("cannot encode the negative number %lld", (long long) id),
						errhint("IDs are from 0 to 9223372036854775807.")));
	idgen_base32_encode(id, encoded);
	PG_RETURN_TEXT_P(cstring_to_text_with_len(encoded, IDGEN_BASE32_LENGTH));
}

Datum
idgen_pg_decode(PG_FUNCTION_ARGS)
{
	text *argument = PG_GETARG_TEXT_PP(0);
	const char *encoded = VARDATA_ANY(argument);
	int length = (int) VARSIZE_ANY_EXHDR(argument);
	int64_t id = 0;
	const char *problem = idgen_base32_decode(encoded, length, &id);

	if (problem != NULL)
		ereport(ERROR, (errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
						errmsg("invalid encoded ID \"%.*s\": %s",
							   pg_mbcliplen(encoded, length, MAX_QUOTED_BYTES), encoded, problem),
						errhint("Pass the 13 characters that idgen_encode() returned.")));
	PG_RETURN_INT64(id);
}
