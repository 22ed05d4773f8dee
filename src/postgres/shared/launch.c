/*
 * launch.c
 *		Starting a background worker from this library.
 */
#include "postgres/shared/launch.h"

#include <dlfcn.h>

#include "miscadmin.h"

bool
idgen_launch(const char *name, const char *function, bool needs_database, Datum argument,
			 BackgroundWorkerHandle **handle)
{
	static const char in_this_library;
	BackgroundWorker worker = {.bgw_flags =
								   BGWORKER_SHMEM_ACCESS |
								   (needs_database ? BGWORKER_BACKEND_DATABASE_CONNECTION : 0),
							   .bgw_start_time = BgWorkerStart_ConsistentState,
							   .bgw_restart_time = BGW_NEVER_RESTART,
							   .bgw_library_name = "$libdir/idgen",
							   .bgw_main_arg = argument};
	Dl_info library;

	if (IsBinaryUpgrade || !IsUnderPostmaster)
		return false;

	/* The library may lie outside the installation, on a path that only this session knows. */
	if (dladdr(&in_this_library, &library) &&
		strlen(library.dli_fname) < sizeof(worker.bgw_library_name))
		strlcpy(worker.bgw_library_name, library.dli_fname, sizeof(worker.bgw_library_name));
	strlcpy(worker.bgw_name, name, sizeof(worker.bgw_name));
	strlcpy(worker.bgw_type, name, sizeof(worker.bgw_type));
	strlcpy(worker.bgw_function_name, function, sizeof(worker.bgw_function_name));
	return RegisterDynamicBackgroundWorker(&worker, handle);
}
