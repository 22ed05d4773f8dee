/*
 * series.c
 *		Finding a series: its settings, its tag, and the date in its time zone.
 *
 * A series' row never changes, and comes and goes together with its tag's.  So
 * settings that were read stay true until the table of tags is invalidated.
 */
#include "postgres/series/series.h"

#include "access/detoast.h"
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "parser/scansup.h"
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

#include "postgres/shmem/shmem.h"
#include "postgres/shmem/settings.h"

#define TAG_PREFIX "idgen_series:"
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
	COLUMNS
};

static HTAB *known;

/* The beginning of a text, for a message. */
static char *
excerpt(const text *value)
{
	const char *data = VARDATA_ANY(value);

	return pnstrdup(data, pg_mbcliplen(data, (int) VARSIZE_ANY_EXHDR(value), MAX_QUOTED_BYTES));
}

static char *
trimmed(const char *name)
{
	size_t length;

	while (scanner_isspace(*name))
		name++;
	for (length = strlen(name); length > 0 && scanner_isspace(name[length - 1]);)
		length--;
	return pnstrdup(name, length);
}

void
idgen_series_parse_format(const text *format, IdgenSeriesFormat *result)
{
	int length = (int) VARSIZE_ANY_EXHDR(format);
	const IdgenFormatProblem *problem;

	if (length > IDGEN_FORMAT_MAX_BYTES ||
		pg_mbstrlen_with_len(VARDATA_ANY(format), length) > IDGEN_FORMAT_MAX_CHARS)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("format is too long"),
				errhint("Use at most %d characters.", IDGEN_FORMAT_MAX_CHARS));
	problem = idgen_format_parse(VARDATA_ANY(format), length, result);
	if (problem != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid format \"%s\": %s", excerpt(format), problem->message),
				errhint("%s", problem->hint));
}

pg_tz *
idgen_series_parse_zone(const text *zone)
{
	const char *name = trimmed(excerpt(zone));
	pg_tz *result = name[0] == '\0' ? NULL : pg_tzset(name);

	/* PostgreSQL would read "UTC+8" or "+08:00" by POSIX's rules, as eight hours west. */
	if (result == NULL || !pg_tz_acceptable(result) ||
		(strpbrk(name, "0123456789") != NULL && pg_strncasecmp(name, "Etc/GMT", 7) != 0))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unknown time zone \"%s\"", name),
				errhint("Give a place as pg_timezone_names spells it, such as 'Asia/Shanghai', or "
						"'UTC'. An offset is not accepted."));
	return result;
}

char *
idgen_series_tag_name(const char *name)
{
	int plain = pg_mbcharcliplen(name, (int) strlen(name), TAG_PLAIN_CHARS);
	NameData hash = {""};

	if (name[plain] != '\0')
		hash = idgen_tag_sequence_name(name);
	return psprintf(TAG_PREFIX "%.*s%s", plain, name, NameStr(hash));
}

static IdgenSeries *
remember(const Datum values[COLUMNS])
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
	idgen_series_parse_format(DatumGetTextPP(values[COLUMN_FORMAT]), &series->format);
	series->zone = idgen_series_parse_zone(DatumGetTextPP(values[COLUMN_TIME_ZONE]));
	series->start = DatumGetInt64(values[COLUMN_START]);
	series->gapless = DatumGetBool(values[COLUMN_GAPLESS]);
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
		Datum values[COLUMNS];
		bool null;

		for (int i = 0; i < COLUMNS; i++)
			values[i] = heap_getattr(row, i + 1, RelationGetDescr(table), &null);
		series = remember(values);
		series->sequence =
			get_relname_relid(NameStr(series->sequence_name), RelationGetNamespace(table));
		series->objects_version = version;
	}
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	return series;
}

static IdgenSeries *
recall(const char *name)
{
	return known ? hash_search(known, name, HASH_FIND, NULL) : NULL;
}

IdgenSeries *
idgen_series_find(const char *name)
{
	IdgenSeries *series = recall(name);

	if (series != NULL && series->objects_version == idgen_objects()->version)
		return series;
	return read_row(COLUMN_NAME, "series_pkey", name);
}

IdgenSeries *
idgen_series_open(const char *name)
{
	IdgenSeries *series = idgen_series_find(name);
	Oid locked = InvalidOid;

	/* While we wait for the lock, the series may be dropped, or dropped and created again. */
	for (bool first = true; series != NULL; first = false)
	{
		Oid sequence = get_relname_relid(NameStr(series->sequence_name), idgen_objects()->schema);

		if (!first && sequence == locked)
			break;
		if (OidIsValid(sequence))
			idgen_sequence_lock(sequence, RowExclusiveLock, false);
		else
			AcceptInvalidationMessages();
		locked = sequence;
		series = idgen_series_find(name);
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
idgen_series_open_for_draws(const char *name)
{
	IdgenSeries *series = recall(name);
	uint64 span;

	if (idgen_series_is_ready(series))
		return series;
	PreventCommandIfReadOnly("idgen_number()");
	PreventCommandIfParallelMode("idgen_number()");
	span = idgen_span();
	series = idgen_series_open(name);
	if (!idgen_permit_check(&series->permit, series->sequence, ACL_USAGE))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for series \"%s\"", name),
				errhint("The database's owner can run SELECT idgen_grant_series(%s, %s);",
						quote_literal_cstr(name),
						quote_literal_cstr(GetUserNameFromId(GetUserId(), false))));
	series->stamp = -1;
	series->span = span;
	return series;
}

/* A series that differs from this name only in letter case or surrounding spaces, or NULL. */
static char *
find_lookalike(const char *name)
{
	Relation table = open_table();
	const char *wanted = trimmed(name);
	char *found = NULL;
	SysScanDesc scan;
	HeapTuple row;

	if (table == NULL)
		return NULL;
	scan = systable_beginscan(table, InvalidOid, false, SnapshotSelf, 0, NULL);
	while (found == NULL && (row = systable_getnext(scan)) != NULL)
	{
		bool null;
		char *other =
			TextDatumGetCString(heap_getattr(row, COLUMN_NAME + 1, RelationGetDescr(table), &null));

		if (strcmp(other, name) != 0 && pg_strcasecmp(trimmed(other), wanted) == 0)
			found = other;
	}
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	return found;
}

void
idgen_series_report_missing(const char *name)
{
	const char *lookalike = find_lookalike(name);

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

	if (format->reset != IDGEN_RESET_NEVER &&
		(date.year < format->min_year || date.year > format->max_year))
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("series \"%s\" has numbers only for the years %d to %d", series->name,
					   format->min_year, format->max_year),
				errhint("Check the date, and the server's clock. {YY} without {YYYY} would repeat "
						"in another century."));
	return date;
}

IdgenDate
idgen_series_date_at(const IdgenSeries *series, pg_time_t second)
{
	const struct pg_tm *local = pg_localtime(&second, series->zone);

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
	IdgenDate result = {0, 1, 1};

	if (!DATE_NOT_FINITE(date))
		j2date(date + POSTGRES_EPOCH_JDATE, &result.year, &result.month, &result.day);
	return check_year(series, result);
}

DateADT
idgen_series_stored_period(const IdgenSeriesFormat *format, IdgenDate date)
{
	IdgenDate first = idgen_series_period(format, date);

	if (format->reset == IDGEN_RESET_NEVER)
		return DATEVAL_NOBEGIN;
	return date2j(first.year, first.month, first.day) - POSTGRES_EPOCH_JDATE;
}

bool
idgen_series_shape(const char *tag_name, IdgenJumpRules *rules, IdgenSeriesShape *shape)
{
	char text[IDGEN_NUMBER_MAX_BYTES];
	IdgenSeries *series;
	IdgenNumber first;

	if (strncmp(tag_name, TAG_PREFIX, strlen(TAG_PREFIX)) != 0 ||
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
