/*
 * mark_state.c
 *		A mark in memory, and whether it covers the next snowflake.
 */
#include "core/mark_state.h"

/*
 * How far a mark is set beyond the next ID when IDs are ahead of the clock.  It
 * is small because each restart adds it to their lead.
 */
#define MARGIN_MS 100

void
idgen_mark_init(IdgenMark *mark)
{
	idgen_store(&mark->limit, IDGEN_NONE);
	idgen_store(&mark->layout, 0);
	idgen_store(&mark->forget, IDGEN_NONE);
	idgen_receipt_init(&mark->receipt);
}

int64_t
idgen_mark_tick_ahead(const IdgenLayout *layout, int64_t tick, int64_t now_ms, int divisor)
{
	return idgen_min(idgen_max(idgen_layout_tick_at(layout, now_ms + IDGEN_MARK_LEAD_MS / divisor),
							   tick + MARGIN_MS / divisor / layout->tick_ms),
					 idgen_layout_max_tick(layout));
}

int64_t
idgen_mark_end_of_tick(const IdgenSnowflakeRules *rules, int64_t tick)
{
	return idgen_layout_compose(&rules->layout, tick, rules->lease.node,
								idgen_layout_max_sequence(&rules->layout));
}

IdgenMarkState
idgen_mark_state(const IdgenMark *mark, const IdgenSnowflakeRules *rules, int64_t fingerprint,
				 int64_t tick, int64_t now_ms)
{
	const IdgenLayout *layout = &rules->layout;
	int64_t limit = idgen_load(&mark->limit);

	/* The node id counts because a standby reads its primary's from the mark. */
	if (limit == IDGEN_NONE || idgen_load(&mark->layout) != fingerprint ||
		idgen_layout_node_of(layout, limit) != rules->lease.node)
		return IDGEN_MARK_UNREAD;

	/* As whole IDs too: during a change of layout, the limit may be the other layout's. */
	if (idgen_layout_tick_of(layout, limit) < tick ||
		(tick >= 0 && limit < idgen_mark_end_of_tick(rules, tick)))
		return IDGEN_MARK_SHORT;
	if (idgen_layout_tick_of(layout, limit) < idgen_mark_tick_ahead(layout, tick, now_ms, 2))
		return IDGEN_MARK_DUE;
	return IDGEN_MARK_AMPLE;
}
