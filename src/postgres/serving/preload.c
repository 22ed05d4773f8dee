/*
 * preload.c
 *		Having every new session of this database load the library.
 *
 * The database's own session_preload_libraries does that, with no restart.  It
 * hides the server's value, so it starts as a copy of that, and is removed again
 * when nothing else distinguishes the two.
 */
#include "postgres/serving/serving.h"

#include "catalog/pg_authid.h"
#include "catalog/pg_db_role_setting.h"
#include "executor/spi.h"
#include "nodes/makefuncs.h"
#include "parser/parser.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/varlena.h"

#define SETTING "session_preload_libraries"
#define LIBRARY "idgen"

/* The value that is stored for every role, in the database with this OID, or with 0 in all. */
#define STORED_FOR(database)                                                                       \
	"SELECT substr(item, strpos(item, '=') + 1) FROM pg_db_role_setting, unnest(setconfig) item "  \
	"WHERE setdatabase = " database " AND setrole = 0 AND starts_with(item, '" SETTING "=')"

static const char own_query[] =
	STORED_FOR("(SELECT oid FROM pg_database WHERE datname = current_database())");

/* This session's value is the server's, unless a role's, a database's or its own hides that. */
static const char inherited_query[] = "SELECT coalesce((" STORED_FOR(
	"0") "), "
		 "(SELECT reset_val FROM pg_settings WHERE name = '" SETTING "' "
		 "AND source IN ('default', 'configuration file', 'command line')), "
		 "(SELECT setting FROM pg_file_settings WHERE name = '" SETTING
		 "' ORDER BY seqno DESC LIMIT 1), "
		 "'')";

/* Returns false if the query has no row.  Otherwise it splits its value into names. */
static bool
read_libraries(const char *query, List **libraries)
{
	bool found;

	PushActiveSnapshot(GetLatestSnapshot());
	if (SPI_execute(query, true, 1) != SPI_OK_SELECT)
		elog(ERROR, "could not run \"%s\"", query);
	PopActiveSnapshot();
	found = SPI_processed > 0;
	if (found)
	{
		char *value = SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1);

		/* SET ... = '' stores a list of one empty name. */
		*libraries = NIL;
		if (strcmp(value, "\"\"") != 0 && !SplitDirectoriesString(value, ',', libraries))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("%s is not a list of libraries", SETTING), errhint("Correct it first."));
	}
	return found;
}

/* As they follow SET ... = in a statement, with or without ours. */
static char *
spell(const List *libraries, bool with_ours)
{
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	foreach (cell, libraries)
		if (with_ours || strcmp(lfirst(cell), LIBRARY) != 0)
			appendStringInfo(&text, "%s%s", text.len > 0 ? ", " : "",
							 quote_literal_cstr(lfirst(cell)));
	return text.data;
}

static bool
has_ours(const List *libraries)
{
	return strcmp(spell(libraries, true), spell(libraries, false)) != 0;
}

/* ALTER DATABASE itself would fire hooks, which some extensions use to repeat it elsewhere. */
static void
store(const char *value)
{
	RawStmt *statement =
		linitial(raw_parser(psprintf("SET " SETTING " = %s", value), RAW_PARSE_DEFAULT));

	AlterSetting(MyDatabaseId, InvalidOid, castNode(VariableSetStmt, statement->stmt));
	CommandCounterIncrement();
}

static void
change(bool is_wanted)
{
	List *inherited = NIL;
	List *own = NIL;
	const char *others;

	if ((read_libraries(own_query, &own) && has_ours(own)) == is_wanted)
		return;

	/* Two sessions that changed the row at once would fail.  Nothing else takes this lock. */
	LockDatabaseObject(DbRoleSettingRelationId, MyDatabaseId, 0, ExclusiveLock);
	(void) read_libraries(inherited_query, &inherited);
	if (!read_libraries(own_query, &own))
		own = inherited;
	others = spell(own, false);
	if (is_wanted)
		store(psprintf("%s%s'" LIBRARY "'", others, others[0] != '\0' ? ", " : ""));
	else if (strcmp(others, spell(inherited, false)) == 0)
		store("DEFAULT");
	else
		store(others[0] != '\0' ? others : "''");
}

/* It also runs in the middle of DROP EXTENSION, so it uses none of the extension's objects. */
void
idgen_preload_set(bool is_wanted)
{
	int level = NewGUCNestLevel();
	int security;
	Oid user;

	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, security | SECURITY_LOCAL_USERID_CHANGE);
	set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
	CommandCounterIncrement();
	SPI_connect();
	change(is_wanted);
	SPI_finish();
	AtEOXact_GUC(true, level);
	SetUserIdAndSecContext(user, security);
}
