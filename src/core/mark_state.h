/*
 * mark_state.h
 *		A mark in memory, and whether it covers the next snowflake.
 */
#ifndef IDGEN_MARK_STATE_H
#define IDGEN_MARK_STATE_H

#include "core/snowflake_rules.h"
#include "core/store.h"

/* How far ahead of the clock a mark is set. */
#define IDGEN_MARK_LEAD_MS 3000

/* Shared by all who issue below it.  Written only under its store's lock, but for `forget`. */
typedef struct IdgenMark
{
	IdgenAtomic limit;  /* durable; IDGEN_NONE until the store has been read and written */
	IdgenAtomic layout; /* the fingerprint of the limit's layout */
	IdgenAtomic forget; /* a stored limit that a reset has disowned */
	IdgenReceipt receipt;
} IdgenMark;

typedef enum IdgenMarkState
{
	IDGEN_MARK_AMPLE,
	IDGEN_MARK_DUE,   /* covers the tick, and should be extended in the background */
	IDGEN_MARK_SHORT, /* does not cover the tick */
	IDGEN_MARK_UNREAD /* not yet written under this layout and node id */
} IdgenMarkState;

extern void idgen_mark_init(IdgenMark *mark);

/* `fingerprint` is that of the rules' layout, which a draw works out once for all its marks. */
extern IdgenMarkState idgen_mark_state(const IdgenMark *mark, const IdgenSnowflakeRules *rules,
									   int64_t fingerprint, int64_t tick, int64_t now_ms);

/* The tick for a new mark; with a divisor of 2, the one below which a new mark is due. */
extern int64_t idgen_mark_tick_ahead(const IdgenLayout *layout, int64_t tick, int64_t now_ms,
									 int divisor);

/* The last ID of a tick under this node id, which is what a mark holds. */
extern int64_t idgen_mark_end_of_tick(const IdgenSnowflakeRules *rules, int64_t tick);

#endif
