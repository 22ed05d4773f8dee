/*
 * client.c
 *		Draws IDs in every kind of transaction and writes them to ledgers, until it is ended.
 *
 *		client NUMBER SEED TARGET {LEDGER MOST WRITES SCOPE QUERY}...
 *
 * TARGET is a file with a connection string, read again at each connection.
 * Each QUERY returns an array of $1 IDs, at most MOST; WRITES is 1 if a
 * read-only transaction must refuse it.  SCOPE is a query, run once a
 * connection, for the calls' scope.  Errors go to the standard output, one a
 * line, for the caller to judge.
 */
#include "ledger.h"

#include <libpq-fe.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FIXED_ARGUMENTS 4
#define SOURCE_ARGUMENTS 5
#define ARRAY_HEADER 20 /* of a one-dimensional array in binary format */
#define LENGTH_WORD 4

typedef struct Source
{
	int ids;
	int calls;
	long most;
	bool writes;
	const char *scope_query;
	const char *query;
	int64_t scope;
} Source;

typedef struct Transaction
{
	const char *begin;
	const char *after_draw;
	const char *end;
	int most_draws;
	bool read_only;
	bool prepared;
} Transaction;

#define WRITE "INSERT INTO work DEFAULT VALUES"

static const Transaction transactions[] = {
	{.most_draws = 4},
	{.begin = "BEGIN", .end = "COMMIT", .most_draws = 60}, /* open at most faults */
	{.begin = "BEGIN", .end = WRITE "; COMMIT", .most_draws = 4},
	{.begin = "BEGIN; SET LOCAL synchronous_commit = off",
	 .end = WRITE "; COMMIT",
	 .most_draws = 4},
	{.begin = "BEGIN", .end = WRITE "; ROLLBACK", .most_draws = 30},
	{.begin = "BEGIN; SAVEPOINT s",
	 .after_draw = "ROLLBACK TO s",
	 .end = "COMMIT",
	 .most_draws = 8},
	{.begin = "BEGIN", .after_draw = "SAVEPOINT s", .end = "ROLLBACK", .most_draws = 8},
	{.begin = "BEGIN READ ONLY", .end = "COMMIT", .most_draws = 8, .read_only = true},
	{.begin = "BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT FROM work LIMIT 1",
	 .end = WRITE "; COMMIT",
	 .most_draws = 8},
	{.begin = "BEGIN", .end = WRITE, .most_draws = 4, .prepared = true},
};

static PGconn *connection;
static Source *sources;
static int source_count;
static const char *number;

static long
random_below(long bound)
{
	return lrand48() % bound;
}

static int64_t
now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t) now.tv_sec * 1000000000 + now.tv_nsec;
}

static void
append(int file, const void *data, size_t size)
{
	if (write(file, data, size) != (ssize_t) size)
		err(2, "could not write to a ledger");
}

static bool
has_state(const PGresult *result, const char *expected)
{
	const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);

	return state != NULL && strcmp(state, expected) == 0;
}

/* An error without a SQLSTATE is libpq's own, about a lost connection. */
static bool
succeeded(const PGresult *result, const char *query)
{
	const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);

	if (state != NULL)
		printf("%s %s [%s]\n", state, PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY), query);
	return PQresultStatus(result) == PGRES_COMMAND_OK || PQresultStatus(result) == PGRES_TUPLES_OK;
}

static bool
execute(const char *command)
{
	PGresult *result;
	bool ok;

	if (command == NULL)
		return true;
	result = PQexec(connection, command);
	ok = succeeded(result, command);
	PQclear(result);
	return ok;
}

/* Runs one of the commands that name this client's prepared transaction. */
static bool
execute_two_phase(const char *verb, bool missing_ok)
{
	char command[100];
	PGresult *result;
	bool ok;

	snprintf(command, sizeof(command), "%s 'client %s'", verb, number);
	result = PQexec(connection, command);
	ok = (missing_ok && has_state(result, "42704")) || succeeded(result, command);
	PQclear(result);
	return ok;
}

static void
record(const Source *source, LedgerCall call, char *array, size_t size)
{
	size_t stride = (size - ARRAY_HEADER) / (size_t) call.count;
	size_t width = stride - LENGTH_WORD;

	if ((width != 8 && width != 16) || size != ARRAY_HEADER + stride * (size_t) call.count)
		errx(2, "\"%s\" did not return %ld IDs", source->query, (long) call.count);
	for (size_t i = 0; i < (size_t) call.count; i++)
		memmove(array + i * width, array + ARRAY_HEADER + i * stride + LENGTH_WORD, width);
	append(source->ids, array, width * (size_t) call.count);
	append(source->calls, &call, sizeof(call));
}

/* Half the calls draw one ID, which is what shows the order between sessions. */
static bool
draw(const Source *source, bool read_only)
{
	LedgerCall call = {.scope = source->scope,
					   .count = random_below(2) ? 1 : 1 + random_below(source->most)};
	char count[24];
	const char *values[] = {count};
	PGresult *result;
	bool ok;

	snprintf(count, sizeof(count), "%ld", (long) call.count);
	call.sent_ns = now_ns();
	result = PQexecParams(connection, source->query, 1, NULL, values, NULL, NULL, 1);
	call.received_ns = now_ns();
	if (read_only && source->writes && has_state(result, "25006"))
		ok = false;
	else
		ok = succeeded(result, source->query);
	if (ok && read_only && source->writes)
		printf("00000 a read-only transaction was served [%s]\n", source->query);
	if (ok)
		record(source, call, PQgetvalue(result, 0, 0), (size_t) PQgetlength(result, 0, 0));
	PQclear(result);
	return ok;
}

static bool
run_transaction(const Transaction *transaction)
{
	long draws = 1 + random_below(transaction->most_draws);

	if (!execute(transaction->begin))
		return false;
	while (draws-- > 0)
		if (!draw(&sources[random_below(source_count)], transaction->read_only) ||
			!execute(transaction->after_draw))
			return false;
	if (!execute(transaction->end))
		return false;
	return !transaction->prepared ||
		   (execute_two_phase("PREPARE TRANSACTION", false) &&
			execute_two_phase(random_below(2) ? "COMMIT PREPARED" : "ROLLBACK PREPARED", false));
}

/* A prepared transaction that was left behind would hold its locks for ever. */
static bool
clean_up(void)
{
	return (PQtransactionStatus(connection) == PQTRANS_IDLE || execute("ROLLBACK")) &&
		   execute_two_phase("ROLLBACK PREPARED", true);
}

static void
ignore_notice(void *argument, const char *message)
{
	(void) argument;
	(void) message;
}

static bool
connect_to(const char *target)
{
	char line[1024];
	FILE *file = fopen(target, "r");
	bool ok;

	if (file == NULL || fgets(line, sizeof(line), file) == NULL)
		err(2, "could not read \"%s\"", target);
	fclose(file);
	connection = PQconnectdb(line);
	PQsetNoticeProcessor(connection, ignore_notice, NULL);
	ok = PQstatus(connection) == CONNECTION_OK;
	for (int i = 0; ok && i < source_count; i++)
	{
		PGresult *result = PQexec(connection, sources[i].scope_query);

		ok = succeeded(result, sources[i].scope_query) && PQntuples(result) == 1;
		if (ok)
			sources[i].scope = strtoll(PQgetvalue(result, 0, 0), NULL, 10);
		PQclear(result);
	}
	return ok;
}

int
main(int argc, char **argv)
{
	const int flags = O_WRONLY | O_CREAT | O_EXCL;
	pid_t parent = getppid();

	source_count = (argc - FIXED_ARGUMENTS) / SOURCE_ARGUMENTS;
	if (source_count < 1 || argc != FIXED_ARGUMENTS + source_count * SOURCE_ARGUMENTS)
		errx(2, "usage: client NUMBER SEED TARGET {LEDGER MOST WRITES SCOPE QUERY}...");
	number = argv[1];
	srand48(strtol(argv[2], NULL, 10));
	setvbuf(stdout, NULL, _IOLBF, 0);
	sources = calloc((size_t) source_count, sizeof(Source));
	if (sources == NULL)
		err(2, "calloc");
	for (int i = 0; i < source_count; i++)
	{
		char **argument = &argv[FIXED_ARGUMENTS + i * SOURCE_ARGUMENTS];

		sources[i] = (Source){.ids = ledger_open(argument[0], "ids", flags),
							  .calls = ledger_open(argument[0], "calls", flags),
							  .most = strtol(argument[1], NULL, 10),
							  .writes = strcmp(argument[2], "1") == 0,
							  .scope_query = argument[3],
							  .query = argument[4]};
	}

	while (getppid() == parent)
	{
		bool connected = connect_to(argv[3]);

		while (connected && clean_up())
		{
			while (getppid() == parent &&
				   run_transaction(
					   &transactions[random_below(sizeof(transactions) / sizeof(transactions[0]))]))
				;
			connected = getppid() == parent;
			usleep(3000); /* a server that refuses at once is not asked in a busy loop */
		}
		PQfinish(connection);
		usleep(10000);
	}
	return 0;
}
