/*
 * sequence.h
 *		A limit kept in a sequence.
 *
 * A sequence is not transactional, so a caller can reserve inside its own
 * transaction, even the one that created the tag.  It follows the WAL to
 * standbys, and goes through pg_dump and pg_upgrade.
 */
#ifndef IDGEN_SEQUENCE_H
#define IDGEN_SEQUENCE_H

#include "postgres/compat.h"

#include "core/layout.h"
#include "core/store.h"
#include "postgres/stores/page.h"

/* The context of a store.  Its callbacks raise their errors, and fail when busy or overtaken. */
typedef struct IdgenSequence
{
	Oid limit;
	Oid layout;                    /* a mark's second sequence */
	const IdgenLayout *own_layout; /* with that */
	const char *shared_as;         /* a shared tag's counter */
	bool give_way;                 /* fail rather than wait for another's reservation */

	IdgenPage page; /* as it was last read or written */
	bool overtaken; /* by a setval or nextval, between a read and its write */
} IdgenSequence;

extern IdgenStore idgen_sequence_store(IdgenSequence *sequence);

/* After a call into the core: did it fail only because it was overtaken? */
extern bool idgen_sequence_must_retry(IdgenSequence *sequence);

/* The LSN tells our own write from a restore's of the same value. */
static inline IdgenStored
idgen_stored_in(const IdgenPage *page)
{
	return (IdgenStored){.limit = page->value, .version = (int64) page->lsn};
}

/* The sequence must be locked.  Leaves the layout alone.  False if it has been dropped. */
extern bool idgen_sequence_try_read(Oid sequence, IdgenStored *stored);
extern IdgenStored idgen_sequence_read(Oid sequence);

/* The fingerprint in a mark's second sequence, or 0.  It is locked only for that long. */
extern int64 idgen_sequence_read_layout(Oid sequence, const IdgenLayout *own_layout);

#endif
