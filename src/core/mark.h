/*
 * mark.h
 *		A mark: a durable snowflake a few seconds ahead of every one issued.
 */
#ifndef IDGEN_MARK_H
#define IDGEN_MARK_H

#include "core/snowflake.h"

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

extern IdgenMarkState idgen_mark_state(const IdgenMark *mark, const IdgenSnowflakeRules *rules,
									   int64_t tick, int64_t now_ms);

/*
 * Raises the snowflake above what others have left in the store, and moves the
 * mark well past the next ID unless it is there already.  Call it when a draw
 * asks, and when idgen_receipt_peek does not recognise what the store holds.
 */
extern IdgenStatus idgen_mark_extend(IdgenMark *mark, const IdgenStore *store,
									 IdgenSnowflake *snowflake, const IdgenSnowflakeRules *rules);

/*
 * Forgetting the future that a wrong clock left, which can repeat IDs: disown
 * every mark, reset the snowflake, and extend the marks.  `limit` is what the
 * mark's store holds; anything else that is found there later still counts.
 */
extern void idgen_mark_disown(IdgenMark *mark, int64_t limit);
extern void idgen_mark_reset_snowflake(IdgenSnowflake *snowflake, const IdgenSnowflakeRules *rules);

#endif
