/*
 * mysql.c
 *		MariaDB or MySQL as a coordinator: a record is a row of the table idgen_fleet.
 *
 *		mysql://user@host[:port]/database[?option=value&...]
 *
 * The client library is linked statically and its symbols are hidden.  Inside
 * MariaDB or MySQL, a shared one would bind to the server's own mysql_* functions.
 */
#include "coordinator/driver.h"

#include <fcntl.h>
#include <mariadb/mysql.h>
#include <mariadb/errmsg.h>
#include <mariadb/mysqld_error.h>
#include <strings.h>

#include "coordinator/drivers/address.h"

#define DEFAULT_PORT 3306
#define STATEMENT_SIZE (2 * IDGEN_KEY_SIZE + 4 * IDGEN_RECORD_TEXT_SIZE + 512)

/* Without `writes`, a swap that changes nothing would reach neither the log nor a replica. */
#define CREATE_TABLE                                                                               \
	"CREATE TABLE IF NOT EXISTS idgen_fleet (`key` VARBINARY(1600) PRIMARY KEY, "                  \
	"number BIGINT NOT NULL, text VARBINARY(384) NOT NULL, writes BIGINT NOT NULL DEFAULT 0) "     \
	"ENGINE = InnoDB ROW_FORMAT = DYNAMIC"

typedef struct Connection
{
	MYSQL *mysql;
	MYSQL_RES *result; /* of the last statement */
	IdgenWaiter *waiter;
	long long unconfirmed; /* commits that no semi-synchronous replica confirmed, when last read */
	bool is_idle;          /* connected, and no call is under way */
} Connection;

/* A text as hexadecimal digits, which mean the same under every sql_mode and character set. */
#define HEX(text) hex((char[2 *IDGEN_KEY_SIZE]){0}, (text))

static const char *
hex(char *digits, const char *text)
{
	mysql_hex_string(digits, text, strlen(text));
	return digits;
}

static bool
fail(const Connection *connection, IdgenProblem *problem)
{
	unsigned code = mysql_errno(connection->mysql);
	const char *state = mysql_sqlstate(connection->mysql);

	/* Logins, privileges, missing objects and certificates do not mend themselves. */
	bool lasts = strncmp(state, "28", 2) == 0 || strncmp(state, "42", 2) == 0 ||
				 code == CR_AUTH_PLUGIN_CANNOT_LOAD ||
				 (code == CR_SSL_CONNECTION_ERROR &&
				  strcasestr(mysql_error(connection->mysql), "certificate") != NULL);

	idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "MySQL reported error %u: %.400s.", code,
				  mysql_error(connection->mysql));
	return idgen_problem_lasts(problem, lasts);
}

/* Waits for what a suspended call of the library needs. */
static bool
await(Connection *connection, int needs, IdgenProblem *problem)
{
	short events =
		(short) ((needs & MYSQL_WAIT_READ ? POLLIN : 0) | (needs & MYSQL_WAIT_WRITE ? POLLOUT : 0));

	return connection->waiter->wait(connection->waiter, mysql_get_socket(connection->mysql), events,
									problem);
}

/* Runs one of the library's calls to its end.  `problem` must be in scope. */
#define COMPLETE(connection, start, resume, outcome, ...)                                          \
	for (int needs = start(outcome, (connection)->mysql, ##__VA_ARGS__); needs != 0;               \
		 needs = resume(outcome, (connection)->mysql, needs & ~MYSQL_WAIT_TIMEOUT))                \
		if (!await(connection, needs, problem))                                                    \
	return false

/* Fails only if the wait does: mysql_errno tells how the statement ended. */
static bool
exchange(Connection *connection, const char *sql, IdgenProblem *problem)
{
	int failed;

	mysql_free_result(connection->result);
	connection->result = NULL;
	connection->is_idle = false;
	COMPLETE(connection, mysql_real_query_start, mysql_real_query_cont, &failed, sql, strlen(sql));
	if (!failed && mysql_field_count(connection->mysql) > 0)
	{
		COMPLETE(connection, mysql_store_result_start, mysql_store_result_cont,
				 &connection->result);
	}
	connection->is_idle = true;
	return true;
}

/* Runs a statement, first making the table if that turns out to be missing. */
__attribute__((format(__printf__, 3, 4))) static bool
query(Connection *connection, IdgenProblem *problem, const char *format, ...)
{
	char sql[STATEMENT_SIZE];
	va_list arguments;

	va_start(arguments, format);
	(void) vsnprintf(sql, sizeof(sql), format, arguments);
	va_end(arguments);
	if (!exchange(connection, sql, problem))
		return false;
	if (mysql_errno(connection->mysql) == ER_NO_SUCH_TABLE &&
		(!exchange(connection, CREATE_TABLE, problem) ||
		 (mysql_errno(connection->mysql) == 0 && !exchange(connection, sql, problem))))
		return false;
	return mysql_errno(connection->mysql) == 0 || fail(connection, problem);
}

static MYSQL_ROW
next_row(const Connection *connection)
{
	return connection->result != NULL ? mysql_fetch_row(connection->result) : NULL;
}

static bool
first_row(const Connection *connection, MYSQL_ROW *row, IdgenProblem *problem)
{
	*row = next_row(connection);
	if (*row == NULL)
		idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "MySQL answered with no row.");
	return *row != NULL;
}

/* Finds a name that ends so, in the result of SHOW.  MySQL says "source" for MariaDB's "master". */
static const char *
shown(const Connection *connection, const char *ending)
{
	MYSQL_ROW row;

	mysql_data_seek(connection->result, 0);
	while ((row = next_row(connection)) != NULL)
		if (strlen(row[0]) >= strlen(ending) && row[1] != NULL &&
			strcasecmp(row[0] + strlen(row[0]) - strlen(ending), ending) == 0)
			return row[1];
	return "";
}

/*
 * A commit whose wait for a semi-synchronous replica is killed succeeds, and shows only in
 * a count.  Once the server has given up waiting at all, the health check reports that.
 */
static bool
is_confirmed(Connection *connection, IdgenProblem *problem)
{
	long long before = connection->unconfirmed;

	if (!query(
			connection, problem,
			"SHOW GLOBAL STATUS WHERE Variable_name RLIKE '^Rpl_semi_sync_(master|source)_(status|no_tx)$'"))
		return false;
	connection->unconfirmed = strtoll(shown(connection, "_no_tx"), NULL, 10);
	return connection->unconfirmed <= before || strcmp(shown(connection, "_status"), "ON") != 0 ||
		   idgen_problem(problem, IDGEN_FLEET_UNREACHABLE,
						 "MySQL has committed without its semi-synchronous replicas.");
}

typedef struct Options
{
	const char *socket;
	my_bool tls;
	my_bool verify;
	bool plain; /* asked for in so many words */
} Options;

static bool
is_off(const char *value)
{
	return strcmp(value, "0") == 0 || strcasecmp(value, "off") == 0 ||
		   strcasecmp(value, "false") == 0;
}

/* The options are those of the command-line clients.  Any of TLS turns it on, verified. */
static bool
take_option(MYSQL *mysql, char *name, const char *value, Options *options)
{
	static const struct
	{
		const char *name;
		enum mysql_option option;
	} texts[] = {{"ssl-ca", MYSQL_OPT_SSL_CA},
				 {"ssl-capath", MYSQL_OPT_SSL_CAPATH},
				 {"ssl-cert", MYSQL_OPT_SSL_CERT},
				 {"ssl-key", MYSQL_OPT_SSL_KEY},
				 {"ssl-cipher", MYSQL_OPT_SSL_CIPHER},
				 {"ssl-crl", MYSQL_OPT_SSL_CRL},
				 {"tls-version", MARIADB_OPT_TLS_VERSION}};

	for (char *at = name; *at != '\0'; at++)
		*at = (char) (*at == '_' ? '-' : tolower((unsigned char) *at));
	if (strcmp(name, "socket") == 0)
	{
		options->socket = value;
		return true;
	}
	options->tls = true;
	for (size_t i = 0; i < sizeof(texts) / sizeof(texts[0]); i++)
		if (strcmp(name, texts[i].name) == 0)
			return mysql_options(mysql, texts[i].option, value) == 0;
	if (strcmp(name, "ssl") == 0)
		options->plain = is_off(value);
	else if (strcmp(name, "ssl-verify-server-cert") == 0)
		options->verify = (my_bool) !is_off(value);
	else if (strcmp(name, "ssl-mode") == 0 && strcasecmp(value, "disabled") == 0)
		options->plain = true;
	else if (strcmp(name, "ssl-mode") == 0 && strcasecmp(value, "required") == 0)
		options->verify = false;
	else
		return strcmp(name, "ssl-mode") == 0 &&
			   (strcasecmp(value, "verify_ca") == 0 || strcasecmp(value, "verify_identity") == 0);
	return true;
}

static bool
set_options(MYSQL *mysql, char *list, Options *options, IdgenProblem *problem)
{
	unsigned seconds = IDGEN_LINK_TIMEOUT_MS / 1000;
	unsigned protocol;
	const char *value;
	char *name;

	*options = (Options){.verify = true};
	while (idgen_next_option(&list, &name, &value))
		if (!take_option(mysql, name, value, options))
			return idgen_problem(problem, IDGEN_FLEET_BAD_SETTING,
								 "Option \"%.40s\" of the MySQL URL is unknown, or its value is.",
								 name);
	options->tls = (my_bool) (options->tls && !options->plain);
	options->verify = (my_bool) (options->verify && options->tls);
	protocol = options->socket != NULL ? MYSQL_PROTOCOL_SOCKET : MYSQL_PROTOCOL_TCP;
	return (mysql_options(mysql, MYSQL_OPT_NONBLOCK, NULL) == 0 &&
			mysql_options(mysql, MYSQL_OPT_READ_TIMEOUT, &seconds) == 0 &&
			mysql_options(mysql, MYSQL_OPT_PROTOCOL, &protocol) == 0 &&
			mysql_options(mysql, MYSQL_OPT_LOCAL_INFILE, &(unsigned){0}) == 0 &&
			mysql_options(mysql, MYSQL_OPT_SSL_ENFORCE, &options->tls) == 0 &&
			mysql_options(mysql, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &options->verify) == 0) ||
		   idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "Out of memory.");
}

static bool
driver_open(void *context, char *address, const char *password, IdgenWaiter *waiter,
			IdgenProblem *problem)
{
	Connection *connection = context;
	const char *user = idgen_unescape(idgen_cut_user(&address));
	char *list = idgen_cut(address, '?');
	const char *database = idgen_unescape(idgen_cut(address, '/'));
	IdgenEndpoint endpoint;
	Options options;
	MYSQL *connected;

	if (user == NULL || database == NULL || database[0] == '\0' ||
		!idgen_read_endpoint(address, DEFAULT_PORT, &endpoint))
		return idgen_problem(problem, IDGEN_FLEET_BAD_SETTING,
							 "A MySQL URL is mysql://user@host[:port]/database[?option=value].");
	connection->waiter = waiter;
	connection->mysql = mysql_init(NULL);
	if (connection->mysql == NULL)
		return idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "Out of memory.");
	if (!set_options(connection->mysql, list, &options, problem))
		return false;
	COMPLETE(connection, mysql_real_connect_start, mysql_real_connect_cont, &connected,
			 options.socket != NULL ? "localhost" : endpoint.host, user,
			 password != NULL ? password : "", database, (unsigned) endpoint.port, options.socket,
			 0);
	if (connected == NULL)
		return fail(connection, problem);
	connection->is_idle = true;
	if (options.tls && mysql_get_ssl_cipher(connection->mysql) == NULL)
	{
		idgen_problem(problem, IDGEN_FLEET_BAD_SETTING,
					  "The URL asks for TLS, which the MySQL server does not offer.");
		return idgen_problem_lasts(problem, true);
	}

	/* Under TLS the library reads from a blocking socket.  Until here its timeout bounds that. */
	if (fcntl(mysql_get_socket(connection->mysql), F_SETFL, O_NONBLOCK) != 0)
		return idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "Could not set up the socket.");
	connection->unconfirmed = INT64_MAX;

	/* Without the timeouts, each statement that we gave up on would keep a connection there. */
	return query(connection, problem,
				 "SET autocommit = 1, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', "
				 "sql_select_limit = DEFAULT, time_zone = '+00:00', innodb_lock_wait_timeout = %d, "
				 "lock_wait_timeout = %d",
				 IDGEN_LINK_TIMEOUT_MS / 1000, IDGEN_LINK_TIMEOUT_MS / 1000) &&
		   query(connection, problem, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ") &&
		   is_confirmed(connection, problem);
}

/* A call that was given up holds memory until it ends, which it does once the socket is shut. */
static void
driver_close(void *context)
{
	Connection *connection = context;
	MYSQL *mysql = connection->mysql;
	MYSQL *ignored;

	if (mysql == NULL)
		return;
	if (!connection->is_idle && mysql_get_socket(mysql) >= 0)
	{
		mariadb_cancel(mysql);
		while (mysql_real_connect_cont(&ignored, mysql, MYSQL_WAIT_TIMEOUT) != 0)
			;
	}
	mysql_free_result(connection->result);
	mysql_close(mysql);
}

static bool
driver_time(void *context, int64_t *now_ms, IdgenProblem *problem)
{
	Connection *connection = context;
	MYSQL_ROW row;

	if (!query(connection, problem, "SELECT FLOOR(UNIX_TIMESTAMP(NOW(3)) * 1000)") ||
		!first_row(connection, &row, problem))
		return false;
	*now_ms = row[0] != NULL ? strtoll(row[0], NULL, 10) : 0;
	return true;
}

/* A replica that lags would look like a coordinator that lost a write. */
static bool
driver_get(void *context, const char *key, IdgenRecord *record, IdgenProblem *problem)
{
	Connection *connection = context;
	MYSQL_ROW row;

	if (!query(connection, problem,
			   "SELECT @@read_only IN ('0', 'OFF'), number, text "
			   "FROM (SELECT 1) one LEFT JOIN idgen_fleet ON `key` = X'%s'",
			   HEX(key)) ||
		!first_row(connection, &row, problem))
		return false;
	if (row[0][0] != '1')
		return idgen_problem(problem, IDGEN_FLEET_UNREACHABLE,
							 "The MySQL server is read-only, as a replica is.");
	if (row[1] != NULL)
		idgen_record_fill(record, row[1], row[2] != NULL ? row[2] : "");
	return true;
}

static bool
driver_swap(void *context, const char *key, const IdgenRecord *found, const IdgenRecord *next,
			bool *swapped, IdgenProblem *problem)
{
	Connection *connection = context;

	if (found->exists
			? !query(connection, problem,
					 "UPDATE idgen_fleet SET number = %" PRId64
					 ", text = X'%s', writes = writes + 1 "
					 "WHERE `key` = X'%s' AND number = %" PRId64 " AND text = X'%s'",
					 next->number, HEX(next->text), HEX(key), found->number, HEX(found->text))
			: !query(connection, problem,
					 "INSERT INTO idgen_fleet (`key`, number, text) VALUES (X'%s', %" PRId64
					 ", X'%s')",
					 HEX(key), next->number, HEX(next->text)))
	{
		*swapped = false;
		if (!connection->is_idle || mysql_errno(connection->mysql) != ER_DUP_ENTRY)
			return false;
		*problem = (IdgenProblem){0};
		return true;
	}
	*swapped = mysql_affected_rows(connection->mysql) == 1;
	return !*swapped || is_confirmed(connection, problem);
}

static bool
driver_add(void *context, const char *key, IdgenAddition *addition, IdgenProblem *problem)
{
	Connection *connection = context;

	if (!query(connection, problem,
			   "UPDATE idgen_fleet SET number = LAST_INSERT_ID(number + %" PRId64
			   "), writes = writes + 1 "
			   "WHERE `key` = X'%s' AND text = X'%s' AND number BETWEEN %" PRId64 " AND %" PRId64,
			   addition->amount, HEX(key), HEX(addition->text), addition->min, addition->max))
		return false;
	addition->added = mysql_affected_rows(connection->mysql) == 1;
	addition->sum = (int64_t) mysql_insert_id(connection->mysql);
	return !addition->added || is_confirmed(connection, problem);
}

/* Sets the number of replicas, or -1 if this user may not know it. */
static bool
count_replicas(Connection *connection, long *replicas, long *confirming, IdgenProblem *problem)
{
	if (!query(connection, problem,
			   "SHOW GLOBAL STATUS WHERE Variable_name = 'Slaves_connected' OR Variable_name RLIKE "
			   "'^Rpl_semi_sync_(master|source)_(status|clients)$'"))
		return false;
	*confirming = strcmp(shown(connection, "_status"), "ON") == 0
					  ? strtol(shown(connection, "_clients"), NULL, 10)
					  : 0;
	*replicas = strtol(shown(connection, "Slaves_connected"), NULL, 10);
	if (*shown(connection, "Slaves_connected") != '\0')
		return true;
	if (!exchange(connection, "SHOW REPLICAS", problem))
		return false;
	*replicas = connection->result != NULL ? (long) mysql_num_rows(connection->result) : -1;
	return true;
}

#define DAY_MS 86400000
#define FAILOVER_FIX                                                                               \
	"use semi-synchronous replication with wait point AFTER_SYNC and a timeout of a day or more"

static bool
inspect_replication(Connection *connection, IdgenFindings *findings, IdgenProblem *problem)
{
	bool enabled = strcmp(shown(connection, "_enabled"), "ON") == 0;
	bool strict = enabled && strcmp(shown(connection, "_wait_point"), "AFTER_SYNC") == 0 &&
				  strtoll(shown(connection, "_timeout"), NULL, 10) >= DAY_MS &&
				  strcmp(shown(connection, "_wait_no_slave"), "OFF") != 0 &&
				  strcmp(shown(connection, "_wait_no_replica"), "OFF") != 0;
	long awaited = 1 > strtol(shown(connection, "_count"), NULL, 10)
					   ? 1
					   : strtol(shown(connection, "_count"), NULL, 10);
	long confirming;
	long replicas;

	if (!count_replicas(connection, &replicas, &confirming, problem))
		return false;
	if (replicas < 0)
		idgen_find(
			findings, "coordinator_unverified",
			"grant idgen's user REPLICATION SLAVE, so that it may run SHOW REPLICAS",
			"MySQL does not show its replicas, so it is unknown whether a failover can lose a write");
	else if ((replicas > 0 || enabled) && (!strict || (replicas > 0 && confirming == 0)))
		idgen_find(
			findings, "coordinator_failover_unsafe", FAILOVER_FIX,
			"the coordinator can commit without its replicas, so a failover can lose a counter or a lease");
	else if (replicas > awaited)
		idgen_find(
			findings, "coordinator_failover_unsafe",
			"promote only the replica that has received the most, once it has applied all of that",
			"the coordinator waits for %ld of its %ld replicas, so a failover to another can lose a counter or a lease",
			awaited, replicas);
	return true;
}

static bool
driver_inspect(void *context, IdgenFindings *findings, IdgenProblem *problem)
{
	Connection *connection = context;
	const char *flush;
	MYSQL_ROW row;

	if (!query(connection, problem,
			   "SELECT count(*) FROM information_schema.tables WHERE table_schema = DATABASE() "
			   "AND table_name = 'idgen_fleet' AND engine <> 'InnoDB'") ||
		!first_row(connection, &row, problem))
		return false;
	if (row[0][0] != '0')
		idgen_find(
			findings, "coordinator_not_durable",
			"run ALTER TABLE idgen_fleet ENGINE = InnoDB there",
			"the coordinator's table idgen_fleet is not InnoDB, so a crash can lose a counter or a lease");

	if (!query(
			connection, problem,
			"SHOW GLOBAL VARIABLES WHERE Variable_name RLIKE "
			"'^(innodb_flush_log_at_trx_commit|log_bin|sync_binlog|rpl_semi_sync_(master|source)_.*)$'"))
		return false;
	flush = shown(connection, "at_trx_commit");
	if (strcmp(flush, "1") != 0 && strcmp(flush, "3") != 0)
		idgen_find(
			findings, "coordinator_not_durable", "set innodb_flush_log_at_trx_commit = 1 there",
			"the coordinator has innodb_flush_log_at_trx_commit = %.4s, so a power loss can lose a counter or a lease",
			flush);
	if (strcmp(shown(connection, "log_bin"), "ON") != 0)
		return true;
	if (strcmp(shown(connection, "sync_binlog"), "1") != 0)
		idgen_find(
			findings, "coordinator_not_durable", "set sync_binlog = 1 there",
			"the coordinator does not sync its binary log at each commit, so a power loss can lose a counter or a lease");
	return inspect_replication(connection, findings, problem);
}

const IdgenDriver idgen_driver_2 = {
	.size = sizeof(Connection),
	.open = driver_open,
	.close = driver_close,
	.inspect = driver_inspect,
	.backend = {.time = driver_time, .get = driver_get, .swap = driver_swap, .add = driver_add},
};
