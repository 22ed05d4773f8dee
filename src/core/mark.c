/*
 * mark.c
 *		A mark: a durable snowflake a few seconds ahead of every one issued.
 *
 * The invariant: a limit is published only after its store has synced it, and
 * after the snowflake's word has been raised above whatever the store held
 * that this server did not write.  A mark is a whole ID, the last of a tick,
 * so it keeps its meaning when the layout or the node id changes.
 */
#include "core/mark.h"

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

/* The tick for a new mark; with a divisor of 2, the one below which a new mark is due. */
static int64_t
tick_ahead(const IdgenLayout *layout, int64_t tick, int64_t now_ms, int divisor)
{
	return idgen_min(idgen_max(idgen_layout_tick_at(layout, now_ms + IDGEN_MARK_LEAD_MS / divisor),
							   tick + MARGIN_MS / divisor / layout->tick_ms),
					 idgen_layout_max_tick(layout));
}

static int64_t
end_of_tick(const IdgenSnowflakeRules *rules, int64_t tick)
{
	return idgen_layout_compose(&rules->layout, tick, rules->lease.node,
								idgen_layout_max_sequence(&rules->layout));
}

IdgenMarkState
idgen_mark_state(const IdgenMark *mark, const IdgenSnowflakeRules *rules, int64_t tick,
				 int64_t now_ms)
{
	const IdgenLayout *layout = &rules->layout;
	int64_t limit = idgen_load(&mark->limit);

	/* The node id counts because a standby reads its primary's from the mark. */
	if (limit == IDGEN_NONE || idgen_load(&mark->layout) != idgen_layout_fingerprint(layout) ||
		idgen_layout_node_of(layout, limit) != rules->lease.node)
		return IDGEN_MARK_UNREAD;

	/* As whole IDs too: during a change of layout, the limit may be the other layout's. */
	if (idgen_layout_tick_of(layout, limit) < tick ||
		(tick >= 0 && limit < end_of_tick(rules, tick)))
		return IDGEN_MARK_SHORT;
	if (idgen_layout_tick_of(layout, limit) < tick_ahead(layout, tick, now_ms, 2))
		return IDGEN_MARK_DUE;
	return IDGEN_MARK_AMPLE;
}

/* Is this another layout's mark, and further in this layout's future than any mark is set? */
static bool
layout_is_behind(const IdgenSnowflakeRules *rules, const IdgenStored *stored, int64_t now_ms)
{
	const IdgenLayout *layout = &rules->layout;
	int64_t horizon_ms = now_ms + IDGEN_MARK_LEAD_MS + rules->max_drift_ms + 1000;

	return stored->limit >= 0 && stored->layout != 0 &&
		   stored->layout != idgen_layout_fingerprint(layout) &&
		   idgen_layout_tick_of(layout, stored->limit) >
			   idgen_min(idgen_layout_tick_at(layout, horizon_ms), idgen_layout_max_tick(layout));
}

static IdgenStatus
extend_locked(IdgenMark *mark, const IdgenStore *store, IdgenSnowflake *snowflake,
			  const IdgenSnowflakeRules *rules)
{
	const IdgenLayout *layout = &rules->layout;
	IdgenStored stored = {0};
	IdgenStatus status;
	int64_t now_ms;
	int64_t tick;

	if (!store->read(store->context, &stored))
		return IDGEN_STORE_FAILED;
	now_ms = idgen_clock_read(&snowflake->clock, rules->host, rules->max_clock_jump_ms).ms;
	if (now_ms < layout->epoch_ms)
		return IDGEN_BEFORE_EPOCH;
	if (stored.limit == idgen_load(&mark->forget))
		stored.limit = IDGEN_NONE;
	if (!idgen_receipt_matches(&mark->receipt, &stored))
		idgen_store(&mark->limit, IDGEN_NONE);
	if (layout_is_behind(rules, &stored, now_ms))
		return IDGEN_LAYOUT_BEHIND;
	if (!idgen_receipt_matches(&mark->receipt, &stored))
		idgen_raise(&snowflake->word.last, stored.limit);

	status = idgen_snowflake_next_tick(rules, idgen_load(&snowflake->word.last), now_ms, &tick);
	if (status != IDGEN_OK)
		return status;
	if (idgen_mark_state(mark, rules, tick, now_ms) == IDGEN_MARK_AMPLE)
		return IDGEN_OK;

	/* Never below our own last write: callers may be about to issue up to it. */
	tick = tick_ahead(layout, tick, now_ms, 1);
	if (end_of_tick(rules, tick) < stored.limit)
	{
		tick = idgen_layout_tick_of(layout, stored.limit);
		if (end_of_tick(rules, tick) < stored.limit)
			tick++;
		if (tick > idgen_layout_max_tick(layout))
			return IDGEN_LAYOUT_ENDED;
	}
	stored.limit = end_of_tick(rules, tick);
	stored.layout = idgen_layout_fingerprint(layout);

	idgen_store(&mark->forget, IDGEN_NONE);
	if (!idgen_store_commit(store, &mark->receipt, stored))
		return IDGEN_STORE_FAILED;
	idgen_store(&mark->limit, stored.limit);
	idgen_store(&mark->layout, stored.layout);
	return IDGEN_OK;
}

IdgenStatus
idgen_mark_extend(IdgenMark *mark, const IdgenStore *store, IdgenSnowflake *snowflake,
				  const IdgenSnowflakeRules *rules)
{
	IdgenStatus status;

	if (!store->lock(store->context))
		return IDGEN_STORE_FAILED;
	status = extend_locked(mark, store, snowflake, rules);
	store->unlock(store->context);
	return status;
}

void
idgen_mark_disown(IdgenMark *mark, int64_t limit)
{
	idgen_store(&mark->forget, limit);
	idgen_store(&mark->limit, IDGEN_NONE);
}

void
idgen_mark_reset_snowflake(IdgenSnowflake *snowflake, const IdgenSnowflakeRules *rules)
{
	/* IDs with an honest time stay behind us: only what lies in the future is forgotten. */
	int64_t tick = idgen_min(idgen_layout_tick_at(&rules->layout, rules->host->wall_ms()),
							 idgen_layout_max_tick(&rules->layout));

	idgen_clock_believe(&snowflake->clock, rules->host);
	idgen_store(&snowflake->word.last, tick < 0 ? IDGEN_NONE : end_of_tick(rules, tick));
}
