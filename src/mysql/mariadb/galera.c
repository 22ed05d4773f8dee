/*
 * galera.c
 *		A worker's session whose writes Galera replicates.
 *
 * The SQL service runs statements past Galera, and the calls that would enter a session there
 * need the layout of THD.  So such a session is an ordinary client of this server's own socket.
 * Its account exists only on this member, with a password that only this process knows.
 */
#include "mysql/mariadb/mariadb.h"

#include <dlfcn.h>
#include <pthread.h>

#include "mysql/mariadb/galera.h"
#include "mysql/settings.h"

#define USER "idgen.worker"
#define ACCOUNT "'" USER "'@'localhost'"
#define ACCESS_DENIED 1045
#define ACCESS_DENIED_WITHOUT_PASSWORD 1698

/* Guards the rest. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static char password[64]; /* empty until the account is made */
static char socket_path[512];
static IdgenTableName granted;

bool
idgen_galera_is_loaded(void)
{
	const volatile bool *has_provider = dlsym(RTLD_DEFAULT, "WSREP_PROVIDER_EXISTS_");

	return has_provider != NULL && *has_provider;
}

/* A leaf table that is not there fails its grant, and later each draw with the reason. */
static bool
make_account(const IdgenTableName *leaf, IdgenQuery *local)
{
	unsigned char bytes[20];
	char fresh[sizeof(password)] = "Aa1!Bb2?"; /* for plugins that judge passwords */

	if (!idgen_host.random(bytes, sizeof(bytes)))
		return idgen_check_status(IDGEN_NO_RANDOMNESS, local->error);
	for (size_t i = 0; i < sizeof(bytes); i++)
		snprintf(fresh + strlen(fresh), 3, "%02x", bytes[i]);
	if (!idgen_query(local, "SET SESSION sql_log_bin = 0, sql_log_off = 1") ||
		!idgen_query(local,
					 "CREATE OR REPLACE USER " ACCOUNT " IDENTIFIED BY '%s' PASSWORD EXPIRE NEVER",
					 fresh) ||
		!idgen_query(local, "GRANT RELOAD, BINLOG ADMIN, CONNECTION ADMIN ON *.* TO " ACCOUNT) ||
		!idgen_query(local, "GRANT SELECT, INSERT, UPDATE, DELETE ON idgen.* TO " ACCOUNT))
		return false;
	(void) idgen_query(local, "GRANT SELECT, UPDATE ON `%s`.`%s` TO " ACCOUNT, leaf->database,
					   leaf->table);
	if (!idgen_query(local, "SELECT @@global.socket"))
		return false;
	snprintf(socket_path, sizeof(socket_path), "%.511s", local->reply.value);
	memcpy(password, fresh, sizeof(password));
	granted = *leaf;
	return true;
}

bool
idgen_galera_prepare(IdgenQuery *local)
{
	const IdgenTableName leaf = idgen_config()->leaf_table;
	bool succeeded;

	pthread_mutex_lock(&mutex);
	succeeded = (password[0] != '\0' && strcmp(leaf.database, granted.database) == 0 &&
				 strcmp(leaf.table, granted.table) == 0) ||
				make_account(&leaf, local);
	pthread_mutex_unlock(&mutex);
	return succeeded;
}

/* If somebody has dropped or changed the account, the job's next try makes it again. */
bool
idgen_galera_connect(void *client, IdgenError *error)
{
	const struct sql_service_st *service = idgen_mariadb.sql;
	bool is_denied;
	bool succeeded;

	pthread_mutex_lock(&mutex);
	succeeded = service->mysql_real_connect_func(client, "localhost", USER, password, NULL, 0,
												 socket_path, 0) != NULL;
	is_denied = !succeeded && (service->mysql_errno_func(client) == ACCESS_DENIED ||
							   service->mysql_errno_func(client) == ACCESS_DENIED_WITHOUT_PASSWORD);
	if (is_denied)
		password[0] = '\0';
	pthread_mutex_unlock(&mutex);
	return succeeded || idgen_fail(error, is_denied ? IDGEN_ER_TIMEOUT : IDGEN_ER_FAILED,
								   "a worker could not connect to this server's own socket: %s",
								   service->mysql_error_func(client));
}
