/*
 * blocks.c
 *		Shared memory that needs no preloading.
 */
#include "postgres/shared/blocks.h"

#include "utils/memutils.h"

/* PostgreSQL's callback takes no argument of ours. */
static size_t pending_size;
static void (*pending_init)(void *block);

static void
init_block(void *block)
{
	memset(block, 0, pending_size);
	LWLockInitialize(block, LWLockNewTrancheId());
	if (pending_init != NULL)
		pending_init(block);
}

void *
idgen_block_attach(const char *name, size_t size, void (*init)(void *block))
{
	MemoryContext context = MemoryContextSwitchTo(TopMemoryContext);
	LWLock *block;
	bool found;

	pending_size = size;
	pending_init = init;
	block = GetNamedDSMSegment(name, size, init_block, &found);
	LWLockRegisterTranche(block->tranche, name);
	MemoryContextSwitchTo(context);
	return block;
}
