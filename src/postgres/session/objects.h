/*
 * objects.h
 *		The extension's private objects in this database.
 */
#ifndef IDGEN_OBJECTS_H
#define IDGEN_OBJECTS_H

#include "postgres/compat.h"

#define IDGEN_SCHEMA "idgen_private"

typedef struct IdgenObjects
{
	uint64 version; /* changes whenever a row of the table of tags may have */
	Oid api_schema; /* where the extension was created */
	Oid schema;
	Oid owner;
	Oid tags;
	Oid tags_index;
	Oid mark;
	Oid mark_layout;
} IdgenObjects;

/* Cheap.  Fails if the installed SQL objects need a newer library. */
extern const IdgenObjects *idgen_objects(void);

extern Oid idgen_relation_owner(Oid relation);

/* Runs one statement as the extension's owner and returns its row count.  Datum 0 is a NULL text.
 */
extern uint64 idgen_execute_as_owner(const char *sql, int count, Oid *types, Datum *values);

#endif
