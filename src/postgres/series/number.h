/*
 * number.h
 *		Drawing a series' next number.
 */
#ifndef IDGEN_NUMBER_H
#define IDGEN_NUMBER_H

#include "postgres/series/counters.h"

/* A gapless number, for whoever may have to give it back.  The counter is NULL for any other. */
typedef struct IdgenDrawn
{
	IdgenGaplessCounter *counter;
	int64 n;
} IdgenDrawn;

/* The series must be open for draws.  The scope is a text.  A NULL date is today. */
extern text *idgen_number_draw(IdgenSeries *series, Datum scope, const DateADT *date,
							   IdgenDrawn *drawn);

#endif
