/*
 * shared.c
 *		What the coordinator needs to know of a database's tags.
 */
#include "postgres/counter/jump.h"
#include "postgres/fleet/fleet.h"

/* Several tags can share a counter, and its jump must fit the columns of each. */
static void
narrow_room(const char *shared_as, int64 limit, IdgenJumpRules *room)
{
	List *tags = idgen_tags_list();
	ListCell *cell;

	foreach (cell, tags)
	{
		IdgenCounter *tag = lfirst(cell);
		IdgenPosition position;

		if (tag->shared_as == NULL || strcmp(tag->shared_as, shared_as) != 0 ||
			!idgen_counter_position(tag, &(IdgenPage){.value = limit}, IDGEN_MARGIN_UNSET, true,
									&position))
			continue;
		room->room_end = Min(room->room_end, position.rules.room_end);
		room->period_size = Max(room->period_size, position.rules.period_size);
		room->timed_floor = Max(room->timed_floor, position.rules.timed_floor);
		room->max_margin = Min(room->max_margin, position.rules.max_margin);
		if (position.rules.width_end > 0 &&
			(room->width_end == 0 || position.rules.width_end < room->width_end))
			room->width_end = position.rules.width_end;
	}
	list_free_deep(tags);
}

__attribute__((constructor)) static void
set_hook(void)
{
	idgen_shared_room_hook = narrow_room;
}
