/*
 * releases.c
 *		The library's own release, and the entry points that only earlier releases' SQL names.
 */
#include "postgres/compat.h"

#include "utils/builtins.h"

#include "postgres/shared/settings.h"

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

/* The planner support function of 0.1.0's generators.  It declines every request. */
PG_FUNCTION_INFO_V1(idgen_pg_copy_support);
Datum
idgen_pg_copy_support(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(NULL);
}
