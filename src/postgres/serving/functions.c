/*
 * functions.c
 *		The functions that replace the server's, and idgen_nextval and idgen_lastval.
 *
 * Their results, checks and errors are those of the server's own.
 */
#include "postgres/serving/serving.h"

#include "catalog/pg_type.h"
#include "commands/sequence.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "postgres/counter/jump.h"

static void __attribute__((noreturn)) report_stand_in(Oid sequence)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("sequence \"%s\" issues no values, since its column was adopted to a tag or to "
				   "snowflakes",
				   get_rel_name(sequence)),
			errhint("Leave the key to the column's default, and read it with RETURNING or "
					"currval()."));
}

/* The ways to draw, which differ in what they check. */
typedef enum Way
{
	BY_NAME,    /* idgen_nextval, which needs no adoption */
	BY_NEXTVAL, /* in the place of nextval */
	BY_IDENTITY /* in the place of an identity draw, which needs no privilege */
} Way;

static IdgenKnown *
known_at(FmgrInfo *site, Oid sequence)
{
	IdgenKnown *known = site->fn_extra;

	/* The statements of one query string or function differ only in their call sites. */
	if (known == NULL)
		idgen_span_end();
	if (known == NULL || known->sequence != sequence)
		known = site->fn_extra = idgen_known(sequence);
	return known;
}

static int64
draw_plainly(IdgenKnown *known, Way way)
{
	bool is_idgens = way == BY_NAME || known->is_served;

	if (known->is_served && !XactReadOnly)
		idgen_jump_sequence(known->sequence);
	idgen_catch_up();
	return idgen_note_plain_draw(known,
								 is_idgens
									 ? idgen_sequence_draw_plain(known->counter, way != BY_IDENTITY)
									 : nextval_internal(known->sequence, way != BY_IDENTITY),
								 is_idgens);
}

static pg_noinline int64
draw(FmgrInfo *site, Oid sequence, Way way)
{
	IdgenKnown *known = known_at(site, sequence);
	int64 value;

	idgen_known_refresh(known);
	if (known->is_stand_in)
		report_stand_in(sequence);
	if (known->counter == NULL && (way == BY_NAME || known->is_served))
		known->counter = idgen_sequence_recall(sequence);
	if ((way == BY_NAME || (known->is_served && !idgen_must_draw_plainly())) &&
		idgen_sequence_draw(known->counter, way != BY_IDENTITY,
							way == BY_NAME ? "idgen_nextval()" : "nextval()", &value))
		return idgen_note_draw(known, value);
	return draw_plainly(known, way);
}

static pg_attribute_always_inline Datum
next_value(FunctionCallInfo fcinfo, Way way)
{
	IdgenKnown *known = fcinfo->flinfo->fn_extra;
	int64 value;

	if (likely(known != NULL && known->sequence == PG_GETARG_OID(0) && known->counter != NULL &&
			   !idgen_last.needs_care &&
			   idgen_sequence_try(known->counter, way != BY_IDENTITY, &value)))
		PG_RETURN_INT64(idgen_note_draw_quickly(known, value));
	PG_RETURN_INT64(draw(fcinfo->flinfo, PG_GETARG_OID(0), way));
}

PG_FUNCTION_INFO_V1(idgen_pg_nextval);
Datum
idgen_pg_nextval(PG_FUNCTION_ARGS)
{
	return next_value(fcinfo, BY_NAME);
}

PG_FUNCTION_INFO_V1(idgen_pg_served_nextval);
Datum
idgen_pg_served_nextval(PG_FUNCTION_ARGS)
{
	return next_value(fcinfo, BY_NEXTVAL);
}

PG_FUNCTION_INFO_V1(idgen_pg_identity);
Datum
idgen_pg_identity(PG_FUNCTION_ARGS)
{
	return next_value(fcinfo, BY_IDENTITY);
}

/* The arguments are the new ID and the column's stand-in, which is 0 if it has none. */
PG_FUNCTION_INFO_V1(idgen_pg_key);
Datum
idgen_pg_key(PG_FUNCTION_ARGS)
{
	IdgenKnown *known = fcinfo->flinfo->fn_extra;

	if (likely(known != NULL && known->sequence == PG_GETARG_OID(1) && !idgen_last.needs_care))
		PG_RETURN_INT64(idgen_note_draw_quickly(known, PG_GETARG_INT64(0)));
	known = fcinfo->flinfo->fn_extra = idgen_known(PG_GETARG_OID(1));
	PG_RETURN_INT64(idgen_note_draw(known, PG_GETARG_INT64(0)));
}

/* Whoever could insert into an adopted column may read its key, with no right on the stand-in. */
static int64
read_value(const IdgenKnown *known)
{
	Assert(known->is_ours);
	if (OidIsValid(known->sequence) && !idgen_is_stand_in(known->sequence) &&
		pg_class_aclcheck(known->sequence, GetUserId(), ACL_SELECT | ACL_USAGE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_SEQUENCE, get_rel_name(known->sequence));
	return known->value;
}

static bool
is_dropped(Oid sequence)
{
	return !SearchSysCacheExists1(SEQRELID, ObjectIdGetDatum(sequence));
}

PG_FUNCTION_INFO_V1(idgen_pg_served_currval);
Datum
idgen_pg_served_currval(PG_FUNCTION_ARGS)
{
	IdgenKnown *known = idgen_known(PG_GETARG_OID(0));

	idgen_catch_up();
	if (!known->is_ours || is_dropped(known->sequence))
		return currval_oid(fcinfo);
	PG_RETURN_INT64(read_value(known));
}

PG_FUNCTION_INFO_V1(idgen_pg_served_lastval);
Datum
idgen_pg_served_lastval(PG_FUNCTION_ARGS)
{
	idgen_catch_up();
	if (idgen_last.ours == NULL)
		return lastval(fcinfo);
	if (OidIsValid(idgen_last.ours->sequence) && is_dropped(idgen_last.ours->sequence))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("lastval is not yet defined in this session"));
	PG_RETURN_INT64(read_value(idgen_last.ours));
}

/* A value that is set as not yet called must then count as called, or nextval could issue it. */
static void
raise_tag_behind(Oid stand_in, int64 value, bool is_called)
{
	if (!is_called && idgen_ordinary_is_batched(stand_in))
		idgen_page_set(stand_in, value);
	(void) idgen_execute_as_owner(
		"SELECT idgen_private.raise_behind($1, $2)", 2, (Oid[]){REGCLASSOID, INT8OID},
		(Datum[]){ObjectIdGetDatum(stand_in), Int64GetDatum(Max(value, 0) - !is_called)});
}

PG_FUNCTION_INFO_V1(idgen_pg_served_setval);
Datum
idgen_pg_served_setval(PG_FUNCTION_ARGS)
{
	IdgenKnown *known = idgen_known(PG_GETARG_OID(0));
	bool is_called = PG_NARGS() == 2 || PG_GETARG_BOOL(2);
	Datum result;

	idgen_catch_up();
	result = PG_NARGS() == 2 ? setval_oid(fcinfo) : setval3_oid(fcinfo);
	if (idgen_is_stand_in(known->sequence))
		raise_tag_behind(known->sequence, PG_GETARG_INT64(1), is_called);
	if (is_called)
	{
		known->value = known->server_value = PG_GETARG_INT64(1);
		known->server_has_value = true;
	}
	return result;
}

PG_FUNCTION_INFO_V1(idgen_pg_lastval);
Datum
idgen_pg_lastval(PG_FUNCTION_ARGS)
{
	idgen_catch_up();
	if (!idgen_last.has_idgen_value)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("this session has not drawn from a sequence through idgen yet"),
			errhint("Insert a row or call idgen_nextval() first, or use INSERT ... RETURNING."));
	PG_RETURN_INT64(idgen_last.idgen_value);
}
