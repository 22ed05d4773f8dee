/*
 * server.h
 *		What the core needs from PostgreSQL: clocks, randomness, and the server-wide words.
 */
#ifndef IDGEN_SERVER_H
#define IDGEN_SERVER_H

#include "postgres/compat.h"

#include "core/mark.h"

typedef struct IdgenServer
{
	LWLock lock; /* every shared block has one; the rest needs none */
	IdgenSnowflake snowflake;
	IdgenMark file_mark;
	IdgenWord uuid_word;
} IdgenServer;

extern const IdgenHost idgen_host;

extern IdgenServer *idgen_server(void);

#endif
