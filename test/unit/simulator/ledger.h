/*
 * ledger.h
 *		Every ID that a call returned, kept where no fault can reach it.
 */
#ifndef IDGEN_LEDGER_H
#define IDGEN_LEDGER_H

#include "simulator/scheduler.h"

typedef struct Ledger
{
	const char *name;
	int64_t number;
	int64_t highest; /* a call that begins now must exceed this */
} Ledger;

/* Begins a run: ledgers opened before this are void. */
extern void ledger_forget_all(void);
extern Ledger ledger_open(const char *name);

/* Fails the run if the ID is a repeat. */
extern void ledger_add_unordered(const Ledger *ledger, int64_t id);

/* Also if it does not exceed `before`, which was the highest when its call began. */
extern void ledger_add(Ledger *ledger, int64_t before, int64_t id);

#endif
