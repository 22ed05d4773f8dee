/*
 * incarnation.h
 *		This life of the server's data directory, which ends where the directory is copied.
 */
#ifndef IDGEN_MYSQL_INCARNATION_H
#define IDGEN_MYSQL_INCARNATION_H

#include <stdint.h>

#include "mysql/error.h"

/* As the engine starts and stops. */
extern void idgen_incarnation_begin(void);
extern void idgen_incarnation_end(void);

/* Before anything is reserved: fails until the incarnation is on disk. */
extern bool idgen_incarnation_require(IdgenError *error);

/*
 * `stamp` tells one creation of idgen's tables from another, or is 0 if that is not known.
 * A change from a known one begins a new incarnation.
 */
extern bool idgen_incarnation_note_tables(uint64_t stamp, IdgenError *error);

extern uint64_t idgen_incarnation_id(void);

/* Is this its id, or the name under which idgen 0.2.0 reserved in this very directory? */
extern bool idgen_incarnation_is_named(uint64_t id);

/* Has this library replaced that of an earlier release, and its install script not yet run? */
extern bool idgen_incarnation_is_upgrade(void);

/* For idgen_node_of_draw. */
extern uint64_t idgen_incarnation_node_draw(void);
extern bool idgen_incarnation_set_node_draw(uint64_t draw, IdgenError *error);

#endif
