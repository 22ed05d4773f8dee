/*
 * ledger.c
 *		Every ID that a call returned, kept where no fault can reach it.
 */
#include "simulator/ledger.h"

#define SLOT_BITS 16
#define SLOTS (1 << SLOT_BITS)

/* One hash table for all ledgers.  A slot of an earlier run's ledger is free. */
static struct
{
	int64_t ledger;
	int64_t id;
} slots[SLOTS];
static int64_t opened;
static int64_t forgotten;
static int filled;

void
ledger_forget_all(void)
{
	forgotten = opened;
	filled = 0;
}

Ledger
ledger_open(const char *name)
{
	return (Ledger){name, ++opened, -1};
}

void
ledger_add_unordered(const Ledger *ledger, int64_t id)
{
	uint64_t key = (uint64_t) id + (uint64_t) ledger->number * 1000003;
	uint64_t slot = key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS);

	if (++filled == SLOTS)
		violation("the run drew more IDs than the ledger holds");
	for (; slots[slot].ledger > forgotten; slot = (slot + 1) % SLOTS)
		if (slots[slot].ledger == ledger->number && slots[slot].id == id)
			violation("repeat in %s: %" PRId64, ledger->name, id);
	slots[slot].ledger = ledger->number;
	slots[slot].id = id;
}

void
ledger_add(Ledger *ledger, int64_t before, int64_t id)
{
	ledger_add_unordered(ledger, id);
	if (id <= before)
		violation("disorder in %s: %" PRId64 " after %" PRId64, ledger->name, id, before);
	ledger->highest = idgen_max(ledger->highest, id);
}
