/*
 * row.h
 *		Building the one row that a function behind a view returns.
 */
#ifndef IDGEN_ROW_H
#define IDGEN_ROW_H

#include "postgres/compat.h"

#define IDGEN_MAX_COLUMNS 12

/* Zero it to begin. */
typedef struct IdgenRow
{
	int count;
	Datum values[IDGEN_MAX_COLUMNS];
	bool nulls[IDGEN_MAX_COLUMNS];
} IdgenRow;

/* Each adds a column, which is NULL unless it is known, or for text unless it has some. */
extern void idgen_row_put(IdgenRow *row, bool known, Datum value);
extern void idgen_row_put_text(IdgenRow *row, const char *text);
extern void idgen_row_put_interval(IdgenRow *row, bool known, int64 microseconds);
extern void idgen_row_put_time(IdgenRow *row, bool known, int64 unix_ms);

extern Datum idgen_row_finish(FunctionCallInfo fcinfo, IdgenRow *row);

/*
 * A view's functions run with its reader's rights, so everyone may execute ours.
 * This way a grant on the view is all that a reader needs.
 */
extern void idgen_check_may_read(const char *view);

#endif
