/*
 * routines.c
 *		Puts idgen's stored routines back after a dump has dropped their database.
 *
 * A dump holds routines only if it is asked to, but by default it holds triggers and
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

#define OF_ROUTINES "information_schema.routines WHERE routine_schema = 'idgen'"
#define OF_TRIGGERS                                                                                \
	"information_schema.triggers WHERE event_object_schema = 'idgen' AND event_object_table = 'leaf_alloc'"

static bool
begins_with(const char *text, const char *word)
{
	return strncmp(text, word, strlen(word)) == 0;
}

/* Creates the triggers, or all else, as the account that defined what the dump has left. */
static bool
create_missing(bool are_triggers, IdgenQuery *query)
{
	char definer[sizeof(query->reply.value) + 16];

	if (!idgen_query(query,
					 "SELECT CONCAT('`', REPLACE(LEFT(definer, CHAR_LENGTH(definer) - 1"
					 " - CHAR_LENGTH(SUBSTRING_INDEX(definer, '@', -1))), '`', '``'), '`@`',"
					 " REPLACE(SUBSTRING_INDEX(definer, '@', -1), '`', '``'), '`') FROM %s LIMIT 1",
					 are_triggers ? OF_ROUTINES " AND routine_name = 'health_check'" : OF_TRIGGERS))
		return false;
	if (query->reply.rows == 0)
		return idgen_fail(query->error, IDGEN_ER_FAILED,
						  "idgen's routines are missing; run its install.sql");
	snprintf(definer, sizeof(definer), "DEFINER = %s", query->reply.value);
	if (!idgen_query(query, "SET SESSION sql_log_bin = 0, sql_mode = '%s'", idgen_sql_mode) ||
		!idgen_query(query, "SET NAMES utf8mb4, timestamp = UNIX_TIMESTAMP(SYSDATE(6))") ||
		!idgen_query(query, "USE idgen"))
		return false;
	for (const char *const *next = idgen_definitions; *next != NULL; next++)
		if (begins_with(*next, "TRIGGER") == are_triggers &&
			!idgen_query(query, "CREATE %s %s", begins_with(*next, "TABLE") ? "" : definer, *next))
			return false;
	idgen_warn("the database idgen had lost its %s, so they have been created again",
			   are_triggers ? "triggers" : "routines");
	return true;
}

bool
idgen_routines_restore(IdgenQuery *query)
{
	bool succeeded;

	pthread_mutex_lock(&mutex);
	succeeded = idgen_query_allow_all(query) && idgen_query(query, "SELECT 1 FROM " OF_ROUTINES) &&
				(query->reply.rows > 0 || create_missing(false, query));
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

/* Some dump programs leave triggers out. */
static bool
restore_triggers(IdgenJob *job, IdgenQuery *query)
{
	(void) job;
	return idgen_query_allow_all(query) && idgen_query(query, "SELECT 1 FROM " OF_TRIGGERS) &&
		   (query->reply.rows > 0 ||
			(create_missing(true, query) && idgen_copies_notice_load(query)));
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

	/* A trigger can be created only once the caller has let go of its table. */
	job.run = restore_triggers;
	idgen_work_post(&job);
}
