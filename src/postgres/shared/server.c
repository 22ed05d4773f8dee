/*
 * server.c
 *		What the core needs from PostgreSQL: clocks, randomness, and the server-wide words.
 */
#include "postgres/shared/server.h"

#include <unistd.h>

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "postgres/shared/blocks.h"

static bool
strong_random(void *bytes, size_t size)
{
	return pg_strong_random(bytes, size);
}

static void
report_clock(IdgenClockEvent event, int64_t by_ms)
{
	if (event == IDGEN_CLOCK_ROLLBACK)
		ereport(WARNING, errmsg("the clock has moved backwards by %lld ms", (long long) by_ms),
				errdetail("No ID will be repeated. idgen.on_clock_rollback decides whether "
						  "snowflakes go on until the clock has caught up."));
	else
		ereport(WARNING, errmsg("the clock has jumped forward by %lld ms", (long long) by_ms),
				errdetail("That exceeds idgen.max_clock_jump, so IDs go on from the last good "
						  "time."),
				errhint("If the clock is right now, run SELECT idgen_advance_snowflake(0)."));
}

const IdgenHost idgen_host = {.wall_ms = idgen_system_wall_ms,
							  .monotonic_us = idgen_system_monotonic_us,
							  .random = strong_random,
							  .report = report_clock};

/* When the postmaster started, on the monotonic clock; 0 where the system does not tell. */
static int64
postmaster_start_us(void)
{
	char text[1024] = "";
	const char *field;
	FILE *file;

	snprintf(text, sizeof(text), "/proc/%d/stat", (int) PostmasterPid);
	file = fopen(text, "r");
	if (file == NULL)
		return 0;
	field = fgets(text, sizeof(text), file) ? strrchr(text, ')') : NULL;
	(void) fclose(file);

	/* The second field is the name in parentheses, and the 22nd the start in clock ticks. */
	for (int number = 2; number < 22 && field != NULL; number++)
		field = strchr(field + 1, ' ');
	return field == NULL ? 0 : strtoll(field, NULL, 10) * (1000000 / sysconf(_SC_CLK_TCK));
}

static void
init_server(void *block)
{
	IdgenServer *server = block;
	int64 started_us = postmaster_start_us();
	int64 now_us = idgen_system_monotonic_us();

	/* From the server's start, so that a jump of the clock before the first ID is noticed too. */
	if (started_us > 0 && started_us <= now_us)
		idgen_snowflake_init(&server->snowflake,
							 timestamptz_to_time_t(PgStartTime) * 1000 + PgStartTime / 1000 % 1000,
							 started_us);
	else
		idgen_snowflake_init(&server->snowflake, idgen_system_wall_ms(), now_us);
	idgen_mark_init(&server->file_mark);
}

IdgenServer *
idgen_server(void)
{
	static IdgenServer *server;

	if (server == NULL)
		server = idgen_block_attach("idgen", sizeof(IdgenServer), init_server);
	return server;
}
