/*
 * series.c
 *		Finding a series: its settings, its tag, and the date in its time zone.
 *
 * A series' row comes, changes and goes together with its tag's.  So
 * settings that were read stay true until the table of tags is invalidated.
 */
#include "postgres/series/series.h"

#include "access/detoast.h"
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_authid.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "postgres/citus/citus.h"
#include "postgres/shmem/shmem.h"
#include "postgres/shmem/settings.h"

#define TAG_PLAIN_CHARS 76 /* leaves room for the prefix and a hash */
#define MAX_QUOTED_BYTES 80

/* The columns of idgen_private.series. */
enum
{
	COLUMN_NAME,
	COLUMN_FORMAT,
	COLUMN_TIME_ZONE,
	COLUMN_GAPLESS,
	COLUMN_START,
	COLUMN_TAG,
	COLUMN_YEAR_STARTS, /* this and the next come with ALTER EXTENSION UPDATE */
	COLUMN_CLOSED_BEFORE,
	COLUMNS
};

static HTAB *known;

/* SQL_ASCII counts each byte as a character, but its clients mostly send UTF-8. */
static int
whole_length(const char *data, int length, int cut)
{
	if (GetDatabaseEncoding() == PG_SQL_ASCII)
		for (int steps = 0; steps < 3 && cut > 0 && cut < length && (data[cut] & 0xc0) == 0x80;
			 steps++)
			cut--;
	return cut;
}

/* The beginning of a text, for a message. */
static char *
excerpt(const text *value)
{
	const char *data = VARDATA_ANY(value);
	int length = (int) VARSIZE_ANY_EXHDR(value);

	return pnstrdup(data, whole_length(data, length, pg_mbcliplen(data, length, MAX_QUOTED_BYTES)));
}

static void
check_format(const text *format, const IdgenFormatProblem *problem)
{
	if (problem != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid format \"%s\": %s", excerpt(format), problem->message),
				errhint("%s", problem->hint));
}

void
idgen_series_parse_format(const text *format, int year_starts, IdgenSeriesFormat *result)
{
	int length = (int) VARSIZE_ANY_EXHDR(format);

	if (length > IDGEN_FORMAT_MAX_BYTES ||
		pg_mbstrlen_with_len(VARDATA_ANY(format), length) > IDGEN_FORMAT_MAX_CHARS)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("format is too long"),
				errhint("Use at most %d characters.", IDGEN_FORMAT_MAX_CHARS));
	check_format(format, idgen_format_parse(VARDATA_ANY(format), length, result));
	idgen_format_set_year_starts(result, Min(Max(year_starts, 1), MONTHS_PER_YEAR));
}

void
idgen_series_parse_new_format(const text *format, IdgenSeriesFormat *result)
{
	idgen_series_parse_format(format, 1, result);
	check_format(format, idgen_format_check_typing(result));
}

static pg_tz *
find_zone(const char *name)
{
	pg_tz *zone = name[0] == '\0' ? NULL : pg_tzset(name);

	return zone != NULL && pg_tz_acceptable(zone) ? zone : NULL;
}

pg_tz *
idgen_series_parse_new_zone(const text *zone)
{
	const char *name = idgen_trimmed(excerpt(zone));
	pg_tz *result = idgen_series_is_zone_name(name) ? find_zone(name) : NULL;

	if (result == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unknown time zone \"%s\"", name),
				errhint("Give a place as pg_timezone_names spells it, such as 'Asia/Shanghai', or "
						"'UTC'. An offset is not accepted, nor is the machine's own zone."));
	return result;
}

char *
idgen_series_tag_name(const char *name)
{
	int length = (int) strlen(name);
	int plain = whole_length(name, length, pg_mbcharcliplen(name, length, TAG_PLAIN_CHARS));
	NameData hash = {""};

	if (name[plain] != '\0')
		hash = idgen_tag_sequence_name(name);
	return psprintf(IDGEN_SERIES_TAG_PREFIX "%.*s%s", plain, name, NameStr(hash));
}

static IdgenSeries *
remember(const Datum values[COLUMNS], const bool nulls[COLUMNS])
{
	IdgenSeries *series;
	bool found;

	if (known == NULL)
		known = hash_create("idgen series", 4,
							&(HASHCTL){.keysize = IDGEN_TAG_SIZE, .entrysize = sizeof(IdgenSeries)},
							HASH_ELEM | HASH_STRINGS);
	series = hash_search(known, TextDatumGetCString(values[COLUMN_NAME]), HASH_ENTER, &found);
	if (!found)
		memset((char *) series + sizeof(series->name), 0, sizeof(*series) - sizeof(series->name));
	series->objects_version = series->span = 0;

	strlcpy(series->tag, TextDatumGetCString(values[COLUMN_TAG]), sizeof(series->tag));
	series->sequence_name = idgen_tag_sequence_name(series->tag);
	idgen_series_parse_format(
		DatumGetTextPP(values[COLUMN_FORMAT]),
		nulls[COLUMN_YEAR_STARTS] ? 1 : DatumGetInt32(values[COLUMN_YEAR_STARTS]), &series->format);
	strlcpy(series->zone_name, excerpt(DatumGetTextPP(values[COLUMN_TIME_ZONE])),
			sizeof(series->zone_name));
	series->zone = find_zone(series->zone_name);
	series->start = DatumGetInt64(values[COLUMN_START]);
	series->gapless = DatumGetBool(values[COLUMN_GAPLESS]);
	series->closed_before = (IdgenDate){0};
	if (!nulls[COLUMN_CLOSED_BEFORE])
		series->closed_before =
			DATE_IS_NOEND(DatumGetDateADT(values[COLUMN_CLOSED_BEFORE]))
				? (IdgenDate){.year = JULIAN_MAXYEAR}
				: idgen_date_split(DatumGetDateADT(values[COLUMN_CLOSED_BEFORE]));
	series->second = series->stamp = -1;
	return series;
}

/* NULL where the SQL objects are those of a release without series. */
static Relation
open_table(void)
{
	Oid table = get_relname_relid("series", idgen_objects()->schema);

	return OidIsValid(table) ? table_open(table, AccessShareLock) : NULL;
}

/* Reads the row that has a value in one of the two indexed columns, whatever the snapshot. */
static IdgenSeries *
read_row(int column, const char *index, const char *value)
{
	uint64 version = idgen_objects()->version;
	Relation table = open_table();
	IdgenSeries *series = NULL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	if (table == NULL)
		return NULL;
	ScanKeyInit(&key, column + 1, BTEqualStrategyNumber, F_TEXTEQ, CStringGetTextDatum(value));
	scan = systable_beginscan(table, get_relname_relid(index, RelationGetNamespace(table)), true,
							  SnapshotSelf, 1, &key);
	row = systable_getnext(scan);
	if (row != NULL)
	{
		TupleDesc columns = RelationGetDescr(table);
		Datum values[COLUMNS] = {0};
		bool nulls[COLUMNS] = {[COLUMN_YEAR_STARTS] = true, [COLUMN_CLOSED_BEFORE] = true};

		for (int i = 0; i < Min(COLUMNS, columns->natts); i++)
			values[i] = idgen_column_value(row, i + 1, columns, &nulls[i]);
		series = remember(values, nulls);
		series->sequence =
			get_relname_relid(NameStr(series->sequence_name), RelationGetNamespace(table));
		series->objects_version = version;
	}
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	return series;
}

IdgenSeries *
idgen_series_recall(const char *name)
{
	return known ? hash_search(known, name, HASH_FIND, NULL) : NULL;
}

IdgenSeries *
idgen_series_find(const char *name)
{
	IdgenSeries *series = idgen_series_recall(name);

	if (series != NULL && series->objects_version == idgen_objects()->version)
		return series;
	return read_row(COLUMN_NAME, "series_pkey", name);
}

static IdgenSeries *
find_or_fetch(const char *name)
{
	IdgenSeries *series;

	(void) idgen_citus_renew_mirrors();
	series = idgen_series_find(name);
	for (int tries = 0; series == NULL && idgen_citus_fetch("series", name, tries); tries++)
		series = idgen_series_find(name);
	return series;
}

static IdgenSeries *
open_series(const char *name, LOCKMODE mode)
{
	IdgenSeries *series = find_or_fetch(name);
	Oid locked = InvalidOid;

	/* While we wait for the lock, the series may be dropped, or dropped and created again. */
	for (bool first = true; series != NULL; first = false)
	{
		Oid sequence = get_relname_relid(NameStr(series->sequence_name), idgen_objects()->schema);

		if (!first && sequence == locked)
			break;
		if (OidIsValid(sequence))
			idgen_sequence_lock(sequence, mode, false);
		else
			AcceptInvalidationMessages();
		locked = sequence;
		series = find_or_fetch(name);
	}
	if (series == NULL)
		idgen_series_report_missing(name);
	if (!OidIsValid(locked))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the sequence of series \"%s\" is missing", name),
				errhint("Restore it, or run idgen_import_state() with the origin's state."));
	series->sequence = locked;
	return series;
}

IdgenSeries *
idgen_series_open(const char *name)
{
	return open_series(name, RowExclusiveLock);
}

IdgenSeries *
idgen_series_open_alone(const char *name)
{
	return open_series(name, ShareRowExclusiveLock);
}

/* The database's owner could grant it to itself.  So a change of owner needs no new grants. */
static bool
may_draw(const IdgenSeries *series, Oid role)
{
	return OidIsValid(role) &&
		   (has_privs_of_role(role, ROLE_PG_DATABASE_OWNER) ||
			pg_class_aclcheck(series->sequence, role, ACL_USAGE) == ACLCHECK_OK);
}

IdgenSeries *
idgen_series_open_for_table(const char *name, Oid owner)
{
	IdgenSeries *series = idgen_series_recall(name);
	uint64 span;

	if (idgen_series_is_ready(series))
		return series;
	PreventCommandIfReadOnly("idgen_number()");
	PreventCommandIfParallelMode("idgen_number()");
	span = idgen_span();
	series = idgen_series_open(name);
	series->stamp = -1;
	if (series->gapless)
		idgen_citus_check_gapless(name);
	if (idgen_permit_check(&series->permit, series->sequence, ACL_USAGE) ||
		may_draw(series, GetUserId()))
		series->span = span;
	else if (!may_draw(series, owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for series \"%s\"", name),
				errhint("The database's owner can run SELECT idgen_grant_series(%s, %s);",
						quote_literal_cstr(name),
						quote_literal_cstr(
							GetUserNameFromId(OidIsValid(owner) ? owner : GetUserId(), false))));
	return series;
}

IdgenSeries *
idgen_series_open_for_draws(const char *name)
{
	return idgen_series_open_for_table(name, InvalidOid);
}

void
idgen_series_report_missing(const char *name)
{
	Oid table = get_relname_relid("series", idgen_objects()->schema);
	const char *lookalike = OidIsValid(table) ? idgen_find_lookalike(table, name) : NULL;

	ereport(
		ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("series \"%s\" does not exist", name),
		lookalike ? errdetail("Series \"%s\" does, but letter case and spaces count.", lookalike)
				  : 0,
		lookalike
			? errhint("Spell the name as it was created.")
			: errhint(
				  "Create it with idgen_create_series(%s, ...), and advance it past any numbers "
				  "in use. On a logical replica, import the publisher's state instead.",
				  quote_literal_cstr(name)));
}

static IdgenDate
check_year(const IdgenSeries *series, IdgenDate date)
{
	const IdgenSeriesFormat *format = &series->format;

	if (!idgen_format_shows_date(format, date))
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("series \"%s\" has numbers only for the years %d to %d", series->name,
					   format->min_year, format->max_year),
				errhint("Check the date, and the server's clock. {YY} without {YYYY} would repeat "
						"in another century."));
	return date;
}

pg_tz *
idgen_series_zone(const IdgenSeries *series)
{
	if (series->zone == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("this server does not know the time zone \"%s\" of series \"%s\"",
					   series->zone_name, series->name),
				errhint("Install or update its time zone data, and connect again."));
	return series->zone;
}

IdgenDate
idgen_series_date_at(const IdgenSeries *series, pg_time_t second)
{
	const struct pg_tm *local = pg_localtime(&second, idgen_series_zone(series));

	return (IdgenDate){local->tm_year + 1900, local->tm_mon + 1, local->tm_mday};
}

IdgenDate
idgen_series_today(IdgenSeries *series)
{
	int64 stamp = idgen_system_stamp();

	if (unlikely(stamp != series->stamp))
	{
		IdgenTime now = idgen_clock_read(&idgen_server()->snowflake.clock, &idgen_host,
										 (int64) idgen_settings()->max_clock_jump_s * 1000);
		pg_time_t second = now.ms / 1000;

		if (second != series->second)
		{
			series->today = check_year(series, idgen_series_date_at(series, second));
			series->second = second;
		}
		series->stamp = stamp;
	}
	return series->today;
}

IdgenDate
idgen_series_date(const IdgenSeries *series, DateADT date)
{
	return check_year(series, idgen_date_split(date));
}

DateADT
idgen_series_stored_period(const IdgenSeriesFormat *format, IdgenDate date)
{
	if (format->reset == IDGEN_RESET_NEVER)
		return DATEVAL_NOBEGIN;
	return idgen_date_join(idgen_series_key(format, date));
}

bool
idgen_series_shape(const char *tag_name, IdgenJumpRules *rules, IdgenSeriesShape *shape)
{
	char text[IDGEN_NUMBER_MAX_BYTES];
	IdgenSeries *series;
	IdgenNumber first;

	if (!idgen_series_is_tag(tag_name) ||
		(series = read_row(COLUMN_TAG, "series_tag_key", tag_name)) == NULL)
		return false;
	*shape = (IdgenSeriesShape){.name = series->name, .is_gapless = series->gapless};
	if (series->gapless)
		return true;
	first = (IdgenNumber){.date = idgen_series_today(series), .scope = "", .n = 1};
	idgen_series_jump_rules(&series->format, first.date, series->start, rules);
	shape->other_chars =
		pg_mbstrlen_with_len(text, (int) idgen_format_write(&series->format, &first, text)) -
		Max(series->format.width, 1);
	return true;
}
