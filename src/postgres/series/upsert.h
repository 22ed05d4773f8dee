/*
 * upsert.h
 *		What ON CONFLICT DO UPDATE does with the number of the row that it discards.
 */
#ifndef IDGEN_POSTGRES_SERIES_UPSERT_H
#define IDGEN_POSTGRES_SERIES_UPSERT_H

#include "postgres.h"

#include "nodes/plannodes.h"

/* Fails if an upsert into the table computes any other column from EXCLUDED.column. */
extern void idgen_upsert_refuse_copies(const PlannedStmt *statement, Oid table, const char *column);

#endif
