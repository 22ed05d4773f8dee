/*
 * records.h
 *		What a database records for the standby that may succeed its primary.
 */
#ifndef IDGEN_RECORDS_H
#define IDGEN_RECORDS_H

#include "postgres/compat.h"

#include "access/xlogdefs.h"

typedef struct IdgenMarginRecord
{
	int32 margin;
	int32 earlier; /* the least that a standby may have which lacks this record */
	XLogRecPtr lsn;
} IdgenMarginRecord;

/* Where and when this database's counters last had every skip that they were owed. */
typedef struct IdgenSettled
{
	bool elsewhere; /* in another cluster, from which pg_upgrade has brought them */
	bool had_standbys;
	TimeLineID timeline;
	int dumps;      /* the rows of skip_owed that they have had, modulo IDGEN_DUMPS_COUNTED */
	XLogRecPtr lsn; /* 0 if this was never recorded */
} IdgenSettled;

#define IDGEN_DUMPS_COUNTED 256

/* InvalidOid while the SQL objects are those of 0.1.0. */
extern Oid idgen_settled_sequence(void);

extern IdgenSettled idgen_settled_read(Oid sequence);

/* For this cluster.  Call it under the sequence's reservation lock. */
extern void idgen_settled_write(Oid sequence, const IdgenSettled *settled);

/* The margin that the last primary had in force.  With no record, this server's setting. */
extern IdgenMarginRecord idgen_margin_read(void);

/* Records this server's setting, if that differs. */
extern void idgen_margin_record(void);

/* The largest margin of any earlier primary, for a counter that comes to light late. */
extern int32 idgen_margin_inherited(void);
extern void idgen_margin_inherit(int32 margin);

#endif
