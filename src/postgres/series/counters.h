/*
 * counters.h
 *		The two kinds of counter behind a series.
 *
 * The series must be open.  A number arrives with its date and scope, which name
 * the counter, and a draw fills in its n.
 */
#ifndef IDGEN_SERIES_COUNTERS_H
#define IDGEN_SERIES_COUNTERS_H

#include "postgres/series/series.h"

/* The date must be today.  A draw replaces it with the counter's own period, which may be later. */
extern void idgen_batched_draw(IdgenSeries *series, IdgenNumber *number);
extern void idgen_batched_advance(IdgenSeries *series, const IdgenNumber *past);

/* The period that the counter is in, and the largest number reserved.  False before the first. */
extern bool idgen_batched_position(const IdgenSeries *series, IdgenNumber *position);

/* The same for the period of the next number.  If that has not begun, n is one below the start. */
extern IdgenNumber idgen_batched_current(IdgenSeries *series);

/* A gapless counter that this transaction has drawn from. */
typedef struct IdgenGaplessCounter IdgenGaplessCounter;

/* False if the counter has reached the format's largest number.  `drawn_from` may be left as it is.
 */
extern bool idgen_gapless_draw(const IdgenSeries *series, IdgenNumber *number,
							   IdgenGaplessCounter **drawn_from);

/* Sets the last number issued to `to`.  False unless that was `from`. */
extern bool idgen_gapless_move(IdgenGaplessCounter *counter, int64 from, int64 to);

extern void idgen_gapless_advance(const IdgenSeries *series, const IdgenNumber *past);

#endif
