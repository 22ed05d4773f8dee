/*
 * marks.c
 *		Where the snowflake mark is kept: a file, and a row that replicas and dumps carry.
 *
 * idgen.snowflake_mark has a row for each node id.  While this server finds its
 * own row as it left it, the others do not concern it: two servers that
 * replicate to each other would otherwise push each other into the future.
 * Any other state means a restart, a promotion or a restore, and then new IDs
 * begin above every row.  A server that cannot write rows has only the file.
 */
#include "mysql/marks.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/markfile.h"

/* Both servers work in their data directory. */
#define TEMPORARY_NAME IDGEN_MARKFILE_NAME ".tmp"

typedef struct Marks
{
	IdgenQuery *query;
	IdgenMark *mark;
	IdgenSnowflake *snowflake;
	int32_t node;
	bool leased;
	IdgenRole role;
} Marks;

static bool
fail_file(IdgenError *error, const char *verb)
{
	return idgen_fail(error, IDGEN_ER_FAILED,
					  "could not %s " IDGEN_MARKFILE_NAME " in the data directory: %s", verb,
					  strerror(errno));
}

static bool
read_file(IdgenStored *stored, IdgenError *error)
{
	char text[IDGEN_MARKFILE_SIZE] = "";
	int file = open(IDGEN_MARKFILE_NAME, O_RDONLY | O_CLOEXEC);
	bool was_read;

	*stored = (IdgenStored){.limit = IDGEN_NONE};
	if (file < 0)
		return errno == ENOENT || fail_file(error, "open");
	was_read = read(file, text, sizeof(text) - 1) >= 0 || fail_file(error, "read");
	close(file);
	return was_read &&
		   (idgen_markfile_parse(text, stored) ||
			idgen_fail(error, IDGEN_ER_FAILED,
					   IDGEN_MARKFILE_NAME " in the data directory is damaged; make sure that"
										   " the clock is right, then remove the file"));
}

/* Writes the text, if there is any, and syncs.  Works for a directory too. */
static bool
sync_path(const char *path, int flags, const char *text, size_t length, IdgenError *error)
{
	int file = open(path, flags | O_CLOEXEC, 0640);
	bool synced;

	if (file < 0)
		return fail_file(error, "create");
	errno = ENOSPC; /* a short write sets none */
	synced = ((length == 0 || write(file, text, length) == (ssize_t) length) && fsync(file) == 0) ||
			 fail_file(error, "write");
	close(file);
	return synced;
}

static bool
write_file(const IdgenStored *stored, IdgenError *error)
{
	char text[IDGEN_MARKFILE_SIZE];
	size_t length = idgen_markfile_format(stored, text);

	return sync_path(TEMPORARY_NAME, O_WRONLY | O_CREAT | O_TRUNC, text, length, error) &&
		   (rename(TEMPORARY_NAME, IDGEN_MARKFILE_NAME) == 0 || fail_file(error, "replace")) &&
		   sync_path(".", O_RDONLY, NULL, 0, error);
}

bool
idgen_marks_find_other_server(int32_t node, IdgenQuery *query)
{
	return idgen_query(query,
					   "SELECT CONCAT(server_id) FROM idgen.snowflake_mark"
					   " WHERE node_id = %d AND server_id <> @@global.server_id",
					   node);
}

/* A replica's mark is not in the table, so it cannot keep clear of a primary with its node id. */
static bool
check_replica(const Marks *marks)
{
	IdgenQuery *query = marks->query;

	if (marks->leased)
		return true;
	if (!idgen_marks_find_other_server(marks->node, query))
		return false;
	return query->reply.rows == 0 ||
		   idgen_fail(query->error, IDGEN_ER_REFUSED,
					  "this server is read-only, and its node id %d is that of the server with"
					  " server_id %s; give it its own " IDGEN_SETTING "node_id",
					  marks->node, query->reply.value);
}

static bool
store_lock(void *context)
{
	Marks *marks = context;

	return idgen_query_role(marks->query, &marks->role) &&
		   (marks->role != IDGEN_ROLE_READ_ONLY || check_replica(marks));
}

static bool
store_read(void *context, IdgenStored *stored)
{
	Marks *marks = context;
	IdgenQuery *query = marks->query;
	int64_t row[2];

	if (!read_file(stored, query->error))
		return false;
	if (marks->role == IDGEN_ROLE_READ_ONLY)
		return true;
	if (!idgen_query(query,
					 "SELECT CONCAT(mark, ' ', layout) FROM idgen.snowflake_mark"
					 " ORDER BY (node_id = %d AND mark = %" PRId64 ") DESC, mark DESC LIMIT 1",
					 marks->node, idgen_load(&marks->mark->receipt.limit)))
		return false;
	if (query->reply.rows == 0)
		return true;
	if (!idgen_query_integers(query, 2, row))
		return false;
	if (row[0] > stored->limit)
		*stored = (IdgenStored){.limit = row[0], .layout = row[1]};
	else if (row[0] != idgen_load(&marks->mark->receipt.limit) &&
			 row[0] != idgen_load(&marks->mark->limit))
	{
		/* The file would hide this mark from the core, though IDs may not have reached it. */
		idgen_snowflake_raise(marks->snowflake, row[0]);
	}
	return true;
}

static bool
store_write(void *context, IdgenStored *stored)
{
	Marks *marks = context;

	/* `writes` makes each write a change, which a semi-synchronous replica must acknowledge. */
	return (marks->role != IDGEN_ROLE_PRIMARY ||
			(idgen_query_begin(marks->query) &&
			 idgen_query(marks->query,
						 "INSERT INTO idgen.snowflake_mark (node_id, mark, layout, server_id)"
						 " VALUES (%d, %" PRId64 ", %" PRId64 ", @@global.server_id)"
						 " ON DUPLICATE KEY UPDATE layout = IF(mark > %" PRId64 ", layout, %" PRId64
						 "), mark = GREATEST(mark, %" PRId64 "),"
						 " server_id = @@global.server_id, writes = writes + 1",
						 marks->node, stored->limit, stored->layout, stored->limit, stored->layout,
						 stored->limit))) &&
		   write_file(stored, marks->query->error);
}

static bool
store_sync(void *context)
{
	Marks *marks = context;

	return marks->role != IDGEN_ROLE_PRIMARY || idgen_query_commit(marks->query);
}

static void
store_unlock(void *context)
{
	idgen_query_end(((Marks *) context)->query);
}

bool
idgen_marks_extend(IdgenMark *mark, IdgenSnowflake *snowflake, const IdgenSnowflakeRules *rules,
				   bool leased, IdgenQuery *query)
{
	Marks marks = {query, mark, snowflake, rules->lease.node, leased, IDGEN_ROLE_PRIMARY};
	IdgenStore store = {&marks,     store_lock,   store_read,      store_write,
						store_sync, store_unlock, .allocate = NULL};

	return idgen_check_status(idgen_mark_extend(mark, &store, snowflake, rules), query->error);
}
