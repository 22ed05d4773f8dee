/*
 * ordinary.h
 *		The sequences that idgen_nextval serves, as the catalogs have them.
 */
#ifndef IDGEN_ORDINARY_H
#define IDGEN_ORDINARY_H

#include "postgres/compat.h"

#include "nodes/pg_list.h"

#include "core/nextval.h"
#include "postgres/stores/page.h"

/* False if idgen_nextval is plain nextval on this relation, or it does not exist. */
extern bool idgen_ordinary_is_batched(Oid sequence);

/* Tells two writes of one value apart. */
extern int64 idgen_ordinary_version(const IdgenPage *page);

/* For one that is batched, and locked. */
extern IdgenSequenceState idgen_ordinary_state(Oid sequence, const IdgenPage *page);

/* Is it as CREATE SEQUENCE left it? */
extern bool idgen_ordinary_is_untouched(Oid sequence, const IdgenPage *page);

/* The OIDs of the sequences that a default, or anything else that is stored, passes to it. */
extern List *idgen_ordinary_in_defaults(void);

#endif
