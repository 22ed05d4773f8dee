/*
 * copies.c
 *		When a tag must jump, since this server did not itself write its row, and how far.
 *
 * The invariant is core/jump.c's: only the incarnation that wrote a limit may count
 * on from it.  A row names its writer in last_reservation, and so a promoted replica,
 * a clone and a restore elsewhere all find another's name there.  A row that has our
 * name but is behind idgen.reserved is a copy of our own past.  So is any row of a
 * table that a dump has created again, and the server then takes a new name.
 *
 * The jump is committed together with our name, so it is made once.
 */
#include "mysql/copies.h"

#include <inttypes.h>
#include <stdlib.h>

#include "mysql/cluster.h"
#include "mysql/functions.h"
#include "mysql/incarnation.h"
#include "mysql/privileges.h"
#include "mysql/reserved.h"
#include "mysql/room.h"

/*
 * The time at which its trigger was created stands for the table's own, which OPTIMIZE and
 * ALTER TABLE change.  A cluster notices a restore in its own way.
 */
bool
idgen_copies_notice_load(IdgenQuery *query)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* keeps readings in order */
	int64_t stamp = 0;
	bool succeeded;

	if (idgen_cluster_name() != 0)
		return true;
	pthread_mutex_lock(&mutex);
	succeeded = idgen_query_allow_all(query) &&
				idgen_query(query, "SET SESSION time_zone = '+00:00'") &&
				idgen_query(query, "SELECT CONCAT(IFNULL(ROUND(UNIX_TIMESTAMP(created) * 100), 1))"
								   " FROM information_schema.triggers"
								   " WHERE event_object_schema = 'idgen'"
								   " AND event_object_table = 'leaf_alloc'"
								   " AND trigger_name = 'name_incarnation'") &&
				(query->reply.rows == 0 || idgen_query_integers(query, 1, &stamp)) &&
				idgen_incarnation_note_tables((uint64_t) stamp, query->error);
	pthread_mutex_unlock(&mutex);
	idgen_query_end(query);
	return succeeded;
}

/* A tag that is deleted and created again is another tag. */
static uint64_t
key_of(const IdgenTagRow *row)
{
	uint64_t hash = idgen_text_hash(row->last.birth, row->table.database);

	return idgen_text_hash(idgen_text_hash(hash, row->table.table), row->name);
}

/* The row of a tag that an earlier release created, and never drew from, has only a server_id. */
bool
idgen_copies_is_ours(const IdgenTagRow *row)
{
	if (row->last.incarnation != 0)
		return idgen_incarnation_is_named(row->last.incarnation) ||
			   row->last.incarnation == idgen_cluster_name();
	return row->last.server_id == row->server_id && idgen_incarnation_is_upgrade();
}

bool
idgen_copies_assess(const IdgenTagRow *row, int64_t *limit, IdgenJumpCause *cause)
{
	int64_t reserved;

	/* A tag that stayed shared needs no jump: the coordinator knows all its IDs. */
	*cause = IDGEN_NO_JUMP;
	if (row->last.counter.name[0] != '\0' && row->counter.name[0] != '\0')
		return true;
	if (!idgen_reserved_get(key_of(row), &reserved, row->query->error))
		return false;
	*limit = idgen_max(*limit, reserved);

	if (!row->keeps_reservations)
		return row->is_foreign || idgen_incarnation_is_upgrade() ||
			   idgen_fail(row->query->error, IDGEN_ER_REFUSED,
						  "idgen.leaf_alloc comes from a dump of idgen 0.1.0, and cannot record a"
						  " jump; run idgen's install.sql");
	if (!idgen_copies_is_ours(row))
		*cause = IDGEN_JUMP_INHERITED;
	else if ((row->last.limit == IDGEN_NONE ? row->limit : row->last.limit) < reserved)
		*cause = IDGEN_JUMP_WENT_BACK;
	return true;
}

/* The writer has measured its replicas' lag by its own margin, so that one counts if it was set. */
int64_t
idgen_copies_margin(const IdgenTagRow *row)
{
	return row->last.margin != IDGEN_MARGIN_UNSET ? row->last.margin
												  : idgen_config()->failover_margin;
}

IdgenJumpRules
idgen_copies_jump_rules(const IdgenTagRow *row, int64_t limit, int64_t margin)
{
	IdgenJumpRules rules = row->jump;

	rules.margin = margin;
	idgen_room_narrow(&rules, row->name, limit);
	return rules;
}

IdgenReservation
idgen_copies_sign(const IdgenTagRow *row, int64_t limit)
{
	return (IdgenReservation){.server_id = row->server_id,
							  .incarnation = idgen_cluster_signature(),
							  .birth = row->last.birth,
							  .ticket = row->last.ticket,
							  .is_inherited = row->last.is_inherited,
							  .margin = idgen_config()->failover_margin,
							  .limit = limit,
							  .counter = row->counter};
}

bool
idgen_copies_record(const IdgenTagRow *row, int64_t limit)
{
	return row->counter.name[0] != '\0' ||
		   idgen_reserved_raise(key_of(row), limit, row->query->error);
}

/* Reads a row without locking it, and assesses it. */
static bool
read_tag(IdgenTagRow *row, const char *name, IdgenQuery *query, int64_t *limit,
		 IdgenJumpCause *cause)
{
	int64_t seen;

	/* A reservation between the two readings makes the row look behind, so it is read again. */
	*row = (IdgenTagRow){.limit = INT64_MIN};
	do
	{
		seen = row->limit;
		if (!idgen_tagrow_open(row, name, query) || !idgen_tagrow_read(row) ||
			!idgen_tagrow_examine(row))
			return false;
		*limit = row->limit;
		if (!idgen_copies_assess(row, limit, cause))
			return false;
	} while (*cause == IDGEN_JUMP_WENT_BACK && row->limit != seen);
	return true;
}

/* Is the failure only that of one tag's row, which a draw from that tag reports? */
static bool
is_faulty_row(const IdgenTagRow *row)
{
	return row->query->reply.code == 0 && row->query->error->code != IDGEN_ER_TIMEOUT;
}

bool
idgen_copies_inspect(IdgenJob *job, IdgenQuery *query)
{
	IdgenJumpRules rules;
	IdgenJumpCause cause;
	IdgenTagRow row;
	int64_t limit;

	if (!idgen_copies_notice_load(query) || !idgen_room_measure(IDGEN_ROOM_FOR_CHECK, query))
		return false;
	if (!read_tag(&row, job->name, query, &limit, &cause))
		return is_faulty_row(&row);
	rules = idgen_copies_jump_rules(&row, limit,
									cause == IDGEN_NO_JUMP ? idgen_config()->failover_margin
														   : idgen_copies_margin(&row));
	limit = idgen_jump_start(&rules, limit);
	snprintf(job->text, sizeof(job->text), "%" PRId64 " %s",
			 (idgen_least_jump(&rules, limit) - limit) / rules.increment,
			 cause != IDGEN_NO_JUMP  ? "due"
			 : row.last.is_inherited ? "inherited"
									 : "");
	return true;
}

/* Lists the tags of the table that the setting names, and those of idgen's own. */
static bool
list_tags(IdgenQuery *query, IdgenList *names)
{
	const IdgenTableName table = idgen_config()->leaf_table;

	return idgen_config_require(idgen_config(), &idgen_config()->leaf_table_error, query->error) &&
		   idgen_query_list(
			   query, names,
			   "SELECT CONVERT(biz_tag USING utf8mb4) COLLATE utf8mb4_bin FROM `%s`.`%s`"
			   " WHERE CHAR_LENGTH(biz_tag) <= %d UNION ALL"
			   " SELECT biz_tag COLLATE utf8mb4_bin FROM idgen.leaf_alloc WHERE %d",
			   table.database, table.table, IDGEN_NAME_CHARACTERS, idgen_tagrow_is_foreign(&table));
}

bool
idgen_copies_announce(IdgenQuery *query)
{
	int64_t count = 0;
	IdgenList names;

	if (!idgen_copies_notice_load(query) || !list_tags(query, &names))
		return false;
	for (const char *name = NULL; (name = idgen_list_next(&names, name)) != NULL;)
	{
		IdgenJumpCause cause;
		IdgenTagRow row;
		int64_t limit;

		count += read_tag(&row, name, query, &limit, &cause) && cause != IDGEN_NO_JUMP;
	}
	free(names.texts);
	if (count > 0)
		idgen_warn("a jump is due for %" PRId64 " of the tags, which idgen.health_check() names; if"
				   " their origin has stopped, and has issued nothing since this copy was made,"
				   " SELECT idgen_confirm_origin_stopped() waives it",
				   count);
	return true;
}

/* Within a transaction: makes the row ours as it stands, and counts a jump that this waives. */
static bool
take_over(const char *name, IdgenQuery *query, int64_t *count)
{
	IdgenReservation reservation;
	IdgenJumpCause cause;
	IdgenTagRow row;
	int64_t limit;

	if (!idgen_tagrow_open(&row, name, query) || !idgen_tagrow_lock(&row))
		return is_faulty_row(&row);
	limit = row.limit;
	if (!idgen_copies_assess(&row, &limit, &cause))
		return false;

	/* A tag that is leaving a shared counter needs its note for that. */
	if ((cause == IDGEN_NO_JUMP && !row.last.is_inherited) || row.last.counter.name[0] != '\0')
		return true;
	*count += cause != IDGEN_NO_JUMP;
	reservation = idgen_copies_sign(&row, limit);
	reservation.is_inherited = false;
	reservation.counter = row.last.counter;
	return idgen_tagrow_write(&row, &reservation);
}

/*
 * Every row is written now, and not at its next draw.  So the origin, if it goes on as
 * a replica, learns that it would have to jump itself.
 */
static bool
take_over_all(IdgenJob *job, IdgenQuery *query)
{
	bool succeeded;
	IdgenList names;

	if (!idgen_incarnation_require(query->error) || !idgen_cluster_visit(query) ||
		!idgen_copies_notice_load(query) || !idgen_query_require_writable(query) ||
		!list_tags(query, &names))
		return false;
	job->value = 0;
	succeeded = idgen_query_begin(query);
	for (const char *name = NULL; succeeded && (name = idgen_list_next(&names, name)) != NULL;)
		succeeded = take_over(name, query, &job->value);
	free(names.texts);
	return succeeded && idgen_query_commit(query);
}

IDGEN_INTEGER_FUNCTION(confirm_origin_stopped)
{
	IdgenJob job = {IDGEN_LANE_RESERVE, take_over_all, "take over the tags", .subject = NULL};
	IdgenError error;

	(void) udf;
	if (!idgen_privileges_require(IDGEN_PRIVILEGE_ADMIN, NULL, 0, &error) ||
		!idgen_work_call(&job, idgen_work_deadline(), &error))
		return idgen_function_raise(&error, is_null);
	return job.value;
}

/* For the install script, which must not take the rows of an old dump for this server's. */
IDGEN_INTEGER_FUNCTION(is_upgrade)
{
	(void) udf;
	return idgen_incarnation_is_upgrade();
}
