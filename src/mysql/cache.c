/*
 * cache.c
 *		A cache of rows by name. There is one for tags, and one for mask keys.
 */
#include "mysql/cache.h"

#include <stdlib.h>
#include <string.h>

#include "core/host.h"
#include "mysql/settings.h"
#include "mysql/work.h"

/* An entry in use is read again in the background at half this age, so that nobody waits. */
#define MAX_AGE_US 1000000

static IdgenAtomic expired_us;

static IdgenEntry *_Atomic *
bucket_of(IdgenCache *cache, const char *name, size_t length)
{
	size_t hash = 0;

	for (size_t i = 0; i < length; i++)
		hash = hash * 31 + (unsigned char) name[i];
	return &cache->buckets[hash % IDGEN_CACHE_BUCKETS];
}

IdgenEntry *
idgen_cache_find(IdgenCache *cache, const char *name, size_t length)
{
	IdgenEntry *entry = *bucket_of(cache, name, length);

	while (entry != NULL && (entry->length != length || memcmp(entry->name, name, length) != 0))
		entry = entry->next;
	return entry;
}

/* Only a reading since the last change of the settings counts, as they name the table of tags. */
static bool
was_read_after(const IdgenEntry *entry, int64_t moment_us)
{
	moment_us = idgen_max(moment_us, idgen_load(&expired_us));
	return entry != NULL &&
		   idgen_load(&entry->read_us) > idgen_max(moment_us, idgen_config()->published_us);
}

/* The job's value is the moment after which the row must have been read. */
static bool
read_row(IdgenJob *job, IdgenQuery *query)
{
	IdgenCache *cache = job->subject;
	size_t length = strlen(job->name);
	IdgenEntry *known = idgen_cache_find(cache, job->name, length);
	IdgenEntry *entry = known;
	int64_t began_us = idgen_system_monotonic_us();

	if (was_read_after(known, job->value))
		return true;
	if (known == NULL)
	{
		entry = calloc(1, cache->entry_size);
		if (entry == NULL)
			return idgen_fail_memory(query->error);
		entry->length = length;
		memcpy(entry->name, job->name, length);
		cache->init(entry);
	}
	if (!cache->read(entry, query))
	{
		/* A name without a row takes no memory. */
		if (known == NULL)
			free(entry);
		else
			idgen_store(&entry->read_us, 0);
		return false;
	}
	idgen_store(&entry->read_us, began_us);
	if (known == NULL)
	{
		entry->next = *bucket_of(cache, job->name, length);
		*bucket_of(cache, job->name, length) = entry;
	}
	return true;
}

static bool
check_name(const IdgenCache *cache, const char *name, size_t length, IdgenError *error)
{
	size_t characters = 0;

	for (size_t i = 0; i < length && i < IDGEN_NAME_SIZE; i++)
		characters += ((unsigned char) name[i] & 0xc0) != 0x80;
	if (characters == 0 || characters > IDGEN_NAME_CHARACTERS || length >= IDGEN_NAME_SIZE ||
		memchr(name, '\0', length) != NULL)
		return idgen_fail(error, IDGEN_ER_BAD_ARGUMENT,
						  "a %s has 1 to %d characters, none of them NUL", cache->noun,
						  IDGEN_NAME_CHARACTERS);
	return true;
}

IdgenEntry *
idgen_cache_get(IdgenCache *cache, const char *name, size_t length, IdgenError *error)
{
	IdgenEntry *entry = length < IDGEN_NAME_SIZE ? idgen_cache_find(cache, name, length) : NULL;
	int64_t now_us = idgen_system_monotonic_us();
	IdgenJob job;

	if (was_read_after(entry, now_us - MAX_AGE_US / 2))
		return entry;
	if (!check_name(cache, name, length, error))
		return NULL;

	job = (IdgenJob){IDGEN_LANE_READ, read_row, cache->action, .subject = cache,
					 .value = now_us - MAX_AGE_US / 2};
	memcpy(job.name, name, length);
	if (was_read_after(entry, now_us - MAX_AGE_US))
		idgen_work_post(&job);
	else if (!idgen_work_call(&job, idgen_work_deadline(), error))
		return NULL;
	return idgen_cache_find(cache, name, length);
}

void
idgen_cache_expire(void)
{
	idgen_raise(&expired_us, idgen_system_monotonic_us());
}

int64_t
idgen_cache_expired_us(void)
{
	return idgen_load(&expired_us);
}
