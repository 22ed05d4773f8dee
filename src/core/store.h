/*
 * store.h
 *		Where a limit is kept durably: a snowflake's mark, or the end of a tag's last batch.
 *
 * The core calls lock, read, perhaps write and sync, and then unlock.  Any of
 * them may fail by returning false, or by a longjmp after which the server
 * releases the lock itself; the core's state is sound at each of those points.
 */
#ifndef IDGEN_STORE_H
#define IDGEN_STORE_H

#include "core/atomic.h"
#include "core/status.h"

/* The limit before the first reservation. */
#define IDGEN_NONE INT64_C(-1)

typedef struct IdgenStored
{
	int64_t limit;   /* no ID above this has been issued */
	int64_t version; /* tells two writes of one limit apart; 0 if the store cannot */
	int64_t layout;  /* marks only: the fingerprint of the limit's layout, or 0 */
} IdgenStored;

struct IdgenTagRules;
struct IdgenBatch;

typedef struct IdgenStore
{
	void *context;
	bool (*lock)(void *context); /* excludes every other reserver of this limit */
	bool (*read)(void *context, IdgenStored *stored);
	bool (*write)(void *context, IdgenStored *stored); /* and sets its version */
	bool (*sync)(void *context); /* returns once the write survives power loss and failover */
	void (*unlock)(void *context);

	/* Marks only: roles that do not run the server can change it. */
	bool users_can_set;

	/* Tags only: others reserve from this store too, as they do from a Leaf table. */
	bool has_other_writers;

	/*
	 * Tags only, and NULL unless the tag is shared: takes `count` IDs from the
	 * coordinator, or near the end of the range as few as `min_count`.
	 * `reserved` is the highest ID that this tag was ever given.
	 */
	IdgenStatus (*allocate)(void *context, const struct IdgenTagRules *rules, int64_t reserved,
							int32_t min_count, int32_t count, struct IdgenBatch *batch);
} IdgenStore;

/*
 * What this server last wrote to a store.  Anything else found there comes from
 * before a restart, from a primary or from a restore, and any ID up to it may
 * have been issued.
 */
typedef struct IdgenReceipt
{
	IdgenAtomic limit;
	IdgenAtomic version;
	IdgenAtomic writing; /* the limit of a write under way */
} IdgenReceipt;

extern void idgen_receipt_init(IdgenReceipt *receipt);

/* Under the store's lock: is this what we wrote?  It need not be durable yet. */
extern bool idgen_receipt_matches(const IdgenReceipt *receipt, const IdgenStored *stored);

/*
 * The same without the lock.  After a "no", ask again under the lock.  From the
 * start of a write until it returns, or until the next one if it never does,
 * another's write of exactly that limit passes for ours.
 */
extern bool idgen_receipt_peek(const IdgenReceipt *receipt, const IdgenStored *stored);

/* Under the store's lock: writes and syncs.  Only after a "true" may IDs up to it be issued. */
extern bool idgen_store_commit(const IdgenStore *store, IdgenReceipt *receipt, IdgenStored stored);

#endif
