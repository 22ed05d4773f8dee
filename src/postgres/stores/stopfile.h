/*
 * stopfile.h
 *		The file in which a clean stop leaves each counter's unissued IDs.
 */
#ifndef IDGEN_STOPFILE_H
#define IDGEN_STOPFILE_H

#include "postgres/compat.h"

#include "lib/stringinfo.h"

#include "core/margin.h"
#include "core/nextval.h"

/* Stored as it is: the file is only ever read on the machine that wrote it. */
typedef struct IdgenStopRecord
{
	Oid database;
	Oid sequence;
	IdgenStopped stopped;
	IdgenNumbering numbering;
	IdgenTrail trail;
} IdgenStopRecord;

extern void idgen_stopfile_write(const StringInfoData *records);

/* Removes the file, after passing on its records if they are this server's on this timeline. */
extern void idgen_stopfile_take(void (*restore)(const IdgenStopRecord *record));

#endif
