/*
 * nextval.c
 *		The SQL functions that draw from an ordinary sequence.
 */
#include "postgres/base/compat.h"

#include "postgres/counter/counter.h"

static int64 last_value;
static uint64 last_discards; /* as idgen_discards was at the last draw */

static pg_noinline int64
draw(FmgrInfo *site, Oid sequence)
{
	IdgenCounter *counter = idgen_sequence_recall(sequence);
	int64 value;

	/* The statements of one query string or function differ only in their call sites. */
	if (site->fn_extra == NULL)
		idgen_span_end();
	site->fn_extra = counter;
	if (!idgen_sequence_draw(counter, true, "idgen_nextval()", &value))
		value = idgen_sequence_draw_plain(counter, true);
	last_discards = idgen_discards;
	return value;
}

PG_FUNCTION_INFO_V1(idgen_pg_nextval);
Datum
idgen_pg_nextval(PG_FUNCTION_ARGS)
{
	IdgenCounter *counter = fcinfo->flinfo->fn_extra;

	if (unlikely(counter == NULL || counter->sequence != PG_GETARG_OID(0) ||
				 !idgen_sequence_try(counter, true, &last_value)))
		last_value = draw(fcinfo->flinfo, PG_GETARG_OID(0));
	PG_RETURN_INT64(last_value);
}

PG_FUNCTION_INFO_V1(idgen_pg_lastval);
Datum
idgen_pg_lastval(PG_FUNCTION_ARGS)
{
	if (last_discards != idgen_discards)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this session has not drawn from a sequence with idgen_nextval() yet"),
				errhint("Call idgen_nextval() first, or use INSERT ... RETURNING."));
	PG_RETURN_INT64(last_value);
}
