/*
 * decode.h
 *		The range of a layout's IDs, for those who read snowflakes.
 */
#ifndef IDGEN_DECODE_H
#define IDGEN_DECODE_H

#include "core/layout.h"

/* An ID that is negative or above this was not made with the layout, and has no reading in it. */
static inline int64_t
idgen_layout_max_id(const IdgenLayout *layout)
{
	return idgen_layout_compose(layout, idgen_layout_max_tick(layout),
								idgen_layout_max_node(layout), idgen_layout_max_sequence(layout));
}

/* The smallest ID of the tick that holds a time: 0 before the epoch, the largest after the end. */
static inline int64_t
idgen_layout_floor(const IdgenLayout *layout, int64_t unix_ms)
{
	int64_t tick = idgen_layout_tick_at(layout, unix_ms);

	if (tick > idgen_layout_max_tick(layout))
		return idgen_layout_max_id(layout);
	return tick < 0 ? 0 : idgen_layout_compose(layout, tick, 0, 0);
}

#endif
