/*
 * functions.h
 *		The loadable functions, and what they keep between rows.
 */
#ifndef IDGEN_MYSQL_FUNCTIONS_H
#define IDGEN_MYSQL_FUNCTIONS_H

#include <string.h>

#include "core/layout.h"
#include "core/mask.h"
#include "core/segment.h"
#include "mysql/cache.h"
#include "mysql/text.h"

/*
 * X(name, result, arguments, flavour).  An argument is an (i)nteger, a (s)tring,
 * a (n)ame or a (t)ime; or a (l)ayout or a (p)refix, which may be left out.
 */
#define IDGEN_FUNCTIONS(X)                                                                         \
	X(snowflake, INTEGER, "", VOLATILE)                                                            \
	X(snowflake_for_shard, INTEGER, "ii", VOLATILE)                                                \
	X(last_snowflake, INTEGER, "", VOLATILE)                                                       \
	X(segment, INTEGER, "n", VOLATILE)                                                             \
	X(segment_reserve, INTEGER, "ni", VOLATILE)                                                    \
	X(advance_segment, INTEGER, "ni", VOLATILE)                                                    \
	X(raise_segment, INTEGER, "ni", VOLATILE)                                                      \
	X(keep_key, INTEGER, "ni", VOLATILE)                                                           \
	X(allow_adoption, INTEGER, "nn", VOLATILE)                                                     \
	X(serving_error, MESSAGE, "", READING)                                                         \
	X(table_notes, MESSAGE, "nn", READING)                                                         \
	X(advance_snowflake, INTEGER, "i", VOLATILE)                                                   \
	X(currval, INTEGER, "n", VOLATILE)                                                             \
	X(confirm_origin_stopped, INTEGER, "", VOLATILE)                                               \
	X(is_upgrade, INTEGER, "", VOLATILE)                                                           \
	X(refresh, INTEGER, "", VOLATILE)                                                              \
	X(reopen_fleet, INTEGER, "", VOLATILE)                                                         \
	X(uuid, UUID, "", VOLATILE)                                                                    \
	X(uuid_v4, UUID, "", VOLATILE)                                                                 \
	X(uuid_bin, BINARY, "", VOLATILE)                                                              \
	X(uuid_v4_bin, BINARY, "", VOLATILE)                                                           \
	X(ulid, ULID, "", VOLATILE)                                                                    \
	X(typeid, TEXT, "s", VOLATILE)                                                                 \
	X(number, MESSAGE, "n", VOLATILE)                                                              \
	X(gapless_begin, INTEGER, "nns", VOLATILE)                                                     \
	X(gapless_period, TEXT, "nn", VOLATILE)                                                        \
	X(gapless_next, INTEGER, "i", VOLATILE)                                                        \
	X(gapless_text, MESSAGE, "", VOLATILE)                                                         \
	X(series_rules, TEXT, "nsii", STABLE)                                                          \
	X(series_status, MESSAGE, "nsn", READING)                                                      \
	X(may, INTEGER, "sn", VOLATILE)                                                                \
	X(grant_name, TEXT, "sn", STABLE)                                                              \
	X(status, MESSAGE, "s", READING)                                                               \
	X(tag_status, MESSAGE, "nsp", READING)                                                         \
	X(coordinator_risks, MESSAGE, "", READING)                                                     \
	X(snowflake_time, TEXT, "il", STABLE)                                                          \
	X(snowflake_decode, TEXT, "il", STABLE)                                                        \
	X(snowflake_floor, INTEGER, "tl", STABLE)                                                      \
	X(uuid_time, TEXT, "s", STABLE)                                                                \
	X(uuid_floor, UUID, "t", STABLE)                                                               \
	X(uuid_floor_bin, BINARY, "t", STABLE)                                                         \
	X(ulid_time, TEXT, "s", STABLE)                                                                \
	X(encode, TEXT, "i", STABLE)                                                                   \
	X(decode, INTEGER, "s", STABLE)                                                                \
	X(try_decode, INTEGER, "s", STABLE)                                                            \
	X(ulid_encode, ULID, "s", STABLE)                                                              \
	X(ulid_decode, UUID, "s", STABLE)                                                              \
	X(ulid_decode_bin, BINARY, "s", STABLE)                                                        \
	X(typeid_encode, TEXT, "ss", STABLE)                                                           \
	X(typeid_decode, UUID, "sp", STABLE)                                                           \
	X(typeid_decode_bin, BINARY, "sp", STABLE)                                                     \
	X(mask, INTEGER, "in", STABLE)                                                                 \
	X(unmask, INTEGER, "in", STABLE)

/* Each kind of result has its greatest length as its value.  The servers' buffer has 255 bytes. */
typedef enum IdgenResult
{
	IDGEN_RESULT_BINARY = 16,
	IDGEN_RESULT_INTEGER = 20,
	IDGEN_RESULT_ULID = 26,
	IDGEN_RESULT_UUID = 36,
	IDGEN_RESULT_TEXT = 200,
	IDGEN_RESULT_MESSAGE = 8000 /* in UTF-8, where the other texts are ASCII */
} IdgenResult;

typedef enum IdgenFlavour
{
	IDGEN_VOLATILE, /* never NULL, and never constant */
	IDGEN_READING,  /* may be NULL, and is never constant */
	IDGEN_STABLE    /* gives NULL for NULL, and is constant if its arguments are */
} IdgenFlavour;

typedef struct IdgenFunction
{
	const char *name;
	IdgenResult result;
	const char *arguments;
	IdgenFlavour flavour;
} IdgenFunction;

/* Item_result, UDF_ARGS and UDF_INIT, which are laid out alike in both servers. */
typedef enum IdgenUdfType
{
	IDGEN_UDF_STRING = 0,
	IDGEN_UDF_INTEGER = 2,
	IDGEN_UDF_DECIMAL = 4
} IdgenUdfType;

typedef struct IdgenUdfArgs
{
	unsigned count;
	IdgenUdfType *types;
	char **values;
	unsigned long *lengths;
} IdgenUdfArgs;

typedef struct IdgenUdf
{
	bool maybe_null;
	unsigned decimals;
	unsigned long max_length;
	struct IdgenCall *call;
	bool is_constant;
} IdgenUdf;

/* One use of a function in a statement, or on MariaDB in an open table's DEFAULT. */
typedef struct IdgenCall
{
	int64_t statement; /* the one that the pointers were found for; -1 if none */
	struct IdgenThread *thread;
	struct IdgenSession *session;
	IdgenEntry *entry;

	IdgenWindow window;
	struct IdgenCurrval *currval;

	/* For idgen_server_trusts_default. */
	int command; /* the kind of statement under which the call was set up */
	int64_t trusted_us;

	IdgenMask mask;
	char *text; /* a result that is too long for the servers' buffer */

	size_t layout_length; /* of the last layout that was given as text; 0 if none */
	char layout_text[IDGEN_LAYOUT_TEXT_SIZE];
	IdgenLayout layout;
} IdgenCall;

/*
 * The last argument is the servers' error flag.  It is never set: on MariaDB it
 * sticks to the open table, and INSERT IGNORE stores a 0.
 */
#define IDGEN_INTEGER_FUNCTION(name)                                                               \
	long long idgen_udf_##name(IdgenUdf *udf, IDGEN_UNUSED IdgenUdfArgs *args,                     \
							   IDGEN_UNUSED char *is_null, IDGEN_UNUSED char *flag)
#define IDGEN_TEXT_FUNCTION(name)                                                                  \
	char *idgen_udf_##name(IDGEN_UNUSED IdgenUdf *udf, IDGEN_UNUSED IdgenUdfArgs *args,            \
						   IDGEN_UNUSED char *result, unsigned long *length, char *is_null,        \
						   IDGEN_UNUSED char *flag)
#define IDGEN_UUID_FUNCTION IDGEN_TEXT_FUNCTION
#define IDGEN_ULID_FUNCTION IDGEN_TEXT_FUNCTION
#define IDGEN_MESSAGE_FUNCTION IDGEN_TEXT_FUNCTION
#define IDGEN_BINARY_FUNCTION IDGEN_TEXT_FUNCTION
#define IDGEN_UNUSED __attribute__((unused))

/*
 * MariaDB looks each function up under its SQL name, which may also be the name
 * of a function of the core.  mysql.mk therefore makes the core's names local to
 * the library, and only then takes this prefix off.
 */
#define IDGEN_EXPORT_AS(symbol) __asm__("sql_" symbol) __attribute__((visibility("default")))
#define IDGEN_DECLARE_FUNCTION(name, result, ...)                                                  \
	extern IDGEN_##result##_FUNCTION(name) IDGEN_EXPORT_AS("idgen_" #name);
IDGEN_FUNCTIONS(IDGEN_DECLARE_FUNCTION)

#define IDGEN_DESCRIBE_FUNCTION(name, result, arguments, flavour)                                  \
	{                                                                                              \
		"idgen_" #name, IDGEN_RESULT_##result, arguments, IDGEN_##flavour                          \
	}

/* Returns true on failure, as the servers expect, with a message of at most 80 bytes. */
extern bool idgen_function_init(const IdgenFunction *function, IdgenUdf *udf, IdgenUdfArgs *args,
								char *message);
extern void idgen_function_deinit(IdgenUdf *udf);

/* These end the statement with the error, and return 0 or NULL. */
extern long long idgen_function_raise(const IdgenError *error, char *is_null);
extern char *idgen_function_raise_text(const IdgenError *error, char *is_null);

/* Returns a MESSAGE, an empty one as NULL.  The servers' buffer is too small, so the call keeps a
 * copy. */
extern char *idgen_function_return_text(IdgenCall *call, const char *text, unsigned long *length,
										char *is_null);

/* Like idgen_function_raise, for a generator, whose failures are counted. */
extern long long idgen_function_fail_draw(const IdgenError *error, char *is_null);

/* Begins a generator's statement: fails unless idgen runs and a replica will get the same IDs. */
extern bool idgen_function_begin_draws(IdgenCall *call, IdgenError *error);

/* Makes an adopted column's key, or IDGEN_NONE, the session's last ID of a tag, or its last
 * snowflake. */
extern bool idgen_function_remember_key(const IdgenEntry *tag, int64_t key, IdgenError *error);

/* How many calls of generators have ended in an error. */
extern IdgenAtomic idgen_failed_draws;

/* Sets is_null if any argument is NULL. */
extern bool idgen_function_has_null(const IdgenUdfArgs *args, char *is_null);

/* Fails if the argument is NULL.  `what` names it. */
extern bool idgen_argument_is_given(const IdgenUdfArgs *args, unsigned index, const char *what,
									IdgenError *error);

/* These take arguments that are not NULL. */
extern bool idgen_argument_integer(const IdgenUdfArgs *args, unsigned index, int64_t *value,
								   IdgenError *error);

/* The first argument, from 0 to `max`. */
extern bool idgen_argument_id(const IdgenUdfArgs *args, int64_t max, int64_t *id,
							  IdgenError *error);

/* As text or as 16 bytes. */
extern bool idgen_argument_uuid(const IdgenUdfArgs *args, unsigned index,
								unsigned char uuid[IDGEN_UUID_SIZE], IdgenError *error);

/* Fails unless it is a TypeID's prefix. */
extern bool idgen_argument_prefix(const IdgenUdfArgs *args, unsigned index, IdgenError *error);

/* Copies the argument without the blanks around it. */
extern bool idgen_argument_text(const IdgenUdfArgs *args, unsigned index, char *text, size_t size,
								IdgenError *error);

/* Returns the UUID in the form of a function's result: IDGEN_RESULT_BINARY or IDGEN_RESULT_UUID. */
extern char *idgen_function_return_uuid(const unsigned char uuid[IDGEN_UUID_SIZE], IdgenResult form,
										char *result, unsigned long *length);

/* Is a generator's result going to be thrown away?  Then nothing is drawn, and nothing can fail. */
static inline bool
idgen_call_is_trial(const IdgenCall *call)
{
	return call->statement != idgen_server_statement() &&
		   idgen_server_altering() == IDGEN_TRYING_DEFAULT;
}

/* Does the call's entry belong to this statement and this argument, which may be NULL? */
static inline bool
idgen_call_has_entry(const IdgenCall *call, const IdgenUdfArgs *args, unsigned index)
{
	const char *name = args->values[index];
	size_t length = args->lengths[index];

	if (call->statement != idgen_server_statement() || name == NULL ||
		length != call->entry->length)
		return false;

	/* This is a good part of a draw's cost, and the compiler inlines only a fixed size. */
	if (length >= 4 && length <= 8)
		return memcmp(name, call->entry->name, 4) == 0 &&
			   memcmp(name + length - 4, call->entry->name + length - 4, 4) == 0;
	return memcmp(name, call->entry->name, length) == 0;
}

#endif
