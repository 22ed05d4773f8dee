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

#include "core/store.h"

/* The context of a store.  Its callbacks raise their errors, and return false only when busy. */
typedef struct IdgenSequence
{
	Oid limit;
	Oid layout;            /* a mark's second sequence */
	const char *shared_as; /* a shared tag's counter */
	bool give_way;         /* fail rather than wait for another's reservation */
	XLogRecPtr written;
} IdgenSequence;

extern IdgenStore idgen_sequence_store(IdgenSequence *sequence);

/* The sequence must be locked.  Leaves the layout alone.  False if it has been dropped. */
extern bool idgen_sequence_try_read(Oid sequence, IdgenStored *stored);
extern IdgenStored idgen_sequence_read(Oid sequence);

/* Reads a mark's second sequence, which is locked only for that long. */
extern int64 idgen_sequence_read_layout(Oid sequence);

/* Sets the value, and neither locks out other reservations nor syncs. */
extern void idgen_sequence_set(Oid sequence, int64 value);

#endif
