/*
 * module.c
 *		Loading the library, at the server's start or on a session's first call.
 */
#include "postgres/compat.h"

#include "postgres/shared/settings.h"

IDGEN_MODULE_MAGIC;

/* NOLINTNEXTLINE(bugprone-reserved-identifier,readability-redundant-declaration) */
PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	idgen_settings_define();
}
