/*
 * number.h
 *		Drawing a series' next number.
 */
#ifndef IDGEN_NUMBER_H
#define IDGEN_NUMBER_H

#include "postgres/series/series.h"

/* The series must be ready for draws.  The scope is a text.  A NULL date is today. */
extern text *idgen_number_draw(IdgenSeries *series, Datum scope, const DateADT *date);

#endif
