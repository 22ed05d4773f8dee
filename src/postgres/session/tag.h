/*
 * tag.h
 *		Finding a tag: its sequence, its settings and its entry in shared memory.
 */
#ifndef IDGEN_TAG_H
#define IDGEN_TAG_H

#include "postgres/compat.h"

#include "mb/pg_wchar.h"
#include "nodes/pg_list.h"
#include "storage/lockdefs.h"

#include "postgres/session/permit.h"
#include "postgres/shared/entries.h"
#include "postgres/stores/page.h"

#define IDGEN_TAG_MAX_CHARS 128
#define IDGEN_TAG_SIZE (IDGEN_TAG_MAX_CHARS * MAX_MULTIBYTE_CHAR_LEN + 1)

/* What a session knows of a tag.  It is freed only when a scope ends. */
typedef struct IdgenTag
{
	NameData sequence_name;
	uint64 objects_version; /* at which the settings were read */
	Oid sequence;
	IdgenTagRules rules;
	char *shared_as;
	IdgenEntryRef entry;
	uint64 relation_changes; /* at which a draw last found the sequence, and read this page */
	IdgenPage page;
	IdgenPermit permit;

	/* What each draw touches is together: thousands of tags outgrow the processor's caches. */
	uint64 scope; /* in which the tag was locked and checked for drawing */
	IdgenSegment *segment;
	IdgenWindow window;
	int64 last_id;
	uint64 discards;           /* as idgen_discards was at the last draw; 0 before the first */
	const void *later;         /* this part of a tag that came a few draws later, and its word; */
	const void *later_word;    /* both may be gone, so they are only prefetched */
	struct IdgenTag *next;     /* in the cache's chain */
	struct IdgenTag *follower; /* the tag that was last asked for after this one */
	uint64 removals;           /* from the cache, when that was set; any later one voids it */
	size_t name_length;
	char name[FLEXIBLE_ARRAY_MEMBER];
} IdgenTag;

/* An argument that names a tag or a counter, checked.  `what` is the argument's name. */
extern char *idgen_name_argument(FunctionCallInfo fcinfo, int number, const char *what);

/* Locks the tag's sequence until the transaction ends, and reads the latest settings. */
extern IdgenTag *idgen_tag_open(const char *name, LOCKMODE mode);

/* The same for a worker: NULL if the tag is gone or busy. */
extern IdgenTag *idgen_tag_try_open(const char *name);

/* For a drop: locks the tag's sequence if it has one, and forgets the tag. */
extern Oid idgen_tag_lock_sequence(const char *name, LOCKMODE mode);

/* For a tag that is open in RowExclusiveLock mode or stronger. */
extern IdgenEntry *idgen_tag_entry(IdgenTag *tag);

/* These neither lock nor fail.  A damaged tag has only one of its row and its sequence. */
extern NameData idgen_tag_sequence_name(const char *name);
extern Oid idgen_tag_find_sequence(const char *name);
extern bool idgen_tag_has_row(const char *name);

/* The error for a tag that lacks its row, its sequence or both. */
extern void idgen_tag_report_missing(const char *name) __attribute__((noreturn));

/* Turns the name of a shared counter, or NULL, into IdgenTagRules' counter. */
extern uint64 idgen_tag_counter_key(const char *shared_as);

/* Every tag that has both, as IdgenTag, in the caller's memory.  Leaves no lock. */
extern List *idgen_tags_list(void);

#endif
