/*
 * routines.c
 *		Puts idgen's stored routines back after a dump has dropped their database.
 *
 * A dump holds routines only if it is asked to, but it always holds triggers and
 * views.  So the view idgen.segments tells us that a dump has been loaded, and the
 * trigger tells who installed idgen.  Each server does this for itself, outside the
 * binary log, as with the install script.
 */
#include "mysql/routines.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mysql/cache.h"
#include "mysql/copies.h"
#include "mysql/snowflakes.h"
#include "mysql/work.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

/* Leaves the trigger's definer in the reply, as CREATE spells it. */
static bool
find_installer(IdgenQuery *query)
{
	if (!idgen_query(query,
					 "SELECT CONCAT('`', REPLACE(LEFT(definer, CHAR_LENGTH(definer) - 1"
					 " - CHAR_LENGTH(SUBSTRING_INDEX(definer, '@', -1))), '`', '``'), '`@`',"
					 " REPLACE(SUBSTRING_INDEX(definer, '@', -1), '`', '``'), '`')"
					 " FROM information_schema.triggers"
					 " WHERE event_object_schema = 'idgen' AND trigger_name LIKE 'name%%' LIMIT 1"))
		return false;
	return query->reply.rows > 0 || idgen_fail(query->error, IDGEN_ER_FAILED,
											   "idgen's routines are missing; run its install.sql");
}

static bool
create_all(IdgenQuery *query)
{
	char definer[sizeof(query->reply.value) + 16];
	bool succeeded = true;

	if (!find_installer(query))
		return false;
	snprintf(definer, sizeof(definer), "DEFINER = %s", query->reply.value);
	if (!idgen_query(query, "SET SESSION sql_log_bin = 0, sql_mode = '%s'", idgen_sql_mode) ||
		!idgen_query(query, "SET NAMES utf8mb4") || !idgen_query(query, "USE idgen"))
		return false;
	for (const char *const *next = idgen_definitions; *next != NULL && succeeded; next++)
		succeeded =
			idgen_query(query, "CREATE %s %s",
						strncmp(*next, "TABLE", strlen("TABLE")) == 0 ? "" : definer, *next);
	if (succeeded)
		idgen_warn("the database idgen had lost its routines, so they have been created again");
	return succeeded;
}

bool
idgen_routines_restore(IdgenQuery *query)
{
	bool succeeded;

	pthread_mutex_lock(&mutex);
	succeeded =
		idgen_query_allow_all(query) &&
		idgen_query(query,
					"SELECT 1 FROM information_schema.routines WHERE routine_schema = 'idgen'") &&
		(query->reply.rows > 0 || create_all(query));
	idgen_query_end(query);
	pthread_mutex_unlock(&mutex);
	return succeeded;
}

static bool
finish_load(IdgenJob *job, IdgenQuery *query)
{
	(void) job;
	return idgen_routines_restore(query) && idgen_copies_announce(query);
}

/* The caller's statement does not depend on this, so a failure only goes to the log. */
void
idgen_routines_finish_load(void)
{
	IdgenJob job = {IDGEN_LANE_RESERVE, finish_load, "finish loading idgen's tables",
					.subject = &mutex};
	IdgenError error;

	idgen_cache_expire();
	idgen_snowflakes_expire();
	if (!idgen_work_call(&job, idgen_work_deadline(), &error))
		idgen_warn("could not %s: %s", job.action, error.message);
}
