/*
 * reservation.h
 *		The column last_reservation: who last reserved from a tag's row, and on what terms.
 *
 * It travels with the row to replicas and dumps.  Users can change the other
 * columns at any time, and this is how a worker finds out what they were:
 *
 *		server=7/3fa4c1d29b0e5a68 birth=9c41e07755ab02d3 ticket=51c0e6a1b37d9f24
 *			inherited margin=-1 limit=2000 counter=1,1,99999,orders
 *
 * The trigger on idgen.leaf_alloc gives a new row its server and its birth, and if
 * it is shared, its counter.  idgen 0.2.0 wrote no birth, and for a new row only a
 * server_id.
 */
#ifndef IDGEN_MYSQL_RESERVATION_H
#define IDGEN_MYSQL_RESERVATION_H

#include "mysql/counters.h"

#define IDGEN_RESERVATION_SIZE (IDGEN_COUNTER_NAME_SIZE + 250)

typedef struct IdgenReservation
{
	int64_t server_id;          /* IDGEN_NONE if unknown */
	uint64_t incarnation;       /* that server's; 0 if unknown */
	uint64_t birth;             /* random, and the same for as long as the row exists; or 0 */
	uint64_t ticket;            /* see idgen_tag_status; or 0 */
	bool is_inherited;          /* the tag has jumped away from a server that may still run */
	int64_t margin;             /* that server's failover margin, or IDGEN_MARGIN_UNSET */
	int64_t limit;              /* or IDGEN_NONE */
	IdgenSharedCounter counter; /* its name is empty unless the tag was shared */
} IdgenReservation;

/* Whatever the text lacks is unknown. */
extern void idgen_reservation_parse(const char *text, IdgenReservation *reservation);

extern void idgen_reservation_format(const IdgenReservation *reservation,
									 char text[IDGEN_RESERVATION_SIZE]);

/* Was the last reservation made from this counter? */
extern bool idgen_reservation_is_from(const IdgenReservation *reservation,
									  const IdgenSharedCounter *counter);

#endif
