/*
 * room.c
 *		The largest IDs that each tag's columns, and the mask keys, can hold.
 *
 * The procedure idgen.find_rooms finds them, for all tags at once.
 */
#include "mysql/room.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "core/series.h"
#include "mysql/cache.h"
#include "mysql/routines.h"

/* Held for a whole measurement, so that the tags of a new primary wait for one and not for each. */
static pthread_mutex_t measuring = PTHREAD_MUTEX_INITIALIZER;
static int64_t began_us;
static int64_t ended_us;

/* Each of the list's texts is the largest ID, a space and the tag; a mask key's has no tag. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static IdgenList ends;

static bool
measure(IdgenQuery *query)
{
	int64_t now_us = idgen_system_monotonic_us();
	IdgenList found;

	if (!idgen_routines_restore(query) || !idgen_query_allow_all(query) ||
		!idgen_query(query, "CALL idgen.find_rooms(@idgen_rooms)") ||
		!idgen_query_list(query, &found,
						  "SELECT CONCAT(largest, ' ', tag) FROM JSON_TABLE(@idgen_rooms, '$[*]'"
						  " COLUMNS (tag TEXT CHARACTER SET utf8mb4 PATH '$[0]',"
						  " largest BIGINT PATH '$[1]')) AS room"))
		return false;
	began_us = now_us;
	ended_us = idgen_system_monotonic_us();

	pthread_mutex_lock(&mutex);
	free(ends.texts);
	ends = found;
	pthread_mutex_unlock(&mutex);
	return true;
}

bool
idgen_room_measure(IdgenRoomAge age, IdgenQuery *query)
{
	bool is_measured;

	pthread_mutex_lock(&measuring);
	is_measured = (began_us > idgen_cache_expired_us() &&
				   idgen_system_monotonic_us() < ended_us + age * (ended_us - began_us)) ||
				  measure(query);
	idgen_query_end(query);
	pthread_mutex_unlock(&measuring);
	return is_measured;
}

void
idgen_room_narrow(IdgenJumpRules *rules, const char *tag, int64_t limit)
{
	pthread_mutex_lock(&mutex);
	for (const char *text = NULL; (text = idgen_list_next(&ends, text)) != NULL;)
	{
		char *rest;
		int64_t end = strtoll(text, &rest, 10);

		if (*rest == ' ' &&
			(rest[1] == '\0' ? !idgen_series_is_tag(tag) : strcmp(rest + 1, tag) == 0))
			idgen_jump_narrow(rules, limit, end);
	}
	pthread_mutex_unlock(&mutex);
}
