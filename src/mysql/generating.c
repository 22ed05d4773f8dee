/*
 * generating.c
 *		The functions that issue IDs.
 *
 * Each looks up what it needs once per statement.  After that a row costs one
 * of the core's fast paths.
 */
#include "core/typeid.h"
#include "mysql/functions.h"
#include "mysql/privileges.h"
#include "mysql/settings.h"
#include "mysql/snowflakes.h"
#include "mysql/tags.h"
#include "mysql/text.h"

/* A connection remembers its last ID of so many tags. */
#define CURRVALS 64

#define TRIAL_ID 1

#define SLOW_PATH __attribute__((noinline))

typedef struct IdgenCurrval
{
	const IdgenEntry *tag;
	int64_t id; /* IDGEN_NONE if it is not known */
} IdgenCurrval;

typedef struct IdgenSession
{
	int64_t last_snowflake; /* 0 if none, and IDGEN_NONE if it is not known */
	unsigned tags_seen;
	IdgenCurrval currvals[CURRVALS];
} IdgenSession;

typedef struct IdgenThread
{
	IdgenSnowflakeSession snowflake;
	IdgenUuidSource source;
	IdgenUuidSession uuid;
} IdgenThread;

static _Thread_local IdgenThread this_thread;
static IdgenWord uuid_word;

SLOW_PATH long long
idgen_function_fail_draw(const IdgenError *error, char *is_null)
{
	if (!idgen_server_is_unbound())
		idgen_add(&idgen_failed_draws, 1);
	return idgen_function_raise(error, is_null);
}

static bool
find_session(IdgenCall *call, IdgenError *error)
{
	if (!idgen_config_require(idgen_config(), NULL, error))
		return false;
	call->session = idgen_server_session_memory(sizeof(IdgenSession));
	return call->session != NULL || idgen_fail_memory(error);
}

/* Fails if a replica would run the statement again, instead of being sent its rows. */
static bool
check_logging(IdgenError *error)
{
	IdgenBinlogFormat format = idgen_server_binlog_format();

	if (format == IDGEN_BINLOG_STATEMENT ||
		(format == IDGEN_BINLOG_NONE && idgen_server_wants_binlog()))
		return idgen_fail(error, IDGEN_ER_REFUSED,
						  "with binlog_format = STATEMENT a replica would draw other IDs;"
						  " set it to ROW or MIXED");
	if (format != IDGEN_BINLOG_NONE && idgen_server_altering() == IDGEN_FILLING_COLUMN)
		return idgen_fail(error, IDGEN_ER_REFUSED,
						  "a replica would run this ALTER TABLE again and draw other IDs; add the"
						  " column without a default, set the default, then fill it with UPDATE");
	return true;
}

bool
idgen_function_begin_draws(IdgenCall *call, IdgenError *error)
{
	IdgenThread *thread = &this_thread;

	call->statement = -1;
	if (!find_session(call, error) || !check_logging(error))
		return false;

	/* The clock is read anew, so that no ID's time is before its statement's. */
	thread->snowflake.unit = 0;
	thread->uuid.floor = 0;
	thread->source = (IdgenUuidSource){&uuid_word, &idgen_snowflakes.clock, &idgen_host,
									   idgen_config()->rules.max_clock_jump_ms};
	call->thread = thread;
	call->statement = idgen_server_statement();
	return true;
}

static inline bool
enter_statement(IdgenCall *call, IdgenError *error)
{
	return call->statement == idgen_server_statement() || idgen_function_begin_draws(call, error);
}

static SLOW_PATH long long
draw_snowflake(IdgenCall *call, int64_t shard, int64_t shards, char *is_null)
{
	IdgenSnowflakeCall draw = {.stamp = idgen_system_stamp()};
	IdgenError error;

	if (idgen_call_is_trial(call))
		return TRIAL_ID;

	/* Whatever does not fit becomes -1, which the core refuses. */
	draw.shard = shard < 0 || shard > INT32_MAX ? -1 : (int32_t) shard;
	draw.shards = shards < 0 || shards > INT32_MAX ? -1 : (int32_t) shards;
	if (!enter_statement(call, &error) ||
		!idgen_snowflakes_draw(&call->thread->snowflake, &draw, &error))
		return idgen_function_fail_draw(&error, is_null);
	call->session->last_snowflake = draw.id;
	return draw.id;
}

IDGEN_INTEGER_FUNCTION(snowflake)
{
	IdgenCall *call = udf->call;
	int64_t id;

	if (call->statement != idgen_server_statement() ||
		!idgen_snowflake_try(&idgen_snowflakes, &call->thread->snowflake, idgen_system_stamp(),
							 &id))
		return draw_snowflake(call, 0, 1, is_null);
	call->session->last_snowflake = id;
	return id;
}

IDGEN_INTEGER_FUNCTION(snowflake_for_shard)
{
	IdgenError error;
	int64_t shard;
	int64_t shards;

	if (!idgen_argument_is_given(args, 0, "the shard", &error) ||
		!idgen_argument_is_given(args, 1, "the number of shards", &error) ||
		!idgen_argument_integer(args, 0, &shard, &error) ||
		!idgen_argument_integer(args, 1, &shards, &error))
		return idgen_function_fail_draw(&error, is_null);
	return draw_snowflake(udf->call, shard, shards, is_null);
}

static bool
is_known(int64_t last_id, IdgenError *error)
{
	return last_id != IDGEN_NONE ||
		   idgen_fail(error, IDGEN_ER_FAILED,
					  "this session last drew several keys for an AUTO_INCREMENT column;"
					  " LAST_INSERT_ID() gives the first");
}

IDGEN_INTEGER_FUNCTION(last_snowflake)
{
	IdgenCall *call = udf->call;
	IdgenError error;

	if (find_session(call, &error) &&
		(call->session->last_snowflake != 0 ||
		 idgen_fail(&error, IDGEN_ER_FAILED, "this session has not drawn a snowflake yet")) &&
		is_known(call->session->last_snowflake, &error))
		return call->session->last_snowflake;
	return idgen_function_raise(&error, is_null);
}

/* NULL if there is none.  A statement with over 64 tags can leave two; the higher is the later. */
static IdgenCurrval *
find_currval(IdgenSession *session, const IdgenEntry *tag)
{
	IdgenCurrval *found = NULL;

	for (unsigned i = 0; i < CURRVALS && i < session->tags_seen; i++)
		if (session->currvals[i].tag == tag &&
			(found == NULL || session->currvals[i].id > found->id))
			found = &session->currvals[i];
	return found;
}

static IdgenCurrval *
add_currval(IdgenSession *session)
{
	return &session->currvals[session->tags_seen++ % CURRVALS];
}

bool
idgen_function_remember_key(const IdgenEntry *tag, int64_t key, IdgenError *error)
{
	IdgenSession *session = idgen_server_session_memory(sizeof(IdgenSession));
	bool is_found = false;

	if (session == NULL)
		return idgen_fail_memory(error);
	if (tag == NULL)
	{
		session->last_snowflake = key;
		return true;
	}
	for (unsigned i = 0; i < CURRVALS && i < session->tags_seen; i++)
		if (session->currvals[i].tag == tag)
		{
			session->currvals[i].id = key;
			is_found = true;
		}
	if (!is_found)
		*add_currval(session) = (IdgenCurrval){tag, key};
	return true;
}

/* An adopted column's DEFAULT needs no grant. */
static bool
check_grant(IdgenCall *call, const IdgenUdfArgs *args, IdgenPrivilege privilege, IdgenError *error)
{
	return idgen_privileges_require(privilege, args->values[0], args->lengths[0], error) ||
		   (error->code == IDGEN_ER_DENIED && privilege == IDGEN_PRIVILEGE_DRAW &&
			idgen_server_trusts_default(call, args->values[0], args->lengths[0], error));
}

/* Points the call at the tag that its first argument names, for the rest of the statement. */
static bool
find_tag(IdgenCall *call, const IdgenUdfArgs *args, IdgenPrivilege privilege, IdgenError *error)
{
	call->statement = -1;
	if (!idgen_argument_is_given(args, 0, "the tag", error) ||
		!check_grant(call, args, privilege, error) || !idgen_function_begin_draws(call, error))
		return false;
	call->entry = idgen_cache_get(&idgen_tags, args->values[0], args->lengths[0], error);
	if (call->entry == NULL)
	{
		call->statement = -1;
		return false;
	}
	call->window = (IdgenWindow){0};
	call->currval = find_currval(call->session, call->entry);
	if (call->currval == NULL)
		call->currval = add_currval(call->session);
	return true;
}

/* Counts the failure for the tag too, if it has been found and the caller may use it. */
static long long
fail_tag(const IdgenUdfArgs *args, const IdgenError *error, char *is_null)
{
	IdgenEntry *tag = args->values[0] == NULL || args->lengths[0] >= IDGEN_NAME_SIZE
						  ? NULL
						  : idgen_cache_find(&idgen_tags, args->values[0], args->lengths[0]);

	if (tag != NULL && error->code != IDGEN_ER_DENIED && !idgen_server_is_unbound())
		idgen_add(&((IdgenTag *) tag)->failed_draws, 1);
	return idgen_function_fail_draw(error, is_null);
}

static SLOW_PATH long long
draw_segment(IdgenCall *call, const IdgenUdfArgs *args, char *is_null)
{
	IdgenError error;
	int64_t id;

	if (idgen_call_is_trial(call))
		return TRIAL_ID;
	if (!(idgen_call_has_entry(call, args, 0) ||
		  find_tag(call, args, IDGEN_PRIVILEGE_DRAW, &error)) ||
		!idgen_tag_draw((IdgenTag *) call->entry, &call->window, &id, &error))
		return fail_tag(args, &error, is_null);
	*call->currval = (IdgenCurrval){call->entry, id};
	return id;
}

IDGEN_INTEGER_FUNCTION(segment)
{
	IdgenCall *call = udf->call;
	int64_t id;

	if (!idgen_call_has_entry(call, args, 0) ||
		!idgen_segment_try(&((IdgenTag *) call->entry)->state.segment, &call->window, &id))
		return draw_segment(call, args, is_null);
	*call->currval = (IdgenCurrval){call->entry, id};
	return id;
}

static bool
read_count(const IdgenUdfArgs *args, int64_t *count, IdgenError *error)
{
	return idgen_argument_is_given(args, 1, "the count", error) &&
		   idgen_argument_integer(args, 1, count, error) &&
		   ((*count >= 1 && *count <= INT32_MAX) ||
			idgen_fail(error, IDGEN_ER_BAD_ARGUMENT, "the count must be from 1 to %d", INT32_MAX));
}

/* A range that is smaller than a batch comes out of one.  A larger one is reserved apart. */
static bool
reserve_range(IdgenTag *tag, int32_t count, int64_t *first, IdgenError *error)
{
	IdgenBatch range;

	if (count >= idgen_load(&tag->step))
		return idgen_tag_reserve(tag, count, first, error);
	if (!idgen_tag_draw_run(tag, count, &range, error))
		return false;
	*first = range.first;
	return true;
}

IDGEN_INTEGER_FUNCTION(segment_reserve)
{
	IdgenCall *call = udf->call;
	IdgenError error;
	int64_t count;
	int64_t first;

	if (idgen_call_is_trial(call))
		return TRIAL_ID;
	if (!read_count(args, &count, &error) ||
		!find_tag(call, args, IDGEN_PRIVILEGE_RESERVE, &error) ||
		!reserve_range((IdgenTag *) call->entry, (int32_t) count, &first, &error))
		return fail_tag(args, &error, is_null);
	return first;
}

IDGEN_INTEGER_FUNCTION(currval)
{
	const IdgenCurrval *currval;
	const IdgenEntry *tag;
	IdgenError error;

	if (!find_session(udf->call, &error) || !idgen_argument_is_given(args, 0, "the tag", &error))
		return idgen_function_raise(&error, is_null);
	tag = idgen_cache_find(&idgen_tags, args->values[0], args->lengths[0]);
	currval = tag == NULL ? NULL : find_currval(udf->call->session, tag);
	if (currval != NULL)
		return is_known(currval->id, &error) ? currval->id : idgen_function_raise(&error, is_null);
	idgen_fail(&error, IDGEN_ER_FAILED,
			   "tag \"%.*s\" is not among the last %d that this session has drawn from",
			   (int) idgen_min((int64_t) args->lengths[0], 200), args->values[0], CURRVALS);
	return idgen_function_raise(&error, is_null);
}

IDGEN_INTEGER_FUNCTION(refresh)
{
	(void) udf;
	idgen_cache_expire();
	idgen_snowflakes_expire();
	return 1;
}

static inline bool
draw_uuid(IdgenCall *call, int version, unsigned char uuid[IDGEN_UUID_SIZE], char *is_null)
{
	IdgenError error;

	if (idgen_call_is_trial(call))
	{
		idgen_uuid_write_floor(0, uuid);
		return true;
	}
	if (enter_statement(call, &error))
	{
		IdgenThread *thread = call->thread;

		if (version == 4
				? idgen_uuid_draw_v4(&thread->uuid, &idgen_host, uuid)
				: idgen_uuid_draw_v7(&thread->uuid, &thread->source, idgen_system_stamp(), uuid))
			return true;
		idgen_check_status(IDGEN_NO_RANDOMNESS, &error);
	}
	idgen_function_fail_draw(&error, is_null);
	return false;
}

static inline char *
draw_uuid_text(IdgenCall *call, int version, char *result, unsigned long *length, char *is_null)
{
	unsigned char uuid[IDGEN_UUID_SIZE];

	if (!draw_uuid(call, version, uuid, is_null))
		return NULL;
	idgen_uuid_format(uuid, result);
	*length = IDGEN_UUID_LENGTH;
	return result;
}

IDGEN_UUID_FUNCTION(uuid)
{
	return draw_uuid_text(udf->call, 7, result, length, is_null);
}

IDGEN_UUID_FUNCTION(uuid_v4)
{
	return draw_uuid_text(udf->call, 4, result, length, is_null);
}

IDGEN_BINARY_FUNCTION(uuid_bin)
{
	*length = IDGEN_UUID_SIZE;
	return draw_uuid(udf->call, 7, (unsigned char *) result, is_null) ? result : NULL;
}

IDGEN_BINARY_FUNCTION(uuid_v4_bin)
{
	*length = IDGEN_UUID_SIZE;
	return draw_uuid(udf->call, 4, (unsigned char *) result, is_null) ? result : NULL;
}

IDGEN_ULID_FUNCTION(ulid)
{
	unsigned char uuid[IDGEN_UUID_SIZE];

	if (!draw_uuid(udf->call, 7, uuid, is_null))
		return NULL;
	idgen_base32_encode_uuid(uuid, IDGEN_BASE32_UPPER, result);
	*length = IDGEN_BASE32_UUID_LENGTH;
	return result;
}

IDGEN_TEXT_FUNCTION(typeid)
{
	unsigned char uuid[IDGEN_UUID_SIZE];
	IdgenError error;

	if (!idgen_argument_is_given(args, 0, "the prefix", &error) ||
		!idgen_argument_prefix(args, 0, &error))
	{
		idgen_function_fail_draw(&error, is_null);
		return NULL;
	}
	if (!draw_uuid(udf->call, 7, uuid, is_null))
		return NULL;
	idgen_typeid_encode(args->values[0], args->lengths[0], uuid, result);
	*length = idgen_typeid_length(args->lengths[0]);
	return result;
}
