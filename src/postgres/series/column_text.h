/*
 * column_text.h
 *		Reading a column of any type as the text of a number or a scope.
 */
#ifndef IDGEN_COLUMN_TEXT_H
#define IDGEN_COLUMN_TEXT_H

#include "postgres/base/compat.h"

#include "access/htup.h"
#include "access/tupdesc.h"

typedef struct IdgenColumnText
{
	int column;
	FmgrInfo output;
} IdgenColumnText;

extern void idgen_column_text_init(IdgenColumnText *reader, TupleDesc columns, int column,
								   MemoryContext context);

/* NULL for a null.  A char(n) loses its padding, as it does when it is passed as text. */
extern char *idgen_column_text(IdgenColumnText *reader, HeapTuple row, TupleDesc columns);

/* Is a value of this column empty, or only spaces?  Forms and ORMs send that, and char(n) pads it.
 */
extern bool idgen_column_is_blank(TupleDesc columns, int column, Datum value);

#endif
