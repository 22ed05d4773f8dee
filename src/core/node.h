/*
 * node.h
 *		A node id as the settings give it.
 */
#ifndef IDGEN_NODE_H
#define IDGEN_NODE_H

#include "core/layout.h"

#define IDGEN_NODE_UNSET (-1)

/*
 * Reads a node id, given whole or as two halves of 5 bits.  NULL and blank mean
 * unset.  On failure, problem begins with the name of the setting at fault.
 */
extern bool idgen_node_parse(const char *node_id, const char *datacenter_id, const char *worker_id,
							 const IdgenLayout *layout, int32_t *node,
							 char problem[IDGEN_LAYOUT_TEXT_SIZE]);

/*
 * The same where node_id may also be a range, as "8-11".  `node` is then its first
 * id and `count` its size; otherwise `count` is 0.
 */
extern bool idgen_node_parse_range(const char *node_id, const char *datacenter_id,
								   const char *worker_id, const IdgenLayout *layout, int32_t *node,
								   int32_t *count, char problem[IDGEN_LAYOUT_TEXT_SIZE]);

/*
 * Which of a range's ids, from 0, a timeline has.  `parent` is that of the timeline
 * it came from, or IDGEN_NODE_UNSET; the two differ unless the range has one id.
 */
extern int32_t idgen_node_of_timeline(int32_t count, uint32_t timeline, int32_t parent);

/* The id of a server that has none set: one of the upper half, which set ids rarely reach. */
extern int32_t idgen_node_of_draw(const IdgenLayout *layout, uint64_t draw);

#endif
