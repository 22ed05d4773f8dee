/*
 * missing.c
 *		The error for a tag that lacks its row, its sequence or both.
 *
 * Such a tag may have issued IDs, so no hint may start it again under its rows.
 */
#include "postgres/counter/counter.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

/* What the caller must write before the name of one of idgen's functions. */
static const char *
schema_prefix(void)
{
	Oid schema = idgen_objects()->api_schema;

	if (list_member_oid(fetch_search_path(true), schema))
		return "";
	return psprintf("%s.", quote_identifier(get_namespace_name(schema)));
}

static bool
is_named_by_default(const char *name)
{
	return !IsInParallelMode() &&
		   idgen_execute_as_owner("SELECT FROM idgen_private.fed_columns() WHERE tag = $1", 1,
								  (Oid[]){TEXTOID}, (Datum[]){CStringGetTextDatum(name)}) > 0;
}

static const char *
hint_for(const char *name, bool has_row, bool has_sequence)
{
	const char *prefix = schema_prefix();
	const char *literal = quote_literal_cstr(name);

	if (!idgen_objects()->is_updated)
		return "Have a superuser run ALTER EXTENSION idgen UPDATE, and try again for advice.";
	if (is_named_by_default(name))
		return psprintf("A default names it. To start it above that column's rows, the database's "
						"owner can run SELECT * FROM %sidgen_resync();",
						prefix);
	if (has_row)
		return psprintf("Restore it, or import the origin's state. Failing that, run SELECT "
						"%sidgen_drop_segment(%s); and create it with a start above every ID in "
						"use.",
						prefix, literal);
	return psprintf("If it has issued no IDs, create it with SELECT %sidgen_create_segment(%s%s); "
					"otherwise add a start above them.",
					prefix, literal, has_sequence ? ", if_not_exists => true" : "");
}

void
idgen_tag_report_unrestored(const char *name)
{
	const char *hint = hint_for(name, true, false);

	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("tag \"%s\" was restored without the value of its sequence", name),
			errdetail("Without it, nothing tells which IDs have been issued."),
			errhint("%s", hint));
}

void
idgen_tag_report_missing(const char *name)
{
	bool has_row = idgen_tag_has_row(name);
	const char *hint;
	char *lookalike;
	bool has_sequence;

	AcceptInvalidationMessages();
	has_sequence = OidIsValid(idgen_tag_find_sequence(name));
	hint = hint_for(name, has_row, has_sequence);
	if (has_row && !has_sequence)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the sequence of tag \"%s\" is missing", name),
				errdetail("Without it, nothing tells which IDs have been issued."),
				errhint("%s", hint));
	if (has_sequence && !has_row)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("tag \"%s\" has a sequence but no settings", name),
				errdetail("A restore without the data of %s.tag leaves it so.", IDGEN_SCHEMA),
				errhint("%s", hint));
	lookalike = idgen_find_lookalike(idgen_objects()->tags, name);
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("tag \"%s\" does not exist", name),
			lookalike ? errdetail("Tag \"%s\" does, but letter case and spaces count.", lookalike)
					  : 0,
			errhint("%s", hint));
}
