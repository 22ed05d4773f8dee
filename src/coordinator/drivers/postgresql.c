/*
 * postgresql.c
 *		A PostgreSQL database as a coordinator: a record is a row of the table idgen_fleet.
 *
 * The address is that of any libpq URL.  Each operation is one message and one
 * transaction, and leaves nothing in the session, so a pooler may sit in between.
 */
#include "coordinator/driver.h"

#include <libpq-fe.h>

#define UNDEFINED_TABLE "42P01"

#define STATEMENT_SIZE (2 * IDGEN_KEY_SIZE + 4 * IDGEN_RECORD_TEXT_SIZE + 1024)

/*
 * Goes before each statement.  A write must be durable even where the database's
 * default is not, and the warning of a cancelled wait must reach us.
 *
 * Statements that we gave up on must not keep connections there.  The timeout ends all
 * but a commit that waits for a standby.  That holds the lock, so our next ones time out.
 *
 * The server's start is selected because a pooler hides a restart or a failover.
 */
#define PREAMBLE                                                                                     \
	"SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on; "            \
	"SET LOCAL client_min_messages = warning; SET LOCAL statement_timeout = %d; "                    \
	"SELECT (extract(epoch FROM pg_catalog.pg_postmaster_start_time()) * 1000)::bigint AS started, " \
	"pg_catalog.pg_advisory_xact_lock(%" PRId64 "); "

#define IS_READ_ONLY "pg_catalog.current_setting('transaction_read_only') = 'on'"

typedef struct Connection
{
	PGconn *postgres;
	PGresult *result; /* of the last statement */
	IdgenWaiter *waiter;
	bool unconfirmed;  /* a commit has not waited for the synchronous standbys */
	int64_t started;   /* when the server that ran the last statement did */
	int64_t described; /* the same as of the last describe, or 0 */
} Connection;

static bool
fail(const char *message, IdgenProblem *problem)
{
	return idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "PostgreSQL reported: %.*s.",
						 (int) strcspn(message, "\n"), message);
}

/* Errors of logins (28), databases (3D), schemas (3F) and privileges (42) do not pass. */
static bool
fail_with_state(const char *state, const char *message, IdgenProblem *problem)
{
	static const char *const lasting[] = {"28", "3D", "3F", "42"};

	fail(message, problem);
	for (size_t i = 0; state != NULL && i < sizeof(lasting) / sizeof(lasting[0]); i++)
		idgen_problem_lasts(problem, strncmp(state, lasting[i], 2) == 0);
	return false;
}

/* Several statements in one message take no parameters, so texts are quoted. */
#define QUOTED(connection, text) quote((connection), (char[2 * IDGEN_KEY_SIZE]){0}, (text))

static const char *
quote(const Connection *connection, char *quoted, const char *text)
{
	PQescapeStringConn(connection->postgres, quoted, text, strlen(text), NULL);
	return quoted;
}

/* Fails only if the connection does: the result may be an error. */
static bool
exchange(Connection *connection, IdgenProblem *problem, const char *sql)
{
	PGconn *postgres = connection->postgres;
	IdgenWaiter *waiter = connection->waiter;
	char message[sizeof(PREAMBLE) + 40 + STATEMENT_SIZE];
	PGresult *result;

	(void) snprintf(message, sizeof(message), PREAMBLE "%s", IDGEN_LINK_TIMEOUT_MS,
					waiter->token & INT64_MAX, sql);
	if (!PQsendQuery(postgres, message))
		return fail(PQerrorMessage(postgres), problem);

	/* To the end, since the commit comes after the rows and can fail. */
	for (;;)
	{
		while (PQisBusy(postgres))
		{
			short events = PQflush(postgres) == 1 ? POLLIN | POLLOUT : POLLIN;

			if (!waiter->wait(waiter, PQsocket(postgres), events, problem))
				return false;
			if (!PQconsumeInput(postgres))
				return fail(PQerrorMessage(postgres), problem);
		}
		result = PQgetResult(postgres);
		if (result == NULL)
			return !connection->unconfirmed ||
				   fail("the wait for its synchronous standbys was cancelled", problem);
		if (PQntuples(result) == 1 && strcmp(PQfname(result, 0), "started") == 0)
			connection->started = strtoll(PQgetvalue(result, 0, 0), NULL, 10);
		PQclear(connection->result);
		connection->result = result;
	}
}

static bool
succeeded(const Connection *connection, IdgenProblem *problem)
{
	ExecStatusType status = PQresultStatus(connection->result);

	return status == PGRES_TUPLES_OK || status == PGRES_COMMAND_OK ||
		   fail_with_state(PQresultErrorField(connection->result, PG_DIAG_SQLSTATE),
						   PQresultErrorMessage(connection->result), problem);
}

/* Runs a statement, first making the table if that turns out to be missing. */
__attribute__((format(__printf__, 3, 4))) static bool
query(Connection *connection, IdgenProblem *problem, const char *format, ...)
{
	char sql[STATEMENT_SIZE];
	va_list arguments;
	const char *state;

	va_start(arguments, format);
	(void) vsnprintf(sql, sizeof(sql), format, arguments);
	va_end(arguments);
	if (!exchange(connection, problem, sql))
		return false;
	state = PQresultErrorField(connection->result, PG_DIAG_SQLSTATE);
	if (state != NULL && strcmp(state, UNDEFINED_TABLE) == 0)
	{
		/* The lock makes servers that start together take turns. */
		if (!exchange(connection, problem,
					  "DO $$BEGIN PERFORM pg_catalog.pg_advisory_xact_lock(452672120174); "
					  "CREATE TABLE IF NOT EXISTS idgen_fleet "
					  "(key text PRIMARY KEY, number bigint NOT NULL, text text NOT NULL); END$$"))
			return false;
		if (!succeeded(connection, problem))
			return idgen_problem(
				problem, problem->status,
				"Table idgen_fleet is missing, and could not be created: %s.",
				PQresultErrorField(connection->result, PG_DIAG_SQLSTATE) != NULL
					? PQresultErrorField(connection->result, PG_DIAG_MESSAGE_PRIMARY)
					: "the connection failed");
		if (!exchange(connection, problem, sql))
			return false;
	}
	return succeeded(connection, problem) &&
		   (connection->described == 0 || connection->described == connection->started ||
			idgen_fail_other_primary(problem));
}

/* A commit whose wait is cancelled succeeds, with a warning that has no code of its own. */
static void
on_notice(void *context, const PGresult *notice)
{
	const char *function = PQresultErrorField(notice, PG_DIAG_SOURCE_FUNCTION);

	if (function != NULL && strcmp(function, "SyncRepWaitForLSN") == 0)
		((Connection *) context)->unconfirmed = true;
}

/*
 * Without blocking, libpq never gives up on a silent host.  So each connection
 * that timed out makes the next one begin a host further on in the URL.
 */
static unsigned timeouts;

/* Puts a list with commas into `turned`, from that item on and round again. */
static void
turn_list(const char *list, char turned[IDGEN_URL_SIZE])
{
	const char *first = list;

	for (unsigned i = 0; i < timeouts; i++)
		first = strchr(first, ',') != NULL ? strchr(first, ',') + 1 : list;
	if (first != list)
		(void) snprintf(turned, IDGEN_URL_SIZE, "%s,%.*s", first, (int) (first - list - 1), list);
}

/* Each is empty, which leaves it to the URL, unless it has been turned. */
typedef struct Hosts
{
	char host[IDGEN_URL_SIZE];
	char hostaddr[IDGEN_URL_SIZE];
	char port[IDGEN_URL_SIZE];
} Hosts;

/* A connection would report a malformed URL as if the server were out of reach. */
static bool
read_url(const char *url, Hosts *hosts, IdgenProblem *problem)
{
	char *error = NULL;
	PQconninfoOption *options = PQconninfoParse(url, &error);

	for (const PQconninfoOption *option = options; option != NULL && option->keyword != NULL;
		 option++)
	{
		if (option->val == NULL)
			continue;
		if (strcmp(option->keyword, "host") == 0)
			turn_list(option->val, hosts->host);
		else if (strcmp(option->keyword, "hostaddr") == 0)
			turn_list(option->val, hosts->hostaddr);
		else if (strcmp(option->keyword, "port") == 0)
			turn_list(option->val, hosts->port);
	}

	if (error != NULL)
		idgen_problem(problem, IDGEN_FLEET_BAD_SETTING, "libpq does not accept the URL: %.*s.",
					  (int) strcspn(error, "\n"), error);
	else if (options == NULL)
		idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "Out of memory.");
	PQfreemem(error);
	PQconninfoFree(options);
	return options != NULL;
}

/* Fails only if the wait does: PQstatus tells how it ended. */
static bool
connect_to(Connection *connection, const char *url, const Hosts *hosts, const char *password,
		   const char *target, IdgenProblem *problem)
{
	const char *names[] = {"fallback_application_name",
						   "target_session_attrs",
						   "password",
						   "dbname",
						   "host",
						   "hostaddr",
						   "port",
						   NULL};
	const char *values[] = {"idgen",     target,          password,    url,
							hosts->host, hosts->hostaddr, hosts->port, NULL};
	PostgresPollingStatusType status = PGRES_POLLING_WRITING;
	IdgenWaiter *waiter = connection->waiter;
	PGconn *postgres;

	PQfinish(connection->postgres);
	connection->postgres = postgres = PQconnectStartParams(names, values, true);
	PQsetNoticeReceiver(postgres, on_notice, connection);

	/* Only a verbose message has the SQLSTATE of a refused connection. */
	PQsetErrorVerbosity(postgres, PQERRORS_VERBOSE);
	while (PQstatus(postgres) != CONNECTION_BAD && status != PGRES_POLLING_OK)
	{
		if (!waiter->wait(waiter, PQsocket(postgres),
						  status == PGRES_POLLING_READING ? POLLIN : POLLOUT, problem))
		{
			timeouts++;
			return false;
		}
		status = PQconnectPoll(postgres);
	}
	PQsetErrorVerbosity(postgres, PQERRORS_DEFAULT);
	return true;
}

/* What follows the severity in the server's refusal; NULL if the server refused nothing. */
static const char *
refusal(const PGconn *postgres)
{
	const char *severity = strstr(PQerrorMessage(postgres), ":  ");

	if (PQconnectionNeedsPassword(postgres))
		return "28";
	return severity != NULL ? severity + strlen(":  ") : NULL;
}

static bool
postgres_open(void *context, char *address, const char *password, IdgenWaiter *waiter,
			  IdgenProblem *problem)
{
	char url[IDGEN_URL_SIZE + sizeof("postgresql://")];
	Connection *connection = context;
	Hosts hosts = {0};

	connection->waiter = waiter;
	(void) snprintf(url, sizeof(url), "postgresql://%s", address);
	if (!read_url(url, &hosts, problem) ||
		!connect_to(connection, url, &hosts, password, "read-write", problem))
		return false;

	/* PgBouncer goes on saying that a server is a standby after its promotion.  A get finds out. */
	if (PQstatus(connection->postgres) != CONNECTION_OK && refusal(connection->postgres) == NULL &&
		!connect_to(connection, url, &hosts, password, "any", problem))
		return false;
	return (PQstatus(connection->postgres) == CONNECTION_OK &&
			PQsetnonblocking(connection->postgres, true) == 0) ||
		   fail_with_state(refusal(connection->postgres), PQerrorMessage(connection->postgres),
						   problem);
}

static void
postgres_close(void *context)
{
	Connection *connection = context;

	PQclear(connection->result);
	PQfinish(connection->postgres);
}

static bool
postgres_time(void *context, int64_t *now_ms, IdgenProblem *problem)
{
	Connection *connection = context;

	if (!query(connection, problem,
			   "SELECT (extract(epoch FROM pg_catalog.clock_timestamp()) * 1000)::bigint"))
		return false;
	*now_ms = strtoll(PQgetvalue(connection->result, 0, 0), NULL, 10);
	return true;
}

/* Behind a pooler a standby may answer, whose lag would look like a lost write. */
static bool
is_primary(const Connection *connection, IdgenProblem *problem)
{
	return *PQgetvalue(connection->result, 0, 0) != 't' ||
		   idgen_problem(problem, IDGEN_FLEET_UNREACHABLE,
						 "The PostgreSQL server is read-only, as a standby is.");
}

/* A promotion or a recovery changes the timeline, and a restore from a dump the table's OID. */
static bool
postgres_describe(void *context, IdgenPrimary *primary, IdgenProblem *problem)
{
	Connection *connection = context;
	const PGresult *result;

	connection->described = 0;
	if (!query(connection, problem,
			   "SELECT " IS_READ_ONLY ", CASE WHEN NOT pg_catalog.pg_is_in_recovery() THEN "
			   "left(pg_catalog.pg_walfile_name(pg_catalog.pg_current_wal_lsn()), 8) END, "
			   "'idgen_fleet'::pg_catalog.regclass::pg_catalog.oid, "
			   "pg_catalog.current_setting('fsync') = 'on', "
			   "(SELECT count(*) FROM pg_catalog.pg_stat_get_wal_senders())") ||
		!is_primary(connection, problem))
		return false;
	result = connection->result;
	connection->described = connection->started;
	*primary =
		(IdgenPrimary){.process = connection->started,
					   .history = (strtoll(PQgetvalue(result, 0, 1), NULL, 16) & INT32_MAX) << 32 |
								  strtoll(PQgetvalue(result, 0, 2), NULL, 10),
					   .history_tells = true,
					   .is_durable = *PQgetvalue(result, 0, 3) == 't',
					   .replicas = *PQgetvalue(result, 0, 4) != '0'};
	return true;
}

static bool
postgres_get(void *context, const char *key, IdgenRecord *record, IdgenProblem *problem)
{
	Connection *connection = context;

	if (!query(connection, problem,
			   "SELECT " IS_READ_ONLY ", number, text "
			   "FROM (SELECT) one LEFT JOIN idgen_fleet ON key = '%s'",
			   QUOTED(connection, key)) ||
		!is_primary(connection, problem))
		return false;
	if (!PQgetisnull(connection->result, 0, 1))
		idgen_record_fill(record, PQgetvalue(connection->result, 0, 1),
						  PQgetvalue(connection->result, 0, 2));
	return true;
}

static bool
postgres_swap(void *context, const char *key, const IdgenRecord *found, const IdgenRecord *next,
			  bool *swapped, IdgenProblem *problem)
{
	Connection *connection = context;

	if (found->exists
			? !query(connection, problem,
					 "UPDATE idgen_fleet SET number = %" PRId64 ", text = '%s' "
					 "WHERE key = '%s' AND number = %" PRId64 " AND text = '%s' RETURNING number",
					 next->number, QUOTED(connection, next->text), QUOTED(connection, key),
					 found->number, QUOTED(connection, found->text))
			: !query(connection, problem,
					 "INSERT INTO idgen_fleet (key, number, text) VALUES ('%s', %" PRId64 ", '%s') "
					 "ON CONFLICT (key) DO NOTHING RETURNING number",
					 QUOTED(connection, key), next->number, QUOTED(connection, next->text)))
		return false;
	*swapped = PQntuples(connection->result) > 0;
	return true;
}

static bool
postgres_add(void *context, const char *key, IdgenAddition *addition, IdgenProblem *problem)
{
	Connection *connection = context;

	if (!query(connection, problem,
			   "UPDATE idgen_fleet SET number = number + %" PRId64
			   " WHERE key = '%s' AND text = '%s' "
			   "AND number BETWEEN %" PRId64 " AND %" PRId64 " RETURNING number",
			   addition->amount, QUOTED(connection, key), QUOTED(connection, addition->text),
			   addition->min, addition->max))
		return false;
	addition->added = PQntuples(connection->result) > 0;
	if (addition->added)
		addition->sum = strtoll(PQgetvalue(connection->result, 0, 0), NULL, 10);
	return true;
}

/* Any role may count the WAL senders and the slots, though not see what each sender does. */
static bool
inspect_standbys(Connection *connection, IdgenFindings *findings, IdgenProblem *problem)
{
	long standbys;
	long awaited;

	if (!query(
			connection, problem,
			"SELECT greatest((SELECT count(*) FROM pg_catalog.pg_replication_slots WHERE slot_type = 'physical' AND NOT temporary), "
			"(SELECT count(*) FROM pg_catalog.pg_stat_replication WHERE application_name <> 'pg_basebackup' AND pid NOT IN "
			"(SELECT coalesce(active_pid, 0) FROM pg_catalog.pg_replication_slots WHERE slot_type = 'logical'))), "
			"CASE WHEN names = '' THEN '0' ELSE coalesce(substring(names FROM '([0-9]+) *[(]'), '1') END "
			"FROM pg_catalog.current_setting('synchronous_standby_names') names"))
		return false;
	standbys = strtol(PQgetvalue(connection->result, 0, 0), NULL, 10);
	awaited = strtol(PQgetvalue(connection->result, 0, 1), NULL, 10);
	if (standbys > awaited)
		idgen_find(
			findings, "coordinator_failover_unsafe",
			awaited == 0
				? "name the standbys in synchronous_standby_names there"
				: "promote only a standby that was synchronous, or make the coordinator wait for all",
			"the coordinator waits for %ld of its %ld standbys, so " IDGEN_THEN_SHARES_NODE,
			awaited, standbys);
	return true;
}

static bool
postgres_inspect(void *context, IdgenFindings *findings, IdgenProblem *problem)
{
	static const IdgenFinding risks[] = {
		{"coordinator_not_durable",
		 "the coordinator has fsync off, so each restart " IDGEN_THEN_JUMPS,
		 "set fsync = on there"},
		{"coordinator_not_durable",
		 "the coordinator's table idgen_fleet is unlogged, so a crash " IDGEN_THEN_JUMPS,
		 "run ALTER TABLE idgen_fleet SET LOGGED there"},
	};
	Connection *connection = context;

	if (!query(connection, problem,
			   "SELECT pg_catalog.current_setting('fsync') = 'off', relpersistence <> 'p' "
			   "FROM pg_catalog.pg_class WHERE oid = 'idgen_fleet'::pg_catalog.regclass"))
		return false;
	for (int i = 0; i < 2 && PQntuples(connection->result) > 0; i++)
		if (*PQgetvalue(connection->result, 0, i) == 't')
			findings->items[findings->count++] = risks[i];
	return inspect_standbys(connection, findings, problem);
}

const IdgenDriver idgen_driver_3 = {
	.size = sizeof(Connection),
	.open = postgres_open,
	.close = postgres_close,
	.inspect = postgres_inspect,
	.backend = {.time = postgres_time,
				.get = postgres_get,
				.swap = postgres_swap,
				.add = postgres_add,
				.describe = postgres_describe},
};
