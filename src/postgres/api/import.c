/*
 * import.c
 *		The entry point of idgen_import_state.
 *
 * The import runs with the extension owner's rights, and must still know who
 * asked, which a SECURITY DEFINER function cannot.
 */
#include "postgres/base/compat.h"

#include "access/detoast.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"

#include "postgres/base/base.h"

/* Over 100,000 tags. */
#define MAX_STATE_MB 48

PG_FUNCTION_INFO_V1(idgen_pg_import_state);

Datum
idgen_pg_import_state(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the state must not be null"),
				errhint("Pass what idgen_export_state() returned."));
	if (toast_raw_datum_size(PG_GETARG_DATUM(0)) > (Size) MAX_STATE_MB * 1024 * 1024)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the state is larger than %d MB", MAX_STATE_MB),
				errhint("Pass what idgen_export_state() returned. If that is so large, import its "
						"list of tags in parts."));
	idgen_execute_as_owner("SELECT idgen_private.import_state($1, $2)", 2,
						   (Oid[]){JSONBOID, OIDOID},
						   (Datum[]){PG_GETARG_DATUM(0), ObjectIdGetDatum(GetUserId())});
	PG_RETURN_VOID();
}
