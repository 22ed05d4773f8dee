/*
 * caller.c
 *		A session that draws IDs as the core's headers say to, and checks each one.
 */
#include <stddef.h>
#include <string.h>

#include "simulator/member.h"

#define STAMP_MS 4
#define MAX_ROWS 12

/* Once the faults have healed, a caller is done after this many statements of each kind. */
#define QUOTA 2

static int64_t
stamp_of(const Caller *caller)
{
	return server_wall_ms(caller->server) / STAMP_MS + (caller->statement << 40);
}

/* After a restart, and after a write that the server does not know as its own, IDs begin ahead. */
static void
check_time(const Caller *caller, int64_t began_ms, int64_t id_ms, int64_t tick_ms, int64_t lead_ms)
{
	int64_t now_ms = server_wall_ms(caller->server);

	if (caller->server->time_is_disturbed)
		return;
	counts[COUNT_TIME_CHECKS]++;
	if (id_ms + tick_ms <= idgen_max(caller->statement_began_ms, began_ms - STAMP_MS) ||
		id_ms > now_ms + lead_ms)
		violation("an ID's time is %" PRId64 " ms from a healthy clock", id_ms - now_ms);
}

static int64_t
allowed_lead_ms(const Server *server)
{
	int64_t unconfirmed = 0;

	for (int i = 0; i <= FILE_MARK; i++)
		unconfirmed += server->mark_disks[i].unconfirmed;
	return server->boots == 1 && unconfirmed == 0 ? server->rules.max_drift_ms
												  : 5000 + 100 * unconfirmed;
}

static IdgenStatus
draw_snowflake_slowly(Caller *caller, IdgenSnowflakeCall *call)
{
	Server *server = caller->server;
	int places[] = {FILE_MARK, caller->database};
	IdgenMark *marks[] = {&server->marks[places[0]], &server->marks[places[1]]};
	int lease_waits = 0;
	IdgenStatus status;

	while ((status = idgen_snowflake_draw(&server->snowflake, &caller->snowflakes, &caller->rules,
										  marks, LENGTH(marks), call)) != IDGEN_OK)
	{
		if (status == IDGEN_WAIT)
			sleep_us(call->wait_us + below(200));
		else if (status == IDGEN_NEED_MARK)
			status = server_extend(server, places[call->mark], &caller->rules);
		else if (status == IDGEN_NEED_LEASE && lease_waits++ < 2)
			status = member_await_lease(server, &caller->rules.lease);
		if (status != IDGEN_OK && status != IDGEN_WAIT)
			return status;
	}
	if (call->mark_due)
	{
		server->marks_due[caller->database] = true;
		announce(&server->worker);
	}
	return IDGEN_OK;
}

static IdgenStatus
draw_snowflake(Caller *caller)
{
	Server *server = caller->server;
	const IdgenLayout *layout = &caller->rules.layout;
	Ledger *database = &server->database_snowflakes[caller->database];
	IdgenSnowflakeCall call = {.stamp = stamp_of(caller), .shards = 1};
	int64_t before[] = {server->snowflakes.highest, database->highest};
	int64_t began_ms = server_wall_ms(server);
	IdgenStatus status = IDGEN_OK;

	if (one_in(10))
	{
		call.shards = (int32_t) any_scale(idgen_snowflake_max_shards(layout));
		call.shard = (int32_t) below(call.shards);
	}
	if (call.shards > 1 ||
		!idgen_snowflake_try(&server->snowflake, &caller->snowflakes, call.stamp, &call.id))
		status = draw_snowflake_slowly(caller, &call);
	if (status != IDGEN_OK)
		return status;

	TRACE("snowflake %" PRId64 " of node %d at %" PRId64 " ms", call.id, caller->rules.lease.node,
		  idgen_layout_time_of(layout, idgen_layout_tick_of(layout, call.id)) - START_MS);
	ledger_add(&server->snowflakes, before[0], call.id);
	ledger_add(database, before[1], call.id);
	if (call.id > server->mark_disks[FILE_MARK].durable.limit ||
		call.id > server->mark_disks[caller->database].durable.limit)
		violation("snowflake %" PRId64 " is above a durable mark", call.id);
	if (call.id % call.shards != call.shard ||
		idgen_layout_node_of(layout, call.id) != caller->rules.lease.node)
		violation("snowflake %" PRId64 " has the wrong shard or node id", call.id);
	check_time(caller, began_ms,
			   idgen_layout_time_of(layout, idgen_layout_tick_of(layout, call.id)), layout->tick_ms,
			   allowed_lead_ms(server));
	if (server->membership != NULL)
		fleet_record_snowflake(server, &caller->rules.lease, call.id);
	return IDGEN_OK;
}

static IdgenStatus
draw_segment(Caller *caller, bool is_current)
{
	Server *server = caller->server;
	const IdgenTagRules *tag = &server->tag;
	IdgenStore store = server_tag_store(server);
	int64_t before = server->segments.highest;
	int64_t before_in_fleet = fleet_highest_segment();
	IdgenSegmentDraw draw = {0};
	IdgenStatus status = IDGEN_OK;

	if (!is_current || !(idgen_segment_try(&server->segment, &caller->window, &draw.id) ||
						 idgen_segment_draw(&server->segment, &caller->window, &draw)))
		status = idgen_segment_stall(&server->segment, &store, tag, &server_host, &draw);
	if (status != IDGEN_OK)
		return status;
	if (draw.prefetch_due)
	{
		server->prefetch_due = true;
		announce(&server->worker);
	}

	TRACE("segment %" PRId64, draw.id);
	server->segments_since_boot++;
	ledger_add(&server->segments, before, draw.id);
	if (draw.id > server->tag_disk.durable.limit)
		violation("segment %" PRId64 " is above the durable limit", draw.id);
	if (draw.id < tag->start || draw.id > tag->max_value ||
		(draw.id - tag->start) % tag->increment != 0)
		violation("segment %" PRId64 " is not one of the tag's IDs", draw.id);
	if (server->membership != NULL)
		fleet_record_segment(before_in_fleet, draw.id);
	return IDGEN_OK;
}

static IdgenStatus
draw_uuid(Caller *caller)
{
	Server *server = caller->server;
	IdgenUuidSource source = {&server->uuid_word, &server->snowflake.clock, &server_host, DAY_MS};
	int64_t before = server->uuids.highest;
	int64_t began_ms = server_wall_ms(server);
	unsigned char uuid[IDGEN_UUID_SIZE];

	if (!idgen_uuid_draw_v7(&caller->uuids, &source, stamp_of(caller), uuid))
		return IDGEN_NO_RANDOMNESS;
	ledger_add(&server->uuids, before, uuid_rank(uuid));
	check_time(caller, began_ms, uuid_rank(uuid) >> 16, 1, 0);
	return IDGEN_OK;
}

/* What a server does once a statement, to notice a restore, new settings or a new lease. */
static IdgenStatus
begin_statement(Caller *caller, bool *is_current)
{
	Server *server = caller->server;
	IdgenStored mark = server->mark_disks[caller->database].written;
	IdgenStored limit = server->tag_disk.written;

	caller->statement++;
	caller->statement_began_ms = server_wall_ms(server);
	caller->rules = server->rules;
	if (caller->drawing == SEGMENTS && !server->tag_has_other_writers)
		*is_current = idgen_segment_is_current(&server->segment, &server->tag, &limit);
	if (caller->drawing != SNOWFLAKES)
		return IDGEN_OK;
	if (server->membership != NULL && !server->membership->held &&
		member_await_lease(server, &caller->rules.lease) != IDGEN_OK)
		return IDGEN_NEED_LEASE;
	if (!idgen_receipt_peek(&server->marks[caller->database].receipt, &mark))
		return server_extend(server, caller->database, &caller->rules);
	return IDGEN_OK;
}

/* Is this failure the right answer, even with no fault about? */
static bool
is_final(const Server *server, IdgenStatus status)
{
	if (status == IDGEN_LAYOUT_BEHIND || status == IDGEN_LAYOUT_ENDED)
		return server->layout_has_changed;
	return status == IDGEN_RANGE_ENDED &&
		   idgen_tag_ids_above(&server->tag, server->tag_disk.written.limit) == 0;
}

static void
run_statement(Caller *caller)
{
	bool began_healed = world.healed;
	bool is_current = true;
	IdgenStatus status = begin_statement(caller, &is_current);

	for (int64_t rows = below(MAX_ROWS) + 1; rows > 0 && status == IDGEN_OK; rows--)
	{
		if (caller->drawing == SNOWFLAKES)
			status = draw_snowflake(caller);
		else if (caller->drawing == SEGMENTS)
			status = draw_segment(caller, is_current);
		else
			status = draw_uuid(caller);
		counts[COUNT_SNOWFLAKES + caller->drawing] += status == IDGEN_OK;
		is_current = true;
		if (one_in(16))
			pause_about(world.tempo_us / 4);
	}
	if (status != IDGEN_OK)
		TRACE("error: %s", idgen_status_message(status));
	if (began_healed && (status == IDGEN_OK || is_final(caller->server, status)))
		caller->successes[caller->drawing]++;
	else if (began_healed)
		sleep_us(200 * MS);
}

static Generator
next_generator(const Caller *caller)
{
	Generator generator = SNOWFLAKES;

	if (!world.healed)
		return one_in(12) ? UUIDS : (Generator) below(2);
	while (generator < GENERATORS && caller->successes[generator] >= QUOTA)
		generator++;
	return generator;
}

static void
run_caller(void *argument)
{
	Caller *caller = argument;

	(void) _setjmp(*error_handler());
	for (;;)
	{
		caller->drawing = GENERATORS;
		pause_about(world.tempo_us);
		if (!world.healed && caller->server->operate != NULL && caller->server->operate(caller))
			continue;
		caller->drawing = next_generator(caller);
		if (caller->drawing == GENERATORS)
			break;
		run_statement(caller);
	}
	caller->process = NULL;
	announce(caller);
}

void
caller_start(Caller *caller, Server *server)
{
	memset(caller, 0, offsetof(Caller, uuids.pool));
	caller->server = server;
	caller->database = (int) below(DATABASES);
	caller->drawing = GENERATORS;
	caller->process = spawn(run_caller, caller, server);
}
