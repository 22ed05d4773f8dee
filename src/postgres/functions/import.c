/*
 * import.c
 *		The entry point of idgen_import_state.
 *
 * The import runs with the extension owner's rights, and must still know who
 * asked, which a SECURITY DEFINER function cannot.
 */
#include "postgres/compat.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"

#include "postgres/session/objects.h"

PG_FUNCTION_INFO_V1(idgen_pg_import_state);

Datum
idgen_pg_import_state(PG_FUNCTION_ARGS)
{
	Oid types[] = {JSONBOID, OIDOID};
	Datum values[] = {PG_GETARG_DATUM(0), ObjectIdGetDatum(GetUserId())};

	if (PG_ARGISNULL(0))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the state must not be null"),
				errhint("Pass what idgen_export_state() returned."));
	idgen_execute_as_owner("SELECT idgen_private.import_state($1, $2)", lengthof(values), types,
						   values);
	PG_RETURN_VOID();
}
