/*
 * postgresql.c
 *		A PostgreSQL database as a coordinator: a record is a row of the table idgen_fleet.
 *
 * The address is that of any libpq URL.
 */
#include "coordinator/driver.h"

#include <libpq-fe.h>

#define UNDEFINED_TABLE "42P01"

/* A write must be durable even where the database's default is not. */
#define RETURNING_DURABLY                                                                          \
	" RETURNING number, pg_catalog.set_config('synchronous_commit', 'on', true)"

typedef struct Connection
{
	PGconn *postgres;
	PGresult *result; /* of the last statement */
	IdgenWaiter *waiter;
	bool unconfirmed; /* a commit has not waited for the synchronous standbys */
} Connection;

static bool
fail(const char *message, IdgenProblem *problem)
{
	return idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "PostgreSQL reported: %.*s.",
						 (int) strcspn(message, "\n"), message);
}

/* Fails only if the connection does: the result may be an error. */
static bool
exchange(Connection *connection, IdgenProblem *problem, const char *sql, int count,
		 const char *const *parameters)
{
	PGconn *postgres = connection->postgres;
	IdgenWaiter *waiter = connection->waiter;
	PGresult *result;

	if (!PQsendQueryParams(postgres, sql, count, NULL, parameters, NULL, NULL, 0))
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
		PQclear(connection->result);
		connection->result = result;
	}
}

static bool
succeeded(const Connection *connection, IdgenProblem *problem)
{
	ExecStatusType status = PQresultStatus(connection->result);

	return status == PGRES_TUPLES_OK || status == PGRES_COMMAND_OK ||
		   fail(PQresultErrorMessage(connection->result), problem);
}

/* Runs a statement, first making the table if that turns out to be missing. */
static bool
query(Connection *connection, IdgenProblem *problem, const char *sql, int count,
	  const char *const *parameters)
{
	const char *state;

	if (!exchange(connection, problem, sql, count, parameters))
		return false;
	state = PQresultErrorField(connection->result, PG_DIAG_SQLSTATE);
	if (state != NULL && strcmp(state, UNDEFINED_TABLE) == 0)
	{
		/* The lock makes servers that start together take turns. */
		if (!exchange(connection, problem,
					  "DO $$BEGIN PERFORM pg_catalog.pg_advisory_xact_lock(452672120174); "
					  "CREATE TABLE IF NOT EXISTS idgen_fleet "
					  "(key text PRIMARY KEY, number bigint NOT NULL, text text NOT NULL); END$$",
					  0, NULL))
			return false;
		if (!succeeded(connection, problem))
			return idgen_problem(
				problem, IDGEN_FLEET_UNREACHABLE,
				"Table idgen_fleet is missing, and could not be created: %s.",
				PQresultErrorField(connection->result, PG_DIAG_SQLSTATE) != NULL
					? PQresultErrorField(connection->result, PG_DIAG_MESSAGE_PRIMARY)
					: "the connection failed");
		if (!exchange(connection, problem, sql, count, parameters))
			return false;
	}
	return succeeded(connection, problem);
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

static bool
postgres_open(void *context, char *address, const char *password, IdgenWaiter *waiter,
			  IdgenProblem *problem)
{
	char url[IDGEN_URL_SIZE + sizeof("postgresql://")];
	Hosts hosts = {0};
	const char *names[] = {"fallback_application_name",
						   "target_session_attrs",
						   "password",
						   "dbname",
						   "host",
						   "hostaddr",
						   "port",
						   NULL};
	const char *values[] = {"idgen",    "read-write",   password,   url,
							hosts.host, hosts.hostaddr, hosts.port, NULL};
	PostgresPollingStatusType status = PGRES_POLLING_WRITING;
	Connection *connection = context;
	PGconn *postgres;

	(void) snprintf(url, sizeof(url), "postgresql://%s", address);
	if (!read_url(url, &hosts, problem))
		return false;
	connection->waiter = waiter;
	connection->postgres = postgres = PQconnectStartParams(names, values, true);
	PQsetNoticeReceiver(postgres, on_notice, connection);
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
	if (PQstatus(postgres) != CONNECTION_OK || PQsetnonblocking(postgres, true) != 0)
		return fail(PQerrorMessage(postgres), problem);

	/* Without a timeout, each statement that we gave up on would keep a connection there. */
	return query(connection, problem,
				 "SELECT pg_catalog.set_config('statement_timeout', $1, false), "
				 "pg_catalog.set_config('client_min_messages', 'warning', false), "
				 "pg_catalog.set_config('default_transaction_isolation', 'read committed', false)",
				 1, (const char *[]){IDGEN_DECIMAL(IDGEN_LINK_TIMEOUT_MS)});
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
			   "SELECT (extract(epoch FROM pg_catalog.clock_timestamp()) * 1000)::bigint", 0, NULL))
		return false;
	*now_ms = strtoll(PQgetvalue(connection->result, 0, 0), NULL, 10);
	return true;
}

static bool
postgres_get(void *context, const char *key, IdgenRecord *record, IdgenProblem *problem)
{
	Connection *connection = context;

	if (!query(connection, problem, "SELECT number, text FROM idgen_fleet WHERE key = $1", 1, &key))
		return false;
	if (PQntuples(connection->result) > 0)
		idgen_record_fill(record, PQgetvalue(connection->result, 0, 0),
						  PQgetvalue(connection->result, 0, 1));
	return true;
}

static bool
postgres_swap(void *context, const char *key, const IdgenRecord *found, const IdgenRecord *next,
			  bool *swapped, IdgenProblem *problem)
{
	Connection *connection = context;
	const char *parameters[] = {key, IDGEN_DECIMAL(next->number), next->text,
								IDGEN_DECIMAL(found->number), found->text};

	if (found->exists ? !query(connection, problem,
							   "UPDATE idgen_fleet SET number = $2, text = $3 "
							   "WHERE key = $1 AND number = $4 AND text = $5" RETURNING_DURABLY,
							   5, parameters)
					  : !query(connection, problem,
							   "INSERT INTO idgen_fleet (key, number, text) VALUES ($1, $2, $3) "
							   "ON CONFLICT (key) DO NOTHING" RETURNING_DURABLY,
							   3, parameters))
		return false;
	*swapped = PQntuples(connection->result) > 0;
	return true;
}

static bool
postgres_add(void *context, const char *key, IdgenAddition *addition, IdgenProblem *problem)
{
	Connection *connection = context;
	const char *parameters[] = {key, addition->text, IDGEN_DECIMAL(addition->min),
								IDGEN_DECIMAL(addition->max), IDGEN_DECIMAL(addition->amount)};

	if (!query(connection, problem,
			   "UPDATE idgen_fleet SET number = number + $5 "
			   "WHERE key = $1 AND text = $2 AND number BETWEEN $3 AND $4" RETURNING_DURABLY,
			   5, parameters))
		return false;
	addition->added = PQntuples(connection->result) > 0;
	if (addition->added)
		addition->sum = strtoll(PQgetvalue(connection->result, 0, 0), NULL, 10);
	return true;
}

static bool
postgres_inspect(void *context, IdgenFindings *findings, IdgenProblem *problem)
{
	static const IdgenFinding risks[] = {
		{"coordinator_not_durable",
		 "the coordinator has fsync off, so a power loss can lose a counter or a lease",
		 "set fsync = on there"},
		{"coordinator_not_durable",
		 "the coordinator's table idgen_fleet is unlogged, so a crash empties it",
		 "run ALTER TABLE idgen_fleet SET LOGGED there"},
	};
	Connection *connection = context;

	if (!query(connection, problem,
			   "SELECT pg_catalog.current_setting('fsync') = 'off', relpersistence <> 'p' "
			   "FROM pg_catalog.pg_class WHERE oid = 'idgen_fleet'::pg_catalog.regclass",
			   0, NULL))
		return false;
	for (int i = 0; i < 2 && PQntuples(connection->result) > 0; i++)
		if (*PQgetvalue(connection->result, 0, i) == 't')
			findings->items[findings->count++] = risks[i];
	return true;
}

const IdgenDriver idgen_driver_1 = {
	.size = sizeof(Connection),
	.open = postgres_open,
	.close = postgres_close,
	.inspect = postgres_inspect,
	.backend = {.time = postgres_time,
				.get = postgres_get,
				.swap = postgres_swap,
				.add = postgres_add},
};
