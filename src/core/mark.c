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

#include <assert.h>

/* One database's mark may lead the server's last ID by this much, as each is extended in turn. */
#define MAX_SPREAD_MS 60000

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

bool
idgen_mark_is_too_far(const IdgenSnowflake *snowflake, const IdgenLayout *layout, int64_t limit,
					  int64_t now_ms)
{
	int64_t tick = idgen_layout_tick_of(layout, limit);
	int64_t last = idgen_max(idgen_load(&snowflake->word.last), 0);

	return limit >= 0 && tick > idgen_layout_tick_at(layout, now_ms + MAX_SPREAD_MS) &&
		   tick > (idgen_layout_tick_at(layout, now_ms) + idgen_layout_max_tick(layout)) / 2 &&
		   tick > idgen_layout_tick_of(layout, last) + MAX_SPREAD_MS / layout->tick_ms;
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
	{
		if (store->users_can_set && idgen_mark_is_too_far(snowflake, layout, stored.limit, now_ms))
			return IDGEN_MARK_TOO_FAR;
		idgen_snowflake_raise(snowflake, stored.limit);
	}

	status = idgen_snowflake_next_tick(rules, idgen_load(&snowflake->word.last), now_ms, &tick);
	if (status != IDGEN_OK)
		return status;
	if (idgen_mark_state(mark, rules, idgen_layout_fingerprint(&rules->layout), tick, now_ms) ==
		IDGEN_MARK_AMPLE)
		return IDGEN_OK;

	/* Never below our own last write: callers may be about to issue up to it. */
	tick = idgen_mark_tick_ahead(layout, tick, now_ms, 1);
	if (idgen_mark_end_of_tick(rules, tick) < stored.limit)
	{
		tick = idgen_layout_tick_of(layout, stored.limit);
		if (idgen_mark_end_of_tick(rules, tick) < stored.limit)
			tick++;
		if (tick > idgen_layout_max_tick(layout))
			return IDGEN_LAYOUT_ENDED;
	}
	assert(idgen_mark_end_of_tick(rules, tick) >= stored.limit);
	stored.limit = idgen_mark_end_of_tick(rules, tick);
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
	idgen_store(&snowflake->word.last, tick < 0 ? IDGEN_NONE : idgen_mark_end_of_tick(rules, tick));
}
