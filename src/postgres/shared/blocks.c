/*
 * blocks.c
 *		Shared memory that needs no preloading.
 */
#include "postgres/shared/blocks.h"

#include "storage/ipc.h"
#include "utils/memutils.h"

#define DIRECTORY "idgen directory"
#define DIRECTORY_SIZE 32
#define DIRECTORY_SPACE 65536

typedef struct Listing
{
	char name[NAMEDATALEN];
	int format;
	uint32 offset;
} Listing;

/* Holds the blocks that have a format. */
typedef struct Directory
{
	LWLock lock;
	int count;
	uint32 used;
	Listing listings[DIRECTORY_SIZE];
	uint64 space[DIRECTORY_SPACE / sizeof(uint64)];
} Directory;

/* The segments that idgen asks PostgreSQL for, and where this process has them. */
static struct
{
	const char *name;
	LWLock *address;
} segments[] = {{"idgen", NULL},          {"idgen settings", NULL},    {"idgen counters", NULL},
				{"idgen prefetch", NULL}, {"idgen coordinator", NULL}, {DIRECTORY, NULL}};

static shmem_startup_hook_type next_startup_hook;

/* PostgreSQL's callback takes no argument of ours. */
static size_t pending_size;
static void (*pending_init)(void *block);

/* All at once, since the lock table takes whatever is left for good when it overflows. */
static void
reserve_handles(void)
{
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	for (size_t i = 0; i < lengthof(segments); i++)
	{
		bool found;
		dsm_handle *handle = ShmemInitStruct(segments[i].name, sizeof(*handle), &found);

		if (!found)
			*handle = DSM_HANDLE_INVALID;
	}
	LWLockRelease(AddinShmemInitLock);
}

static void
reserve_handles_at_start(void)
{
	if (next_startup_hook != NULL)
		next_startup_hook();
	reserve_handles();
}

void
idgen_blocks_preload(void)
{
	if (IDGEN_BLOCKS_NEED_HANDLES)
	{
		next_startup_hook = shmem_startup_hook;
		shmem_startup_hook = reserve_handles_at_start;
	}
}

static void
advise_preloading(void *argument)
{
	if (geterrcode() == ERRCODE_OUT_OF_MEMORY)
		errhint("An overflow of the lock table has used up the server's spare shared memory. Add "
				"idgen to shared_preload_libraries, and restart the server.");
}

static void
reserve_handles_late(void)
{
	ErrorContextCallback context = {.previous = error_context_stack, .callback = advise_preloading};
	static bool reserved;

	if (reserved)
		return;
	error_context_stack = &context;
	reserve_handles();
	error_context_stack = context.previous;
	reserved = true;
}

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
	size_t i = 0;

	while (strcmp(segments[i].name, name) != 0)
		if (++i == lengthof(segments))
			elog(ERROR, "shared memory \"%s\" needs a format", name);
	if (segments[i].address == NULL)
	{
		MemoryContext context = MemoryContextSwitchTo(TopMemoryContext);
		bool found;

		if (IDGEN_BLOCKS_NEED_HANDLES)
			reserve_handles_late();
		pending_size = size;
		pending_init = init;
		segments[i].address = GetNamedDSMSegment(name, size, init_block, &found);
		MemoryContextSwitchTo(context);
	}
	LWLockRegisterTranche(segments[i].address->tranche, name);
	return segments[i].address;
}

void
idgen_block_check_format(const char *name, int found, int format)
{
	if (found != format)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("another release of idgen has set up the shared memory \"%s\"", name),
				errdetail("Its format is %d, and that of this library is %d.", found, format),
				errhint("Restart the server."));
}

void *
idgen_block_attach_format(const char *name, int format, size_t size, void (*init)(void *block))
{
	Directory *directory = idgen_block_attach(DIRECTORY, sizeof(Directory), NULL);
	Listing *listing = directory->listings;

	LWLockAcquire(&directory->lock, LW_EXCLUSIVE);
	while (listing < directory->listings + directory->count && strcmp(listing->name, name) != 0)
		listing++;
	if (listing == directory->listings + directory->count)
	{
		LWLock *block = (LWLock *) ((char *) directory->space + directory->used);

		if (directory->count == DIRECTORY_SIZE || size > DIRECTORY_SPACE - directory->used)
			elog(ERROR, "no room for shared memory \"%s\"", name);
		LWLockInitialize(block, directory->lock.tranche);
		if (init != NULL)
			init(block);
		*listing = (Listing){.format = format, .offset = directory->used};
		strlcpy(listing->name, name, sizeof(listing->name));
		directory->used += MAXALIGN(size);
		directory->count++;
	}
	LWLockRelease(&directory->lock);
	idgen_block_check_format(name, listing->format, format);
	return (char *) directory->space + listing->offset;
}
