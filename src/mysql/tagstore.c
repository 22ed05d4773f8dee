/*
 * tagstore.c
 *		A tag's row as the core's store: the jump, shared counters, and the commit.
 *
 * The invariant: the limit that the core is told is at least every ID that has
 * been issued from the row.  max_id alone falls short of that in two cases, which
 * the column last_reservation reveals:
 *
 * - The row is a copy, and may lack later reservations.  See copies.c.
 * - The tag has left a shared counter, from which other servers had higher IDs.
 */
#include "mysql/tagstore.h"

#include <inttypes.h>
#include <string.h>

#include "mysql/cluster.h"
#include "mysql/incarnation.h"
#include "mysql/room.h"
#include "mysql/sharing.h"

static bool
check_server(IdgenQuery *query)
{
	IdgenRole role;

	if (!idgen_incarnation_require(query->error) || !idgen_cluster_visit(query) ||
		!idgen_copies_notice_load(query) || !idgen_query_role(query, &role))
		return false;
	if (role == IDGEN_ROLE_MULTI_PRIMARY)
		return idgen_fail(query->error, IDGEN_ER_REFUSED,
						  "this server is set up as one of several primaries, but is no member of"
						  " MariaDB's Galera or of a running group; join one, and run install.sql");
	if (!idgen_query(query, "SELECT 1 FROM DUAL WHERE " IDGEN_SQL_LOSES_COMMITS))
		return false;
	if (query->reply.rows > 0)
		return idgen_fail(
			query->error, IDGEN_ER_REFUSED,
			"with innodb_flush_log_at_trx_commit = 0 a crash would lose a tag's reservations;"
			" set it to 1");
	return idgen_query_require_writable(query);
}

static bool
store_lock(void *context)
{
	IdgenTagStore *store = context;

	pthread_mutex_lock(&store->state->mutex);
	idgen_store(&store->state->rules_seen, 0);
	store->locked_us = idgen_system_monotonic_us();
	if (check_server(store->row.query) && idgen_query_begin(store->row.query))
	{
		store->era = idgen_cluster_era();
		store->store.has_other_writers = store->row.is_foreign || idgen_cluster_name() != 0;
		return true;
	}
	pthread_mutex_unlock(&store->state->mutex);
	return false;
}

/* Locks the row, and finds the limit that it stands for before any jump. */
static bool
lock_row(IdgenTagStore *store, int64_t *limit)
{
	if (!idgen_tagrow_lock(&store->row))
		return false;
	*limit = store->row.limit;
	return idgen_sharing_leave(&store->row, limit) &&
		   idgen_copies_assess(&store->row, limit, &store->jump_cause);
}

static bool
jump(IdgenTagStore *store, int64_t *limit)
{
	const IdgenTagRow *row = &store->row;
	IdgenJumpRules rules;
	uint64_t random;

	/* Measuring can be slow, so the row is not kept locked meanwhile. */
	idgen_query_end(row->query);
	if (!idgen_room_measure(IDGEN_ROOM_FOR_JUMP, row->query) || !idgen_query_begin(row->query) ||
		!lock_row(store, limit))
		return false;
	if (store->jump_cause == IDGEN_NO_JUMP)
		return true;
	if (!idgen_host.random(&random, sizeof(random)))
		return idgen_check_status(IDGEN_NO_RANDOMNESS, row->query->error);
	rules = idgen_copies_jump_rules(row, *limit, idgen_copies_margin(row));
	store->jumped_from = *limit;
	*limit = idgen_jump(&rules, *limit, random);
	return true;
}

static bool
store_read(void *context, IdgenStored *stored)
{
	IdgenTagStore *store = context;

	*stored = (IdgenStored){0};
	return lock_row(store, &stored->limit) &&
		   (store->jump_cause == IDGEN_NO_JUMP || jump(store, &stored->limit)) &&
		   idgen_sharing_follow(store, stored->limit);
}

static bool
check_era(const IdgenTagStore *store)
{
	return store->era == idgen_cluster_era() ||
		   idgen_fail(store->row.query->error, IDGEN_ER_TIMEOUT,
					  "the cluster has changed during a reservation");
}

static bool
store_write(void *context, IdgenStored *stored)
{
	IdgenTagStore *store = context;

	store->reservation = idgen_copies_sign(&store->row, stored->limit);
	if (!check_era(store))
		return false;
	store->reservation.is_inherited |= store->jump_cause == IDGEN_JUMP_INHERITED;
	if (store->row.keeps_reservations && store->reservation.ticket == 0 &&
		!idgen_host.random(&store->reservation.ticket, sizeof(store->reservation.ticket)))
		return idgen_check_status(IDGEN_NO_RANDOMNESS, store->row.query->error);
	idgen_store(&store->state->birth, (int64_t) store->reservation.birth);
	idgen_store(&store->state->written, stored->limit);
	return idgen_tagrow_write(&store->row, &store->reservation);
}

/* The core has raised `reserved` to where the jump landed, and raises it again only after this. */
static void
log_jump(const IdgenTagStore *store)
{
	idgen_warn("tag \"%.150s\" has jumped from %" PRId64 " to %" PRId64 ", because %s",
			   store->row.name, store->jumped_from, idgen_load(&store->state->segment.reserved),
			   store->jump_cause == IDGEN_JUMP_INHERITED
				   ? "its row was last written by another server, or before a copy or a restore"
				   : "its row has gone back to an earlier state, as in a restore");
}

static bool
store_sync(void *context)
{
	IdgenTagStore *store = context;
	IdgenTagState *state = store->state;
	bool is_committed = idgen_query_commit(store->row.query);

	if (is_committed && store->jump_cause != IDGEN_NO_JUMP && idgen_copies_margin(&store->row) != 0)
		log_jump(store);

	/* The write may have been rolled back, and then a Leaf client can write the same limit. */
	if (!is_committed || !idgen_cluster_visit_if_slow(store->locked_us, store->row.query) ||
		!check_era(store) || !idgen_copies_record(&store->row, store->reservation.limit))
	{
		idgen_receipt_init(&state->segment.receipt);
		return false;
	}
	idgen_store(&state->committed, idgen_load(&state->written));
	idgen_store(&state->ticket, (int64_t) store->reservation.ticket);
	idgen_safe_lag_note(&state->safe_lag, &store->row, &store->reservation);
	return true;
}

static void
store_unlock(void *context)
{
	IdgenTagStore *store = context;
	IdgenSegment *segment = &store->state->segment;
	int64_t seen = idgen_load(&store->state->rules_seen);

	/* The row or the cluster can change after our commit, when there is no batch to give up yet. */
	if ((seen != 0 && seen != idgen_load(&segment->rules_hash)) ||
		store->era != idgen_cluster_era())
		idgen_segment_discard(segment);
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
	return idgen_tagrow_open(&store->row, name, query);
}
