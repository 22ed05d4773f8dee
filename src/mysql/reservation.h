/*
 * reservation.h
 *		The column last_reservation: who last reserved from a tag's row, and on what terms.
 *
 * It travels with the row to replicas and dumps.  Users can change the other
 * columns at any time, and this is how a worker finds out what they were:
 *
 *		server=7/3fa4c1d29b0e5a68 margin=1000000 limit=2000 counter=1,1,99999,orders
 *
 * The trigger on idgen.leaf_alloc gives a new row just "server=7", or if it is
 * shared, also its counter and a limit of -1.
 */
#ifndef IDGEN_MYSQL_RESERVATION_H
#define IDGEN_MYSQL_RESERVATION_H

#include "mysql/counters.h"

#define IDGEN_SERVER_NAME_SIZE 40
#define IDGEN_RESERVATION_SIZE (IDGEN_COUNTER_NAME_SIZE + 200)

typedef struct IdgenReservation
{
	char server[IDGEN_SERVER_NAME_SIZE]; /* empty if unknown */
	int64_t margin;                      /* that server's failover margin, or IDGEN_NONE */
	int64_t limit;                       /* or IDGEN_NONE */
	IdgenSharedCounter counter;          /* its name is empty unless the tag was shared */
} IdgenReservation;

/* Whatever the text lacks is unknown. */
extern void idgen_reservation_parse(const char *text, IdgenReservation *reservation);

extern void idgen_reservation_format(const IdgenReservation *reservation,
									 char text[IDGEN_RESERVATION_SIZE]);

/* Was the last reservation made from this counter? */
extern bool idgen_reservation_is_from(const IdgenReservation *reservation,
									  const IdgenSharedCounter *counter);

/* The name under which this server reserves. */
extern bool idgen_reservation_name_server(int64_t server_id, char name[IDGEN_SERVER_NAME_SIZE],
										  IdgenError *error);

/* Did the server of that name make the reservation, or create the tag if there has been none? */
extern bool idgen_reservation_is_by(const IdgenReservation *reservation, const char *name);

#endif
