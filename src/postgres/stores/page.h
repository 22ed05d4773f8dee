/*
 * page.h
 *		The one page of a sequence.
 */
#ifndef IDGEN_PAGE_H
#define IDGEN_PAGE_H

#include "postgres/compat.h"

#include "access/xlogdefs.h"
#include "storage/buf_internals.h"

typedef struct IdgenPage
{
	int64 value;
	bool is_called; /* if not, `value` has yet to be issued */
	int64 ahead;    /* the values beyond that which plain nextval has logged in advance */
	Oid file;       /* ALTER SEQUENCE and TRUNCATE replace it */
	XLogRecPtr lsn; /* of its last logged write; 0 if wal_level has spared it that */

	/* Where the buffer has that LSN, while it holds the page; see idgen_page_may_differ. */
	const volatile uint64 *lsn_at;
	uint64 lsn_bytes;
	Buffer buffer;
	BufferTag buffer_tag;
} IdgenPage;

/* For all of these the sequence must be locked.  Reading is false if it has been dropped. */
extern bool idgen_page_try_read(Oid sequence, IdgenPage *page);
extern IdgenPage idgen_page_read(Oid sequence);

/*
 * Is the page certainly as it was read?  It costs far less than reading again.  No
 * relation may have changed since, or the sequence could have another file.
 */
extern bool idgen_page_is_unchanged(const IdgenPage *page);

/*
 * Sets the value and updates `page`, unless the sequence has changed since `page`
 * was read.  The write is logged and not flushed.
 */
extern bool idgen_page_swap(Oid sequence, IdgenPage *page, int64 value);

/* Sets the value, whatever it was. */
extern void idgen_page_set(Oid sequence, int64 value);

/* Reads a sequence of ours that is locked only for that long. */
extern IdgenPage idgen_page_glance(Oid sequence);

/* Has the processor fetch what idgen_page_is_unchanged reads. */
static inline void
idgen_page_prefetch(const IdgenPage *page)
{
	__builtin_prefetch((const void *) page->lsn_at);
	__builtin_prefetch(GetBufferDescriptor(page->buffer - 1));
}

/*
 * A hint that takes no lock and no pin.  It is true after any logged write, and
 * also when the buffer has been given to another page.
 */
static inline bool
idgen_page_may_differ(const IdgenPage *page)
{
	return *page->lsn_at != page->lsn_bytes;
}

#endif
