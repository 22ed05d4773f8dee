/*
 * tagstore.c
 *		A tag's row as the core's store: the failover margin, shared counters, and the commit.
 *
 * The invariant: the limit that the core is told is at least every ID that has
 * been issued from the row.  max_id alone falls short of that in two cases, which
 * the column last_reservation reveals:
 *
 * - Another server made the last reservation.  This one was promoted or restored,
 *   and may have missed later ones, so the limit is raised by the failover margin.
 * - The tag has left a shared counter, from which other servers had higher IDs.
 *
 * The raised limit is written together with this server's name, so it is raised once.
 */
#include "mysql/tagstore.h"

#include <inttypes.h>
#include <string.h>

#include "mysql/sharing.h"

static bool
is_shared(const IdgenSharedCounter *counter)
{
	return counter->name[0] != '\0';
}

static bool
check_server(IdgenQuery *query)
{
	IdgenRole role;

	if (!idgen_query_role(query, &role))
		return false;
	if (role == IDGEN_ROLE_MULTI_PRIMARY)
		return idgen_fail(query->error, IDGEN_ER_REFUSED,
						  "segments are not safe on Galera or on multi-primary Group Replication;"
						  " use idgen_snowflake(), with a node id for each server");
	if (!idgen_query(query, "SELECT 1 FROM DUAL WHERE " IDGEN_SQL_LOSES_COMMITS))
		return false;
	if (query->reply.rows > 0)
		return idgen_fail(
			query->error, IDGEN_ER_REFUSED,
			"with innodb_flush_log_at_trx_commit = 0 a crash would repeat a tag's IDs;"
			" set it to 1");
	return idgen_query_require_writable(query);
}

static bool
store_lock(void *context)
{
	IdgenTagStore *store = context;

	pthread_mutex_lock(&store->state->mutex);
	if (check_server(store->row.query) && idgen_query_begin(store->row.query))
		return true;
	pthread_mutex_unlock(&store->state->mutex);
	return false;
}

/* Only a tag that was shared and still is has issued nothing that a counter does not know of. */
static int64_t
skip_margin(const IdgenTagStore *store, int64_t limit)
{
	const IdgenTagRow *row = &store->row;
	IdgenJumpRules rules = idgen_jump_rules(
		&row->rules, row->last.margin >= 0 ? row->last.margin : idgen_config()->failover_margin);
	int64_t skipped;

	if (!row->keeps_reservations || (is_shared(&row->last.counter) && is_shared(&row->counter)) ||
		idgen_reservation_is_by(&row->last, store->server))
		return limit;
	skipped = idgen_switchover_jump(&rules, limit);
	if (skipped > limit && skipped > idgen_load(&store->state->segment.reserved))
		idgen_warn("tag \"%.150s\" goes on above %" PRId64 ", by the failover margin, since another"
				   " server made its last reservation",
				   row->name, skipped);
	return skipped;
}

static bool
store_read(void *context, IdgenStored *stored)
{
	IdgenTagStore *store = context;
	IdgenTagRow *row = &store->row;

	if (!idgen_tagrow_lock(row) ||
		(row->keeps_reservations &&
		 !idgen_reservation_name_server(row->server_id, store->server, row->query->error)))
		return false;
	*stored = (IdgenStored){.limit = row->limit};
	if (!idgen_sharing_leave(row, &stored->limit))
		return false;
	stored->limit = skip_margin(store, stored->limit);
	return idgen_sharing_follow(store, stored->limit);
}

static bool
store_write(void *context, IdgenStored *stored)
{
	IdgenTagStore *store = context;
	IdgenReservation *reservation = &store->reservation;

	*reservation = (IdgenReservation){.margin = idgen_config()->failover_margin,
									  .limit = stored->limit,
									  .counter = store->row.counter};
	memcpy(reservation->server, store->server, sizeof(reservation->server));
	idgen_store(&store->state->written, stored->limit);
	return idgen_tagrow_write(&store->row, reservation);
}

static bool
store_sync(void *context)
{
	IdgenTagStore *store = context;
	IdgenTagState *state = store->state;

	/* The write may have been rolled back, and then a Leaf client can write the same limit. */
	if (!idgen_query_commit(store->row.query))
	{
		idgen_receipt_init(&state->segment.receipt);
		return false;
	}
	idgen_store(&state->committed, idgen_load(&state->written));
	idgen_safe_lag_note(&state->safe_lag, &store->row, &store->reservation);
	return true;
}

static void
store_unlock(void *context)
{
	IdgenTagStore *store = context;

	idgen_query_end(store->row.query);
	pthread_mutex_unlock(&store->state->mutex);
}

bool
idgen_tagstore_open(IdgenTagStore *store, const char *name, IdgenTagState *state, IdgenQuery *query)
{
	*store = (IdgenTagStore){
		{store, store_lock, store_read, store_write, store_sync, store_unlock, .allocate = NULL},
		.state = state,
		.past = IDGEN_NONE};
	if (!idgen_tagrow_open(&store->row, name, query))
		return false;
	store->store.has_other_writers = store->row.is_foreign;
	return true;
}
