/*
 * cache.h
 *		A cache of rows by name. There is one for tags, and one for mask keys.
 *
 * Neither server tells a plugin that a table has changed.  So no statement uses
 * an entry whose row was last read more than a second before.
 */
#ifndef IDGEN_MYSQL_CACHE_H
#define IDGEN_MYSQL_CACHE_H

#include "core/atomic.h"
#include "mysql/query.h"

#define IDGEN_CACHE_BUCKETS 4096

/* The head of a larger struct.  An entry is never freed, so nobody needs a lock to use one. */
typedef struct IdgenEntry
{
	struct IdgenEntry *next;
	IdgenAtomic read_us; /* when the last good reading of its row began */
	size_t length;
	char name[IDGEN_NAME_SIZE];
} IdgenEntry;

typedef struct IdgenCache
{
	const char *noun;   /* what an entry's name is called in a message */
	const char *action; /* see IdgenJob */
	size_t entry_size;
	void (*init)(IdgenEntry *entry);

	/* Brings the entry up to date with its row, in one thread at a time. */
	bool (*read)(IdgenEntry *entry, IdgenQuery *query);

	IdgenEntry *_Atomic buckets[IDGEN_CACHE_BUCKETS];
} IdgenCache;

/* NULL on failure.  The name need not end in a NUL. */
extern IdgenEntry *idgen_cache_get(IdgenCache *cache, const char *name, size_t length,
								   IdgenError *error);

/* The entry in memory, however old, or NULL. */
extern IdgenEntry *idgen_cache_find(IdgenCache *cache, const char *name, size_t length);

/* Has the next statement that uses any entry read its row again. */
extern void idgen_cache_expire(void);

/* When that was last called, or 0. */
extern int64_t idgen_cache_expired_us(void);

#endif
