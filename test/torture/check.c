/*
 * check.c
 *		Counts the repeats and the inversions in the ledgers of one generator.
 *
 *		check WIDTH LEDGER...
 *
 * A repeat is an ID that is there more than once.  An inversion is an ID that
 * does not exceed the one before it in its statement, or a statement whose
 * first ID does not exceed all those received, in its scope, before it was
 * sent.  The counts are printed as JSON, after the first few of each.
 */
#include "ledger.h"

#include <endian.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define EXAMPLES 3

typedef unsigned __int128 Id;

typedef struct Call
{
	LedgerCall entry;
	const unsigned char *ids;
	const char *ledger;
	Id first;
	Id least;
	Id greatest;
} Call;

static size_t width;
static Call *calls;
static size_t call_count;
static int64_t id_count;
static int64_t repeats;
static int64_t inversions;

static void *
resize(void *memory, size_t count, size_t size)
{
	memory = reallocarray(memory, count + 1, size);
	if (memory == NULL)
		err(2, "out of memory");
	return memory;
}

static Id
id_at(const Call *call, int64_t index)
{
	uint64_t words[2];

	memcpy(words, call->ids + (size_t) index * width, width);
	return width == 8 ? be64toh(words[0]) : (Id) be64toh(words[0]) << 64 | be64toh(words[1]);
}

static void
report(int64_t *count, const char *what, Id id, const Call *call)
{
	if (++*count > EXAMPLES)
		return;
	if (width == 8)
		printf("%s: %" PRIu64, what, (uint64_t) id);
	else
		printf("%s: %016" PRIx64 "%016" PRIx64, what, (uint64_t) (id >> 64), (uint64_t) id);
	printf(" near the call sent at %.6f s in %s\n", (double) call->entry.sent_ns / 1e9,
		   call->ledger);
}

static const void *
map(const char *ledger, const char *suffix, size_t *size)
{
	int file = ledger_open(ledger, suffix, O_RDONLY);
	struct stat status;
	const void *data;

	if (fstat(file, &status) != 0)
		err(2, "could not read \"%s\"", ledger);
	*size = (size_t) status.st_size;
	data = mmap(NULL, *size + 1, PROT_READ, MAP_PRIVATE, file, 0);
	if (data == MAP_FAILED)
		err(2, "could not map \"%s\"", ledger);
	close(file);
	return data;
}

static void
scan(Call *call)
{
	Id previous = id_at(call, 0);

	call->first = call->least = call->greatest = previous;
	for (int64_t i = 1; i < call->entry.count; i++)
	{
		Id id = id_at(call, i);

		if (id <= previous && call->entry.scope != LEDGER_UNORDERED)
			report(&inversions, "inversion within a statement", id, call);
		if (id < call->least)
			call->least = id;
		if (id > call->greatest)
			call->greatest = id;
		previous = id;
	}
}

static void
load(const char *ledger)
{
	size_t left;
	size_t size;
	const unsigned char *ids = map(ledger, "ids", &left);
	const LedgerCall *entries = map(ledger, "calls", &size);
	size_t count = size / sizeof(LedgerCall);

	calls = resize(calls, call_count + count, sizeof(Call));
	for (size_t i = 0; i < count; i++)
	{
		Call *call = &calls[call_count++];

		if (entries[i].count < 1 || (size_t) entries[i].count > left / width)
			errx(2, "\"%s\" is damaged", ledger);
		*call = (Call){.entry = entries[i], .ids = ids, .ledger = ledger};
		scan(call);
		ids += (size_t) call->entry.count * width;
		left -= (size_t) call->entry.count * width;
		id_count += call->entry.count;
	}
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int
by_value(const void *a, const void *b)
{
	return COMPARE(*(const Id *) a, *(const Id *) b);
}

static int
by_least(const void *a, const void *b)
{
	return COMPARE(((const Call *) a)->least, ((const Call *) b)->least);
}

/* Only calls whose ranges overlap can share an ID, so each such group is sorted by itself. */
static void
find_repeats(void)
{
	Id *ids = NULL;
	size_t end;

	qsort(calls, call_count, sizeof(Call), by_least);
	for (size_t begin = 0; begin < call_count; begin = end)
	{
		Id reach = calls[begin].greatest;
		size_t count = 0;

		for (end = begin; end < call_count && calls[end].least <= reach; end++)
		{
			if (calls[end].greatest > reach)
				reach = calls[end].greatest;
			count += (size_t) calls[end].entry.count;
		}
		ids = resize(ids, count, sizeof(Id));
		count = 0;
		for (size_t c = begin; c < end; c++)
			for (int64_t i = 0; i < calls[c].entry.count; i++)
				ids[count++] = id_at(&calls[c], i);
		qsort(ids, count, sizeof(Id), by_value);
		for (size_t i = 1; i < count; i++)
			if (ids[i] == ids[i - 1])
				report(&repeats, "repeat", ids[i], &calls[begin]);
	}
	free(ids);
}

typedef struct Event
{
	const Call *call;
	int64_t at_ns;
	bool received;
} Event;

static int
by_scope_and_time(const void *left, const void *right)
{
	const Event *a = left;
	const Event *b = right;

	if (a->call->entry.scope != b->call->entry.scope)
		return COMPARE(a->call->entry.scope, b->call->entry.scope);
	return a->at_ns != b->at_ns ? COMPARE(a->at_ns, b->at_ns) : COMPARE(a->received, b->received);
}

static void
find_inversions(void)
{
	Event *events = resize(NULL, 2 * call_count, sizeof(Event));
	const Call *highest = NULL;
	size_t count = 0;

	for (const Call *call = calls; call < calls + call_count; call++)
	{
		if (call->entry.scope == LEDGER_UNORDERED)
			continue;
		events[count++] = (Event){call, call->entry.sent_ns, false};
		events[count++] = (Event){call, call->entry.received_ns, true};
	}
	qsort(events, count, sizeof(Event), by_scope_and_time);
	for (const Event *event = events; event < events + count; event++)
	{
		const Call *call = event->call;

		if (highest != NULL && highest->entry.scope != call->entry.scope)
			highest = NULL;
		if (event->received && (highest == NULL || call->greatest > highest->greatest))
			highest = call;
		if (!event->received && highest != NULL && call->first <= highest->greatest)
			report(&inversions, "inversion between statements", call->first, call);
	}
	free(events);
}

int
main(int argc, char **argv)
{
	width = argc > 2 ? strtoul(argv[1], NULL, 10) : 0;
	if (width != 8 && width != 16)
		errx(2, "usage: check {8|16} LEDGER...");
	for (int i = 2; i < argc; i++)
		load(argv[i]);
	find_repeats();
	find_inversions();
	printf("{\"ids\": %" PRId64 ", \"calls\": %zu, \"repeats\": %" PRId64
		   ", \"inversions\": %" PRId64 "}\n",
		   id_count, call_count, repeats, inversions);
	return repeats + inversions > 0;
}
