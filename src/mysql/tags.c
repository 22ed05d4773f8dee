/*
 * tags.c
 *		Segments whose limits are rows of a table that Leaf would recognise.
 *
 * Leaf's max_id is the next free ID, and the core's limit the last one reserved.
 * A reservation locks the row, so Leaf's own clients can allocate beside it.
 */
#include "mysql/tags.h"

#include <inttypes.h>
#include <string.h>

#include "core/rules.h"
#include "mysql/settings.h"
#include "mysql/work.h"

/* The join supplies, as NULL, whichever optional columns the table lacks. */
#define SELECT_ROW                                                                                 \
	"SELECT CONCAT(max_id, ' ', step, ' ', IFNULL(`start`, 1), ' ', IFNULL(increment, 1), ' ',"    \
	" IFNULL(max_step, 0), ' ', ROUND(IFNULL(prefetch, 0.2) * 1000000), ' ',"                      \
	" IFNULL(max_value, 9223372036854775807))"                                                     \
	" FROM `%s`.`%s` NATURAL LEFT JOIN (SELECT NULL AS `start`, NULL AS increment,"                \
	" NULL AS max_step, NULL AS prefetch, NULL AS max_value) AS optional" WHERE_TAG

/* The first test can use the key.  The second is exact, whatever the column's collation. */
#define WHERE_TAG " WHERE biz_tag = _utf8mb4 X'%s' AND HEX(CONVERT(biz_tag USING utf8mb4)) = '%s'"

enum
{
	COLUMN_MAX_ID,
	COLUMN_STEP,
	COLUMN_START,
	COLUMN_INCREMENT,
	COLUMN_MAX_STEP,
	COLUMN_PREFETCH,
	COLUMN_MAX_VALUE,
	COLUMNS
};

/* One job's view of a tag's row. */
typedef struct Row
{
	IdgenTag *tag;
	IdgenQuery *query;
	IdgenTableName table;
	char hex[IDGEN_HEX_SIZE];
	IdgenTagRules rules;
	IdgenStore store;
} Row;

/* Another table is another counter: its clients may have issued what is in memory here. */
static uint64_t
counter_of(const IdgenTableName *table)
{
	const char *parts[] = {table->database, table->table};
	uint64_t hash = 0;

	for (int i = 0; i < 2; i++)
		for (size_t at = 0; at <= strlen(parts[i]); at++)
			hash = (hash ^ (unsigned char) parts[i][at]) * UINT64_C(0x100000001b3);
	return hash;
}

static int32_t
clamp(int64_t value)
{
	return (int32_t) idgen_max(idgen_min(value, INT32_MAX), -1);
}

static bool
select_row(Row *row, const char *locking, IdgenStored *stored)
{
	IdgenQuery *query = row->query;
	const char *name = row->tag->entry.name;
	const IdgenRulesProblem *problem;
	int64_t columns[COLUMNS];

	if (!idgen_query(query, SELECT_ROW "%s", row->table.database, row->table.table, row->hex,
					 row->hex, locking))
		return false;
	if (query->reply.rows == 0)
		return idgen_fail(query->error, IDGEN_ER_NOT_FOUND,
						  "tag \"%.150s\" does not exist; create it, and commit, with INSERT INTO"
						  " %s.%s (biz_tag, max_id, step) VALUES ('%.150s', 1, 1000)",
						  name, row->table.database, row->table.table, name);
	if (query->reply.rows > 1)
		return idgen_fail(query->error, IDGEN_ER_FAILED, "tag \"%s\" has more than one row", name);
	if (!idgen_query_integers(query, COLUMNS, columns))
		return false;

	row->rules = (IdgenTagRules){.start = columns[COLUMN_START],
								 .max_value = columns[COLUMN_MAX_VALUE],
								 .increment = clamp(columns[COLUMN_INCREMENT]),
								 .step = clamp(columns[COLUMN_STEP]),
								 .max_step = clamp(columns[COLUMN_MAX_STEP]),
								 .prefetch = (float) columns[COLUMN_PREFETCH] / 1000000,
								 .counter = counter_of(&row->table)};
	if (row->rules.max_step == 0)
		row->rules.max_step = idgen_rules_default_max_step(row->rules.step);
	problem = idgen_rules_check(&row->rules);
	if (problem != NULL)
		return idgen_fail(query->error, IDGEN_ER_FAILED, "tag \"%.150s\": %s. %s", name,
						  problem->message, problem->hint);
	if (columns[COLUMN_INCREMENT] > INT32_MAX)
		return idgen_fail(query->error, IDGEN_ER_FAILED,
						  "tag \"%.150s\": increment must fit an INT", name);

	/* max_id must hold the ID after the last.  0 is never issued: the servers read it as "none". */
	row->rules.max_value = idgen_min(row->rules.max_value, INT64_MAX - 1);
	*stored = (IdgenStored){.limit = idgen_max(columns[COLUMN_MAX_ID], 1) - 1};
	return true;
}

static bool
store_lock(void *context)
{
	Row *row = context;
	IdgenRole role;

	if (!idgen_query_role(row->query, &role))
		return false;
	if (role == IDGEN_ROLE_MULTI_PRIMARY)
		return idgen_fail(row->query->error, IDGEN_ER_REFUSED,
						  "segments are not safe on Galera or on multi-primary Group Replication;"
						  " use idgen_snowflake(), with a node id for each server");
	if (!idgen_query(row->query, "SELECT 1 FROM DUAL WHERE " IDGEN_SQL_LOSES_COMMITS))
		return false;
	if (row->query->reply.rows > 0)
		return idgen_fail(
			row->query->error, IDGEN_ER_REFUSED,
			"with innodb_flush_log_at_trx_commit = 0 a crash would repeat a tag's IDs;"
			" set it to 1");
	return idgen_query_require_writable(row->query) && idgen_query_begin(row->query);
}

static bool
store_read(void *context, IdgenStored *stored)
{
	Row *row = context;
	char database[IDGEN_HEX_SIZE];
	char table[IDGEN_HEX_SIZE];

	idgen_query_hex(row->table.database, database);
	idgen_query_hex(row->table.table, table);
	if (!select_row(row, " FOR UPDATE", stored) ||
		!idgen_query(row->query,
					 "SELECT 1 FROM information_schema.tables WHERE engine = 'InnoDB'"
					 " AND table_schema = _utf8mb4 X'%s' AND table_name = _utf8mb4 X'%s'",
					 database, table))
		return false;
	return row->query->reply.rows > 0 ||
		   idgen_fail(row->query->error, IDGEN_ER_REFUSED,
					  "%s.%s must be an InnoDB table, whose rows can be locked and survive a crash",
					  row->table.database, row->table.table);
}

static bool
store_write(void *context, IdgenStored *stored)
{
	Row *row = context;

	idgen_store(&row->tag->written, stored->limit);
	return idgen_query(row->query, "UPDATE `%s`.`%s` SET max_id = %" PRId64 WHERE_TAG,
					   row->table.database, row->table.table, stored->limit + 1, row->hex,
					   row->hex);
}

static bool
store_sync(void *context)
{
	Row *row = context;

	/* The write may have been rolled back, and then another can make the very same one. */
	if (!idgen_query_commit(row->query))
	{
		idgen_receipt_init(&row->tag->segment.receipt);
		return false;
	}
	idgen_store(&row->tag->committed, idgen_load(&row->tag->written));
	return true;
}

static void
store_unlock(void *context)
{
	idgen_query_end(((Row *) context)->query);
}

static bool
open_row(Row *row, IdgenTag *tag, IdgenQuery *query)
{
	const IdgenConfig *config = idgen_config();

	*row = (Row){tag, query, config->leaf_table,
				 .store = {row, store_lock, store_read, store_write, store_sync, store_unlock}};
	row->store.has_other_writers =
		strcmp(row->table.database, "idgen") != 0 || strcmp(row->table.table, "leaf_alloc") != 0;
	idgen_query_hex(tag->entry.name, row->hex);
	return idgen_config_require(config, &config->leaf_table_error, query->error);
}

static void
init_tag(IdgenEntry *entry)
{
	idgen_segment_init(&((IdgenTag *) entry)->segment);
}

/*
 * Gives up the batches in memory unless the row still vouches for them.  It
 * takes no lock, so a reservation may commit at any point in it.
 */
static bool
check_tag(IdgenEntry *entry, IdgenQuery *query)
{
	IdgenTag *tag = (IdgenTag *) entry;
	int64_t committed = idgen_load(&tag->committed);
	IdgenStored stored = {0};
	IdgenStored ours = {0};
	Row row;

	if (!open_row(&row, tag, query) || !idgen_query_require_writable(query) ||
		!select_row(&row, "", &stored))
	{
		if (query->error->code != IDGEN_ER_TIMEOUT)
			idgen_segment_discard(&tag->segment);
		return false;
	}

	/* Given the limit that it expects, the core compares only the rules. */
	ours.limit = idgen_load(&tag->segment.receipt.limit);
	if (stored.limit < committed ||
		(stored.limit > idgen_load(&tag->written) && !row.store.has_other_writers) ||
		(!idgen_segment_is_current(&tag->segment, &row.rules, &ours) &&
		 ours.limit == idgen_load(&tag->segment.receipt.limit)))
		idgen_segment_discard(&tag->segment);
	return true;
}

IdgenCache idgen_tags = {"tag", "read tag", sizeof(IdgenTag), init_tag, check_tag, {NULL}};

static bool
check_status(const IdgenJob *job, IdgenStatus status, IdgenError *error)
{
	if (status == IDGEN_RANGE_ENDED)
		return idgen_fail(error, IDGEN_ER_OUT_OF_RANGE,
						  "tag \"%s\" has reached the end of its range; raise its max_value",
						  job->name);
	return idgen_check_status(status, error);
}

static bool
prefetch(IdgenJob *job, IdgenQuery *query)
{
	IdgenTag *tag = job->subject;
	Row row;

	return open_row(&row, tag, query) &&
		   check_status(job,
						idgen_segment_prefetch(&tag->segment, &row.store, &row.rules, &idgen_host),
						query->error);
}

static IdgenJob
job_for(IdgenTag *tag, bool (*run)(IdgenJob *, IdgenQuery *))
{
	IdgenJob job = {IDGEN_LANE_RESERVE, run, "reserve a batch of tag", .subject = tag};

	memcpy(job.name, tag->entry.name, sizeof(job.name));
	return job;
}

static int64_t
accept_draw(IdgenTag *tag, const IdgenSegmentDraw *draw)
{
	if (draw->prefetch_due)
	{
		IdgenJob job = job_for(tag, prefetch);

		idgen_work_post(&job);
	}
	return draw->id;
}

/* Draws for a caller that found no ID in memory. */
static bool
stall(IdgenJob *job, IdgenQuery *query)
{
	IdgenTag *tag = job->subject;
	IdgenSegmentDraw draw;
	IdgenWindow unused;
	Row row;

	/* The job before this one has usually fetched a batch. */
	if (!idgen_segment_draw(&tag->segment, &unused, &draw) &&
		!(open_row(&row, tag, query) &&
		  check_status(
			  job, idgen_segment_stall(&tag->segment, &row.store, &row.rules, &idgen_host, &draw),
			  query->error)))
		return false;
	job->value = accept_draw(tag, &draw);
	return true;
}

static IdgenAtomic stalls;
static IdgenAtomic stall_us;

bool
idgen_tag_draw(IdgenTag *tag, IdgenWindow *window, int64_t *id, IdgenError *error)
{
	IdgenSegmentDraw draw;
	IdgenJob job;
	int64_t began_us;
	bool drawn;

	if (idgen_segment_draw(&tag->segment, window, &draw))
	{
		*id = accept_draw(tag, &draw);
		return true;
	}
	job = job_for(tag, stall);
	began_us = idgen_system_monotonic_us();
	idgen_add(&stalls, 1);
	drawn = idgen_work_call(&job, idgen_work_deadline(), error);
	idgen_add(&stall_us, idgen_system_monotonic_us() - began_us);
	*id = job.value;
	return drawn;
}

IdgenTagTotals
idgen_tag_totals(void)
{
	IdgenTagTotals totals = {0, idgen_load(&stalls), idgen_load(&stall_us)};

	for (int i = 0; i < IDGEN_CACHE_BUCKETS; i++)
		for (IdgenEntry *entry = idgen_tags.buckets[i]; entry != NULL; entry = entry->next)
			totals.prefetches += idgen_load(&((IdgenTag *) entry)->segment.prefetches);
	return totals;
}
