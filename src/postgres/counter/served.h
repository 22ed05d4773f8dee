/*
 * served.h
 *		Which ordinary sequences this database has idgen serve.
 */
#ifndef IDGEN_SERVED_H
#define IDGEN_SERVED_H

#include "postgres/base/compat.h"

#include "nodes/pg_list.h"

/* A row of idgen_private.served.  One with an empty sequence name is for the whole schema. */
typedef struct IdgenServedRow
{
	NameData schema;
	NameData sequence;
	bool is_served;
} IdgenServedRow;

/* These read only the catalogs and that table, and are empty before ALTER EXTENSION UPDATE. */
extern List *idgen_served_rows(void);

/* Does idgen answer nextval on this relation, from its batches? */
extern bool idgen_is_served(Oid sequence);

/* The OIDs of all such sequences, in order, whether or not they have been drawn from. */
extern List *idgen_served_sequences(void);

/*
 * A column that is adopted to a tag or to snowflakes keeps its sequence as a
 * stand-in, which has the column's currval and issues nothing.  Its increment
 * is the largest bigint, so plain nextval overflows wherever it has been set.
 */
extern bool idgen_is_stand_in(Oid sequence);

#endif
