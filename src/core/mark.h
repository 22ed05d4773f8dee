/*
 * mark.h
 *		A mark: a durable snowflake a few seconds ahead of every one issued.
 */
#ifndef IDGEN_MARK_H
#define IDGEN_MARK_H

#include "core/snowflake.h"

/*
 * Raises the snowflake above what others have left in the store, and moves the
 * mark well past the next ID unless it is there already.  Call it when a draw
 * asks, and when idgen_receipt_peek does not recognise what the store holds.
 */
extern IdgenStatus idgen_mark_extend(IdgenMark *mark, const IdgenStore *store,
									 IdgenSnowflake *snowflake, const IdgenSnowflakeRules *rules);

/*
 * Would heeding this mark use up over half of the time that the layout has left?
 * All databases share one word, so one that users can set must not end it for all.
 */
extern bool idgen_mark_is_too_far(const IdgenSnowflake *snowflake, const IdgenLayout *layout,
								  int64_t limit, int64_t now_ms);

/*
 * Forgetting the future that a wrong clock left, which can repeat IDs: disown
 * every mark, reset the snowflake, and extend the marks.  `limit` is what the
 * mark's store holds; anything else that is found there later still counts.
 */
extern void idgen_mark_disown(IdgenMark *mark, int64_t limit);
extern void idgen_mark_reset_snowflake(IdgenSnowflake *snowflake, const IdgenSnowflakeRules *rules);

#endif
