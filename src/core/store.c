/*
 * store.c
 *		Writing a limit, and recognising it afterwards.
 */
#include "core/store.h"

#define NO_LIMIT INT64_MIN

void
idgen_receipt_init(IdgenReceipt *receipt)
{
	idgen_store(&receipt->limit, NO_LIMIT);
	idgen_store(&receipt->version, 0);
	idgen_store(&receipt->writing, NO_LIMIT);
}

bool
idgen_receipt_matches(const IdgenReceipt *receipt, const IdgenStored *stored)
{
	return stored->limit == idgen_load(&receipt->limit) &&
		   stored->version == idgen_load(&receipt->version);
}

bool
idgen_receipt_peek(const IdgenReceipt *receipt, const IdgenStored *stored)
{
	/* Knowing the write under way spares a caller the wait for its sync. */
	return stored->limit == idgen_load(&receipt->writing) || idgen_receipt_matches(receipt, stored);
}

bool
idgen_store_commit(const IdgenStore *store, IdgenReceipt *receipt, IdgenStored stored)
{
	bool written;

	idgen_store(&receipt->writing, stored.limit);
	written = store->write(store->context, &stored);
	if (written)
	{
		idgen_store(&receipt->limit, stored.limit);
		idgen_store(&receipt->version, stored.version);
	}
	idgen_store(&receipt->writing, NO_LIMIT);
	return written && store->sync(store->context);
}
