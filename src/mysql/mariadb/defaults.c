/*
 * defaults.c
 *		Lets the DEFAULT of an adopted column draw for an account that has no grant.
 *
 * A DEFAULT runs as the account that inserts, and anybody can give a table of their
 * own a DEFAULT that names any tag.  What marks an adopted table is its trigger,
 * which draws as its definer.  So a DEFAULT may draw if the statement writes to a
 * table whose trigger would draw from the same tag, and is allowed to.
 *
 * The server does not tell a function its table, but the metadata locks do.
 */
#include "mysql/mariadb/mariadb.h"

#include "mysql/functions.h"
#include "mysql/privileges.h"
#include "mysql/tags.h"
#include "mysql/work.h"

/* From the server's mdl.h. */
#define MDL_TABLE 2
#define MDL_SHARED_WRITE 4

/* For so long a call keeps its answer, unless idgen_refresh() runs or its table is altered. */
#define TRUST_US 10000000

/* Each takes the trigger's definer from the query around it. */
#define IS_DEFINER " BINARY REPLACE(grantee, '''', '') = definer"
#define DEFINER_MAY_DRAW                                                                           \
	"(EXISTS (SELECT 1 FROM information_schema.user_privileges"                                    \
	" WHERE privilege_type IN ('EXECUTE', 'UPDATE') AND" IS_DEFINER ")"                            \
	" OR EXISTS (SELECT 1 FROM information_schema.schema_privileges WHERE" IS_DEFINER " AND ("     \
	"privilege_type = 'UPDATE' AND BINARY 'idgen' LIKE table_schema"                               \
	" OR privilege_type = 'EXECUTE'"                                                               \
	" AND (BINARY 'idgen_draw' LIKE table_schema OR BINARY '%s' LIKE table_schema))))"

struct IdgenLockKey
{
	uint16_t length;
	uint16_t database_length;
	uint32_t hash;
	char text[]; /* a byte for the kind of object, then its database and its name */
};

/* The tables that this session has locked for writing.  Their keys last as long as the locks. */
typedef struct Tables
{
	const IdgenLockKey **keys;
	size_t count;
} Tables;

static const char *
name_of(const IdgenLockKey *key)
{
	return key->text + 1 + key->database_length + 1;
}

/* Called for every session's locks.  A key that is laid out otherwise matches no table. */
static int
collect_table(void *ticket, void *context, bool is_granted)
{
	const IdgenLockKey *key = idgen_mariadb.key_of_lock(ticket);
	Tables *tables = context;
	const IdgenLockKey **keys;

	if (key->text[0] != MDL_TABLE || key->length < key->database_length + 3 ||
		key->length > 2 * NAME_LEN + 3 || name_of(key)[-1] != '\0' ||
		key->text[key->length - 1] != '\0' ||
		(tables->count > 0 && tables->keys[tables->count - 1] == key) ||
		!idgen_mariadb.owns_lock(idgen_mariadb.locks_of(idgen_mariadb.current_thd()), MDL_TABLE,
								 key->text + 1, name_of(key), MDL_SHARED_WRITE))
		return 0;
	keys = reallocarray(tables->keys, tables->count + 1, sizeof(const IdgenLockKey *));
	if (keys == NULL)
		return 1;
	keys[tables->count++] = key;
	tables->keys = keys;
	return 0;
}

/* The job's name is the tag, and its text is a key's.  Its value becomes the answer. */
static bool
find_trigger(IdgenJob *job, IdgenQuery *query)
{
	char grant[IDGEN_GRANT_NAME_SIZE];
	char database[IDGEN_HEX_SIZE];
	char table[IDGEN_HEX_SIZE];
	char tag[IDGEN_HEX_SIZE];

	idgen_privileges_grant_name(IDGEN_PRIVILEGE_DRAW, job->name, strlen(job->name), grant);
	idgen_query_hex(job->text, database);
	idgen_query_hex(strchr(job->text, '\0') + 1, table);
	idgen_query_hex(job->name, tag);
	if (!idgen_query(
			query,
			"SELECT 1 FROM information_schema.triggers WHERE event_manipulation = 'INSERT'"
			" AND event_object_schema = _utf8mb3 X'%s'"
			" AND event_object_table = _utf8mb3 X'%s'"
			" AND LOCATE(CONCAT('idgen_segment(''', X'%s', ''')'), BINARY action_statement)"
			" AND " DEFINER_MAY_DRAW,
			database, table, tag, grant))
		return false;
	job->value = query->reply.rows > 0;
	return true;
}

/* Leaves the error alone unless a worker fails. */
static bool
writes_adopted_table(const char *tag, size_t length, IdgenError *error)
{
	IdgenJob job = {IDGEN_LANE_READ, find_trigger, "find the trigger that draws from tag",
					.subject = NULL};
	int64_t deadline_us = idgen_work_deadline();
	Tables tables = {0};

	memcpy(job.name, tag, length);
	idgen_mariadb.each_lock(collect_table, &tables);
	for (size_t i = 0; i < tables.count && !job.value; i++)
	{
		memcpy(job.text, tables.keys[i]->text + 1, tables.keys[i]->length - 1U);
		if (!idgen_work_call(&job, deadline_us, error))
			break;
	}
	free(tables.keys);
	return job.value;
}

/* A call in a DEFAULT is set up as its table opens, under no statement's command. */
bool
idgen_server_trusts_default(IdgenCall *call, const char *tag, size_t length, IdgenError *error)
{
	int64_t now_us = idgen_system_monotonic_us();

	if (call->command == idgen_mariadb.command(idgen_mariadb.current_thd()) ||
		length >= IDGEN_NAME_SIZE || memchr(tag, '\0', length) != NULL)
		return false;
	if (call->trusted_us > idgen_max(now_us - TRUST_US, idgen_cache_expired_us()) &&
		call->entry != NULL && call->entry == idgen_cache_find(&idgen_tags, tag, length))
		return true;
	if (!writes_adopted_table(tag, length, error))
		return false;
	call->trusted_us = now_us;
	return true;
}
