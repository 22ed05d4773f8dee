/*
 * redis.c
 *		Redis as a coordinator: a record is a hash, changed only by atomic scripts.
 *
 * The invariant: a write counts only if it was made under the replication id that
 * the connection last described, and the replicas have then confirmed it on that
 * same connection.  An old primary cannot do that, since its replicas have left it.
 * health.c covers the writes that a replica missed while it was away.
 */
#include "coordinator/drivers/redis/connection.h"

#define WAIT_MS "1500"

/*
 * Begins each script: checks the replication id in ARGV[1], and counts the replicas.  One that
 * has connected again is listed twice until its old link times out, so addresses are counted.
 */
#define CHECK_PRIMARY                                                                              \
	"local replicas = 0 "                                                                          \
	"if ARGV[1] ~= '' then "                                                                       \
	"local info = redis.call('INFO', 'replication') "                                              \
	"if not string.find(info, 'master_replid:' .. ARGV[1], 1, true) then "                         \
	"return redis.error_reply('CHANGED its replication id has changed.') end "                     \
	"local seen = {} "                                                                             \
	"for address in string.gmatch(info, 'ip=(%S-),state=online') do "                              \
	"if not seen[address] then seen[address] = true replicas = replicas + 1 end end end "

/* Each script returns nil, or the record's new number and the number of replicas. */
static const char swap_script[] = CHECK_PRIMARY
	"local found = redis.call('HMGET', KEYS[1], 'number', 'text') "
	"if (found[1] or '') ~= ARGV[2] or (found[2] or '') ~= ARGV[3] then return false end "
	"redis.call('HSET', KEYS[1], 'number', ARGV[4], 'text', ARGV[5]) "
	"return {ARGV[4], replicas}";

/* Lua's numbers have 53 bits, so ours stay strings: Redis adds them, and Lua only compares. */
static const char add_script[] =
	CHECK_PRIMARY "local function below(a, b) return #a < #b or (#a == #b and a < b) end "
				  "local found = redis.call('HMGET', KEYS[1], 'number', 'text') "
				  "if found[2] ~= ARGV[2] or not string.find(found[1] or '', '^%d+$') "
				  "or below(found[1], ARGV[3]) or below(ARGV[4], found[1]) then return false end "
				  "redis.call('HINCRBY', KEYS[1], 'number', ARGV[5]) "
				  "return {redis.call('HMGET', KEYS[1], 'number')[1], replicas}";

/* Runs a script, and if it has written, waits for the replicas. */
static bool
write_record(Connection *connection, const char *script, const char *key,
			 const char *const arguments[4], bool *written, int64_t *number, IdgenProblem *problem)
{
	Channel *channel = &connection->channel;
	int64_t replicas = connection->required;

	if (!channel_exchange(channel, problem, "EVAL %s%s 1 idgen:%s %s %s %s %s %s",
						  connection->script_flags, script, key, connection->replication_id,
						  arguments[0], arguments[1], arguments[2], arguments[3]))
		return false;
	*written = channel->reply->type != REDIS_REPLY_NIL;
	if (!*written)
		return true;
	if (!channel_expect(channel, REDIS_REPLY_ARRAY, 2, problem))
		return false;
	*number = strtoll(channel_element(channel, 0), NULL, 10);
	if (replicas == ALL_ATTACHED)
		replicas = channel->reply->element[1]->integer;
	if (replicas == 0)
		return true;
	if (!channel_exchange(channel, problem, "WAIT %s " WAIT_MS, IDGEN_DECIMAL(replicas)) ||
		!channel_expect(channel, REDIS_REPLY_INTEGER, 0, problem))
		return false;
	if (channel->reply->integer >= replicas)
		return true;

	/* The sentinel that led here may be cut off together with this primary. */
	sentinels_pass_over();
	return idgen_problem(
		problem, IDGEN_FLEET_UNREACHABLE,
		"Only %lld of %" PRId64
		" Redis replicas confirmed a write.  Attach a replica, or to go on without it, lower ?replicas= in the URL.",
		channel->reply->integer, replicas);
}

static bool
redis_time(void *context, int64_t *now_ms, IdgenProblem *problem)
{
	Channel *channel = &((Connection *) context)->channel;

	if (!channel_exchange(channel, problem, "TIME") ||
		!channel_expect(channel, REDIS_REPLY_ARRAY, 2, problem))
		return false;
	*now_ms = strtoll(channel_element(channel, 0), NULL, 10) * 1000 +
			  strtoll(channel_element(channel, 1), NULL, 10) / 1000;
	return true;
}

static bool
redis_get(void *context, const char *key, IdgenRecord *record, IdgenProblem *problem)
{
	Channel *channel = &((Connection *) context)->channel;

	if (!channel_exchange(channel, problem, "HMGET idgen:%s number text", key) ||
		!channel_expect(channel, REDIS_REPLY_ARRAY, 2, problem))
		return false;
	if (*channel_element(channel, 0) != '\0' || *channel_element(channel, 1) != '\0')
		idgen_record_fill(record, channel_element(channel, 0), channel_element(channel, 1));
	return true;
}

static bool
redis_swap(void *context, const char *key, const IdgenRecord *found, const IdgenRecord *next,
		   bool *swapped, IdgenProblem *problem)
{
	const char *arguments[] = {found->exists ? IDGEN_DECIMAL(found->number) : "",
							   found->exists ? found->text : "", IDGEN_DECIMAL(next->number),
							   next->text};

	return write_record(context, swap_script, key, arguments, swapped, &(int64_t){0}, problem);
}

static bool
redis_add(void *context, const char *key, IdgenAddition *addition, IdgenProblem *problem)
{
	const char *arguments[] = {addition->text, IDGEN_DECIMAL(addition->min),
							   IDGEN_DECIMAL(addition->max), IDGEN_DECIMAL(addition->amount)};

	return write_record(context, add_script, key, arguments, &addition->added, &addition->sum,
						problem);
}

static bool
inspect_replicas(Connection *connection, IdgenFindings *findings, IdgenProblem *problem)
{
	Channel *channel = &connection->channel;
	int64_t replicas;

	if (connection->replication_id[0] == '\0')
	{
		idgen_find(
			findings, "coordinator_unverified", "let idgen's Redis user run INFO and WAIT",
			"Redis does not show its restarts and replicas, so a loss is noticed only by a server that remembers the lost writes");
		return true;
	}
	if (!channel_exchange(channel, problem, "EVAL %s%s 0 %s", connection->script_flags,
						  CHECK_PRIMARY "return replicas", connection->replication_id) ||
		!channel_expect(channel, REDIS_REPLY_INTEGER, 0, problem))
		return false;
	replicas = channel->reply->integer;
	if (connection->required == ALL_ATTACHED && (replicas > 0 || connection->has_sentinels))
		idgen_find(
			findings, "coordinator_failover_unsafe",
			"run two replicas and add ?replicas=1 to the URL; with one, that stops the fleet when either Redis is lost",
			"Redis takes writes while its replicas are away, so " IDGEN_THEN_SHARES_NODE);
	else if (connection->required != ALL_ATTACHED && 2 * (int64_t) connection->required < replicas)
		idgen_find(findings, "coordinator_failover_unsafe",
				   "raise replicas in the URL to half of them or more",
				   "a write waits for %d of Redis's %d replicas, so " IDGEN_THEN_SHARES_NODE,
				   connection->required, (int) replicas);
	return true;
}

/* An append-only file that is turned on in redis.conf alone is empty, and is what a start loads. */
static bool
redis_inspect(void *context, IdgenFindings *findings, IdgenProblem *problem)
{
	if (!inspect_replicas(context, findings, problem))
		return false;
	for (const Safeguard *guard = safeguards; guard < safeguards + SAFEGUARDS; guard++)
	{
		char fix[sizeof(findings->items[0].fix)];
		const char *unsafe;

		if (!connection_check(context, guard, &unsafe, problem))
			return false;
		if (unsafe == NULL)
			continue;
		if (unsafe[0] == '\0')
		{
			idgen_find(findings, "coordinator_unverified", "let idgen's Redis user run CONFIG GET",
					   "Redis does not show its settings, so each restart " IDGEN_THEN_JUMPS);
			break;
		}
		(void) snprintf(fix, sizeof(fix),
						"run CONFIG SET %s %s, and only then set %s %s in redis.conf",
						guard->setting, guard->safe, guard->setting, guard->safe);
		idgen_find(findings,
				   guard->is_for_restart ? "coordinator_not_durable" : "coordinator_evicts", fix,
				   "Redis has %s %.40s, so each %s " IDGEN_THEN_JUMPS, guard->setting, unsafe,
				   guard->is_for_restart ? "restart" : "eviction of a record");
	}
	return true;
}

const IdgenDriver idgen_driver_3 = {
	.size = sizeof(Connection),
	.open = connection_open,
	.close = connection_close,
	.inspect = redis_inspect,
	.backend = {.time = redis_time,
				.get = redis_get,
				.swap = redis_swap,
				.add = redis_add,
				.describe = connection_describe},
	.set_scheme = connection_set_scheme,
};
