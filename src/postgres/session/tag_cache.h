/*
 * tag_cache.h
 *		The tags that this session has met, by name.
 */
#ifndef IDGEN_TAG_CACHE_H
#define IDGEN_TAG_CACHE_H

#include "postgres/session/tag.h"

/* Says nothing of whether the tag still exists.  NULL if the session has not met it. */
extern IdgenTag *idgen_tag_recall(const char *name, size_t length);

/* Adds a tag that it has not met, with nothing but its name.  May free others. */
extern IdgenTag *idgen_tag_cache_add(const char *name);

/* Frees the tag, and so ends the scope. */
extern void idgen_tag_cache_remove(IdgenTag *tag);

/* A hint for the processor: the tags that came next will have their scope's first draw too. */
extern void idgen_tag_expect_follower(const IdgenTag *tag);

#endif
