/*
 * server.c
 *		What the core needs from PostgreSQL: clocks, randomness, and the server-wide words.
 */
#include "postgres/server.h"

#include <unistd.h>

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "postgres/shared.h"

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
		server = idgen_shared_attach("idgen", sizeof(IdgenServer), init_server);
	return server;
}

void
idgen_nap(int64 microseconds)
{
	if (microseconds < 1000)
		pg_usleep(microseconds);
	else
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 microseconds / 1000, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
	}
	CHECK_FOR_INTERRUPTS();
}

void
idgen_check_status(IdgenStatus status, const char *tag)
{
	int code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE;
	const char *hint = "See the server's log.";

	switch (status)
	{
		case IDGEN_OK:
			return;
		case IDGEN_CLOCK_ROLLED_BACK:
			hint = "Try again when the clock has caught up, or set idgen.on_clock_rollback to "
				   "\"continue\", which repeats no ID either.";
			break;
		case IDGEN_BEFORE_EPOCH:
			code = ERRCODE_DATETIME_VALUE_OUT_OF_RANGE;
			hint = "Correct the clock, or the epoch in idgen.layout.";
			break;
		case IDGEN_LAYOUT_ENDED:
			code = ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED;
			hint = "Check the clock and idgen.layout. If a wrong clock left the mark in the "
				   "future, see idgen_reset_snowflake().";
			break;
		case IDGEN_LAYOUT_BEHIND:
			hint = "Set idgen.layout back, or choose a layout whose IDs are larger. If no ID of "
				   "the old layout is in use, run SELECT idgen_reset_snowflake().";
			break;
		case IDGEN_RANGE_ENDED:
			ereport(ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
					errmsg("tag \"%s\" has reached the end of its range", tag),
					errhint("If its columns can hold larger IDs, run SELECT "
							"idgen_alter_segment(%s, max_value => ...).",
							quote_literal_cstr(tag)));
			break;
		case IDGEN_COUNTER_LOST:
			ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
					errmsg("the shared counter of tag \"%s\" is lost or has gone back", tag),
					errhint("Find the largest max_id in idgen_segments among all servers that "
							"share it, and run SELECT idgen_advance_segment(%s, that_id).",
							quote_literal_cstr(tag)));
			break;
		default:
			code = ERRCODE_SYSTEM_ERROR;
			break;
	}
	ereport(ERROR, errcode(code), errmsg("%s", idgen_status_message(status)), errhint("%s", hint));
}
