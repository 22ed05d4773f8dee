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

#endif
