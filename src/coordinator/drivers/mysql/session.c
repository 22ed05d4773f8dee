/*
 * session.c
 *		The MySQL driver's connection: its URL, and running statements without blocking.
 *
 *		mysql://user@host[:port]/database[?option=value&...]
 *
 * The client library is linked statically and its symbols are hidden.  Inside
 * MariaDB or MySQL, a shared one would bind to the server's own mysql_* functions.
 */
#include "coordinator/drivers/mysql/session.h"

#include <fcntl.h>
#include <mariadb/errmsg.h>
#include <strings.h>

#include "coordinator/drivers/address.h"

#define DEFAULT_PORT 3306
#define STATEMENT_SIZE (2 * IDGEN_KEY_SIZE + 4 * IDGEN_RECORD_TEXT_SIZE + 512)

/* Without `writes`, a swap that changes nothing would reach neither the log nor a replica. */
#define CREATE_TABLE                                                                               \
	"CREATE TABLE IF NOT EXISTS idgen_fleet (`key` VARBINARY(1600) PRIMARY KEY, "                  \
	"number BIGINT NOT NULL, text VARBINARY(384) NOT NULL, writes BIGINT NOT NULL DEFAULT 0) "     \
	"ENGINE = InnoDB ROW_FORMAT = DYNAMIC"

/* Begins each statement, so that the link's next connection can find it. */
#define LABEL "/* idgen %016" PRIx64 " */ "

static bool
fail(const Session *session, IdgenProblem *problem)
{
	unsigned code = mysql_errno(session->mysql);
	const char *state = mysql_sqlstate(session->mysql);

	/* Logins, privileges, missing objects and certificates do not mend themselves. */
	bool lasts = strncmp(state, "28", 2) == 0 || strncmp(state, "42", 2) == 0 ||
				 code == CR_AUTH_PLUGIN_CANNOT_LOAD ||
				 (code == CR_SSL_CONNECTION_ERROR &&
				  strcasestr(mysql_error(session->mysql), "certificate") != NULL);

	idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "MySQL reported error %u: %.400s.", code,
				  mysql_error(session->mysql));
	return idgen_problem_lasts(problem, lasts);
}

/* Waits for what a suspended call of the library needs. */
static bool
await(Session *session, int needs, IdgenProblem *problem)
{
	short events =
		(short) ((needs & MYSQL_WAIT_READ ? POLLIN : 0) | (needs & MYSQL_WAIT_WRITE ? POLLOUT : 0));

	return session->waiter->wait(session->waiter, mysql_get_socket(session->mysql), events,
								 problem);
}

/* Runs one of the library's calls to its end.  `problem` must be in scope. */
#define COMPLETE(session, start, resume, outcome, ...)                                             \
	for (int needs = start(outcome, (session)->mysql, ##__VA_ARGS__); needs != 0;                  \
		 needs = resume(outcome, (session)->mysql, needs & ~MYSQL_WAIT_TIMEOUT))                   \
		if (!await(session, needs, problem))                                                       \
	return false

/* Fails only if the wait does: mysql_errno tells how the statement ended. */
static bool
exchange(Session *session, const char *sql, IdgenProblem *problem)
{
	int failed;

	mysql_free_result(session->result);
	session->result = NULL;
	session->is_idle = false;
	COMPLETE(session, mysql_real_query_start, mysql_real_query_cont, &failed, sql, strlen(sql));
	if (!failed && mysql_field_count(session->mysql) > 0)
	{
		COMPLETE(session, mysql_store_result_start, mysql_store_result_cont, &session->result);
	}
	session->is_idle = true;
	return true;
}

bool
session_query(Session *session, IdgenProblem *problem, const char *format, ...)
{
	char sql[STATEMENT_SIZE];
	int length = snprintf(sql, sizeof(sql), LABEL, (uint64_t) session->waiter->token);
	va_list arguments;

	va_start(arguments, format);
	(void) vsnprintf(sql + length, sizeof(sql) - (size_t) length, format, arguments);
	va_end(arguments);
	if (!exchange(session, sql, problem))
		return false;
	if (mysql_errno(session->mysql) == ER_NO_SUCH_TABLE &&
		(!exchange(session, CREATE_TABLE, problem) ||
		 (mysql_errno(session->mysql) == 0 && !exchange(session, sql, problem))))
		return false;
	return mysql_errno(session->mysql) == 0 || fail(session, problem);
}

bool
session_forgive(Session *session, unsigned code, IdgenProblem *problem)
{
	if (!session->is_idle || mysql_errno(session->mysql) != code)
		return false;
	*problem = (IdgenProblem){0};
	return true;
}

static MYSQL_ROW
next_row(const Session *session)
{
	return session->result != NULL ? mysql_fetch_row(session->result) : NULL;
}

bool
session_row(const Session *session, MYSQL_ROW *row, IdgenProblem *problem)
{
	*row = next_row(session);
	if (*row == NULL)
		idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "MySQL answered with no row.");
	return *row != NULL;
}

/* Only the ending counts, since MySQL says "source" for MariaDB's "master". */
const char *
session_shown(const Session *session, const char *ending)
{
	MYSQL_ROW row;

	mysql_data_seek(session->result, 0);
	while ((row = next_row(session)) != NULL)
		if (strlen(row[0]) >= strlen(ending) && row[1] != NULL &&
			strcasecmp(row[0] + strlen(row[0]) - strlen(ending), ending) == 0)
			return row[1];
	return "";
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

/*
 * No timeout ends a commit that waits for a replica, nor notices that its client has left.
 * So while one of ours is still there we send no more, each of which would keep a connection.
 */
static bool
has_nothing_stuck(Session *session, IdgenProblem *problem)
{
	return session_query(session, problem,
						 "SELECT 1 FROM information_schema.processlist "
						 "WHERE id <> CONNECTION_ID() AND info LIKE '" LABEL "%%'",
						 (uint64_t) session->waiter->token) &&
		   (next_row(session) == NULL ||
			idgen_problem(
				problem, IDGEN_FLEET_UNREACHABLE,
				"MySQL has not finished an earlier statement of this server's, which may be waiting for a replica."));
}

bool
session_open(Session *session, char *address, const char *password, IdgenWaiter *waiter,
			 IdgenProblem *problem)
{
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
	session->waiter = waiter;
	session->mysql = mysql_init(NULL);
	if (session->mysql == NULL)
		return idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "Out of memory.");
	if (!set_options(session->mysql, list, &options, problem))
		return false;
	COMPLETE(session, mysql_real_connect_start, mysql_real_connect_cont, &connected,
			 options.socket != NULL ? "localhost" : endpoint.host, user,
			 password != NULL ? password : "", database, (unsigned) endpoint.port, options.socket,
			 0);
	if (connected == NULL)
		return fail(session, problem);
	session->is_idle = true;
	if (options.tls && mysql_get_ssl_cipher(session->mysql) == NULL)
	{
		idgen_problem(problem, IDGEN_FLEET_BAD_SETTING,
					  "The URL asks for TLS, which the MySQL server does not offer.");
		return idgen_problem_lasts(problem, true);
	}

	/* Under TLS the library reads from a blocking socket.  Until here its timeout bounds that. */
	if (fcntl(mysql_get_socket(session->mysql), F_SETFL, O_NONBLOCK) != 0)
		return idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "Could not set up the socket.");

	/* The timeouts end what we gave up on, and a connection whose other end is gone. */
	return session_query(
			   session, problem,
			   "SET autocommit = 1, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', "
			   "sql_select_limit = DEFAULT, time_zone = '+00:00', wait_timeout = 600, "
			   "innodb_lock_wait_timeout = %d, lock_wait_timeout = %d",
			   IDGEN_LINK_TIMEOUT_MS / 1000, IDGEN_LINK_TIMEOUT_MS / 1000) &&
		   session_query(session, problem,
						 "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ") &&
		   has_nothing_stuck(session, problem);
}

/* A call that was given up holds memory until it ends, which it does once the socket is shut. */
void
session_close(Session *session)
{
	MYSQL *mysql = session->mysql;
	MYSQL *ignored;

	if (mysql == NULL)
		return;
	if (!session->is_idle && mysql_get_socket(mysql) >= 0)
	{
		mariadb_cancel(mysql);
		while (mysql_real_connect_cont(&ignored, mysql, MYSQL_WAIT_TIMEOUT) != 0)
			;
	}
	mysql_free_result(session->result);
	mysql_close(mysql);
}
