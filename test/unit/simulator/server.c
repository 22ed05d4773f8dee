/*
 * server.c
 *		A database server around the shipped core: its clocks, disks, memory and processes.
 */
#include "simulator/server.h"

#include <string.h>

#include "simulator/member.h"

int64_t
server_wall_ms(const Server *server)
{
	if (server->frozen_wall_ms != 0)
		return server->frozen_wall_ms;
	return START_MS + (world.now_us + server->wall_offset_us + 1000 * DAY_MS * MS) / MS -
		   1000 * DAY_MS;
}

int64_t
server_monotonic_us(const Server *server)
{
	return world.now_us + server->monotonic_offset_us;
}

static int64_t
host_wall_ms(void)
{
	idgen_simulation_yield();
	return server_wall_ms(this_machine());
}

static int64_t
host_monotonic_us(void)
{
	idgen_simulation_yield();
	return server_monotonic_us(this_machine());
}

static bool
host_random(void *bytes, size_t size)
{
	for (size_t done = 0; done < size; done += sizeof(uint64_t))
	{
		uint64_t bits = random_bits();

		memcpy((char *) bytes + done, &bits, (size_t) idgen_min(sizeof(bits), size - done));
	}
	return true;
}

static void
host_report(IdgenClockEvent event, int64_t by_ms)
{
	if (!((Server *) this_machine())->time_is_disturbed)
		violation("a healthy clock is reported to have %s by %" PRId64 " ms",
				  event == IDGEN_CLOCK_JUMP ? "jumped" : "gone back", by_ms);
}

const IdgenHost server_host = {host_wall_ms, host_monotonic_us, host_random, host_report};

void
server_create(Server *server, int number, IdgenLayout layout)
{
	DiskFaults faults;

	memset(server, 0, offsetof(Server, callers));
	server->number = number;
	server->wall_offset_us = below(MS);
	server->monotonic_offset_us = DAY_MS * MS + below(SECOND);
	server->caller_count = 2 + (int) below(MAX_CALLERS - 1);

	faults.slow = (int) ANY_OF(0, 10, 50);
	faults.failed = (int) ANY_OF(0, 0, 15, 100);
	faults.abandoned = (int) ANY_OF(0, 0, 15, 100);
	server->tag_disk = disk_new("the tag", faults, true);
	server->mark_disks[FILE_MARK] = disk_new("the mark file", faults, false);
	for (int i = 0; i < DATABASES; i++)
	{
		server->mark_disks[i] = disk_new(i == 0 ? "mark 0" : "mark 1", faults, true);
		server->database_snowflakes[i] = ledger_open("a database's snowflakes");
	}
	server->snowflakes = ledger_open("a server's snowflakes");
	server->segments = ledger_open("a server's segments");

	server->rules = (IdgenSnowflakeRules){&server_host, layout, .max_clock_jump_ms = DAY_MS};
	server->rules.lease = idgen_lease_forever((int32_t) below(4));
	server->rules.max_clock_wait_ms = any_scale(200);
	server->rules.max_drift_ms = ANY_OF(0, 3, 20, 1000);
}

IdgenStore
server_tag_store(Server *server)
{
	IdgenStore store = disk_store(&server->tag_disk);

	store.has_other_writers = server->tag_has_other_writers;
	store.allocate = server->membership != NULL ? member_allocate : NULL;
	return store;
}

IdgenStatus
server_extend(Server *server, int mark, const IdgenSnowflakeRules *rules)
{
	IdgenStore store = disk_store(&server->mark_disks[mark]);

	return idgen_mark_extend(&server->marks[mark], &store, &server->snowflake, rules);
}

/* Does one thing that callers have asked for, or waits until they ask. */
static void
work(Server *server)
{
	IdgenSnowflakeRules rules = server->rules;
	IdgenStore store = server_tag_store(server);

	for (int i = 0; i < DATABASES; i++)
		if (server->marks_due[i])
		{
			server->marks_due[i] = false;
			server_extend(server, FILE_MARK, &rules);
			server_extend(server, i, &rules);
		}
	server->prefetching = server->prefetch_due;
	server->prefetch_due = false;
	if (server->prefetching)
		idgen_segment_prefetch(&server->segment, &store, &server->tag, &server_host);
	else
		await(&server->worker, 100 * SECOND);
}

static void
run_worker(void *argument)
{
	(void) _setjmp(*error_handler());
	for (;;)
	{
		((Server *) argument)->prefetching = false;
		work(argument);
	}
}

void
server_boot(Server *server)
{
	TRACE("server %d boots", server->number);
	idgen_snowflake_init(&server->snowflake, server_wall_ms(server), server_monotonic_us(server));
	for (int i = 0; i <= FILE_MARK; i++)
		idgen_mark_init(&server->marks[i]);
	idgen_segment_init(&server->segment);
	idgen_store(&server->uuid_word.last, 0);
	memset(server->marks_due, 0, sizeof(server->marks_due));
	server->prefetch_due = server->prefetching = false;

	server->is_up = true;
	server->boots++;
	server->uuids = ledger_open("UUIDs");
	server->limit_at_boot = server->tag_disk.written.limit;
	server->segments_since_boot = 0;
	server->gaps_excused = 0;

	/* A missing worker must cost speed only. */
	server->worker = one_in(8) ? NULL : spawn(run_worker, server, server);
	for (int i = 0; i < server->caller_count; i++)
		caller_start(&server->callers[i], server);
	if (server->membership != NULL)
		member_start(server);
}

/* Two batches; and for each write that was made unawares, that batch and the two it outdates. */
static void
check_gap(const Server *server)
{
	const IdgenTagRules *tag = &server->tag;
	int64_t allowed = (2 + 3 * server->tag_disk.unconfirmed) * tag->max_step;
	int64_t lost = idgen_tag_ids_above(tag, server->limit_at_boot) -
				   idgen_tag_ids_above(tag, server->tag_disk.written.limit) -
				   server->segments_since_boot;

	/* A write under way is one of the two batches, and each caller may have an ID in hand. */
	for (int i = 0; i < server->caller_count; i++)
		allowed += server->callers[i].drawing == SEGMENTS;
	counts[COUNT_GAP_CHECKS]++;
	if (lost > allowed)
		violation("a restart loses %" PRId64 " IDs of a tag whose step is at most %d", lost,
				  tag->max_step);
}

void
server_crash(Server *server, bool loses_power)
{
	TRACE("server %d %s", server->number, loses_power ? "loses power" : "crashes");
	counts[loses_power ? COUNT_POWER_LOSSES : COUNT_CRASHES]++;
	if (server->gaps_excused == 0 && server->membership == NULL && !server->tag_has_other_writers)
		check_gap(server);
	kill_machine(server);
	server->is_up = false;
	disk_crash(&server->tag_disk, loses_power);
	for (int i = 0; i <= FILE_MARK; i++)
		disk_crash(&server->mark_disks[i], loses_power);
}

void
server_kill_one(Server *server)
{
	Caller *caller = one_in(2) ? &server->callers[below(server->caller_count)] : NULL;
	Process *victim = caller != NULL ? caller->process : server->worker;

	if (victim == NULL)
		return;
	TRACE("a %s is killed", caller != NULL ? "caller" : "worker");
	counts[COUNT_KILLS]++;
	kill_process(victim);
	server->gaps_excused++;
	disk_release(&server->tag_disk, victim);
	for (int i = 0; i <= FILE_MARK; i++)
	{
		server->mark_disks[i].unconfirmed += server->mark_disks[i].holder == victim;
		disk_release(&server->mark_disks[i], victim);
	}
	if (caller != NULL)
		caller_start(caller, server);
	else
		server->worker = spawn(run_worker, server, server);
}

bool
server_await_progress(Server *server, int64_t deadline_us)
{
	for (int i = 0; i < server->caller_count; i++)
	{
		while (server->callers[i].process != NULL && world.now_us < deadline_us)
			await(&server->callers[i], deadline_us - world.now_us);
		if (server->callers[i].process != NULL)
			return false;
	}
	return true;
}
