/*
 * step.h
 *		One step of a lessee: what lease.c, grant.c and fleet.c share.
 */
#ifndef IDGEN_STEP_H
#define IDGEN_STEP_H

#include "coordinator/fleet.h"
#include "coordinator/lease.h"

#define IDGEN_RETRY_MS 500

/* A free id is as good as new if its last lease ends no further ahead of our IDs than this. */
#define IDGEN_NEAR_MS 1000

typedef struct IdgenStep
{
	IdgenLessee *lessee;
	int64_t next_ms; /* the time of the server's next ID */
	int64_t began_us;
	int64_t now; /* the coordinator's time, read after began_us */
	IdgenFleet fleet;
	int64_t pause_ms; /* before the next step, if this one fails */
	IdgenProblem problem;
} IdgenStep;

/* A node id's record.  Times are those of IDs, except for `expires`, which is the coordinator's. */
typedef struct IdgenNodeRecord
{
	int64_t holder;
	int64_t after;     /* the holder issues above this */
	int64_t inherited; /* `until` as the holder found it */
	int64_t until;
	int64_t expires;

	char key[32];
	IdgenRecord record; /* its number counts the writes, so that a late swap finds no match */
} IdgenNodeRecord;

typedef enum IdgenLoss
{
	IDGEN_NO_LOSS,
	IDGEN_LAST_LOSS, /* the one for which the fleet was closed last, perhaps not for long enough */
	IDGEN_NEW_LOSS
} IdgenLoss;

/* fleet.c: reads the fleet's record and the time.  Founds the fleet, or closes it after a loss. */
extern bool idgen_step_visit_fleet(IdgenStep *step, IdgenLoss loss);

/* grant.c: takes a node id, or fails with the reason. */
extern bool idgen_step_acquire(IdgenStep *step);

extern bool idgen_step_get_node(IdgenStep *step, int64_t id, IdgenNodeRecord *node);
extern bool idgen_step_swap_node(IdgenStep *step, IdgenNodeRecord *node, bool *swapped);

/* Writes a lease from now into the node's record.  Only then does the server have it. */
extern bool idgen_step_extend(IdgenStep *step, IdgenNodeRecord *node, bool *swapped);

/*
 * How far renewals that were lost can have taken a lease.  Unlike the fleet's
 * floor, this holds however far the holder's clock was from ours.
 */
extern int64_t idgen_step_forgotten_ms(const IdgenStep *step, const IdgenNodeRecord *node);

/* A positive number. */
extern bool idgen_step_random(IdgenStep *step, int64_t *value);

/* Ends the lease in this server, and returns a time that no ID issued under it exceeds. */
extern int64_t idgen_lessee_stop_issuing(IdgenLessee *lessee);

#endif
