/*
 * discard.h
 *		Forgetting a session's last IDs when a pooler hands it to the next client.
 */
#ifndef IDGEN_DISCARD_H
#define IDGEN_DISCARD_H

#include "postgres/compat.h"

/*
 * Rises with each DISCARD ALL and DISCARD SEQUENCES.  A last ID counts only while
 * this is what it was at the draw.  Each rise also ends the scope.
 */
extern uint64 idgen_discards;

extern void idgen_discard_listen(void);

#endif
