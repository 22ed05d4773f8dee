/*
 * redis.c
 *		Redis as a coordinator: a record is a hash, changed only by atomic scripts.
 *
 *		redis://[user@]host[:port][/database]
 *		redis://[user@]/path/to/socket[?db=database]
 */
#include "coordinator/driver.h"

#include <hiredis/hiredis.h>

#define DEFAULT_PORT 6379

typedef struct Connection
{
	redisContext *redis;
	redisReply *reply; /* to the last command */
	IdgenWaiter *waiter;
} Connection;

static const char swap_script[] =
	"local found = redis.call('HMGET', KEYS[1], 'number', 'text') "
	"if (found[1] or '') ~= ARGV[1] or (found[2] or '') ~= ARGV[2] then return 0 end "
	"redis.call('HSET', KEYS[1], 'number', ARGV[3], 'text', ARGV[4]) "
	"return 1";

/* Lua's numbers have 53 bits, so ours stay strings: Redis adds them, and Lua only compares. */
static const char add_script[] =
	"local function below(a, b) return #a < #b or (#a == #b and a < b) end "
	"local found = redis.call('HMGET', KEYS[1], 'number', 'text') "
	"if found[2] ~= ARGV[1] or not string.find(found[1] or '', '^%d+$') "
	"or below(found[1], ARGV[2]) or below(ARGV[3], found[1]) then return false end "
	"redis.call('HINCRBY', KEYS[1], 'number', ARGV[4]) "
	"return redis.call('HMGET', KEYS[1], 'number')[1]";

static bool
lost(const Connection *connection, IdgenProblem *problem)
{
	return idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "The connection to Redis failed: %s.",
						 connection->redis != NULL ? connection->redis->errstr : "out of memory");
}

/* Each %s of the format is one argument, whatever it holds.  The reply may be an error. */
static bool
exchange(Connection *connection, IdgenProblem *problem, const char *format, ...)
{
	redisContext *redis = connection->redis;
	IdgenWaiter *waiter = connection->waiter;
	va_list arguments;
	int sent = 0;
	int status;

	freeReplyObject(connection->reply);
	connection->reply = NULL;
	va_start(arguments, format);
	status = redisvAppendCommand(redis, format, arguments);
	va_end(arguments);
	while (status == REDIS_OK && connection->reply == NULL)
	{
		if (!waiter->wait(waiter, redis->fd, sent ? POLLIN : POLLOUT, problem))
			return false;
		if (!sent)
			status = redisBufferWrite(redis, &sent);
		else if ((status = redisBufferRead(redis)) == REDIS_OK)
			status = redisGetReplyFromReader(redis, (void **) &connection->reply);
	}
	return status == REDIS_OK || lost(connection, problem);
}

static bool
expect(const Connection *connection, int type, size_t elements, IdgenProblem *problem)
{
	const redisReply *reply = connection->reply;

	return (reply->type == type && reply->elements == elements) ||
		   idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "Redis answered: %s",
						 reply->type == REDIS_REPLY_ERROR ? reply->str : "something unexpected.");
}

static const char *
element(const Connection *connection, size_t index)
{
	const redisReply *reply = connection->reply->element[index];

	return reply->type == REDIS_REPLY_STRING ? reply->str : "";
}

static bool
is_number(const char *text)
{
	return text[0] != '\0' && strlen(text) < 10 && text[strspn(text, "0123456789")] == '\0';
}

/* Cuts an address at a separator, and returns what follows it. */
static const char *
cut(char *address, const char *separator, const char *otherwise)
{
	char *at = strstr(address, separator);

	if (at == NULL)
		return otherwise;
	*at = '\0';
	at += strlen(separator);
	return *at != '\0' ? at : otherwise;
}

static bool
log_in(Connection *connection, const char *user, const char *password, IdgenProblem *problem)
{
	const redisReply *reply;

	if (password == NULL)
		return user == NULL ||
			   idgen_problem(problem, IDGEN_FLEET_BAD_SETTING,
							 "The URL names a Redis user, but no password file is set.");
	if (user != NULL ? !exchange(connection, problem, "AUTH %s %s", user, password)
					 : !exchange(connection, problem, "AUTH %s", password))
		return false;

	/* Only the error's code, since some errors quote the command's arguments. */
	reply = connection->reply;
	return reply->type != REDIS_REPLY_ERROR ||
		   idgen_problem(problem, IDGEN_FLEET_UNREACHABLE,
						 "Redis refused the user name or password (%.*s).",
						 (int) strcspn(reply->str, " "), reply->str);
}

static bool
redis_open(void *context, char *address, const char *password, IdgenWaiter *waiter,
		   IdgenProblem *problem)
{
	Connection *connection = context;
	const char *user = idgen_cut_user(&address);
	bool is_socket = address[0] == '/';
	const char *database = cut(address, is_socket ? "?db=" : "/", "0");
	const char *port = IDGEN_DECIMAL(DEFAULT_PORT);

	if (address[0] == '[')
	{
		address++;
		port = cut(address, strstr(address, "]:") != NULL ? "]:" : "]", port);
	}
	else if (!is_socket)
		port = cut(address, ":", port);
	if (address[0] == '\0' || strpbrk(address, "?,") != NULL || !is_number(database) ||
		!is_number(port) || strtol(port, NULL, 10) > UINT16_MAX)
		return idgen_problem(
			problem, IDGEN_FLEET_BAD_SETTING,
			"A Redis URL is redis://[user@]host[:port][/number] or redis://[user@]/socket[?db=number].");

	connection->waiter = waiter;
	connection->redis = is_socket ? redisConnectUnixNonBlock(address)
								  : redisConnectNonBlock(address, (int) strtol(port, NULL, 10));
	if (connection->redis == NULL || connection->redis->err != 0)
		return lost(connection, problem);
	return log_in(connection, user != NULL && user[0] != '\0' ? user : NULL, password, problem) &&
		   (strcmp(database, "0") == 0 || (exchange(connection, problem, "SELECT %s", database) &&
										   expect(connection, REDIS_REPLY_STATUS, 0, problem)));
}

static void
redis_close(void *context)
{
	Connection *connection = context;

	freeReplyObject(connection->reply);
	redisFree(connection->redis);
}

static bool
redis_time(void *context, int64_t *now_ms, IdgenProblem *problem)
{
	Connection *connection = context;

	if (!exchange(connection, problem, "TIME") ||
		!expect(connection, REDIS_REPLY_ARRAY, 2, problem))
		return false;
	*now_ms = strtoll(element(connection, 0), NULL, 10) * 1000 +
			  strtoll(element(connection, 1), NULL, 10) / 1000;
	return true;
}

static bool
redis_get(void *context, const char *key, IdgenRecord *record, IdgenProblem *problem)
{
	Connection *connection = context;

	if (!exchange(connection, problem, "HMGET idgen:%s number text", key) ||
		!expect(connection, REDIS_REPLY_ARRAY, 2, problem))
		return false;
	if (*element(connection, 0) != '\0' || *element(connection, 1) != '\0')
		idgen_record_fill(record, element(connection, 0), element(connection, 1));
	return true;
}

static bool
redis_swap(void *context, const char *key, const IdgenRecord *found, const IdgenRecord *next,
		   bool *swapped, IdgenProblem *problem)
{
	Connection *connection = context;

	if (!exchange(connection, problem, "EVAL %s 1 idgen:%s %s %s %s %s", swap_script, key,
				  found->exists ? IDGEN_DECIMAL(found->number) : "",
				  found->exists ? found->text : "", IDGEN_DECIMAL(next->number), next->text) ||
		!expect(connection, REDIS_REPLY_INTEGER, 0, problem))
		return false;
	*swapped = connection->reply->integer == 1;
	return true;
}

static bool
redis_add(void *context, const char *key, IdgenAddition *addition, IdgenProblem *problem)
{
	Connection *connection = context;

	if (!exchange(connection, problem, "EVAL %s 1 idgen:%s %s %s %s %s", add_script, key,
				  addition->text, IDGEN_DECIMAL(addition->min), IDGEN_DECIMAL(addition->max),
				  IDGEN_DECIMAL(addition->amount)))
		return false;
	if (connection->reply->type == REDIS_REPLY_NIL)
		return true;
	if (!expect(connection, REDIS_REPLY_STRING, 0, problem))
		return false;
	addition->added = true;
	addition->sum = strtoll(connection->reply->str, NULL, 10);
	return true;
}

static bool
redis_inspect(void *context, IdgenFindings *findings, IdgenProblem *problem)
{
	static const struct
	{
		const char *setting;
		const char *safe; /* the beginnings of safe values */
		const char *also_safe;
		const char *code;
		const char *risk;
	} rules[] = {
		{"appendonly", "yes", "yes", "coordinator_not_durable", "a crash"},
		{"appendfsync", "always", "always", "coordinator_not_durable", "a power loss"},
		{"no-appendfsync-on-rewrite", "no", "no", "coordinator_not_durable", "a power loss"},
		{"maxmemory-policy", "noeviction", "volatile-", "coordinator_evicts", "eviction"},
	};
	Connection *connection = context;

	for (size_t i = 0; i < sizeof(rules) / sizeof(rules[0]); i++)
	{
		IdgenFinding *finding = &findings->items[findings->count];
		const char *value;

		if (!exchange(connection, problem, "CONFIG GET %s", rules[i].setting))
			return false;
		if (connection->reply->elements != 2)
		{
			*finding = (IdgenFinding){
				"coordinator_unverified",
				"Redis does not show its settings, so it is unknown whether it can lose a counter or a lease",
				"let idgen's Redis user run CONFIG GET"};
			findings->count++;
			break;
		}
		value = element(connection, 1);
		if (strncmp(value, rules[i].safe, strlen(rules[i].safe)) == 0 ||
			strncmp(value, rules[i].also_safe, strlen(rules[i].also_safe)) == 0)
			continue;
		(void) snprintf(finding->code, sizeof(finding->code), "%s", rules[i].code);
		(void) snprintf(finding->problem, sizeof(finding->problem),
						"Redis has %s %.40s, so %s can lose a counter or a lease", rules[i].setting,
						value, rules[i].risk);
		(void) snprintf(finding->fix, sizeof(finding->fix), "set %s %s in redis.conf",
						rules[i].setting, rules[i].safe);
		findings->count++;
	}
	return true;
}

const IdgenDriver idgen_driver_1 = {
	.size = sizeof(Connection),
	.open = redis_open,
	.close = redis_close,
	.inspect = redis_inspect,
	.backend = {.time = redis_time, .get = redis_get, .swap = redis_swap, .add = redis_add},
};
