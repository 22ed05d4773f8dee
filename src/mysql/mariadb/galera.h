/*
 * galera.h
 *		A worker's session whose writes Galera replicates.
 */
#ifndef IDGEN_MYSQL_GALERA_H
#define IDGEN_MYSQL_GALERA_H

#include "mysql/query.h"

extern bool idgen_galera_is_loaded(void);

/* Makes the session's account if that is still to do, in a session that is not replicated. */
extern bool idgen_galera_prepare(IdgenQuery *local);

/* Connects a MYSQL of the SQL service as that account. */
extern bool idgen_galera_connect(void *client, IdgenError *error);

#endif
