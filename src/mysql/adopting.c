/*
 * adopting.c
 *		The functions that adopt_sql, its triggers and the health check call.
 */
#include <stdio.h>

#include "mysql/adopted.h"
#include "mysql/functions.h"
#include "mysql/privileges.h"
#include "mysql/raising.h"
#include "mysql/work.h"

/* The job's name is the tag, and its text the database. */
static bool
record_adoption(IdgenJob *job, IdgenQuery *query)
{
	char tag[IDGEN_HEX_SIZE];
	char database[IDGEN_HEX_SIZE];

	idgen_query_hex(job->name, tag);
	idgen_query_hex(job->text, database);
	return idgen_query_require_writable(query) && idgen_query_begin(query) &&
		   idgen_query(
			   query,
			   "INSERT INTO idgen.adoption (tag, db) VALUES (_utf8mb4 X'%s', _utf8mb4 X'%s')"
			   " ON DUPLICATE KEY UPDATE db = db",
			   tag, database) &&
		   idgen_query_commit(query);
}

/*
 * Lets a database's adopted tables draw from a tag, whoever inserts.  That outlasts
 * the settings, so it is not enough that they let everybody draw.
 */
IDGEN_INTEGER_FUNCTION(allow_adoption)
{
	IdgenJob job = {IDGEN_LANE_RESERVE, record_adoption, "record an adoption of tag",
					.subject = NULL};
	IdgenPrivilege privilege =
		idgen_config()->require_privileges ? IDGEN_PRIVILEGE_DRAW : IDGEN_PRIVILEGE_ADMIN;
	IdgenError error;

	(void) udf;
	if (!idgen_argument_is_given(args, 0, "the tag", &error) ||
		!idgen_argument_is_given(args, 1, "the database", &error))
		return idgen_function_raise(&error, is_null);
	snprintf(job.name, sizeof(job.name), "%.*s", (int) args->lengths[0], args->values[0]);
	snprintf(job.text, IDGEN_NAME_SIZE, "%.*s", (int) args->lengths[1], args->values[1]);
	if (!idgen_privileges_require(privilege, job.name, strlen(job.name), &error) ||
		!idgen_work_call(&job, idgen_work_deadline(), &error))
		return idgen_function_raise(&error, is_null);
	idgen_cache_expire();
	return 1;
}

static bool
find_tag(IdgenCall *call, const IdgenUdfArgs *args, IdgenError *error)
{
	call->statement = -1;
	if (!idgen_argument_is_given(args, 0, "the tag", error) ||
		!idgen_privileges_require(IDGEN_PRIVILEGE_DRAW, args->values[0], args->lengths[0], error))
		return false;
	call->entry = idgen_cache_get(&idgen_tags, args->values[0], args->lengths[0], error);
	if (call->entry != NULL)
		call->statement = idgen_server_statement();
	return call->entry != NULL;
}

/* Is the row's key given?  If so, the tag will not issue it.  A replica gets that from its primary.
 */
IDGEN_INTEGER_FUNCTION(keep_key)
{
	IdgenCall *call = udf->call;
	IdgenError error;
	int64_t key = 0;

	if (args->values[1] != NULL && !idgen_argument_integer(args, 1, &key, &error))
		return idgen_function_raise(&error, is_null);
	if (key > 0 && !idgen_autoinc_is_applying() &&
		!((idgen_call_has_entry(call, args, 0) || find_tag(call, args, &error)) &&
		  idgen_raising_pass((IdgenTag *) call->entry, key, &error)))
		return idgen_function_raise(&error, is_null);
	return key != 0;
}

/* Why idgen cannot answer for AUTO_INCREMENT on this server, or NULL. */
IDGEN_MESSAGE_FUNCTION(serving_error)
{
	IdgenError error;

	return idgen_function_return_text(udf->call, idgen_adopted_prove(&error) ? "" : error.message,
									  length, is_null);
}

/* The notes in a table's definition, or NULL.  They name a tag, and so need an administrator. */
IDGEN_MESSAGE_FUNCTION(table_notes)
{
	char notes[4 * IDGEN_HEX_SIZE] = "";
	char names[2][IDGEN_NAME_SIZE];
	IdgenError error;

	if (idgen_function_has_null(args, is_null))
		return NULL;
	for (int i = 0; i < 2; i++)
		snprintf(names[i], sizeof(names[i]), "%.*s", (int) args->lengths[i], args->values[i]);
	if (!idgen_privileges_require(IDGEN_PRIVILEGE_ADMIN, NULL, 0, &error) ||
		!idgen_autoinc_read_notes(names[0], names[1], notes, sizeof(notes), &error))
		return idgen_function_raise_text(&error, is_null);
	return idgen_function_return_text(udf->call, notes, length, is_null);
}
