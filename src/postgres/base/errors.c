/*
 * errors.c
 *		The SQL error for each status of the core.
 */
#include "postgres/base/base.h"

#include "utils/builtins.h"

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
		case IDGEN_MARK_TOO_FAR:
			hint =
				"If it was set by mistake, run SELECT setval('idgen_private.snowflake_mark', -1). "
				"If such IDs exist, have a superuser run SELECT idgen_advance_snowflake(last_value) "
				"FROM idgen_private.snowflake_mark, which moves every database's snowflakes there.";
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
