/*
 * server.c
 *		What the engine asks of a server, on MariaDB.
 */
#include "mysql/mariadb/mariadb.h"

#include "mysql/mariadb/galera.h"
#include "mysql/server.h"

#define UPDATE_ACL (1ULL << 2)
#define EXECUTE_ACL (1ULL << 18)

struct IdgenSql
{
	MYSQL_THD thd;
	MYSQL *client;
};

void
idgen_server_raise(const IdgenError *error)
{
	if (idgen_mariadb.print_error != NULL)
		idgen_mariadb.print_error(error->code, "idgen: %s", 0, error->message);
}

bool
idgen_server_is_killed(void)
{
	return idgen_mariadb.kill_level(idgen_mariadb.current_thd()) != THD_IS_NOT_KILLED;
}

static bool
has_on_database(unsigned long long privilege, const char *database)
{
	MYSQL_THD thd = idgen_mariadb.current_thd();
	unsigned long long held = 0;
	PSI_stage_info stage;

	/* The check changes the stage, which idgen_server_altering reads. */
	idgen_mariadb.set_stage(thd, NULL, &stage, __func__, __FILE__, __LINE__);
	idgen_mariadb.check_access(thd, privilege, database, &held, NULL, true, true);
	idgen_mariadb.set_stage(thd, &stage, NULL, __func__, __FILE__, __LINE__);
	return (held & privilege) != 0;
}

bool
idgen_server_may_execute(const char *database)
{
	return has_on_database(EXECUTE_ACL, database);
}

/* A plugin cannot add privileges here.  A grant on a database, which need not exist, stands in. */
const char *
idgen_server_missing_grant(IdgenPrivilege privilege)
{
	static const struct
	{
		unsigned long long bit;
		const char *database;
		const char *text;
	} grants[IDGEN_PRIVILEGES] = {
		[IDGEN_PRIVILEGE_DRAW] = {EXECUTE_ACL, "idgen_draw", "EXECUTE ON idgen_draw.*"},
		[IDGEN_PRIVILEGE_MASK] = {EXECUTE_ACL, "idgen_mask", "EXECUTE ON idgen_mask.*"},
		[IDGEN_PRIVILEGE_UNMASK] = {EXECUTE_ACL, "idgen_unmask", "EXECUTE ON idgen_unmask.*"},
		[IDGEN_PRIVILEGE_ADMIN] = {UPDATE_ACL, "idgen", "UPDATE ON idgen.*"}};

	return has_on_database(grants[privilege].bit, grants[privilege].database)
			   ? NULL
			   : grants[privilege].text;
}

bool
idgen_server_is_creating_view(void)
{
	return idgen_mariadb.command(idgen_mariadb.current_thd()) == idgen_mariadb.create_view_command;
}

bool
idgen_server_is_unbound(void)
{
	return false;
}

IdgenBinlogFormat
idgen_server_binlog_format(void)
{
	return (IdgenBinlogFormat) idgen_mariadb.binlog_format(idgen_mariadb.current_thd());
}

bool
idgen_server_wants_binlog(void)
{
	return *idgen_mariadb.log_bin && *(const char *) idgen_mariadb.variable_value(
										 idgen_mariadb.sql_log_bin, idgen_mariadb.current_thd(),
										 SHOW_OPT_SESSION, &(MYSQL_CONST_LEX_STRING){0});
}

static bool
is_altering_command(int command)
{
	for (int i = 0; i < IDGEN_ALTERING_COMMANDS; i++)
		if (command == idgen_mariadb.altering_commands[i])
			return true;
	return false;
}

IdgenAltering
idgen_server_altering(void)
{
	MYSQL_THD thd = idgen_mariadb_current_thd();
	PSI_stage_info stage;

	if (thd == NULL || !is_altering_command(idgen_mariadb.command(thd)))
		return IDGEN_NOT_ALTERING;
	idgen_mariadb.set_stage(thd, NULL, &stage, __func__, __FILE__, __LINE__);
	return stage.m_name == idgen_mariadb.stage_after_create->m_name ? IDGEN_TRYING_DEFAULT
																	: IDGEN_FILLING_COLUMN;
}

void
idgen_server_warn(const char *message)
{
	if (idgen_mariadb.print_error != NULL)
		idgen_mariadb.print_error(IDGEN_ER_FAILED, "idgen: %s", ME_ERROR_LOG_ONLY | ME_WARNING,
								  message);
}

/* Galera does not know this session, so it must not take it for one of its own. */
static bool
connect_locally(IdgenSql *sql)
{
	return idgen_mariadb.sql->mysql_real_connect_local_func(sql->client) &&
		   (!idgen_galera_is_loaded() ||
			idgen_server_run(sql, "SET SESSION wsrep_on = 0", &(IdgenReply){0}));
}

/*
 * We create the worker's THD ourselves.  A shutdown does not wait for the one
 * that the SQL service would create, and closes the binary log while it runs.
 *
 * Ours is also a system thread, whose COMMIT waits for InnoDB's log.  In any
 * other, a COMMIT through the SQL service can return before the log is synced.
 */
IdgenSql *
idgen_server_open(bool is_replicated, IdgenError *error)
{
	IdgenSql *sql = *idgen_mariadb.is_shutting_down ? NULL : calloc(1, sizeof(IdgenSql));

	idgen_fail(error, IDGEN_ER_FAILED, "the server is shutting down, or is out of memory");
	if (sql != NULL && !idgen_mariadb.begin_thread())
	{
		sql->thd = idgen_mariadb.create_thd();
		if (!*idgen_mariadb.is_shutting_down)
			sql->client = idgen_mariadb.sql->mysql_init_func(NULL);
		if (sql->client != NULL &&
			(is_replicated ? idgen_galera_connect(sql->client, error) : connect_locally(sql)))
			return sql;
	}
	if (sql != NULL)
		idgen_server_close(sql);
	return NULL;
}

void
idgen_server_close(IdgenSql *sql)
{
	if (sql->client != NULL)
		idgen_mariadb.sql->mysql_close_func(sql->client);
	if (sql->thd != NULL)
		idgen_mariadb.destroy_thd(sql->thd);
	idgen_mariadb.end_thread();
	free(sql);
}

/* A worker's session has every privilege here. */
void
idgen_server_allow_all(IdgenSql *sql)
{
}

bool
idgen_server_run(IdgenSql *sql, const char *text, IdgenReply *reply)
{
	const struct sql_service_st *service = idgen_mariadb.sql;
	MYSQL_RES *result;

	/* An error can also come in place of the rows, as when Galera aborts a locking read. */
	if (service->mysql_real_query_func(sql->client, text, strlen(text)) != 0 ||
		((result = service->mysql_store_result_func(sql->client)) == NULL &&
		 service->mysql_errno_func(sql->client) != 0))
	{
		reply->code = service->mysql_errno_func(sql->client);
		snprintf(reply->message, sizeof(reply->message), "%s",
				 service->mysql_error_func(sql->client));
		return false;
	}
	if (result != NULL)
	{
		for (MYSQL_ROW row; (row = service->mysql_fetch_row_func(result)) != NULL; reply->rows++)
			idgen_reply_add(reply, row[0] == NULL ? "" : row[0],
							row[0] == NULL ? 0 : strlen(row[0]));
		service->mysql_free_result_func(result);
	}

	/* A COMMIT that is killed while it waits for a replica reports success. */
	return idgen_mariadb.kill_level(sql->thd) == THD_IS_NOT_KILLED;
}
