/*
 * shards.c
 *		Tables whose rows are in shards.
 */
#include "postgres/citus/citus.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/builtins.h"

#define ROWS_AT_ONCE 10000
#define COORDINATOR_RANGE_END (INT64CONST(1) << 48)

int64
idgen_citus_range_end(int64 position)
{
	return position < COORDINATOR_RANGE_END && idgen_citus_group() != IDGEN_NO_GROUP
			   ? COORDINATOR_RANGE_END
			   : PG_INT64_MAX;
}

bool
idgen_citus_moves_shard(const Node *statement)
{
	const char *name = ((const CreateSubscriptionStmt *) statement)->subname;

	return idgen_citus_group() != IDGEN_NO_GROUP && strstr(name, "citus_shard_") == name;
}

/*
 * With the extension owner's rights, which the check has, no query may be planned on a
 * user's table.  Any other caller queries it, and so sees its own transaction's rows.
 */
static Portal
open_values(Oid table, const char *column, const IdgenShardSearch *search)
{
	int64 high = Min(search->high, idgen_citus_range_end(search->low));
	Oid types[] = {REGCLASSOID, TEXTOID, INT8OID, INT8OID, INT8OID, INT8OID, BOOLOID, BOOLOID};
	Datum values[] = {ObjectIdGetDatum(table),         CStringGetTextDatum(column),
					  Int64GetDatum(search->low),      Int64GetDatum(high),
					  Int64GetDatum(search->start),    Int64GetDatum(search->increment),
					  BoolGetDatum(search->wants_all), BoolGetDatum(search->full_scan)};
	const char *query =
		InLocalUserIdChange() && superuser()
			? "SELECT * FROM idgen_private.search_nodes($1, $2, $3, $4, $5, $6, $7, $8)"
			: "SELECT * FROM idgen_private.query_shards($1, $2, $3, $4, $5, $6, $7)";

	return SPI_cursor_open_with_args(NULL, query, lengthof(types), types, values, NULL, true, 0);
}

bool
idgen_citus_search(Oid table, const char *column, const IdgenShardSearch *search)
{
	bool complete = true;
	Portal cursor;

	SPI_connect();
	cursor = open_values(table, column, search);
	for (bool has_more = true; has_more; SPI_freetuptable(SPI_tuptable))
	{
		SPI_cursor_fetch(cursor, true, ROWS_AT_ONCE);
		has_more = SPI_processed == ROWS_AT_ONCE;
		for (uint64 i = 0; i < SPI_processed; i++)
		{
			bool null;
			Datum value = SPI_getbinval(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, 1, &null);

			if (null)
				complete = false;
			else
				search->visit(DatumGetInt64(value), search->argument);
		}
	}
	SPI_cursor_close(cursor);
	SPI_finish();
	return complete;
}
