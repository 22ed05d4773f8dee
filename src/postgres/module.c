/*
 * module.c
 *		Loading the library, at the server's start or on a session's first call.
 */
#include "postgres/base/compat.h"

#include "miscadmin.h"

#include "postgres/counter/jump.h"
#include "postgres/series/series.h"
#include "postgres/serving/serving.h"

IDGEN_MODULE_MAGIC;

/* NOLINTNEXTLINE(bugprone-reserved-identifier,readability-redundant-declaration) */
PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	bool exit_on_error = ExitOnAnyError;

	/* A setting cannot be defined twice, so a session that fails halfway could never load us. */
	ExitOnAnyError = true;
	idgen_settings_define();
	ExitOnAnyError = exit_on_error;
	if (process_shared_preload_libraries_in_progress)
		idgen_shmem_preload();
	idgen_discard_listen();
	idgen_series_shape_hook = idgen_series_shape;

	/* pg_upgrade sets sequences before idgen's tables have their rows and indexes. */
	if (IsBinaryUpgrade)
		idgen_incarnation_found();
	else
		idgen_serving_start();
}
