/*
 * starve.c
 *		A module for the server that makes idgen's allocations fail, one site at a time.
 *
 * An allocation is idgen's if idgen's library is among its nearest callers, and
 * its site is the call in idgen that leads to it.  starve() takes the sites
 * that have been tried; the first allocation at any other fails, and its
 * callers are written to the server's log.  feed() ends that and returns the
 * site.  Memory contexts are covered by replacing their methods, and the C
 * library by ../memory.c.
 */
#include "postgres.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/hashfn.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "tcop/tcopprot.h"
#include "utils/array.h"
#include "utils/memutils.h"

#if PG_VERSION_NUM >= 170000
#include "utils/memutils_internal.h"
#define FLAGS_PARAMETER , int flags
#define FLAGS , flags
#define FAILURE(context, size) MemoryContextAllocationFailure(context, size, flags)
#else
#define FLAGS_PARAMETER
#define FLAGS
#define FAILURE(context, size) NULL
#endif

#define MAX_FRAMES 64
#define MAX_SITES 100000
#define PAGE_OFFSET 0xfff /* the part of an address that is the same after a restart */

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(starve);
PG_FUNCTION_INFO_V1(feed);

static MemoryContextMethods original;
static uintptr_t library_start;
static uintptr_t library_end;

static bool armed;
static bool busy;
static bool persistent; /* every later allocation of idgen's fails too */
static bool thorough;   /* a site is the whole stack, and not only idgen's innermost call */
static int depth;
static int64 tried[MAX_SITES];
static int tried_count;
static int64 failed_site;

static int
find_library(struct dl_phdr_info *module, size_t size, void *argument)
{
	if (strstr(module->dlpi_name, "/idgen.so") == NULL)
		return 0;
	library_start = module->dlpi_addr;
	for (int i = 0; i < module->dlpi_phnum; i++)
		library_end = Max(library_end, library_start + module->dlpi_phdr[i].p_vaddr +
										   module->dlpi_phdr[i].p_memsz);
	return 1;
}

/* 0 if the allocation is not idgen's. */
static int64
site_of(void **frames, int count)
{
	uint64 hash = 0;
	bool is_ours = false;

	for (int i = 0; i < count; i++)
	{
		uintptr_t address = (uintptr_t) frames[i];
		bool inside = address >= library_start && address < library_end;

		if (inside && !thorough)
			return (int64) (address - library_start);
		hash = hash_combine64(hash, inside ? address - library_start : address & PAGE_OFFSET);
		is_ours |= inside;
	}
	return is_ours ? (int64) (hash | 1) : 0;
}

/* The test's own statements pass through idgen's hooks. */
static bool
is_spared(void)
{
	return debug_query_string != NULL && (strcmp(debug_query_string, "BEGIN") == 0 ||
										  strcmp(debug_query_string, "ROLLBACK") == 0 ||
										  strcmp(debug_query_string, "SELECT feed()") == 0);
}

static bool
is_tried(int64 site)
{
	for (int i = 0; i < tried_count; i++)
		if (tried[i] == site)
			return true;
	return false;
}

static bool
must_fail(void)
{
	void *frames[MAX_FRAMES];
	int64 site;

	if (!armed || busy || is_spared() || CritSectionCount > 0 ||
		(failed_site != 0 && !persistent) ||
		(library_end == 0 && dl_iterate_phdr(find_library, NULL) == 0))
		return false;
	busy = true;
	site = site_of(frames, backtrace(frames, depth));
	if (site != 0 && failed_site == 0 && !is_tried(site))
	{
		failed_site = site;
		(void) fprintf(stderr, "starved at %lld\n", (long long) site);
		backtrace_symbols_fd(frames, backtrace(frames, MAX_FRAMES), STDERR_FILENO);
	}
	busy = false;
	return site != 0 && failed_site != 0;
}

/* The context for errors has a reserve, so its allocations succeed when memory is short. */
static void *
allocate(MemoryContext context, Size size FLAGS_PARAMETER)
{
	void *pointer;

	if (context != ErrorContext && must_fail())
		return FAILURE(context, size);
	busy = true;
	pointer = original.alloc(context, size FLAGS);
	busy = false;
	return pointer;
}

static void
install_hooks(void)
{
	MemoryContextMethods *methods = unconstify(MemoryContextMethods *, TopMemoryContext->methods);
	size_t offset = (uintptr_t) methods % sysconf(_SC_PAGESIZE);
	bool (**hook)(void) = dlsym(RTLD_DEFAULT, "memory_is_refused");
	void *frame;

	if (hook == NULL)
		elog(ERROR, "the server was started without memory.so");
	if (mprotect((char *) methods - offset, offset + sizeof(*methods), PROT_READ | PROT_WRITE) != 0)
		elog(ERROR, "could not make the methods of memory contexts writable: %m");
	original = *methods;
	methods->alloc = allocate;
	*hook = must_fail;

	/* The first call loads a library. */
	(void) backtrace(&frame, 1);
}

/* starve(tried bigint[], persistent boolean, thorough boolean, depth int) */
Datum
starve(PG_FUNCTION_ARGS)
{
	ArrayType *sites = PG_GETARG_ARRAYTYPE_P(0);

	if (original.alloc == NULL)
		install_hooks();
	tried_count = ArrayGetNItems(ARR_NDIM(sites), ARR_DIMS(sites));
	if (tried_count > MAX_SITES)
		elog(ERROR, "too many sites");
	memcpy(tried, ARR_DATA_PTR(sites), tried_count * sizeof(int64));
	persistent = PG_GETARG_BOOL(1);
	thorough = PG_GETARG_BOOL(2);
	depth = Min(PG_GETARG_INT32(3), MAX_FRAMES);
	failed_site = 0;
	armed = true;
	PG_RETURN_VOID();
}

/* The site that failed, or 0. */
Datum
feed(PG_FUNCTION_ARGS)
{
	armed = false;
	PG_RETURN_INT64(failed_site);
}
