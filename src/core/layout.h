/*
 * layout.h
 *		Which bits of a snowflake hold the time, the node id and the sequence.
 *
 * The time is always the highest field, so that IDs sort by it, and the fields
 * take at most 63 bits together.
 */
#ifndef IDGEN_LAYOUT_H
#define IDGEN_LAYOUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Room for a layout spelled out, or for the message about a bad one. */
#define IDGEN_LAYOUT_TEXT_SIZE 160

typedef struct IdgenLayout
{
	int64_t epoch_ms; /* Unix time at which tick 0 begins */
	int32_t tick_ms;
	uint8_t time_bits;
	uint8_t node_bits;
	uint8_t sequence_bits;
	bool ends_in_node; /* time, sequence, node; otherwise time, node, sequence */
} IdgenLayout;

/* Reads a preset's name or a spelled-out layout; on failure, problem names the wrong part. */
extern bool idgen_layout_parse(const char *text, IdgenLayout *layout,
							   char problem[IDGEN_LAYOUT_TEXT_SIZE]);

/* Writes the preset's name if the layout is one, otherwise its canonical spelling. */
extern void idgen_layout_format(const IdgenLayout *layout, char text[IDGEN_LAYOUT_TEXT_SIZE]);

/* A positive number that tells layouts apart.  It is stored beside marks, so it never changes. */
extern int64_t idgen_layout_fingerprint(const IdgenLayout *layout);

static inline int64_t
idgen_layout_max_tick(const IdgenLayout *layout)
{
	return (int64_t) ((UINT64_C(1) << layout->time_bits) - 1);
}

static inline int64_t
idgen_layout_max_node(const IdgenLayout *layout)
{
	return (INT64_C(1) << layout->node_bits) - 1;
}

static inline int64_t
idgen_layout_max_sequence(const IdgenLayout *layout)
{
	return (INT64_C(1) << layout->sequence_bits) - 1;
}

static inline int
idgen_layout_sequence_shift(const IdgenLayout *layout)
{
	return layout->ends_in_node ? layout->node_bits : 0;
}

static inline int
idgen_layout_node_shift(const IdgenLayout *layout)
{
	return layout->ends_in_node ? 0 : layout->sequence_bits;
}

static inline int64_t
idgen_layout_compose(const IdgenLayout *layout, int64_t tick, int64_t node, int64_t sequence)
{
	return (tick << (layout->node_bits + layout->sequence_bits)) |
		   (node << idgen_layout_node_shift(layout)) |
		   (sequence << idgen_layout_sequence_shift(layout));
}

/* Exceeds the last tick for an ID that is too wide for the layout. */
static inline int64_t
idgen_layout_tick_of(const IdgenLayout *layout, int64_t id)
{
	return id >> (layout->node_bits + layout->sequence_bits);
}

static inline int64_t
idgen_layout_node_of(const IdgenLayout *layout, int64_t id)
{
	return (id >> idgen_layout_node_shift(layout)) & idgen_layout_max_node(layout);
}

static inline int64_t
idgen_layout_sequence_of(const IdgenLayout *layout, int64_t id)
{
	return (id >> idgen_layout_sequence_shift(layout)) & idgen_layout_max_sequence(layout);
}

/* The tick that holds a Unix time: -1 before the epoch, and above the last tick after the end. */
static inline int64_t
idgen_layout_tick_at(const IdgenLayout *layout, int64_t unix_ms)
{
	return unix_ms < layout->epoch_ms ? -1 : (unix_ms - layout->epoch_ms) / layout->tick_ms;
}

/* The Unix time at which a tick begins.  Cannot overflow up to one past the last tick. */
static inline int64_t
idgen_layout_time_of(const IdgenLayout *layout, int64_t tick)
{
	return layout->epoch_ms + tick * layout->tick_ms;
}

#endif
