/*
 * replicas.h
 *		How far the slowest physical standby or slot has got.
 */
#ifndef IDGEN_REPLICAS_H
#define IDGEN_REPLICAS_H

#include "postgres/compat.h"

#include "access/xlogdefs.h"

typedef struct IdgenReplica
{
	XLogRecPtr position; /* it has flushed the WAL up to here */
	bool is_connected;
	char name[NAMEDATALEN + 32]; /* for messages, as in: slot "b" */
} IdgenReplica;

/* False if there is none. */
extern bool idgen_slowest_replica(IdgenReplica *slowest);

#endif
