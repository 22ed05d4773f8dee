/*
 * releases.c
 *		The library's own release, and the entry points that only earlier releases' SQL names.
 */
#include "postgres/base/compat.h"

#include "utils/builtins.h"

#include "postgres/shmem/settings.h"

PG_FUNCTION_INFO_V1(idgen_pg_library_version);
Datum
idgen_pg_library_version(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(IDGEN_VERSION));
}

/* For the update script, which must not run while another release draws in this server. */
PG_FUNCTION_INFO_V1(idgen_pg_attach);
Datum
idgen_pg_attach(PG_FUNCTION_ARGS)
{
	(void) idgen_settings();
	PG_RETURN_VOID();
}

/* 0.2.0's dumps ask this for a row.  They need none: any restore makes the jump due. */
PG_FUNCTION_INFO_V1(idgen_pg_skip_due);
Datum
idgen_pg_skip_due(PG_FUNCTION_ARGS)
{
	IdgenRow row = {0};

	idgen_row_put(&row, true, Int32GetDatum(0));
	idgen_row_put(&row, true, Int32GetDatum(0));
	return idgen_row_finish(fcinfo, &row);
}

/* 0.2.0's adoption calls this, so pg_upgrade and the update to 0.2.0 need the symbol. */
PG_FUNCTION_INFO_V1(idgen_pg_release_identity);
Datum
idgen_pg_release_identity(PG_FUNCTION_ARGS)
{
	idgen_require_update();
	PG_RETURN_VOID();
}

/* The planner support function of 0.1.0's generators.  It declines every request. */
PG_FUNCTION_INFO_V1(idgen_pg_copy_support);
Datum
idgen_pg_copy_support(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(NULL);
}
