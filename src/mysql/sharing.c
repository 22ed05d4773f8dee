/*
 * sharing.c
 *		What a tag does at the coordinator: join a shared counter, draw from it, and leave it.
 */
#include "mysql/sharing.h"

#include <inttypes.h>
#include <string.h>

#include "mysql/copies.h"
#include "mysql/room.h"

static bool
measure_room(IdgenJob *job, IdgenQuery *query)
{
	return idgen_room_measure(IDGEN_ROOM_FOR_JUMP, query);
}

/* Makes a call for the row's tag, and gives it the tag's room if the counter must jump. */
static bool
call_counter(const IdgenTagRow *row, const IdgenSharedCounter *counter, IdgenCounterCall *call,
			 IdgenError *error)
{
	IdgenJob job = {IDGEN_LANE_READ, measure_room, "find the columns of the tags", .subject = NULL};

	if (idgen_counters_call(counter, call, error))
		return true;
	if (call->problem.status != IDGEN_FLEET_NEEDS_ROOM)
		return false;

	/* A session that is open may be in a transaction, and then another worker measures. */
	if (row->query->sql == NULL ? !measure_room(&job, row->query)
								: !idgen_work_call(&job, idgen_work_deadline(), error))
		return false;
	call->room = idgen_copies_jump_rules(row, call->last, IDGEN_MARGIN_UNSET);
	return idgen_counters_call(counter, call, error);
}

bool
idgen_sharing_leave(const IdgenTagRow *row, int64_t *limit)
{
	IdgenCounterCall call = {.action = IDGEN_COUNTER_VERIFY, .reserved = row->last.limit};
	IdgenError cause;

	if (row->last.counter.name[0] == '\0' || strcmp(row->last.counter.name, row->counter.name) == 0)
		return true;

	if (!call_counter(row, &row->last.counter, &call, &cause))
		return idgen_fail(
			row->query->error, IDGEN_ER_REFUSED,
			"tag \"%.60s\" cannot leave its shared counter without asking for its last ID;"
			" set shared_as back, or raise max_id above every server's and set"
			" last_reservation to NULL. The cause: %s",
			row->name, cause.message);
	*limit = idgen_max(*limit, idgen_min(call.last, INT64_MAX - 1));
	return true;
}

/*
 * Raises the counter to a row that is new to it, or whose max_id a user has raised.  Only
 * the limit of the row's last batch is evidence that the counter has gone back.
 */
static bool
follow_counter(IdgenTagStore *store, int64_t limit)
{
	const IdgenTagRow *row = &store->row;
	IdgenError *error = row->query->error;
	int64_t reserved = idgen_max(limit, idgen_load(&store->state->segment.reserved));
	bool has_joined = idgen_reservation_is_from(&row->last, &row->counter);
	IdgenCounterCall call = {.action = IDGEN_COUNTER_JOIN, .reserved = reserved};

	if (row->is_foreign || !row->keeps_reservations)
		return idgen_fail(row->query->error, IDGEN_ER_REFUSED,
						  "a shared tag must be in idgen.leaf_alloc, as install.sql"
						  " creates it: Leaf's clients would not use the shared counter");
	if (!has_joined && !call_counter(row, &row->counter, &call, error))
		return false;
	store->mended = store->past != IDGEN_NONE;
	if (!store->mended && (!has_joined || row->limit <= row->last.limit))
		return true;
	call = (IdgenCounterCall){.action = store->mended ? IDGEN_COUNTER_ADVANCE : IDGEN_COUNTER_RAISE,
							  .reserved = has_joined ? row->last.limit : reserved,
							  .past = idgen_max(reserved, store->past)};
	return call_counter(row, &row->counter, &call, error);
}

static IdgenStatus
store_allocate(void *context, const IdgenTagRules *rules, int64_t reserved, int32_t min_count,
			   int32_t count, IdgenBatch *batch)
{
	const IdgenTagRow *row = &((IdgenTagStore *) context)->row;
	IdgenCounterCall call = {.action = IDGEN_COUNTER_ALLOCATE,
							 .reserved = reserved,
							 .min_count = min_count,
							 .count = count};

	if (!call_counter(row, &row->counter, &call, row->query->error))
		return IDGEN_STORE_FAILED;
	*batch = call.batch;

	/* The counter's range can end with the largest BIGINT, which a row cannot pass. */
	if (batch->last > rules->max_value)
		batch->last -= batch->increment;
	return batch->last < batch->first ||
				   (batch->last - batch->first) / batch->increment + 1 < min_count
			   ? IDGEN_RANGE_ENDED
			   : IDGEN_OK;
}

bool
idgen_sharing_follow(IdgenTagStore *store, int64_t limit)
{
	bool is_shared = store->row.counter.name[0] != '\0';

	idgen_store(&store->state->is_shared, is_shared);
	store->store.allocate = is_shared ? store_allocate : NULL;
	return !is_shared || follow_counter(store, limit);
}

bool
idgen_sharing_await_advance(IdgenTag *tag, IdgenError *error)
{
	int64_t until_us = idgen_system_monotonic_us() + INT64_C(1000) * IDGEN_NEWS_MS;

	for (int64_t left_us; (left_us = until_us - idgen_system_monotonic_us()) > 0;)
		if (!idgen_work_nap(left_us, error))
			return false;
	return true;
}

bool
idgen_sharing_verify(IdgenJob *job, IdgenQuery *query)
{
	IdgenCounterCall call = {.action = IDGEN_COUNTER_VERIFY, .reserved = IDGEN_NONE};
	const char *code = "coordinator_error";
	IdgenError problem;
	IdgenTagRow row;

	if (!idgen_tagrow_open(&row, job->name, query) || !idgen_tagrow_read(&row))
		return query->error->code == IDGEN_ER_NOT_FOUND;
	idgen_query_end(query);
	if (row.counter.name[0] == '\0')
		return true;
	if (idgen_reservation_is_from(&row.last, &row.counter))
		call.reserved = row.last.limit;
	if (call_counter(&row, &row.counter, &call, &problem))
		return snprintf(job->text, sizeof(job->text), "last %" PRId64, call.last) > 0;
	if (call.problem.status == IDGEN_FLEET_COUNTER_LOST)
		code = "counter_lost";
	else if (call.problem.status == IDGEN_FLEET_COUNTER_DIFFERS)
		code = "counter_differs";
	else if (idgen_config()->coordinator[0] == '\0')
		code = "no_coordinator";
	return snprintf(job->text, sizeof(job->text), "%s %s", code, problem.message) > 0;
}
