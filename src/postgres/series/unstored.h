/*
 * unstored.h
 *		Giving back the gapless number of a row that is then not stored.
 */
#ifndef IDGEN_SERIES_UNSTORED_H
#define IDGEN_SERIES_UNSTORED_H

#include "postgres/series/counters.h"

#include "commands/trigger.h"

/* Follows the rows of one trigger in one statement.  These are called from that trigger. */
typedef struct IdgenRowWatch IdgenRowWatch;

extern IdgenRowWatch *idgen_row_watch_create(const TriggerData *data, int column);

/* Before a draw.  If the column was numbered earlier in this row's life, that number is gone. */
extern void idgen_row_watch_prepare(IdgenRowWatch *watch);

/* After it.  `value` is what the column gets. */
extern void idgen_row_watch_begin(IdgenRowWatch *watch, const TriggerData *data,
								  IdgenGaplessCounter *counter, int64 n, Datum value);

/* Was this value just drawn for the column, for a row that has not been stored? */
extern bool idgen_row_watch_has_drawn(Relation table, int column, Datum value);

#endif
