/*
 * server.c
 *		What the engine asks of a server, on MariaDB.
 */
#include "mysql/mariadb/mariadb.h"

#include "mysql/server.h"

/* The statements that alter a table. */
#define SQLCOM_CREATE_INDEX 2
#define SQLCOM_ALTER_TABLE 3
#define SQLCOM_DROP_INDEX 10
#define SQLCOM_OPTIMIZE 45

struct IdgenSql
{
	MYSQL_THD thd;
	MYSQL *client;
};

struct sql_service_st *idgen_sql_service;

void
idgen_server_raise(const IdgenError *error)
{
	my_printf_error(error->code, "idgen: %s", 0, error->message);
}

bool
idgen_server_is_killed(void)
{
	return thd_kill_level(_current_thd()) != THD_IS_NOT_KILLED;
}

IdgenBinlogFormat
idgen_server_binlog_format(void)
{
	return (IdgenBinlogFormat) thd_binlog_format(_current_thd());
}

bool
idgen_server_wants_binlog(void)
{
	MYSQL_THD thd = _current_thd();

	return opt_bin_log && *(const char *) sys_var_value(
							  find_sys_var(thd, "sql_log_bin", strlen("sql_log_bin"), false), thd,
							  SHOW_OPT_SESSION, &(MYSQL_CONST_LEX_STRING){0});
}

IdgenAltering
idgen_server_altering(void)
{
	MYSQL_THD thd = _current_thd();
	int command = thd_sql_command(thd);
	PSI_stage_info stage;

	if (command != SQLCOM_ALTER_TABLE && command != SQLCOM_CREATE_INDEX &&
		command != SQLCOM_DROP_INDEX && command != SQLCOM_OPTIMIZE)
		return IDGEN_NOT_ALTERING;
	set_thd_stage_info(thd, NULL, &stage, __func__, __FILE__, __LINE__);
	return stage.m_name == stage_after_create.m_name ? IDGEN_TRYING_DEFAULT : IDGEN_FILLING_COLUMN;
}

void
idgen_server_warn(const char *message)
{
	my_printf_error(IDGEN_ER_FAILED, "idgen: %s", ME_ERROR_LOG_ONLY | ME_WARNING, message);
}

/*
 * Left to itself, the SQL service makes a session that a shutdown does not wait
 * for, and closes the binary log under it.  It uses this one instead.
 *
 * This one is also a system thread, whose COMMIT waits for InnoDB's log.  In any
 * other, a COMMIT through the SQL service can return before the log is synced.
 */
IdgenSql *
idgen_server_open(IdgenError *error)
{
	IdgenSql *sql = abort_loop ? NULL : calloc(1, sizeof(IdgenSql));

	if (sql != NULL && !my_thread_init())
	{
		sql->thd = create_thd();
		if (!abort_loop)
			sql->client = idgen_sql_service->mysql_init_func(NULL);
		if (sql->client != NULL && idgen_sql_service->mysql_real_connect_local_func(sql->client))
			return sql;
	}
	if (sql != NULL)
		idgen_server_close(sql);
	idgen_fail(error, IDGEN_ER_FAILED, "the server is shutting down, or is out of memory");
	return NULL;
}

void
idgen_server_close(IdgenSql *sql)
{
	if (sql->client != NULL)
		idgen_sql_service->mysql_close_func(sql->client);
	if (sql->thd != NULL)
		destroy_thd(sql->thd);
	my_thread_end();
	free(sql);
}

bool
idgen_server_run(IdgenSql *sql, const char *text, IdgenReply *reply)
{
	const struct sql_service_st *service = idgen_sql_service;
	MYSQL_RES *result;

	if (service->mysql_real_query_func(sql->client, text, strlen(text)) != 0)
	{
		reply->code = service->mysql_errno_func(sql->client);
		snprintf(reply->message, sizeof(reply->message), "%s",
				 service->mysql_error_func(sql->client));
		return false;
	}
	result = service->mysql_store_result_func(sql->client);
	if (result != NULL)
	{
		for (MYSQL_ROW row; (row = service->mysql_fetch_row_func(result)) != NULL; reply->rows++)
			snprintf(reply->value, sizeof(reply->value), "%s", row[0] == NULL ? "" : row[0]);
		service->mysql_free_result_func(result);
	}

	/* A COMMIT that is killed while it waits for a replica reports success. */
	return thd_kill_level(sql->thd) == THD_IS_NOT_KILLED;
}
