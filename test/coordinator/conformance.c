/*
 * conformance.c
 *		What every back end must do, and what leases and counters make of it.
 *
 * Usage: conformance URL TURNS.  The fleet must be empty, and the drivers beside the program.
 */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "coordinator/counter.h"
#include "coordinator/lease.h"
#include "coordinator/link.h"
#include "coordinator/witness.h"
#include "unit/tap.h"

#define RACERS 4
#define RACE_BATCHES 25

/* Long enough that no lease runs out in a test, however slow the machine. */
#define TTL_MS 3600000

static const IdgenBackend *backend;
static IdgenProblem problem;

static IdgenLink *
open_link(const char *url)
{
	IdgenLink *link = idgen_link_create(url, NULL, NULL);

	if (link == NULL)
		abort();
	idgen_store(&idgen_link_backend(link)->witness->is_recalled, true);
	return link;
}

static void
must(bool ok)
{
	if (ok)
		return;
	printf("Bail out! %s\n", problem.detail);
	exit(1);
}

static IdgenRecord
get(const char *key)
{
	IdgenRecord record;

	must(backend->get(backend->context, key, &record, &problem));
	return record;
}

static bool
swap(const char *key, IdgenRecord found, int64_t number, const char *text)
{
	IdgenRecord next = {.exists = true, .number = number};
	bool swapped;

	(void) snprintf(next.text, sizeof(next.text), "%s", text);
	must(backend->swap(backend->context, key, &found, &next, &swapped, &problem));
	return swapped;
}

static void
test_records(void)
{
	IdgenRecord missing = get("a");
	IdgenRecord first;
	int64_t before_ms = idgen_system_wall_ms();
	int64_t now_ms;

	must(backend->time(backend->context, &now_ms, &problem));
	TAP_OK(now_ms >= before_ms - 1 && now_ms <= idgen_system_wall_ms() + 1, "the time is Unix ms");
	TAP_OK(!missing.exists, "a record is missing at first");
	TAP_OK(swap("a", missing, -1, "v1 'x' \"y\" %s"), "a missing record can be made");
	TAP_OK(!swap("a", missing, 2, "v1"), "but only once");
	first = get("a");
	TAP_STR(first.text, "v1 'x' \"y\" %s", "a text comes back as it was");
	TAP_INT(first.number, -1, "so does a negative number");
	TAP_OK(swap("a", first, INT64_MAX, "v1"), "a swap replaces what was read");
	TAP_OK(!swap("a", first, 3, "v1"), "a swap from a stale read is refused");
	TAP_INT(get("a").number, INT64_MAX, "the largest number is exact");
	TAP_OK(!get("A").exists, "keys differ by case");
}

static IdgenCounterCall
counter(const char *name, int64_t start, int32_t increment, int64_t max_value)
{
	IdgenCounterCall call = {.rules = {start, max_value, increment, .max_step = 10},
							 .reserved = IDGEN_NONE};

	(void) snprintf(call.name, sizeof(call.name), "%s", name);
	return call;
}

static IdgenFleetStatus
act(IdgenCounterCall *call, IdgenCounterAction action)
{
	call->action = action;
	call->room = (IdgenJumpRules){0};
	while (!idgen_counter_call(backend, call) && call->problem.status == IDGEN_FLEET_NEEDS_ROOM)
		call->room = idgen_jump_rules(&call->rules, IDGEN_MARGIN_UNSET);
	return call->problem.status;
}

/* Returns the batch's first ID, or the negated problem. */
static int64_t
allocate(IdgenCounterCall *call, int32_t min_count, int32_t count)
{
	call->min_count = min_count;
	call->count = count;
	if (act(call, IDGEN_COUNTER_ALLOCATE) != IDGEN_FLEET_OK)
		return -(int64_t) call->problem.status;
	call->reserved = call->batch.last;
	return call->batch.first;
}

static void
test_counters(void)
{
	IdgenCounterCall a = counter("orders", 5, 10, 1000);
	IdgenCounterCall b = a;
	IdgenCounterCall other = counter("orders", 5, 2, 1000);

	TAP_INT(act(&a, IDGEN_COUNTER_JOIN), IDGEN_FLEET_OK, "a join makes a counter");
	TAP_INT(allocate(&a, 1, 3), 5, "the first batch begins at start");
	TAP_INT(allocate(&b, 1, 2), 35, "another tag's follows it");
	TAP_INT(b.batch.last, 45, "and has the size asked for");
	TAP_INT(act(&other, IDGEN_COUNTER_JOIN), IDGEN_FLEET_COUNTER_DIFFERS,
			"other rules cannot join");
	TAP_INT(allocate(&other, 1, 1), -IDGEN_FLEET_COUNTER_DIFFERS, "nor allocate");
	b.reserved = 101;
	act(&b, IDGEN_COUNTER_JOIN);
	TAP_INT(allocate(&a, 1, 1), 105, "a join raises the counter above the tag");
	a.past = 7;
	act(&a, IDGEN_COUNTER_ADVANCE);
	TAP_INT(allocate(&a, 1, 1), 115, "an advance never lowers it");
	a.past = 960;
	act(&a, IDGEN_COUNTER_ADVANCE);
	TAP_INT(allocate(&a, 5, 5), -IDGEN_FLEET_RANGE_ENDED, "a range that does not fit is refused");
	TAP_INT(allocate(&a, 1, 5), 965, "and uses nothing up");
	TAP_INT(a.batch.last, 995, "the last batch is cut short");
	TAP_INT(allocate(&a, 1, 1), -IDGEN_FLEET_RANGE_ENDED, "nothing wraps");

	a = counter("wide", INT64_MAX - 3, 1, INT64_MAX);
	act(&a, IDGEN_COUNTER_JOIN);
	for (int left = 3; left >= 0; left--)
		TAP_INT(allocate(&a, 1, 1), INT64_MAX - left, "exact at %d below the largest ID", left);
	TAP_INT(allocate(&a, 1, 1), -IDGEN_FLEET_RANGE_ENDED, "and there it ends");
}

static void
test_names(void)
{
	const char *names[] = {"a/b", "a%2Fb", "..", "a b\n'; --", "{x}*", "订单", "Orders", NULL};
	char longest[IDGEN_COUNTER_NAME_SIZE];

	for (size_t i = 0; i < 128; i++)
		memcpy(longest + 4 * i, "😀", 5);
	names[7] = longest;
	for (int i = 0; i < 8; i++)
	{
		IdgenCounterCall call = counter(names[i], 1, 1, INT64_MAX);

		act(&call, IDGEN_COUNTER_JOIN);
		TAP_INT(allocate(&call, 1, 1), 1, "awkward name %d is a counter of its own", i);
	}
}

/* Makes a counter, takes two batches of ten, and loses the second. */
static IdgenCounterCall
rewound_counter(const char *name, int64_t max_value)
{
	IdgenCounterCall call = counter(name, 1, 1, max_value);
	char key[40];

	(void) snprintf(key, sizeof(key), "counter.%s", name);
	act(&call, IDGEN_COUNTER_JOIN);
	allocate(&call, 1, 10);
	allocate(&call, 1, 10);
	swap(key, get(key), 10, get(key).text);
	return call;
}

static void
test_loss(void)
{
	IdgenCounterCall wide = rewound_counter("wide_one", 1000000);
	IdgenCounterCall narrow = rewound_counter("narrow_one", 1000);
	IdgenCounterCall intact = counter("intact", 1, 1, 1000000);
	IdgenCounterCall a = counter("missing", 1, 1, 1000000);
	int64_t first;

	act(&intact, IDGEN_COUNTER_JOIN);
	act(&wide, IDGEN_COUNTER_VERIFY);
	TAP_OK(wide.last > 10000 && get("counter.wide_one").number == 10,
		   "a check reckons with a jump that is due, and does not make it");
	TAP_INT(allocate(&wide, 1, 10), -IDGEN_FLEET_GATHERING,
			"after a loss no batch is given at first");
	wide.reserved = 500000;
	act(&wide, IDGEN_COUNTER_REMIND);
	wide.reserved = 20;
	while ((first = allocate(&wide, 1, 10)) == -IDGEN_FLEET_GATHERING)
		usleep(100000);
	TAP_OK(
		first > 505000 && first <= 510001,
		"then the counter jumps 1 to 2%% of its room, from the highest ID that a server told of");
	TAP_INT(allocate(&wide, 1, 10), first + 10, "it jumps once");
	TAP_OK(allocate(&intact, 1, 1) > 10000, "so does a counter whose loss nobody can prove");
	TAP_OK(allocate(&a, 1, 1) > 10000, "and one that is missing");

	TAP_INT(act(&narrow, IDGEN_COUNTER_VERIFY), IDGEN_FLEET_COUNTER_LOST,
			"a check finds a counter that is too narrow to jump");
	TAP_INT(allocate(&narrow, 1, 10), -IDGEN_FLEET_COUNTER_LOST, "which stops");
	narrow.reserved = IDGEN_NONE;
	TAP_INT(allocate(&narrow, 1, 10), -IDGEN_FLEET_COUNTER_LOST, "also for tags without proof");
	act(&narrow, IDGEN_COUNTER_JOIN);
	narrow.past = 20;
	act(&narrow, IDGEN_COUNTER_RAISE);
	TAP_INT(allocate(&narrow, 1, 10), -IDGEN_FLEET_COUNTER_LOST,
			"a join or a raise does not free it");
	narrow.past = 19;
	TAP_INT(act(&narrow, IDGEN_COUNTER_ADVANCE), IDGEN_FLEET_COUNTER_LOST,
			"nor too low an advance");
	narrow.past = 20;
	act(&narrow, IDGEN_COUNTER_ADVANCE);
	TAP_INT(allocate(&narrow, 1, 10), 21, "an advance over all that is known does");

	swap("counter.newer", get("counter.newer"), 1, "v2 start=1 increment=1 max_value=9 lost=0");
	a = counter("newer", 1, 1, 9);
	TAP_INT(allocate(&a, 1, 1), -IDGEN_FLEET_BAD_RECORD, "a later format is left alone");
}

typedef struct Racer
{
	const char *url;
	int64_t firsts[RACE_BATCHES];
} Racer;

static void *
race(void *argument)
{
	Racer *racer = argument;
	IdgenLink *link = open_link(racer->url);
	IdgenCounterCall call = counter("race", 0, 1, INT64_MAX);

	idgen_counter_call(idgen_link_backend(link), &call);
	call.action = IDGEN_COUNTER_ALLOCATE;
	call.min_count = call.count = 1;
	for (int i = 0; i < RACE_BATCHES; i++)
		racer->firsts[i] =
			idgen_counter_call(idgen_link_backend(link), &call) ? call.batch.first : -1;
	idgen_link_destroy(link);
	return NULL;
}

static void
test_race(const char *url)
{
	bool seen[RACERS * RACE_BATCHES] = {0};
	pthread_t threads[RACERS];
	Racer racers[RACERS];
	int distinct = 0;

	for (int i = 0; i < RACERS; i++)
	{
		racers[i].url = url;
		pthread_create(&threads[i], NULL, race, &racers[i]);
	}
	for (int i = 0; i < RACERS; i++)
	{
		pthread_join(threads[i], NULL);
		for (int j = 0; j < RACE_BATCHES; j++)
		{
			int64_t id = racers[i].firsts[j];

			if (id >= 0 && id < (int64_t) sizeof(seen) && !seen[id])
			{
				seen[id] = true;
				distinct++;
			}
		}
	}
	TAP_INT(distinct, sizeof(seen), "servers that race on an empty coordinator get each ID once");
}

static bool
get_random(void *bytes, size_t size)
{
	return getrandom(bytes, size, 0) == (ssize_t) size;
}

static const IdgenHost host = {idgen_system_wall_ms, idgen_system_monotonic_us, get_random, NULL};

typedef struct Server
{
	IdgenSnowflake snowflake;
	IdgenLessee lessee;
} Server;

/* Starts a server, and steps it until it has a lease or a lasting problem. */
static IdgenFleetStatus
start(Server *server, const char *layout, int32_t wanted, int64_t predecessor)
{
	static int64_t holders;
	IdgenLessee *lessee = &server->lessee;
	char text[IDGEN_LAYOUT_TEXT_SIZE];

	idgen_snowflake_init(&server->snowflake, host.wall_ms(), host.monotonic_us());
	*lessee = (IdgenLessee){.host = &host,
							.backend = backend,
							.snowflake = &server->snowflake,
							.wanted = wanted,
							.ttl_ms = TTL_MS,
							.holder = ++holders,
							.predecessor = predecessor};
	must(idgen_layout_parse(layout, &lessee->layout, text));
	do
	{
		usleep((useconds_t) idgen_max(lessee->due_us - host.monotonic_us(), 0));
		idgen_lessee_step(lessee, host.wall_ms());
	} while (lessee->searching || lessee->problem.status == IDGEN_FLEET_FOUNDING);
	return lessee->problem.status;
}

/* Takes the place of a draw: returns the time of a snowflake that is issued now. */
static int64_t
issue(Server *server)
{
	const IdgenLessee *lessee = &server->lessee;
	int64_t ms = idgen_max(host.wall_ms(), lessee->lease.after_ms + 1);

	idgen_store(&server->snowflake.word.last,
				idgen_layout_compose(&lessee->layout, idgen_layout_tick_at(&lessee->layout, ms),
									 lessee->lease.node, 0));
	return ms;
}

static void
test_leases(int turns)
{
	static Server servers[17];
	Server *extra = &servers[16];
	int64_t issued_ms[16] = {0};
	int32_t node;
	int nodes = 0;
	int safe = 0;

	for (int i = 0; i < turns; i++)
	{
		if (start(extra, "js53", IDGEN_NODE_UNSET, 0) != IDGEN_FLEET_OK)
			break;
		safe += extra->lessee.lease.after_ms >= issued_ms[extra->lessee.lease.node];
		issued_ms[extra->lessee.lease.node] = issue(extra);
		idgen_lessee_release(&extra->lessee);
	}
	TAP_INT(safe, turns, "%d leases of 16 ids in turn each start above the last holder", turns);

	for (int i = 0; i < 16; i++)
		if (start(&servers[i], "js53", IDGEN_NODE_UNSET, 0) == IDGEN_FLEET_OK)
			nodes |= 1 << servers[i].lessee.lease.node;
	TAP_INT(nodes, 0xffff, "16 servers get the 16 ids");
	TAP_INT(start(extra, "js53", IDGEN_NODE_UNSET, 0), IDGEN_FLEET_POOL_FULL, "one more gets none");
	TAP_INT(start(extra, "twitter", 99, 0), IDGEN_FLEET_LAYOUT_DIFFERS,
			"another layout is refused");

	node = servers[0].lessee.lease.node;
	TAP_INT(start(extra, "js53", node, 0), IDGEN_FLEET_NODE_HELD, "a held id cannot be claimed");
	TAP_INT(start(extra, "js53", node, servers[0].lessee.holder), IDGEN_FLEET_OK,
			"except by its holder after a crash");
	idgen_lessee_release(&extra->lessee);
	TAP_INT(start(extra, "js53", node, 0), IDGEN_FLEET_NODE_HELD,
			"which cannot give away what it may have issued before the crash");

	idgen_lessee_release(&servers[1].lessee);
	start(extra, "js53", IDGEN_NODE_UNSET, 0);
	TAP_INT(extra->lessee.lease.node, servers[1].lessee.lease.node, "a freed id is found");
	idgen_lessee_step(&extra->lessee, host.wall_ms() + 2 * (int64_t) TTL_MS);
	TAP_OK(extra->lessee.lease.until_ms > host.wall_ms() + 2 * (int64_t) TTL_MS,
		   "a lease follows IDs that jump ahead");
}

int
main(int argc, char **argv)
{
	IdgenLink *link;

	if (argc != 3)
		return 2;
	(void) signal(SIGPIPE, SIG_IGN);
	link = open_link(argv[1]);
	backend = idgen_link_backend(link);
	test_race(argv[1]);
	test_records();
	test_counters();
	test_names();
	test_leases((int) strtol(argv[2], NULL, 10));
	test_loss();
	idgen_link_destroy(link);
	return tap_done();
}
