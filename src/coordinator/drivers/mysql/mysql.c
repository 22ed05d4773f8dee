/*
 * mysql.c
 *		MariaDB or MySQL as a coordinator: a record is a row of the table idgen_fleet.
 *
 * The invariant: a write counts only once InnoDB's own log has its commit on disk, or the
 * server's recovery is sure to commit it.  Where neither can be had, the server is described
 * as not durable, so that its restart begins a new era.
 */
#include "coordinator/drivers/mysql/session.h"
#include "core/atomic.h"

#define FLUSHES_AT_COMMIT "@@innodb_flush_log_at_trx_commit IN (1, 3)"

/* MariaDB passes over the comment, and has no such variable. */
#define SERVER_NAME "CRC32(CONCAT(@@global.server_id /*!80000 , @@server_uuid */))"

typedef struct Connection
{
	Session session;
	bool is_mariadb;
	bool is_innodb;
	bool is_cluster;     /* of several primaries, any of which has every write */
	int may_flush;       /* 0 until that is tried, and then 1 or -1 */
	int64_t described;   /* SERVER_NAME as of the last describe, or 0 */
	int64_t unconfirmed; /* commits that no semi-synchronous replica confirmed, when last read */
} Connection;

/* A text as hexadecimal digits, which mean the same under every sql_mode and character set. */
#define HEX(text) hex((char[2 *IDGEN_KEY_SIZE]){0}, (text))

static const char *
hex(char *digits, const char *text)
{
	mysql_hex_string(digits, text, strlen(text));
	return digits;
}

/*
 * A commit whose wait for a semi-synchronous replica is killed succeeds, and shows only in
 * a count.  That also rises if the server does not wait at all, which the health check reports.
 */
static bool
is_confirmed(Connection *connection, IdgenProblem *problem)
{
	Session *session = &connection->session;
	int64_t before = connection->unconfirmed;

	if (!session_query(session, problem,
					   "SHOW GLOBAL STATUS WHERE Variable_name RLIKE "
					   "'^Rpl_semi_sync_(master|source)_(status|no_tx|clients)$'"))
		return false;
	connection->unconfirmed = session_number(session, "_no_tx");
	if (connection->unconfirmed <= before || !session_shows(session, "_status", "ON"))
		return true;

	/* MariaDB's status stays ON when it has no replica and is set not to wait for one. */
	if (session_number(session, "_clients") == 0)
	{
		if (!session_query(session, problem,
						   "SHOW GLOBAL VARIABLES LIKE 'rpl_semi_sync_master_wait_no_slave'"))
			return false;
		if (session_shows(session, "_wait_no_slave", "OFF"))
			return true;
	}
	return idgen_problem(problem, IDGEN_FLEET_UNREACHABLE,
						 "MySQL has committed without its semi-synchronous replicas.");
}

/* Syncs InnoDB's log, if this user has the privilege RELOAD. */
static bool
flush_if_allowed(Connection *connection, IdgenProblem *problem)
{
	if (connection->may_flush < 0)
		return true;
	connection->may_flush =
		session_query(&connection->session, problem, "FLUSH LOCAL ENGINE LOGS") ? 1 : -1;
	return connection->may_flush > 0 ||
		   session_forgive(&connection->session, ER_SPECIFIC_ACCESS_DENIED_ERROR, problem);
}

/* A proxy can change the server under a connection, and a replica's lag would look like a loss. */
static bool
is_described(const Connection *connection, MYSQL_ROW row, IdgenProblem *problem)
{
	if (row[0][0] != '1')
		return idgen_problem(problem, IDGEN_FLEET_UNREACHABLE,
							 "The MySQL server is read-only, as a replica is.");
	return connection->described == 0 || connection->described == strtoll(row[1], NULL, 10) ||
		   idgen_fail_other_primary(problem);
}

/* The two columns with which a row for is_described() begins. */
#define SELECT_SERVER "SELECT @@read_only IN ('0', 'OFF'), " SERVER_NAME ", "

/*
 * With a binary log, InnoDB syncs a transaction's prepare but not its commit, which recovery
 * takes from the binary log.  That may not have been synced either, and MariaDB cuts it off if
 * it is started as a replica.  A second write's prepare syncs the first one's commit, and
 * needs no privilege.
 */
static bool
make_durable(Connection *connection, const char *key, IdgenProblem *problem)
{
	Session *session = &connection->session;
	bool has_binary_log;
	MYSQL_ROW row;

	if (!session_query(session, problem,
					   SELECT_SERVER FLUSHES_AT_COMMIT ", @@log_bin, @@sync_binlog") ||
		!session_row(session, &row, problem) || !is_described(connection, row, problem))
		return false;
	has_binary_log = row[3][0] == '1';
	if (row[2][0] != '1'
			? !flush_if_allowed(connection, problem)
			: has_binary_log && (connection->is_mariadb || strcmp(row[4], "1") != 0) &&
				  !session_query(session, problem,
								 "UPDATE idgen_fleet SET writes = writes + 1 WHERE `key` = X'%s'",
								 HEX(key)))
		return false;
	return !has_binary_log || is_confirmed(connection, problem);
}

static bool
find_engine(Connection *connection, IdgenProblem *problem)
{
	if (!session_query(&connection->session, problem,
					   "SELECT 1 FROM information_schema.tables WHERE table_schema = DATABASE() "
					   "AND table_name = 'idgen_fleet' AND engine <> 'InnoDB'"))
		return false;
	connection->is_innodb = mysql_num_rows(connection->session.result) == 0;
	return true;
}

/* In a cluster a read must wait until its node has applied every earlier write. */
static bool
driver_open(void *context, char *address, const char *password, IdgenWaiter *waiter,
			IdgenProblem *problem)
{
	Connection *connection = context;
	Session *session = &connection->session;
	bool is_galera;
	bool is_group;

	if (!session_open(session, address, password, waiter, problem) ||
		!session_query(session, problem,
					   "SHOW GLOBAL VARIABLES WHERE Variable_name IN "
					   "('wsrep_on', 'group_replication_single_primary_mode')"))
		return false;
	is_galera = session_shows(session, "wsrep_on", "ON");
	is_group = !session_shows(session, "single_primary_mode", "");
	connection->is_cluster = is_galera || session_shows(session, "single_primary_mode", "OFF");
	if ((is_galera && !session_query(session, problem, "SET wsrep_sync_wait = 7")) ||
		(is_group &&
		 !session_query(session, problem, "SET group_replication_consistency = 'BEFORE'")))
		return false;

	/* MariaDB's FLUSH syncs only if its commits do. */
	connection->is_mariadb = strstr(mysql_get_server_info(session->mysql), "MariaDB") != NULL;
	connection->may_flush = connection->is_mariadb ? -1 : 0;
	connection->unconfirmed = INT64_MAX;
	return find_engine(connection, problem) && is_confirmed(connection, problem);
}

static void
driver_close(void *context)
{
	session_close(&((Connection *) context)->session);
}

static bool
driver_time(void *context, int64_t *now_ms, IdgenProblem *problem)
{
	Session *session = &((Connection *) context)->session;
	MYSQL_ROW row;

	if (!session_query(session, problem, "SELECT FLOOR(UNIX_TIMESTAMP(NOW(3)) * 1000)") ||
		!session_row(session, &row, problem))
		return false;
	*now_ms = row[0] != NULL ? strtoll(row[0], NULL, 10) : 0;
	return true;
}

/*
 * The second in which the server started, from its uptime and the time before and after reading
 * that.  Each reading leaves a range of seconds, and a slow server needs several to leave one.
 * That second is waited out, or the server could write, crash and start again within it.
 */
static bool
find_start(Connection *connection, int64_t before_ms, int64_t *started, IdgenProblem *problem)
{
	int64_t latest = INT64_MAX;
	int64_t uptime = -1;

	for (*started = 0; *started < latest || (*started == latest && uptime == 0);)
	{
		if (uptime == 0 && !session_query(&connection->session, problem, "SELECT SLEEP(0.05)"))
			return false;
		if (!session_query(&connection->session, problem, "SHOW GLOBAL STATUS LIKE 'Uptime'"))
			return false;
		uptime = session_number(&connection->session, "Uptime");
		*started = idgen_max(*started, before_ms / 1000 - uptime);
		if (!driver_time(connection, &before_ms, problem))
			return false;
		latest = idgen_min(latest, before_ms / 1000 - uptime);
	}
	return *started == latest ||
		   idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "MySQL's clock has been set back.");
}

/* A cluster counts as one server that never restarts, so it must be durable. */
static bool
driver_describe(void *context, IdgenPrimary *primary, IdgenProblem *problem)
{
	Connection *connection = context;
	Session *session = &connection->session;
	MYSQL_ROW row;
	int64_t now_ms;

	connection->described = 0;
	if (!session_query(session, problem,
					   SELECT_SERVER FLUSHES_AT_COMMIT ", @@log_bin, UNIX_TIMESTAMP() * 1000") ||
		!session_row(session, &row, problem) || !is_described(connection, row, problem))
		return false;
	*primary = (IdgenPrimary){.process = 1, .history_tells = true, .is_durable = row[2][0] == '1'};
	now_ms = strtoll(row[4], NULL, 10);
	if (!connection->is_cluster)
	{
		primary->history = connection->described = strtoll(row[1], NULL, 10);
		primary->replicas = row[3][0] == '1';
	}
	if (!primary->is_durable && connection->may_flush == 0 &&
		!flush_if_allowed(connection, problem))
		return false;
	primary->is_durable =
		connection->is_innodb && (primary->is_durable || connection->may_flush > 0);
	if (!connection->is_cluster)
		return find_start(connection, now_ms, &primary->process, problem);
	if (primary->is_durable)
		return true;
	idgen_problem(problem, IDGEN_FLEET_BAD_SETTING,
				  "A cluster's restart does not show, so each node needs "
				  "innodb_flush_log_at_trx_commit = 1, and idgen_fleet must be an InnoDB table.");
	return idgen_problem_lasts(problem, true);
}

static bool
driver_get(void *context, const char *key, IdgenRecord *record, IdgenProblem *problem)
{
	Connection *connection = context;
	MYSQL_ROW row;

	if (!session_query(&connection->session, problem,
					   SELECT_SERVER
					   "number, text FROM (SELECT 1) one LEFT JOIN idgen_fleet ON `key` = X'%s'",
					   HEX(key)) ||
		!session_row(&connection->session, &row, problem) ||
		!is_described(connection, row, problem))
		return false;
	if (row[2] != NULL)
		idgen_record_fill(record, row[2], row[3] != NULL ? row[3] : "");
	return true;
}

/* After a failed write: did another server's come first?  A cluster finds that out at commit. */
static bool
has_lost_race(Session *session, IdgenProblem *problem)
{
	/* Group Replication's, which MariaDB's header lacks. */
	static const unsigned rolled_back_during_commit = 3101;

	return session_forgive(session, ER_DUP_ENTRY, problem) ||
		   session_forgive(session, ER_LOCK_DEADLOCK, problem) ||
		   session_forgive(session, rolled_back_during_commit, problem);
}

static bool
driver_swap(void *context, const char *key, const IdgenRecord *found, const IdgenRecord *next,
			bool *swapped, IdgenProblem *problem)
{
	Session *session = &((Connection *) context)->session;

	*swapped = false;
	if (found->exists
			? !session_query(
				  session, problem,
				  "UPDATE idgen_fleet SET number = %" PRId64 ", text = X'%s', writes = writes + 1 "
				  "WHERE `key` = X'%s' AND number = %" PRId64 " AND text = X'%s'",
				  next->number, HEX(next->text), HEX(key), found->number, HEX(found->text))
			: !session_query(session, problem,
							 "INSERT INTO idgen_fleet (`key`, number, text) VALUES (X'%s', %" PRId64
							 ", X'%s')",
							 HEX(key), next->number, HEX(next->text)))
		return has_lost_race(session, problem);
	*swapped = mysql_affected_rows(session->mysql) == 1;
	return !*swapped || make_durable(context, key, problem);
}

static bool
driver_add(void *context, const char *key, IdgenAddition *addition, IdgenProblem *problem)
{
	Session *session = &((Connection *) context)->session;

	addition->added = false;
	if (!session_query(
			session, problem,
			"UPDATE idgen_fleet SET number = LAST_INSERT_ID(number + %" PRId64
			"), writes = writes + 1 "
			"WHERE `key` = X'%s' AND text = X'%s' AND number BETWEEN %" PRId64 " AND %" PRId64,
			addition->amount, HEX(key), HEX(addition->text), addition->min, addition->max))
		return has_lost_race(session, problem);
	addition->added = mysql_affected_rows(session->mysql) == 1;
	addition->sum = (int64_t) mysql_insert_id(session->mysql);
	return !addition->added || make_durable(context, key, problem);
}

/* Sets the number of replicas, or -1 if this user may not know it. */
static bool
count_replicas(Session *session, int64_t *replicas, int64_t *confirming, IdgenProblem *problem)
{
	if (!session_query(
			session, problem,
			"SHOW GLOBAL STATUS WHERE Variable_name = 'Slaves_connected' OR Variable_name RLIKE "
			"'^Rpl_semi_sync_(master|source)_(status|clients)$'"))
		return false;
	*confirming = session_shows(session, "_status", "ON") ? session_number(session, "_clients") : 0;
	*replicas = session_number(session, "Slaves_connected");
	if (!session_shows(session, "Slaves_connected", ""))
		return true;
	*replicas = session_query(session, problem, "SHOW REPLICAS")
					? (int64_t) mysql_num_rows(session->result)
					: -1;
	return *replicas >= 0 || session_forgive(session, ER_SPECIFIC_ACCESS_DENIED_ERROR, problem);
}

#define DAY_MS 86400000

/* After a SHOW of the variables of semi-synchronous replication. */
static bool
inspect_replication(Session *session, IdgenFindings *findings, IdgenProblem *problem)
{
	bool enabled = session_shows(session, "_enabled", "ON");
	bool strict = enabled && session_shows(session, "_wait_point", "AFTER_SYNC") &&
				  session_number(session, "_timeout") >= DAY_MS &&
				  !session_shows(session, "_wait_no_slave", "OFF") &&
				  !session_shows(session, "_wait_no_replica", "OFF");
	int64_t awaited = session_number(session, "_count");
	int64_t confirming;
	int64_t replicas;

	awaited += awaited == 0;
	if (!count_replicas(session, &replicas, &confirming, problem))
		return false;
	if (replicas < 0)
		idgen_find(
			findings, "coordinator_unverified",
			"grant idgen's user REPLICATION SLAVE, so that it may run SHOW REPLICAS",
			"MySQL does not show its replicas, so it is unknown whether a failover can lose a write");
	else if ((replicas > 0 || enabled) && (!strict || (replicas > 0 && confirming == 0)))
		idgen_find(
			findings, "coordinator_failover_unsafe",
			"use semi-synchronous replication with wait point AFTER_SYNC and a timeout of a day or more",
			"the coordinator can commit without its replicas, so " IDGEN_THEN_SHARES_NODE);
	else if (replicas > awaited)
		idgen_find(
			findings, "coordinator_failover_unsafe",
			"promote only the replica that has received the most, once it has applied all of that",
			"the coordinator waits for %d of its %d replicas, so " IDGEN_THEN_SHARES_NODE,
			(int) awaited, (int) replicas);
	return true;
}

static bool
driver_inspect(void *context, IdgenFindings *findings, IdgenProblem *problem)
{
	Connection *connection = context;
	Session *session = &connection->session;

	if (!find_engine(connection, problem) ||
		!session_query(
			session, problem,
			"SHOW GLOBAL VARIABLES WHERE Variable_name RLIKE "
			"'^(innodb_flush_log_at_trx_commit|log_bin|rpl_semi_sync_(master|source)_.*)$'"))
		return false;
	if (!connection->is_innodb)
		idgen_find(
			findings, "coordinator_not_durable",
			"run ALTER TABLE idgen_fleet ENGINE = InnoDB there",
			"the coordinator's table idgen_fleet is not InnoDB, so each restart " IDGEN_THEN_JUMPS);
	if (session_number(session, "at_trx_commit") % 2 == 0 && connection->may_flush < 0)
		idgen_find(
			findings, "coordinator_not_durable", "set innodb_flush_log_at_trx_commit = 1 there",
			"the coordinator does not sync its log at each commit, so each restart " IDGEN_THEN_JUMPS);
	return connection->is_cluster || !session_shows(session, "log_bin", "ON") ||
		   inspect_replication(session, findings, problem);
}

const IdgenDriver idgen_driver_3 = {
	.size = sizeof(Connection),
	.open = driver_open,
	.close = driver_close,
	.inspect = driver_inspect,
	.backend = {.time = driver_time,
				.get = driver_get,
				.swap = driver_swap,
				.add = driver_add,
				.describe = driver_describe},
};
