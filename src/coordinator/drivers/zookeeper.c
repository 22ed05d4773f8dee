/*
 * zookeeper.c
 *		ZooKeeper as a coordinator: a record is a persistent znode, changed by versioned writes.
 *
 *		zookeeper://[user@]host:port[,host:port...][/path]
 *
 * Nothing is ephemeral, since the end of a session does not stop its server from
 * issuing.  An expired session costs a new connection and nothing else.
 *
 * The client answers on threads of its own.  They touch only the connection, and
 * are gone once it is closed.
 */
#include "coordinator/driver.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>
#include <zookeeper/zookeeper.h>

#include "coordinator/drivers/address.h"

#define MAX_OWNERS 8
#define OWNER_SIZE 256
#define DEFAULT_ROOT "/idgen"
#define SESSION_TIMEOUT_MS 6000
#define PATH_SIZE (IDGEN_URL_SIZE + IDGEN_KEY_SIZE)
#define DATA_SIZE (sizeof(IdgenDecimal) + IDGEN_RECORD_TEXT_SIZE)

typedef struct Connection
{
	zhandle_t *zookeeper;
	IdgenWaiter *waiter;
	char root[IDGEN_URL_SIZE];
	bool has_login;
	int bell[2]; /* a pipe, by which the client's threads end a wait */

	atomic_bool answered; /* hands over the rest */
	int code;
	struct Stat stat;
	char data[DATA_SIZE];
	struct ACL_vector
		acl; /* the root's, in the next two; empty unless it names only digest users */
	struct ACL entries[MAX_OWNERS];
	char owners[MAX_OWNERS][OWNER_SIZE];
} Connection;

static void
ring(const Connection *connection)
{
	/* A full pipe wakes the reader just as well. */
	if (write(connection->bell[1], "", 1) < 0)
		return;
}

static void
on_event(zhandle_t *zookeeper, int type, int state, const char *path, void *context)
{
	ring(context);
}

static void
on_stat(int code, const struct Stat *stat, const void *context)
{
	Connection *connection = (Connection *) context;

	connection->code = code;
	if (stat != NULL)
		connection->stat = *stat;
	atomic_store(&connection->answered, true);
	ring(connection);
}

static void
on_name(int code, const char *name, const void *context)
{
	on_stat(code, NULL, context);
}

static void
on_data(int code, const char *data, int length, const struct Stat *stat, const void *context)
{
	Connection *connection = (Connection *) context;

	(void) snprintf(connection->data, sizeof(connection->data), "%.*s", length > 0 ? length : 0,
					length > 0 ? data : "");
	on_stat(code, stat, context);
}

static void
on_acl(int code, struct ACL_vector *acl, struct Stat *stat, const void *context)
{
	Connection *connection = (Connection *) context;
	int count = code == ZOK && acl->count <= MAX_OWNERS ? acl->count : 0;

	for (int i = 0; i < count; i++)
	{
		const struct ACL *entry = &acl->data[i];

		connection->entries[i] = (struct ACL){entry->perms, {"digest", connection->owners[i]}};
		if (strcmp(entry->id.scheme, "digest") != 0 || entry->perms != ZOO_PERM_ALL ||
			snprintf(connection->owners[i], OWNER_SIZE, "%s", entry->id.id) >= OWNER_SIZE)
			count = 0;
	}
	connection->acl = (struct ACL_vector){count, connection->entries};
	on_stat(code, NULL, context);
}

static void
ignore_log(const char *message)
{
}

static bool
await_bell(Connection *connection, IdgenProblem *problem)
{
	char rings[64];

	return connection->waiter->wait(connection->waiter, connection->bell[0], POLLIN, problem) &&
		   (read(connection->bell[0], rings, sizeof(rings)) > 0 ||
			idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "Could not read from a pipe."));
}

/* Waits for the answer to a request.  One about the state of the znode is no failure. */
static bool
await(Connection *connection, int submitted, IdgenProblem *problem)
{
	int code = submitted;

	if (submitted == ZOK)
	{
		while (!atomic_exchange(&connection->answered, false))
			if (!await_bell(connection, problem))
				return false;
		code = connection->code;
	}

	/* The client's own timeout can come before the link's. */
	if (code == ZOPERATIONTIMEOUT)
		return idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "ZooKeeper did not answer in time.");
	if (code == ZOK || code == ZNONODE || code == ZNODEEXISTS || code == ZBADVERSION)
		return true;
	idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "ZooKeeper reported: %s.", zerror(code));
	return idgen_problem_lasts(problem,
							   code == ZNOAUTH || code == ZAUTHFAILED || code == ZINVALIDACL);
}

/* The client reports either fault as if the servers were out of reach. */
static bool
is_address(const char *hosts, const char *root)
{
	do
	{
		const char *end = hosts + strcspn(hosts, ",");
		const char *colon = memrchr(hosts, ':', (size_t) (end - hosts));
		char *rest;
		long port;

		if (colon == NULL || colon == hosts)
			return false;
		port = strtol(colon + 1, &rest, 10);
		if (port < 1 || port > UINT16_MAX || rest != end)
			return false;
		hosts = end;
	} while (*hosts++ == ',');

	for (; *root != '\0'; root++)
	{
		size_t length = strcspn(root + 1, "/");

		if ((unsigned char) *root < ' ' || *root == '?' ||
			(*root == '/' && length <= 2 && strspn(root + 1, ".") == length))
			return false;
	}
	return true;
}

/* The client takes an IPv6 address without its brackets. */
static void
remove_brackets(char *hosts)
{
	char *to = hosts;

	for (; *hosts != '\0'; hosts++)
		if (*hosts != '[' && *hosts != ']')
			*to++ = *hosts;
	*to = '\0';
}

static bool
log_in(const Connection *connection, const char *user, const char *password, IdgenProblem *problem)
{
	char *credentials;
	int length = asprintf(&credentials, "%s:%s", user, password);
	int code;

	if (length < 0)
		return idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "Out of memory.");
	code = zoo_add_auth(connection->zookeeper, "digest", credentials, length, NULL, NULL);
	free(credentials);
	return code == ZOK ||
		   idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "Could not log in to ZooKeeper.");
}

static bool
zookeeper_open(void *context, char *address, const char *password, IdgenWaiter *waiter,
			   IdgenProblem *problem)
{
	Connection *connection = context;
	const char *user = idgen_cut_user(&address);
	char *root = address + strcspn(address, "/");
	sigset_t all;
	sigset_t before;

	connection->waiter = waiter;
	connection->bell[0] = connection->bell[1] = -1;
	connection->has_login = password != NULL;
	for (size_t end = strlen(root); end > 0 && root[end - 1] == '/'; end--)
		root[end - 1] = '\0';
	(void) snprintf(connection->root, sizeof(connection->root), "%s", *root ? root : DEFAULT_ROOT);
	*root = '\0';
	if (!is_address(address, connection->root))
		return idgen_problem(
			problem, IDGEN_FLEET_BAD_SETTING,
			"A ZooKeeper URL is zookeeper://[user@]host:port[,host:port...][/path].");
	if ((user == NULL) != (password == NULL))
		return idgen_problem(
			problem, IDGEN_FLEET_BAD_SETTING,
			"ZooKeeper needs both a user in the URL and a password file, or neither.");
	if (pipe2(connection->bell, O_CLOEXEC | O_NONBLOCK) != 0)
		return idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "Could not create a pipe: %s.",
							 strerror(errno));

	remove_brackets(address);

	/* The client's threads inherit this mask: the server's signal handlers must not run there. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	connection->zookeeper =
		zookeeper_init2(address, on_event, SESSION_TIMEOUT_MS, NULL, connection, 0, ignore_log);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (connection->zookeeper == NULL)
		return idgen_problem(problem, IDGEN_FLEET_UNREACHABLE,
							 "Could not look up the ZooKeeper servers.");

	/* Or it looks the hosts up again at every request.  A new connection still does. */
	zoo_set_servers_resolution_delay(connection->zookeeper, -1);
	while (zoo_state(connection->zookeeper) != ZOO_CONNECTED_STATE)
		if (!await_bell(connection, problem))
			return false;
	return password == NULL || log_in(connection, user, password, problem);
}

static void
zookeeper_disconnect(void *context)
{
	Connection *connection = context;

	if (connection->zookeeper != NULL)
		zookeeper_close(connection->zookeeper);
	for (int i = 0; i < 2; i++)
		if (connection->bell[i] >= 0)
			close(connection->bell[i]);
}

static void
make_path(const Connection *connection, const char *key, char path[PATH_SIZE])
{
	(void) snprintf(path, PATH_SIZE, "%s/%s", connection->root, key);
}

/* A znode gets the users of the root, so that while a password is being changed both work. */
static bool
create_one(Connection *connection, const char *path, const char *data, IdgenProblem *problem)
{
	const struct ACL_vector *acl = &ZOO_OPEN_ACL_UNSAFE;

	if (connection->has_login)
	{
		if (!await(connection,
				   zoo_aget_acl(connection->zookeeper, connection->root, on_acl, connection),
				   problem))
			return false;
		acl = connection->acl.count > 0 ? &connection->acl : &ZOO_CREATOR_ALL_ACL;
	}
	return await(connection,
				 zoo_acreate(connection->zookeeper, path, data, (int) strlen(data), acl, 0, on_name,
							 connection),
				 problem);
}

/* Creates a znode, and its ancestors if they are missing. */
static bool
create(Connection *connection, char *path, const char *data, IdgenProblem *problem)
{
	if (!create_one(connection, path, data, problem))
		return false;
	if (connection->code != ZNONODE)
		return true;
	for (char *slash = strchr(path + 1, '/'); slash != NULL; slash = strchr(slash + 1, '/'))
	{
		bool exists;

		/* Asking first, since we may have no right to create beside an ancestor that is there. */
		*slash = '\0';
		exists = await(connection, zoo_aexists(connection->zookeeper, path, 0, on_stat, connection),
					   problem) &&
				 (connection->code == ZOK || create_one(connection, path, "", problem));
		*slash = '/';
		if (!exists)
			return false;
	}
	return create_one(connection, path, data, problem);
}

static bool
set(Connection *connection, const char *path, const char *data, int version, IdgenProblem *problem)
{
	return await(connection,
				 zoo_aset(connection->zookeeper, path, data, (int) strlen(data), version, on_stat,
						  connection),
				 problem);
}

/* ZooKeeper tells the time only by stamping a write. */
static bool
zookeeper_time(void *context, int64_t *now_ms, IdgenProblem *problem)
{
	Connection *connection = context;
	char path[PATH_SIZE];

	make_path(connection, "clock", path);
	if (!set(connection, path, "", -1, problem) ||
		(connection->code == ZNONODE &&
		 !(create(connection, path, "", problem) && set(connection, path, "", -1, problem))))
		return false;
	*now_ms = connection->stat.mtime;
	return connection->code == ZOK ||
		   idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "The fleet's znodes are being deleted.");
}

static bool
zookeeper_get(void *context, const char *key, IdgenRecord *record, IdgenProblem *problem)
{
	Connection *connection = context;
	zhandle_t *zookeeper = connection->zookeeper;
	char path[PATH_SIZE];
	char *text;

	/* Without the sync, a follower that lags would look like a coordinator that lost a write. */
	make_path(connection, key, path);
	if (!await(connection, zoo_async(zookeeper, path, on_name, connection), problem) ||
		!await(connection, zoo_aget(zookeeper, path, 0, on_data, connection), problem))
		return false;
	if (connection->code != ZOK)
		return true;
	text = connection->data + strcspn(connection->data, " ");
	if (*text != '\0')
		*text++ = '\0';
	idgen_record_fill(record, connection->data, text);
	record->version = connection->stat.version;
	return true;
}

static bool
zookeeper_swap(void *context, const char *key, const IdgenRecord *found, const IdgenRecord *next,
			   bool *swapped, IdgenProblem *problem)
{
	Connection *connection = context;
	char path[PATH_SIZE];
	char data[DATA_SIZE];

	/* Versions wrap after 2^32 writes, and -1 would match any of them. */
	if (found->exists && found->version == -1)
		return idgen_problem(problem, IDGEN_FLEET_BAD_RECORD,
							 "Znode \"%.200s\" has run out of versions: write its data back to it.",
							 key);
	make_path(connection, key, path);
	(void) snprintf(data, sizeof(data), "%" PRId64 " %s", next->number, next->text);
	if (found->exists ? !set(connection, path, data, (int) found->version, problem)
					  : !create(connection, path, data, problem))
		return false;
	*swapped = connection->code == ZOK;
	return true;
}

const IdgenDriver idgen_driver_3 = {
	.size = sizeof(Connection),
	.open = zookeeper_open,
	.close = zookeeper_disconnect,
	.backend = {.time = zookeeper_time, .get = zookeeper_get, .swap = zookeeper_swap},
};
