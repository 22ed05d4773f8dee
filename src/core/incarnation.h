/*
 * incarnation.h
 *		The file in a data directory that tells a restart from a copy.
 *
 * A server uses it like this, with the directory to itself:
 *
 *		start = idgen_incarnation_read(directory, &incarnation);
 *		if (start != IDGEN_RESTARTED)
 *			idgen_incarnation_renew(&incarnation, host, layout, taken);
 *		idgen_incarnation_write(directory, &incarnation, false);	before its first ID
 *		idgen_incarnation_write(directory, &incarnation, true);		at a clean stop
 */
#ifndef IDGEN_INCARNATION_H
#define IDGEN_INCARNATION_H

#include "core/host.h"
#include "core/node.h"

#define IDGEN_INCARNATION_FILE "idgen.incarnation"
#define IDGEN_INCARNATION_NOTES 5

/* One life of a data directory: it lasts over restarts, and ends where the directory is copied. */
typedef struct IdgenIncarnation
{
	uint64_t id;                             /* random, positive and below 2^62 */
	uint64_t node_draw;                      /* for idgen_node_of_draw, where no node id is set */
	uint64_t notes[IDGEN_INCARNATION_NOTES]; /* the server's own, which renewing leaves alone */
} IdgenIncarnation;

typedef enum IdgenStart
{
	IDGEN_FIRST_START, /* there is no file; the incarnation is zeroed */
	IDGEN_RESTARTED,
	IDGEN_COPIED,  /* the incarnation is the origin's, or zeroed if the file is unreadable */
	IDGEN_REBOOTED /* after no clean stop, and so possibly a snapshot: a copy too */
} IdgenStart;

extern IdgenStart idgen_incarnation_read(const char *directory, IdgenIncarnation *incarnation);

/*
 * Makes it a new one.  Under `layout`, which may be NULL, its node id is not the old one's, and
 * if possible not `taken` either, which may be IDGEN_NODE_UNSET.  False without randomness.
 */
extern bool idgen_incarnation_renew(IdgenIncarnation *incarnation, const IdgenHost *host,
									const IdgenLayout *layout, int32_t taken);

/* Replaces the file durably.  False with errno set. */
extern bool idgen_incarnation_write(const char *directory, const IdgenIncarnation *incarnation,
									bool is_stopping);

/* Why a start is a copy, as the end of a sentence that begins with "because". */
extern const char *idgen_start_reason(IdgenStart start);

#endif
