/*
 * tag_cache.c
 *		The tags that this session has met, by name.
 *
 * A chained hash table.  PostgreSQL's simplehash is left damaged by an allocation
 * that fails, and its dynahash is too slow to be asked for each row.
 *
 * Rows often name one tag many times running, or several in a recurring order.
 * So the tag that came next the last time is tried before the table.
 */
#include "postgres/session/tag_cache.h"

#include "common/hashfn.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "postgres/session/scope.h"

#define FIRST_SIZE 16
#define CACHE_LINE 64

static MemoryContext context;
static IdgenTag **buckets;
static uint32 size; /* a power of two */
static uint32 count;
static uint64 removals = 1;
static IdgenTag *last_recalled;
static IdgenTag *recent[8]; /* the last tags that came as expected */

static IdgenTag **
bucket_of(const char *name, size_t length)
{
	return &buckets[hash_bytes((const unsigned char *) name, (int) length) & (size - 1)];
}

static bool
has_name(const IdgenTag *tag, const char *name, size_t length)
{
	return tag->name_length == length && memcmp(tag->name, name, length) == 0;
}

static IdgenTag *
follower_of(const IdgenTag *tag)
{
	return tag != NULL && tag->removals == removals ? tag->follower : NULL;
}

static void
prefetch(const void *from, size_t bytes)
{
	for (size_t at = 0; at < bytes; at += CACHE_LINE)
		__builtin_prefetch((const char *) from + at);
}

/*
 * Has the processor fetch what a later draw is likely to touch.  Going there from
 * follower to follower would wait for each, so a tag points several draws ahead.
 */
static void
look_ahead(IdgenTag *tag)
{
	static uint32 turn;
	IdgenTag **earlier = &recent[turn++ % lengthof(recent)];

	if (*earlier != NULL)
	{
		(*earlier)->later = &tag->scope;
		(*earlier)->later_word = tag->segment != NULL ? &tag->segment->word.last : NULL;
	}
	*earlier = tag;
	if (tag->later == NULL)
		return;
	prefetch(tag->later, (size_t) 3 * CACHE_LINE);
	__builtin_prefetch(tag->later_word, 1);
}

void
idgen_tag_expect_follower(const IdgenTag *tag)
{
	const IdgenTag *next = follower_of(tag);
	const IdgenTag *after = follower_of(next);

	if (after == NULL || next->segment == NULL)
		return;
	prefetch(next->segment->slots, sizeof(IdgenSegment) - offsetof(IdgenSegment, slots));
	idgen_page_prefetch(&next->page);
	prefetch(&after->sequence, offsetof(IdgenTag, scope) - offsetof(IdgenTag, sequence));
}

IdgenTag *
idgen_tag_recall(const char *name, size_t length)
{
	IdgenTag *tag = follower_of(last_recalled);

	if (tag != NULL && has_name(tag, name, length))
		look_ahead(tag);
	else
	{
		tag = count > 0 ? *bucket_of(name, length) : NULL;
		while (tag != NULL && !has_name(tag, name, length))
			tag = tag->next;
		if (last_recalled != NULL)
		{
			last_recalled->follower = tag;
			last_recalled->removals = removals;
		}
	}
	last_recalled = tag;
	return tag;
}

static void
link_tag(IdgenTag *tag)
{
	IdgenTag **bucket = bucket_of(tag->name, tag->name_length);

	tag->next = *bucket;
	*bucket = tag;
}

void
idgen_tag_cache_remove(IdgenTag *tag)
{
	IdgenTag **link = bucket_of(tag->name, tag->name_length);

	while (*link != tag)
		link = &(*link)->next;
	*link = tag->next;
	count--;
	removals++;
	last_recalled = NULL;
	memset(recent, 0, sizeof(recent));
	idgen_scope_end();
	if (tag->shared_as != NULL)
		pfree(tag->shared_as);
	pfree(tag);
}

/* Nothing tells us which tags other sessions drop, so we look whenever the table is full. */
static void
remove_dropped(void)
{
	for (uint32 i = 0; i < size; i++)
		for (IdgenTag *tag = buckets[i], *next; tag != NULL; tag = next)
		{
			next = tag->next;
			if (!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(tag->sequence)))
				idgen_tag_cache_remove(tag);
		}
}

static void
grow(void)
{
	IdgenTag **old = buckets;
	uint32 old_size = size;

	if (context == NULL)
		context = AllocSetContextCreate(TopMemoryContext, "idgen tags", ALLOCSET_DEFAULT_SIZES);
	buckets = MemoryContextAllocZero(context, Max(size * 2, FIRST_SIZE) * sizeof(IdgenTag *));
	size = Max(size * 2, FIRST_SIZE);
	for (uint32 i = 0; i < old_size; i++)
		for (IdgenTag *tag = old[i], *next; tag != NULL; tag = next)
		{
			next = tag->next;
			link_tag(tag);
		}
	if (old != NULL)
		pfree(old);
}

IdgenTag *
idgen_tag_cache_add(const char *name)
{
	size_t length = strlen(name);
	IdgenTag *tag;

	if (count == size)
	{
		remove_dropped();
		if (count >= size / 2)
			grow();
	}
	tag = MemoryContextAllocZero(context, offsetof(IdgenTag, name) + length + 1);
	memcpy(tag->name, name, length + 1);
	tag->name_length = length;
	link_tag(tag);
	count++;
	return tag;
}
