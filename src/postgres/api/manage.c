/*
 * manage.c
 *		The SQL functions that create, alter, drop and grant tags.
 *
 * EXECUTE is the right to use them.  They change the private schema as the
 * extension's owner, and know their caller, which SECURITY DEFINER would hide.
 */
#include "postgres/base/compat.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "core/rules.h"
#include "postgres/citus/citus.h"
#include "postgres/counter/jump.h"
#include "postgres/fleet/fleet.h"

/* The arguments that create, alter and restore have in common. */
enum
{
	ARG_TAG,
	ARG_START,
	ARG_INCREMENT,
	ARG_STEP,
	ARG_MAX_STEP,
	ARG_PREFETCH,
	ARG_MAX_VALUE,
	ARG_SHARED_AS,
	ARG_IF_NOT_EXISTS
};

typedef struct Definition
{
	const char *name;
	IdgenTagRules rules;
	const char *shared_as;
} Definition;

/* Overwrites the settings that the call gives, and checks the result. */
static void
read_settings(FunctionCallInfo fcinfo, Definition *tag)
{
	IdgenTagRules *rules = &tag->rules;
	const IdgenRulesProblem *problem;

	if (!PG_ARGISNULL(ARG_START))
		rules->start = PG_GETARG_INT64(ARG_START);
	if (!PG_ARGISNULL(ARG_INCREMENT))
		rules->increment = PG_GETARG_INT32(ARG_INCREMENT);
	if (!PG_ARGISNULL(ARG_STEP))
		rules->step = PG_GETARG_INT32(ARG_STEP);
	if (!PG_ARGISNULL(ARG_MAX_STEP))
		rules->max_step = PG_GETARG_INT32(ARG_MAX_STEP);
	if (!PG_ARGISNULL(ARG_PREFETCH))
		rules->prefetch = PG_GETARG_FLOAT4(ARG_PREFETCH);
	if (!PG_ARGISNULL(ARG_MAX_VALUE))
		rules->max_value = PG_GETARG_INT64(ARG_MAX_VALUE);
	if (!PG_ARGISNULL(ARG_SHARED_AS))
		tag->shared_as = idgen_name_argument(fcinfo, ARG_SHARED_AS, "shared_as");
	rules->counter = idgen_tag_counter_key(tag->shared_as);

	problem = idgen_rules_check(rules);
	if (problem != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s", problem->message),
				errhint("%s", problem->hint));
}

static Definition
read_new_tag(FunctionCallInfo fcinfo)
{
	static const char *const required[] = {[ARG_START] = "start",
										   [ARG_INCREMENT] = "increment",
										   [ARG_STEP] = "step",
										   [ARG_PREFETCH] = "prefetch",
										   [ARG_MAX_VALUE] = "max_value"};
	Definition tag = {.name = idgen_name_argument(fcinfo, ARG_TAG, "tag")};

	for (size_t i = 0; i < lengthof(required); i++)
		if (required[i] != NULL && PG_ARGISNULL(i))
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("%s must not be null", required[i]),
					errhint("Leave the argument out to get its default."));
	tag.rules.max_step = idgen_rules_default_max_step(PG_GETARG_INT32(ARG_STEP));
	read_settings(fcinfo, &tag);
	return tag;
}

/* The statement's parameters are the columns of idgen_private.tag. */
static bool
write_row(const char *sql, const Definition *tag)
{
	const IdgenTagRules *rules = &tag->rules;
	Oid types[] = {TEXTOID, INT8OID, INT4OID, INT4OID, INT4OID, FLOAT4OID, INT8OID, TEXTOID};
	Datum values[] = {
		CStringGetTextDatum(tag->name),  Int64GetDatum(rules->start),
		Int32GetDatum(rules->increment), Int32GetDatum(rules->step),
		Int32GetDatum(rules->max_step),  Float4GetDatum(rules->prefetch),
		Int64GetDatum(rules->max_value), tag->shared_as ? CStringGetTextDatum(tag->shared_as) : 0};

	return idgen_execute_as_owner(sql, lengthof(types), types, values) == 1;
}

/* Waits for a transaction that is creating the same tag. */
static bool
insert_row(const Definition *tag)
{
	return write_row("INSERT INTO idgen_private.tag VALUES ($1, $2, $3, $4, $5, $6, $7, $8) "
					 "ON CONFLICT DO NOTHING",
					 tag);
}

static void
create_sequence(const char *name)
{
	idgen_execute_as_owner("SELECT idgen_private.create_sequence($1, $2)", 2,
						   (Oid[]){TEXTOID, REGROLEOID},
						   (Datum[]){CStringGetTextDatum(name), ObjectIdGetDatum(GetUserId())});
}

static void
report_unseen_row(const char *name)
{
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("tag \"%s\" was created after this transaction's snapshot", name),
			errhint("Run the transaction again."));
}

/* A tag whose sequence a restore brought without its row goes on above that and its columns. */
static void
resume(const Definition *tag)
{
	const IdgenCounter *opened = idgen_tag_open(tag->name, RowExclusiveLock);

	if (tag->shared_as != NULL)
		idgen_fleet_join(tag->shared_as, &tag->rules, idgen_sequence_read(opened->sequence).limit);
	idgen_execute_as_owner(
		"SELECT idgen_private.resume_tag($1, $2)", 2, (Oid[]){TEXTOID, REGROLEOID},
		(Datum[]){CStringGetTextDatum(tag->name), ObjectIdGetDatum(GetUserId())});
}

PG_FUNCTION_INFO_V1(idgen_pg_create_segment);
Datum
idgen_pg_create_segment(PG_FUNCTION_ARGS)
{
	Definition tag = read_new_tag(fcinfo);
	bool if_not_exists = !PG_ARGISNULL(ARG_IF_NOT_EXISTS) && PG_GETARG_BOOL(ARG_IF_NOT_EXISTS);
	bool has_only_sequence;

	/* The row is looked for twice, since another session's creation may commit in between. */
	PreventCommandIfReadOnly("idgen_create_segment()");
	idgen_require_update();

	/* A jump that is due comes first, or the new tag would make it too. */
	idgen_jump_all();
	has_only_sequence = !idgen_tag_has_row(tag.name) &&
						OidIsValid(idgen_tag_find_sequence(tag.name)) &&
						!idgen_tag_has_row(tag.name);
	if (has_only_sequence && !if_not_exists)
		idgen_tag_report_missing(tag.name);
	if (insert_row(&tag))
	{
		if (has_only_sequence)
			resume(&tag);
		else
		{
			create_sequence(tag.name);
			if (tag.shared_as != NULL)
				idgen_fleet_join(tag.shared_as, &tag.rules, IDGEN_NONE);
		}
	}
	else if (if_not_exists)
		ereport(NOTICE, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("tag \"%s\" already exists, skipping", tag.name));
	else
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("tag \"%s\" already exists", tag.name),
				errhint("Change it with idgen_alter_segment(), or pass if_not_exists => true."));
	PG_RETURN_VOID();
}

/* For an import or a resync, which advances the tag afterwards. */
PG_FUNCTION_INFO_V1(idgen_pg_restore_segment);
Datum
idgen_pg_restore_segment(PG_FUNCTION_ARGS)
{
	Definition tag = read_new_tag(fcinfo);

	insert_row(&tag);
	if (!OidIsValid(idgen_tag_find_sequence(tag.name)))
		create_sequence(tag.name);
	PG_RETURN_VOID();
}

static void
check_change(FunctionCallInfo fcinfo, const IdgenTagRules *old, const Definition *tag,
			 int64 reserved)
{
	const IdgenTagRules *rules = &tag->rules;

	if (!PG_ARGISNULL(ARG_START) && rules->start <= reserved)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("start %lld is not above the IDs that tag \"%s\" has reserved",
					   (long long) rules->start, tag->name),
				errhint("Choose a start above %lld.", (long long) reserved));
	if (rules->max_value < old->max_value && rules->max_value < reserved)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("max_value %lld is below the IDs that tag \"%s\" has reserved",
					   (long long) rules->max_value, tag->name),
				errhint("Choose a max_value of at least %lld.", (long long) reserved));

	/* Counting from the old start in other strides would run into the other servers' IDs. */
	if (PG_ARGISNULL(ARG_START) && rules->increment != old->increment && old->increment > 1 &&
		reserved >= 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a new increment of interleaved tag \"%s\" needs a new start", tag->name),
				errhint("Give each server a start above the IDs that any of them has reserved, or "
						"will reserve before it is altered. This one has reserved up to %lld.",
						(long long) reserved));
}

PG_FUNCTION_INFO_V1(idgen_pg_alter_segment);
Datum
idgen_pg_alter_segment(PG_FUNCTION_ARGS)
{
	Definition tag = {.name = idgen_name_argument(fcinfo, ARG_TAG, "tag")};
	IdgenCounter *current;
	const char *old_counter;
	IdgenTagRules old;
	int64 reserved;

	PreventCommandIfReadOnly("idgen_alter_segment()");
	current = idgen_tag_open(tag.name, ShareRowExclusiveLock);
	idgen_jump_after_write(idgen_jump_before_write(current));
	tag.rules = old = current->rules;
	tag.shared_as = old_counter = current->shared_as ? pstrdup(current->shared_as) : NULL;
	reserved = idgen_sequence_read(current->sequence).limit;
	read_settings(fcinfo, &tag);
	check_change(fcinfo, &old, &tag, reserved);

	if (!write_row("UPDATE idgen_private.tag SET (start, increment, step, max_step, prefetch, "
				   "max_value, shared_as) = ($2, $3, $4, $5, $6, $7, $8) WHERE tag = $1",
				   &tag))
		report_unseen_row(tag.name);

	if (tag.rules.counter != old.counter)
		idgen_watch_new_counter(idgen_tag_open(tag.name, ShareRowExclusiveLock));
	else if (tag.rules.start != old.start || tag.rules.increment != old.increment ||
			 tag.rules.max_value != old.max_value)
		idgen_watch_new_rules(idgen_tag_open(tag.name, ShareRowExclusiveLock));

	/* Other servers may have had higher IDs from the old counter than this one. */
	if (old_counter != NULL && tag.rules.counter != old.counter)
		reserved = idgen_fleet_last(old_counter, &old, reserved);
	if (tag.shared_as != NULL &&
		(tag.rules.counter != old.counter || tag.rules.start != old.start ||
		 tag.rules.increment != old.increment || tag.rules.max_value != old.max_value))
		idgen_fleet_join(tag.shared_as, &tag.rules, reserved);
	PG_RETURN_VOID();
}

/* For idgen_unshare_segment.  Keeps out draws as an alter does, and returns the counter's name. */
PG_FUNCTION_INFO_V1(idgen_pg_lock_segment);
Datum
idgen_pg_lock_segment(PG_FUNCTION_ARGS)
{
	const char *name = idgen_name_argument(fcinfo, ARG_TAG, "tag");
	const IdgenCounter *tag;

	PreventCommandIfReadOnly("idgen_unshare_segment()");
	tag = idgen_tag_open(name, ShareRowExclusiveLock);
	if (tag->shared_as == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(tag->shared_as));
}

PG_FUNCTION_INFO_V1(idgen_pg_watch_unshared);
Datum
idgen_pg_watch_unshared(PG_FUNCTION_ARGS)
{
	const char *name = idgen_name_argument(fcinfo, ARG_TAG, "tag");

	PreventCommandIfReadOnly("idgen_unshare_segment()");
	idgen_watch_new_counter(idgen_tag_open(name, ShareRowExclusiveLock));
	PG_RETURN_VOID();
}

/* The last ID that a tag's counter has given to any server. */
PG_FUNCTION_INFO_V1(idgen_pg_counter_last);
Datum
idgen_pg_counter_last(PG_FUNCTION_ARGS)
{
	const IdgenCounter *tag =
		idgen_tag_open(idgen_name_argument(fcinfo, ARG_TAG, "tag"), RowExclusiveLock);
	IdgenTagRules rules = tag->rules;
	int64 reserved = idgen_sequence_read(tag->sequence).limit;

	if (tag->shared_as == NULL)
		PG_RETURN_INT64(reserved);
	PG_RETURN_INT64(idgen_fleet_last(pstrdup(tag->shared_as), &rules, reserved));
}

/* Also clears away a tag that has lost its row or its sequence. */
PG_FUNCTION_INFO_V1(idgen_pg_drop_segment);
Datum
idgen_pg_drop_segment(PG_FUNCTION_ARGS)
{
	const char *name = idgen_name_argument(fcinfo, ARG_TAG, "tag");
	Oid sequence;
	bool has_row;

	PreventCommandIfReadOnly("idgen_drop_segment()");

	/* The table first: a backup that has locked it must still be able to read the sequence. */
	LockRelationOid(idgen_objects()->tags, RowExclusiveLock);
	sequence = idgen_tag_lock_sequence(name, AccessExclusiveLock);
	has_row = idgen_tag_has_row(name);

	/* Found again, in case its creation was committed between the two looks above. */
	if (has_row && !OidIsValid(sequence))
		sequence = idgen_tag_lock_sequence(name, AccessExclusiveLock);

	/* The sequence goes first, since a trigger keeps the row of a tag that has one. */
	if (OidIsValid(sequence))
		idgen_execute_as_owner(
			psprintf("DROP SEQUENCE %s.%s", IDGEN_SCHEMA, get_rel_name(sequence)), 0, NULL, NULL);
	if (has_row &&
		idgen_execute_as_owner("DELETE FROM idgen_private.tag WHERE tag = $1", 1, (Oid[]){TEXTOID},
							   (Datum[]){CStringGetTextDatum(name)}) == 0)
		report_unseen_row(name);

	/* If the drop is rolled back, the tag goes on above the batches that are lost here. */
	if (OidIsValid(sequence))
		idgen_entry_free(sequence);
	else if (!has_row && (PG_ARGISNULL(1) || !PG_GETARG_BOOL(1)))
		idgen_tag_report_missing(name);
	else if (!has_row)
		ereport(NOTICE, errmsg("tag \"%s\" does not exist, skipping", name));
	PG_RETURN_VOID();
}

static const char *
quoted_grantee(FunctionCallInfo fcinfo)
{
	const char *role;

	if (PG_ARGISNULL(1))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("grantee must not be null"),
				errhint("Give a role's name, or 'public' for everyone."));
	role = NameStr(*PG_GETARG_NAME(1));
	if (OidIsValid(get_role_oid(role, true)))
		return quote_identifier(role);
	if (pg_strcasecmp(role, "public") != 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("role \"%s\" does not exist", role),
				errhint("Give the name as pg_roles shows it, where letter case and spaces count, "
						"or 'public' for everyone."));
	return "PUBLIC";
}

static void
change_grant(FunctionCallInfo fcinfo, const char *verb, const char *preposition)
{
	const char *name = idgen_name_argument(fcinfo, ARG_TAG, "tag");
	const char *grantee = quoted_grantee(fcinfo);
	const IdgenCounter *tag;

	/* Keeps out other grants, which would fail on the catalog row, but not draws. */
	PreventCommandIfReadOnly(verb);
	tag = idgen_tag_open(name, ShareUpdateExclusiveLock);
	idgen_citus_check_own(name, tag->shared_as);
	idgen_citus_tag_changed(name);
	idgen_execute_as_owner(psprintf("%s USAGE ON SEQUENCE %s.%s %s %s", verb, IDGEN_SCHEMA,
									tag->sequence_name.data, preposition, grantee),
						   0, NULL, NULL);
}

PG_FUNCTION_INFO_V1(idgen_pg_grant_segment);
Datum
idgen_pg_grant_segment(PG_FUNCTION_ARGS)
{
	change_grant(fcinfo, "GRANT", "TO");
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(idgen_pg_revoke_segment);
Datum
idgen_pg_revoke_segment(PG_FUNCTION_ARGS)
{
	change_grant(fcinfo, "REVOKE", "FROM");
	PG_RETURN_VOID();
}
