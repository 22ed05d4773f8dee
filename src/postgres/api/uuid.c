/*
 * uuid.c
 *		The SQL functions that issue UUIDs.
 */
#include "postgres/base/compat.h"

#include "access/xact.h"
#include "utils/uuid.h"

#include "core/uuid.h"
#include "postgres/shmem/shmem.h"
#include "postgres/shmem/settings.h"

/* The postmaster never draws, so no child inherits random bytes. */
static IdgenUuidSession session;

static IdgenUuidSource source;
static TimestampTz source_statement;

static pg_noinline void
begin_statement(void)
{
	IdgenServer *server = idgen_server();

	source = (IdgenUuidSource){&server->uuid_word, &server->snowflake.clock, &idgen_host,
							   (int64) idgen_settings()->max_clock_jump_s * 1000};
	source_statement = GetCurrentStatementStartTimestamp();
	session.floor = 0;
}

PG_FUNCTION_INFO_V1(idgen_pg_uuid);
Datum
idgen_pg_uuid(PG_FUNCTION_ARGS)
{
	pg_uuid_t *uuid = palloc(sizeof(pg_uuid_t));

	if (unlikely(source_statement != GetCurrentStatementStartTimestamp() || source.word == NULL))
		begin_statement();
	if (unlikely(!idgen_uuid_draw_v7(&session, &source, idgen_system_stamp(), uuid->data)))
		idgen_check_status(IDGEN_NO_RANDOMNESS, NULL);
	PG_RETURN_UUID_P(uuid);
}

PG_FUNCTION_INFO_V1(idgen_pg_uuid_v4);
Datum
idgen_pg_uuid_v4(PG_FUNCTION_ARGS)
{
	pg_uuid_t *uuid = palloc(sizeof(pg_uuid_t));

	if (unlikely(!idgen_uuid_draw_v4(&session, &idgen_host, uuid->data)))
		idgen_check_status(IDGEN_NO_RANDOMNESS, NULL);
	PG_RETURN_UUID_P(uuid);
}
