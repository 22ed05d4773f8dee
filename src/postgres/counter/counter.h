/*
 * counter.h
 *		Counters: tags, and ordinary sequences that idgen serves.
 *
 * Both kinds keep their limit in a sequence and issue from a segment in shared
 * memory, so they share one path for draws and one for reservations.  What differs
 * is in an IdgenCounterKind.
 */
#ifndef IDGEN_POSTGRES_COUNTER_H
#define IDGEN_POSTGRES_COUNTER_H

#include "postgres/store/store.h"

#include "mb/pg_wchar.h"
#include "nodes/pg_list.h"

#define IDGEN_TAG_MAX_CHARS 128
#define IDGEN_TAG_SIZE (IDGEN_TAG_MAX_CHARS * MAX_MULTIBYTE_CHAR_LEN + 1)

/* What a session knows of a counter. */
typedef struct IdgenCounter
{
	const struct IdgenCounterKind *kind;
	Oid sequence;
	IdgenTagRules rules; /* an ordinary sequence has these only during a reservation */
	char *shared_as;
	uint64 relation_changes; /* at which it was last found in the catalogs */
	IdgenPage page;          /* as a draw last saw it */
	IdgenPermit permit;
	IdgenEntryRef ref;

	/* Only an ordinary sequence has these. */
	IdgenSequenceState state; /* of that page */
	IdgenNumbering numbering; /* which turns its segment's IDs into values */
	int64 kept_up_to;         /* the value that a rollback cannot take it below ... */
	Oid kept_for_file;        /* ... while it has this file */

	/* Only a tag has these. */
	NameData sequence_name;
	uint64 objects_version; /* at which the settings were read */

	/* What each draw touches is together: thousands of tags outgrow the processor's caches. */
	uint64 span;           /* in which it was locked for drawing */
	uint64 permitted_span; /* the same, if the user's privileges were checked too */
	IdgenEntry *entry;
	IdgenWindow window;
	int64 last_id;
	uint64 discards;           /* as idgen_discards was at a tag's last draw; 0 before the first */
	struct IdgenCounter *next; /* in the chain of the session's tags */
	size_t name_length;
	char name[FLEXIBLE_ARRAY_MEMBER]; /* a tag's; empty for an ordinary sequence */
} IdgenCounter;

/* A counter as a jump sees it. */
typedef struct IdgenPosition
{
	int64 limit;
	IdgenJumpRules rules;
} IdgenPosition;

typedef struct IdgenCounterKind
{
	AclMode privileges; /* any of which allows a draw */
	void (*report_denied)(const IdgenCounter *counter);
	char *(*describe)(const IdgenCounter *counter); /* as in: tag "order" */

	/* Do the batches in memory belong to `counter->page`?  `reread` tells that it is new. */
	bool (*is_current)(IdgenCounter *counter, bool reread);

	/* Under the reservation lock, between a page and the segment's limit.  See core/nextval.h. */
	bool (*read)(IdgenCounter *counter, const IdgenPage *page, IdgenStored *stored);
	int64 (*prepare_write)(IdgenCounter *counter, int64 limit); /* returns the page's value */
	int64 (*version)(const IdgenPage *page);

	IdgenPosition (*position)(const IdgenCounter *counter, const IdgenPage *page, int64 margin);
} IdgenCounterKind;

/* draw.c */

/* Locks a counter that was found before.  False if it must be found in the catalogs again. */
extern bool idgen_counter_reopen(IdgenCounter *counter);

extern void idgen_counter_check_permitted(IdgenCounter *counter);

/* The next ID of a tag that is open in RowExclusiveLock mode. */
extern int64 idgen_tag_draw_as(IdgenCounter *tag, bool checks_privileges);

static inline int64
idgen_tag_draw(IdgenCounter *tag)
{
	return idgen_tag_draw_as(tag, true);
}

/*
 * The next value of an ordinary sequence.  `function` names the caller in errors.  False if
 * it has no batches or has reached its end: idgen_sequence_draw_plain then does as the server.
 */
extern bool idgen_sequence_draw(IdgenCounter *counter, bool checks_privileges, const char *function,
								int64 *value);
extern int64 idgen_sequence_draw_plain(IdgenCounter *counter, bool checks_privileges);

/* The fast path of an ordinary sequence.  A loop can call setval, so it looks at the page too. */
static inline bool
idgen_sequence_try(IdgenCounter *counter, bool checks_privileges, int64 *value)
{
	int64 id;

	if (!idgen_span_allows_draws(checks_privileges ? counter->permitted_span : counter->span) ||
		idgen_page_may_differ(&counter->page) ||
		!idgen_segment_try(&counter->entry->segment, &counter->window, &id))
		return false;
	*value = idgen_numbering_value(&counter->numbering, id);
	return true;
}

/* reserve.c.  The counter's sequence must be locked in RowExclusiveLock mode or stronger. */

extern IdgenEntry *idgen_counter_entry(IdgenCounter *counter);

/* These do what their namesakes in core/segment.h do, after any jump that is due. */
extern IdgenStatus idgen_counter_stall(IdgenCounter *counter, IdgenSegmentDraw *draw);
extern IdgenStatus idgen_counter_reserve(IdgenCounter *counter, int32 count, IdgenBatch *range);
extern IdgenStatus idgen_counter_advance(IdgenCounter *counter, int64 past);

/* For a worker, which gives way to sessions and leaves a jump to them. */
extern IdgenStatus idgen_counter_prefetch(IdgenCounter *counter);

/*
 * For display, and for the health check: copies a counter's entry as the next draw would
 * find it, with the batches of a clean stop and without those that a setval has outdated.
 * It needs no lock and leaves none.
 */
extern void idgen_counter_peek(Oid sequence, IdgenEntry *entry);

/* tag.c */

/* An argument that names a tag or a counter, checked.  `what` is the argument's name. */
extern char *idgen_name_argument(FunctionCallInfo fcinfo, int number, const char *what);

/* NULL unless this session has met the tag.  A tag is freed only when a span ends. */
extern IdgenCounter *idgen_tag_recall(const char *name, size_t length);

/* Locks the tag's sequence until the transaction ends, and reads the latest settings. */
extern IdgenCounter *idgen_tag_open(const char *name, LOCKMODE mode);

/* The same for a worker: NULL if the tag is gone or busy. */
extern IdgenCounter *idgen_tag_try_open(const char *name);

/* For a drop: locks the tag's sequence if it has one, and forgets the tag. */
extern Oid idgen_tag_lock_sequence(const char *name, LOCKMODE mode);

/* These neither lock nor fail.  A damaged tag has only one of its row and its sequence. */
extern NameData idgen_tag_sequence_name(const char *name);
extern Oid idgen_tag_find_sequence(const char *name);
extern bool idgen_tag_has_row(const char *name);

/* Turns the name of a shared counter, or NULL, into IdgenTagRules' counter. */
extern uint64 idgen_tag_counter_key(const char *shared_as);

/* Every tag that has both its row and its sequence, in the caller's memory.  Leaves no lock. */
extern List *idgen_tags_list(void);

/* missing.c: the errors for a tag that lacks its row or its sequence, or a restore's setval. */

extern void idgen_tag_report_missing(const char *name) __attribute__((noreturn));
extern void idgen_tag_report_unrestored(const char *name) __attribute__((noreturn));

/* ordinary.c */

/* Like PostgreSQL's own memory of a sequence, this is kept until the session ends. */
extern IdgenCounter *idgen_sequence_recall(Oid sequence);

/* False if idgen leaves this relation to plain nextval, or it does not exist. */
extern bool idgen_ordinary_is_batched(Oid sequence);

/* For one that is batched, and locked. */
extern IdgenSequenceState idgen_ordinary_state(Oid sequence, const IdgenPage *page);

/* Tells two writes of one value apart. */
extern int64 idgen_ordinary_version(const IdgenPage *page);

/* Keeps a rollback of ALTER SEQUENCE from issuing the values up to this one again. */
extern void idgen_ordinary_keep(IdgenCounter *counter, int64 value);

/* The OIDs of the sequences that a default, or anything else that is stored, passes to idgen. */
extern List *idgen_ordinary_in_defaults(void);

#endif
