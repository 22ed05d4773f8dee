/*
 * status.h
 *		How a call into the core ended.  Each server turns these into its own errors.
 */
#ifndef IDGEN_STATUS_H
#define IDGEN_STATUS_H

typedef enum IdgenStatus
{
	IDGEN_OK,

	/* The caller has something to do, and then tries again. */
	IDGEN_WAIT,       /* sleep */
	IDGEN_NEED_MARK,  /* idgen_mark_extend */
	IDGEN_NEED_LEASE, /* the lease does not cover the next ID: renew it, or take another */

	/* The call failed. */
	IDGEN_STORE_FAILED, /* a store's callback returned false, and knows why */
	IDGEN_NO_RANDOMNESS,
	IDGEN_CLOCK_ROLLED_BACK,
	IDGEN_BEFORE_EPOCH,
	IDGEN_LAYOUT_ENDED,
	IDGEN_LAYOUT_BEHIND, /* the layout would give IDs below those issued under another */
	IDGEN_BAD_SHARDS,
	IDGEN_RANGE_ENDED,
	IDGEN_COUNTER_LOST, /* a shared counter gave IDs that the tag has had before */
	IDGEN_MARK_TOO_FAR
} IdgenStatus;

extern const char *idgen_status_message(IdgenStatus status);

#endif
