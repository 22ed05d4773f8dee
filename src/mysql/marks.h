/*
 * marks.h
 *		Where the snowflake mark is kept: a file, and a row that replicas and dumps carry.
 */
#ifndef IDGEN_MYSQL_MARKS_H
#define IDGEN_MYSQL_MARKS_H

#include "core/mark.h"
#include "mysql/query.h"

/* The reply has a row, with its server_id, if another server last wrote the node id's mark. */
extern bool idgen_marks_find_other_server(int32_t node, IdgenQuery *query);

/* Extends the mark.  Only one thread at a time may. */
extern bool idgen_marks_extend(IdgenMark *mark, IdgenSnowflake *snowflake,
							   const IdgenSnowflakeRules *rules, bool leased, IdgenQuery *query);

#endif
