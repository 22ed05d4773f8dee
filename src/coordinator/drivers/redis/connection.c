/*
 * connection.c
 *		The Redis driver's connection to a primary: its URL, and what the server says of itself.
 *
 *		redis[s]://[user@]host[:port][/database][?option=value&...]
 *		redis://[user@]/path/to/socket[?db=database]
 *		redis[s]+sentinel://[user@]host[:port][,host[:port]...]/name[/database]
 */
#include "coordinator/drivers/redis/connection.h"

#include <limits.h>
#include <strings.h>

#define DEFAULT_PORT 6379
#define DEFAULT_SENTINEL_PORT 26379
#define MAX_REPLICAS 100

/* From Redis 7, this lets a script write although maxmemory is reached.  Our records are few. */
#define ALLOW_OOM "#!lua flags=allow-oom\n"

void
connection_set_scheme(void *context, const char *scheme)
{
	Connection *connection = context;

	connection->access.tls = strncmp(scheme, "rediss", strlen("rediss")) == 0;
	connection->has_sentinels = strstr(scheme, "+sentinel") != NULL;
}

static bool
read_options(Connection *connection, char *options, const char **database, IdgenProblem *problem)
{
	Access *access = &connection->access;
	const char *value;
	char *name;

	connection->required = ALL_ATTACHED;
	while (idgen_next_option(&options, &name, &value))
	{
		if (strcasecmp(name, "db") == 0)
			*database = value;
		else if (strcasecmp(name, "cacert") == 0)
			access->cacert = value;
		else if (strcasecmp(name, "cert") == 0)
			access->cert = value;
		else if (strcasecmp(name, "key") == 0)
			access->key = value;
		else if (strcasecmp(name, "replicas") != 0)
			return idgen_problem(
				problem, IDGEN_FLEET_BAD_SETTING,
				"A Redis URL takes the options replicas, db, cacert, cert and key, "
				"but not \"%.40s\".",
				name);
		else if ((connection->required = idgen_read_number(value, MAX_REPLICAS)) < 0)
			return idgen_problem(problem, IDGEN_FLEET_BAD_SETTING,
								 "Option replicas must be a number from 0 to %d.", MAX_REPLICAS);
	}
	return access->tls || (access->cacert == NULL && access->cert == NULL && access->key == NULL) ||
		   idgen_problem(problem, IDGEN_FLEET_BAD_SETTING,
						 "Options cacert, cert and key need a URL that begins with rediss.");
}

static bool
read_sentinels(Sentinels *sentinels, char *address, const char **database)
{
	char *name = idgen_cut(address, '/');
	const char *number = name != NULL ? idgen_cut(name, '/') : NULL;

	if (number != NULL && number[0] != '\0')
		*database = number;
	sentinels->name = idgen_unescape(name);
	for (char *rest; address != NULL; address = rest)
	{
		rest = idgen_cut(address, ',');
		if (sentinels->count == MAX_SENTINELS ||
			!idgen_read_endpoint(address, DEFAULT_SENTINEL_PORT,
								 &sentinels->endpoints[sentinels->count++]))
			return false;
	}
	return name != NULL && name[0] != '\0';
}

static bool
read_server(char *address, bool tls, IdgenEndpoint *endpoint, const char **database)
{
	const char *number;

	if (address[0] == '/')
	{
		*endpoint = (IdgenEndpoint){address, 0};
		return !tls;
	}
	number = idgen_cut(address, '/');
	if (number != NULL && number[0] != '\0')
		*database = number;
	return idgen_read_endpoint(address, DEFAULT_PORT, endpoint);
}

static bool
read_url(Connection *connection, IdgenEndpoint *endpoint, const char **database,
		 IdgenProblem *problem)
{
	char *address = connection->address;
	const char *user = idgen_cut_user(&address);

	connection->access.user = user != NULL && user[0] != '\0' ? user : NULL;
	*database = "0";
	if (!read_options(connection, idgen_cut(address, '?'), database, problem))
		return false;
	if ((connection->has_sentinels
			 ? read_sentinels(&connection->sentinels, address, database)
			 : read_server(address, connection->access.tls, endpoint, database)) &&
		idgen_read_number(*database, INT_MAX) >= 0)
		return true;
	return idgen_problem(
		problem, IDGEN_FLEET_BAD_SETTING,
		connection->has_sentinels
			? "A Sentinel URL is redis+sentinel://[user@]host[:port][,host[:port]...]/name[/number]."
			: "A Redis URL is redis://[user@]host[:port][/number] or redis://[user@]/socket[?db=number].");
}

/* The rest of INFO's text after "name:", or "". */
static const char *
info_field(const char *info, const char *name)
{
	char label[48];
	const char *at;

	(void) snprintf(label, sizeof(label), "\n%s:", name);
	at = strstr(info, label);
	return at != NULL ? at + strlen(label) : "";
}

/* The first 60 bits of one of Redis's random ids. */
static int64_t
short_id(const char *id)
{
	char digits[16];

	(void) snprintf(digits, sizeof(digits), "%.15s", id);
	return strtoll(digits, NULL, 16);
}

static bool
is_primary(const char *info, IdgenProblem *problem)
{
	if (*info_field(info, "cluster_enabled") == '1')
		return idgen_problem(problem, IDGEN_FLEET_BAD_SETTING, IDGEN_NO_CLUSTER);
	if (*info_field(info, "sentinel_masters") != '\0')
		return idgen_problem(problem, IDGEN_FLEET_BAD_SETTING,
							 "That server is a sentinel, which needs a URL like "
							 "redis+sentinel://host:port/name.");
	return *info_field(info, "role") == 'm' ||
		   idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "The Redis server is a replica.");
}

bool
connection_describe(void *context, IdgenPrimary *primary, IdgenProblem *problem)
{
	Connection *connection = context;
	Channel *channel = &connection->channel;
	const char *info;

	*primary = (IdgenPrimary){.is_durable = connection->is_durable};
	connection->replication_id[0] = '\0';
	if (!sentinels_check(&connection->sentinels, &connection->access, problem) ||
		!channel_exchange(channel, problem, "INFO"))
		return false;

	/* Without INFO a restart shows only in the records, and the health check says so. */
	if ((channel_refused(channel, "NOPERM") || channel_refused(channel, "ERR unknown command")) &&
		!connection->has_sentinels && connection->required <= 0)
		return true;
	if (!channel_expect(channel, REDIS_REPLY_STRING, 0, problem) ||
		!is_primary(info = channel->reply->str, problem))
		return false;

	(void) snprintf(connection->replication_id, REPLICATION_ID_SIZE, "%.40s",
					info_field(info, "master_replid"));
	primary->process = short_id(info_field(info, "run_id")) + 1;
	primary->history = short_id(connection->replication_id);

	/*
	 * The id also changes at a restart, and when the backlog is freed.  A promotion leaves
	 * a second id.  So does a start from a snapshot, but that server has replicated nothing.
	 */
	primary->history_tells = short_id(info_field(info, "master_replid2")) != 0 &&
							 *info_field(info, "total_net_repl_input_bytes") != '0';
	primary->replicas = strstr(info, "state=online") != NULL;
	return true;
}

const Safeguard safeguards[SAFEGUARDS] = {
	{"appendonly", "yes", "yes", true},
	{"appendfsync", "always", "always", true},
	{"no-appendfsync-on-rewrite", "no", "no", true},
	{"maxmemory-policy", "noeviction", "volatile-", false},
};

bool
connection_check(Connection *connection, const Safeguard *safeguard, const char **unsafe,
				 IdgenProblem *problem)
{
	Channel *channel = &connection->channel;

	/* An error such as LOADING or BUSY says nothing of the setting. */
	if (!channel_exchange(channel, problem, "CONFIG GET %s", safeguard->setting) ||
		(channel->reply->type == REDIS_REPLY_ERROR && !channel_refused(channel, "NOPERM") &&
		 !channel_refused(channel, "ERR") &&
		 !channel_expect(channel, REDIS_REPLY_ARRAY, 2, problem)))
		return false;
	*unsafe = channel->reply->elements == 2 ? channel_element(channel, 1) : "";
	if (strncmp(*unsafe, safeguard->safe, strlen(safeguard->safe)) == 0 ||
		strncmp(*unsafe, safeguard->also_safe, strlen(safeguard->also_safe)) == 0)
		*unsafe = NULL;
	return true;
}

/* Only a new process is judged by this, so once for each connection is enough. */
static bool
learn_durability(Connection *connection, IdgenProblem *problem)
{
	const char *unsafe = NULL;

	for (int i = 0; i < SAFEGUARDS && unsafe == NULL; i++)
		if (safeguards[i].is_for_restart &&
			!connection_check(connection, &safeguards[i], &unsafe, problem))
			return false;
	connection->is_durable = unsafe == NULL;
	return true;
}

static bool
prepare(Connection *connection, IdgenEndpoint endpoint, const char *database, IdgenProblem *problem)
{
	Channel *channel = &connection->channel;
	IdgenPrimary primary;

	if (!channel_open(channel, endpoint, &connection->access, problem) ||
		!channel_log_in(channel, &connection->access, problem) ||
		!connection_describe(connection, &primary, problem) ||
		(strcmp(database, "0") != 0 &&
		 !(channel_exchange(channel, problem, "SELECT %s", database) &&
		   channel_expect(channel, REDIS_REPLY_STATUS, 0, problem))) ||
		!channel_exchange(channel, problem, "EVAL %s 0", ALLOW_OOM "return 1"))
		return false;
	connection->script_flags = channel_refused(channel, "ERR Error compiling") ? "" : ALLOW_OOM;
	return learn_durability(connection, problem);
}

/* NOLINTBEGIN(readability-non-const-parameter): IdgenDriver fixes the signature */
bool
connection_open(void *context, char *address, const char *password, IdgenWaiter *waiter,
				IdgenProblem *problem)
/* NOLINTEND(readability-non-const-parameter) */
{
	Connection *connection = context;
	Sentinels *sentinels = &connection->sentinels;
	IdgenEndpoint endpoint = {0};
	const char *database;

	connection->channel.waiter = waiter;
	(void) snprintf(connection->address, sizeof(connection->address), "%s", address);
	if (password != NULL && (connection->access.password = strdup(password)) == NULL)
		return idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "Out of memory.");
	if (!read_url(connection, &endpoint, &database, problem))
		return false;
	if (!connection->has_sentinels)
		return prepare(connection, endpoint, database, problem);
	if (!sentinels_find(sentinels, &connection->access, waiter, problem))
		return false;
	if (prepare(connection, (IdgenEndpoint){sentinels->host, sentinels->port}, database, problem))
		return true;
	sentinels_pass_over();
	return false;
}

void
connection_close(void *context)
{
	Connection *connection = context;

	channel_close(&connection->channel);
	channel_close(&connection->sentinels.channel);
	free(connection->access.password);
}
