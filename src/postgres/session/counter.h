/*
 * counter.h
 *		Reserving from a counter: a tag, or an ordinary sequence under idgen_nextval.
 */
#ifndef IDGEN_COUNTER_H
#define IDGEN_COUNTER_H

#include "postgres/compat.h"

#include "postgres/session/tag.h"
#include "postgres/stores/sequence.h"

/* Good for one of the calls below.  Its sequence must be locked in RowExclusiveLock mode. */
typedef struct IdgenCounter
{
	IdgenSequence sequence; /* first, as the context of the store's callbacks */
	const IdgenTag *tag;    /* NULL for an ordinary sequence */
	IdgenTagRules rules;
	IdgenSegment *segment;
	IdgenAnnex *annex;
	IdgenPage found; /* before the write */
	IdgenStore plain;
	IdgenStore store;
} IdgenCounter;

/* These make up for a promotion or a clean stop first.  A worker gives way to sessions. */
extern void idgen_counter_of_tag(IdgenCounter *counter, IdgenTag *tag, bool give_way);
extern void idgen_counter_of_sequence(IdgenCounter *counter, IdgenEntry *entry, bool give_way);

/* As in core/segment.h. */
extern IdgenStatus idgen_counter_stall(IdgenCounter *counter, IdgenSegmentDraw *draw);
extern IdgenStatus idgen_counter_prefetch(IdgenCounter *counter);
extern IdgenStatus idgen_counter_reserve(IdgenCounter *counter, int32 count, IdgenBatch *batch);
extern IdgenStatus idgen_counter_advance(IdgenCounter *counter, int64 past);

/*
 * For display, and for the health check: copies a counter as the next draw would
 * find it, with the batches of a clean stop and without those that a setval has
 * outdated.  One that is not in memory is blank.  Leaves no lock.
 */
extern void idgen_counter_peek(Oid sequence, IdgenEntry *entry, IdgenAnnex *annex);

#endif
