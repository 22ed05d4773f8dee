/*
 * advancing.c
 *		The functions that move a generator above IDs that are in use.
 *
 * They can use up a whole range, and free a lost shared counter, so they
 * need an administrator whatever the settings.  Adoption has one that does less.
 */
#include <inttypes.h>

#include "core/decode.h"
#include "mysql/functions.h"
#include "mysql/cluster.h"
#include "mysql/leases.h"
#include "mysql/privileges.h"
#include "mysql/snowflakes.h"
#include "mysql/tags.h"

/* NULL, which is the MAX() of an empty table, counts as 0.  So does a negative number. */
static bool
read_past(const IdgenUdfArgs *args, unsigned index, int64_t *past, IdgenError *error)
{
	*past = 0;
	if (args->values[index] != NULL && !idgen_argument_integer(args, index, past, error))
		return false;
	*past = idgen_max(*past, 0);
	return true;
}

static bool
read_tag(const IdgenUdfArgs *args, IdgenPrivilege privilege, IdgenTag **tag, IdgenError *error)
{
	if (!idgen_argument_is_given(args, 0, "the tag", error) ||
		!idgen_privileges_require(privilege, args->values[0], args->lengths[0], error))
		return false;
	*tag = (IdgenTag *) idgen_cache_get(&idgen_tags, args->values[0], args->lengths[0], error);
	return *tag != NULL;
}

IDGEN_INTEGER_FUNCTION(advance_segment)
{
	IdgenError error;
	IdgenTag *tag;
	int64_t past;

	(void) udf;
	if (!read_past(args, 1, &past, &error) ||
		!read_tag(args, IDGEN_PRIVILEGE_ADMIN, &tag, &error) ||
		!idgen_tag_advance(tag, past, &error) || !idgen_cluster_void_batches(&error))
		return idgen_function_raise(&error, is_null);
	return 1;
}

/*
 * For adoption, by whoever may draw from the tag.  If the settings let everybody draw,
 * that is not enough.  The reservation fails on a shared counter that is lost.
 */
IDGEN_INTEGER_FUNCTION(raise_segment)
{
	IdgenPrivilege privilege =
		idgen_config()->require_privileges ? IDGEN_PRIVILEGE_DRAW : IDGEN_PRIVILEGE_ADMIN;
	IdgenError error;
	IdgenTag *tag;
	int64_t unused;
	int64_t past;

	(void) udf;
	if (!read_past(args, 1, &past, &error) || !read_tag(args, privilege, &tag, &error) ||
		(idgen_load(&tag->state.is_shared) && !idgen_tag_reserve(tag, 1, &unused, &error)))
		return idgen_function_raise(&error, is_null);

	/* An empty table need not stay locked while other servers give up their batches. */
	if (past == 0 ? !idgen_tag_raise(tag, past, &error)
				  : !idgen_tag_advance(tag, past, &error) || !idgen_cluster_void_batches(&error))
		return idgen_function_raise(&error, is_null);
	return 1;
}

static bool
advance_snowflakes(int64_t past, IdgenError *error)
{
	const IdgenConfig *config = idgen_config();
	const IdgenLayout *layout = &config->rules.layout;
	IdgenSnowflakeCall draw = {.stamp = idgen_system_stamp(), .shards = 1};
	IdgenSnowflakeSession session = {0};

	if (!idgen_config_require(config, &config->snowflake_error, error))
		return false;
	if (past > idgen_layout_floor(layout, idgen_system_wall_ms() + config->rules.max_clock_jump_ms))
		return idgen_fail(error, IDGEN_ER_OUT_OF_RANGE,
						  "%" PRId64 " is more than " IDGEN_SETTING
						  "max_clock_jump ahead of the clock;"
						  " if another layout made it, set " IDGEN_SETTING "layout to that one",
						  past);

	/* A draw moves the mark above the word, so that a restart or a replica does not forget it. */
	return idgen_check_status(idgen_snowflake_advance(&idgen_snowflakes, &config->rules, past),
							  error) &&
		   idgen_snowflakes_draw(&session, &draw, error);
}

IDGEN_INTEGER_FUNCTION(advance_snowflake)
{
	IdgenError error;
	int64_t past;

	(void) udf;
	if (!idgen_privileges_require(IDGEN_PRIVILEGE_ADMIN, NULL, 0, &error) ||
		!read_past(args, 0, &past, &error) || !advance_snowflakes(past, &error))
		return idgen_function_raise(&error, is_null);
	return 1;
}

IDGEN_INTEGER_FUNCTION(reopen_fleet)
{
	IdgenError error;

	(void) udf;
	(void) args;
	if (!idgen_privileges_require(IDGEN_PRIVILEGE_ADMIN, NULL, 0, &error) ||
		!idgen_leases_reopen(&error))
		return idgen_function_raise(&error, is_null);
	return 1;
}
