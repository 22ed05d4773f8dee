/*
 * tagrow.c
 *		A tag's row, in a table that Leaf would recognise.
 */
#include "mysql/tagrow.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/rules.h"
#include "mysql/series.h"
#include "mysql/text.h"

/* The first test can use the key.  The second is exact, whatever the column's collation. */
#define WHERE_TAG " WHERE biz_tag = _utf8mb4 X'%s' AND HEX(CONVERT(biz_tag USING utf8mb4)) = '%s'"

/* The servers say so if the column's character set cannot hold the name, and so has no such tag. */
#define ER_CANT_AGGREGATE_2COLLATIONS 1267
#define ER_CANNOT_CONVERT_STRING 3854
#define ER_IMPOSSIBLE_STRING_CONVERSION 3988

#define SHARED_AS "CONVERT(IFNULL(shared_as, '') USING utf8mb4)"

/* The join supplies, as NULL, whichever optional columns the table lacks. */
#define SELECT_ROW                                                                                 \
	"SELECT CONCAT(max_id, ' ', step, ' ', IFNULL(`start`, 1), ' ', IFNULL(increment, 1), ' ',"    \
	" IFNULL(max_step, 0), ' ', ROUND(IFNULL(prefetch, 0.2) * 1000000), ' ',"                      \
	" IFNULL(max_value, 9223372036854775807), ' ', @@global.server_id, ' ',"                       \
	" LENGTH(" SHARED_AS "), ':', " SHARED_AS ","                                                  \
	" CONVERT(IFNULL(last_reservation, '') USING utf8mb4))"                                        \
	" FROM `%s`.`%s` NATURAL LEFT JOIN (SELECT NULL AS `start`, NULL AS increment,"                \
	" NULL AS max_step, NULL AS prefetch, NULL AS max_value, NULL AS shared_as,"                   \
	" NULL AS last_reservation) AS optional" WHERE_TAG

#define OF_TABLE " table_schema = _utf8mb4 X'%s' AND table_name = _utf8mb4 X'%s'"

/* The numbers at the start of that result. */
enum
{
	FIELD_MAX_ID,
	FIELD_STEP,
	FIELD_START,
	FIELD_INCREMENT,
	FIELD_MAX_STEP,
	FIELD_PREFETCH,
	FIELD_MAX_VALUE,
	FIELD_SERVER_ID,
	FIELD_SHARED_AS_LENGTH,
	FIELDS
};

bool
idgen_tagrow_is_foreign(const IdgenTableName *table)
{
	return strcmp(table->database, "idgen") != 0 || strcmp(table->table, "leaf_alloc") != 0;
}

bool
idgen_tagrow_open(IdgenTagRow *row, const char *name, IdgenQuery *query)
{
	const IdgenConfig *config = idgen_config();

	*row = (IdgenTagRow){name, query, config->leaf_table,
						 .is_foreign = idgen_tagrow_is_foreign(&config->leaf_table)};
	if (idgen_series_is_tag(name))
	{
		*row = (IdgenTagRow){name, query, {"idgen", "leaf_alloc"}, .is_foreign = false};
		return idgen_config_require(config, NULL, query->error);
	}
	return idgen_config_require(config, &config->leaf_table_error, query->error);
}

/* Changes with the table and with shared_as, so that the core gives up its batches in memory. */
static uint64_t
source_of(const IdgenTagRow *row)
{
	uint64_t hash = idgen_text_hash(0, row->table.database);

	return idgen_text_hash(idgen_text_hash(hash, row->table.table), row->counter.name);
}

static int32_t
clamp(int64_t value)
{
	return (int32_t) idgen_max(idgen_min(value, INT32_MAX), -1);
}

static bool
read_rules(IdgenTagRow *row, const int64_t fields[FIELDS])
{
	IdgenTagRules *rules = &row->rules;
	const IdgenRulesProblem *problem;

	*rules = (IdgenTagRules){.start = fields[FIELD_START],
							 .max_value = fields[FIELD_MAX_VALUE],
							 .increment = clamp(fields[FIELD_INCREMENT]),
							 .step = clamp(fields[FIELD_STEP]),
							 .max_step = clamp(fields[FIELD_MAX_STEP]),
							 .prefetch = (float) fields[FIELD_PREFETCH] / 1000000,
							 .counter = source_of(row)};
	if (rules->max_step == 0)
		rules->max_step = idgen_rules_default_max_step(rules->step);
	problem = idgen_rules_check(rules);
	if (problem != NULL)
		return idgen_fail(row->query->error, IDGEN_ER_FAILED, "tag \"%.150s\": %s. %s", row->name,
						  problem->message, problem->hint);
	if (fields[FIELD_INCREMENT] > INT32_MAX)
		return idgen_fail(row->query->error, IDGEN_ER_FAILED,
						  "tag \"%.150s\": increment must fit an INT", row->name);

	row->counter.start = rules->start;
	row->counter.increment = rules->increment;
	row->counter.max_value = rules->max_value;
	row->counter.max_step = row->last.counter.max_step = rules->max_step;

	/* max_id must hold the ID after the last.  0 is never issued: the servers read it as "none". */
	rules->max_value = idgen_min(rules->max_value, INT64_MAX - 1);
	row->limit = idgen_max(fields[FIELD_MAX_ID], 1) - 1;
	return true;
}

static bool
select_row(IdgenTagRow *row, const char *locking)
{
	IdgenQuery *query = row->query;
	char hex[IDGEN_HEX_SIZE];
	int64_t fields[FIELDS];
	const char *texts;
	size_t length;

	idgen_query_hex(row->name, hex);
	if (!idgen_query(query, SELECT_ROW "%s", row->table.database, row->table.table, hex, hex,
					 locking) &&
		query->reply.code != ER_CANT_AGGREGATE_2COLLATIONS &&
		query->reply.code != ER_CANNOT_CONVERT_STRING &&
		query->reply.code != ER_IMPOSSIBLE_STRING_CONVERSION)
		return false;
	query->reply.code = 0;
	if (query->reply.rows == 0)
		return idgen_fail(
			query->error, IDGEN_ER_NOT_FOUND,
			"tag \"%.150s\" does not exist; create it above any IDs in use, and commit, with INSERT INTO"
			" %s.%s (biz_tag, max_id, step) VALUES ('%.150s', 1, 1000)",
			row->name, row->table.database, row->table.table, row->name);
	if (query->reply.rows > 1)
		return idgen_fail(query->error, IDGEN_ER_FAILED, "tag \"%.150s\" has more than one row",
						  row->name);
	if (!idgen_query_integers(query, FIELDS, fields))
		return false;

	texts = strchr(query->reply.value, ':') + 1;
	length = (size_t) fields[FIELD_SHARED_AS_LENGTH];
	if (length >= sizeof(row->counter.name) || length > strlen(texts))
		return idgen_fail(query->error, IDGEN_ER_FAILED,
						  "tag \"%.150s\": shared_as has at most %d characters, none of them NUL",
						  row->name, IDGEN_NAME_CHARACTERS);
	snprintf(row->counter.name, sizeof(row->counter.name), "%.*s", (int) length, texts);
	idgen_reservation_parse(texts + length, &row->last);
	row->server_id = fields[FIELD_SERVER_ID];
	if (!read_rules(row, fields))
		return false;
	row->jump = idgen_jump_rules(&row->rules, IDGEN_MARGIN_UNSET);
	return !idgen_series_is_tag(row->name) ||
		   idgen_series_read_jump_rules(row->name, query, &row->jump);
}

bool
idgen_tagrow_read(IdgenTagRow *row)
{
	return select_row(row, "");
}

/* Looks for the row's table in a table of information_schema, under a further condition. */
static bool
look_up_table(const IdgenTagRow *row, const char *catalog, const char *condition, bool *is_found)
{
	char database[IDGEN_HEX_SIZE];
	char table[IDGEN_HEX_SIZE];

	idgen_query_hex(row->table.database, database);
	idgen_query_hex(row->table.table, table);
	if (!idgen_query(row->query, "SELECT 1 FROM information_schema.%s WHERE %s AND" OF_TABLE,
					 catalog, condition, database, table))
		return false;
	*is_found = row->query->reply.rows > 0;
	return true;
}

bool
idgen_tagrow_examine(IdgenTagRow *row)
{
	/* A value shows that the column is there. */
	row->keeps_reservations = row->last.server_id != IDGEN_NONE;
	return row->keeps_reservations ||
		   look_up_table(row, "columns", "column_name = 'last_reservation'",
						 &row->keeps_reservations);
}

bool
idgen_tagrow_lock(IdgenTagRow *row)
{
	bool is_innodb;

	if (!select_row(row, " FOR UPDATE") ||
		!look_up_table(row, "tables", "engine = 'InnoDB'", &is_innodb))
		return false;
	if (!is_innodb)
		return idgen_fail(
			row->query->error, IDGEN_ER_REFUSED,
			"%s.%s must be an InnoDB table, whose rows can be locked and survive a crash",
			row->table.database, row->table.table);
	return idgen_tagrow_examine(row);
}

bool
idgen_tagrow_write(IdgenTagRow *row, const IdgenReservation *reservation)
{
	char text[IDGEN_RESERVATION_SIZE];
	char text_hex[2 * IDGEN_RESERVATION_SIZE];
	char assignment[sizeof(text_hex) + 64] = "";
	char hex[IDGEN_HEX_SIZE];

	if (row->keeps_reservations)
	{
		idgen_reservation_format(reservation, text);
		idgen_query_hex(text, text_hex);
		snprintf(assignment, sizeof(assignment), ", last_reservation = _utf8mb4 X'%s'", text_hex);
	}
	idgen_query_hex(row->name, hex);
	return idgen_query(row->query, "UPDATE `%s`.`%s` SET max_id = %" PRId64 "%s" WHERE_TAG,
					   row->table.database, row->table.table, reservation->limit + 1, assignment,
					   hex, hex);
}
