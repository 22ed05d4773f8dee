/*
 * safelag.c
 *		How far a replica may lag and still repeat none of a tag's IDs when it is promoted.
 *
 * An asynchronous replica never tells its primary what it has received, so the
 * primary can neither wait for it nor count the IDs that it lacks.  The primary
 * does know when it wrote each limit, and so it gives the least jump as a time.
 *
 * The invariant: a replica that has all that was logged up to needed_us would
 * jump past every ID that this server has reserved.
 */
#include "mysql/safelag.h"

#include <string.h>

#include "mysql/copies.h"

static void
follow_trail(IdgenTrail *trail, const IdgenTagRow *row, const IdgenReservation *committed)
{
	int64_t margin = row->keeps_reservations ? committed->margin : 0;
	IdgenJumpRules rules = idgen_copies_jump_rules(row, committed->limit, margin);
	uint64_t now_us = (uint64_t) idgen_system_monotonic_us();

	if (trail->count == 0)
	{
		IdgenJumpRules before = idgen_copies_jump_rules(
			row, row->limit, row->keeps_reservations ? idgen_copies_margin(row) : 0);

		idgen_trail_begin(trail, &before, 0, row->limit);
	}

	/* A replica jumps by the rules that it has, so it needs the write that changes them. */
	if (trail->rules.margin == margin && idgen_trail_holds(trail, &rules, committed->limit))
		idgen_trail_add(trail, &rules, now_us, committed->limit);
	else
		idgen_trail_begin(trail, &rules, now_us, committed->limit);
}

void
idgen_safe_lag_note(IdgenSafeLag *lag, const IdgenTagRow *row, const IdgenReservation *committed)
{
	const IdgenTrail *trail = &lag->trail;
	int oldest = 0;

	/* A replica that has another shared_as draws from elsewhere, which no jump makes up for. */
	if (strcmp(row->last.counter.name, committed->counter.name) != 0)
		idgen_raise(&lag->needed_us, idgen_system_monotonic_us());

	/* A shared counter knows every ID. */
	if (committed->counter.name[0] != '\0')
	{
		lag->trail.count = 0;
		return;
	}
	follow_trail(&lag->trail, row, committed);
	while (oldest < trail->count - 1 &&
		   !idgen_trail_is_covered(trail, trail->points[oldest].position))
		oldest++;
	idgen_raise(&lag->needed_us, (int64_t) trail->points[oldest].position);
}

int64_t
idgen_safe_lag_ms(const IdgenSafeLag *lag)
{
	int64_t needed_us = idgen_load(&lag->needed_us);

	return needed_us == 0 ? IDGEN_NONE : (idgen_system_monotonic_us() - needed_us) / 1000;
}
