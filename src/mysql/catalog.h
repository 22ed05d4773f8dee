/*
 * catalog.h
 *		Rows that the engine keeps in memory by name: tags, and mask keys.
 *
 * Neither server tells a plugin that a table has changed.  So no statement uses
 * an entry whose row was last read more than a second before.
 */
#ifndef IDGEN_MYSQL_CATALOG_H
#define IDGEN_MYSQL_CATALOG_H

#include "core/atomic.h"
#include "mysql/query.h"

#define IDGEN_CATALOG_BUCKETS 4096

/* The head of a larger struct.  An entry is never freed, so nobody needs a lock to use one. */
typedef struct IdgenEntry
{
	struct IdgenEntry *next;
	IdgenAtomic read_us; /* when the last good reading of its row began */
	size_t length;
	char name[IDGEN_NAME_SIZE];
} IdgenEntry;

typedef struct IdgenCatalog
{
	const char *noun;
	const char *action;
	size_t entry_size;
	void (*init)(IdgenEntry *entry);

	/* Brings the entry up to date with its row, in one thread at a time. */
	bool (*read)(IdgenEntry *entry, IdgenQuery *query);

	IdgenEntry *_Atomic buckets[IDGEN_CATALOG_BUCKETS];
} IdgenCatalog;

/* NULL on failure.  The name need not end in a NUL. */
extern IdgenEntry *idgen_catalog_get(IdgenCatalog *catalog, const char *name, size_t length,
									 IdgenError *error);

/* The entry in memory, however old, or NULL. */
extern IdgenEntry *idgen_catalog_find(IdgenCatalog *catalog, const char *name, size_t length);

/* Has the next statement that uses any entry read its row again. */
extern void idgen_catalog_expire(void);

#endif
