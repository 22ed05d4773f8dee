/*
 * tagstore.h
 *		A tag's row as the core's store: the jump, shared counters, and the commit.
 */
#ifndef IDGEN_MYSQL_TAGSTORE_H
#define IDGEN_MYSQL_TAGSTORE_H

#include <pthread.h>

#include "mysql/copies.h"
#include "mysql/safelag.h"

/* What the server keeps of a tag from one job to the next. */
typedef struct IdgenTagState
{
	IdgenSegment segment;

	/* The store's lock.  The row's own ends with the commit, before the batch is in memory. */
	pthread_mutex_t mutex;

	/* While only this server writes to the row, its limit lies between these two. */
	IdgenAtomic committed;
	IdgenAtomic written;

	/* Of the row that was last written. */
	IdgenAtomic birth;
	IdgenAtomic ticket;

	IdgenAtomic is_shared;  /* as the row was last read */
	IdgenAtomic rules_seen; /* their hash, if the row has been read since the store was locked */
	IdgenSafeLag safe_lag;
} IdgenTagState;

/* One job's store.  Pass the core `store` and `row.rules`. */
typedef struct IdgenTagStore
{
	IdgenStore store;
	IdgenTagRow row;
	IdgenTagState *state;
	int64_t locked_us;
	int64_t era; /* the cluster's, when the store was locked */
	IdgenJumpCause jump_cause;
	int64_t jumped_from;
	IdgenReservation reservation; /* as it was last written */
	int64_t past; /* set it before idgen_segment_advance, so that a shared counter follows */
	bool mended;  /* that advance has voided every server's batches */
} IdgenTagStore;

extern bool idgen_tagstore_open(IdgenTagStore *store, const char *name, IdgenTagState *state,
								IdgenQuery *query);

#endif
