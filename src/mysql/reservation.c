/*
 * reservation.c
 *		The column last_reservation: who last reserved from a tag's row, and on what terms.
 */
#include "mysql/reservation.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/jump.h"

/* NOLINTBEGIN(cert-err34-c): a worker or the trigger wrote these numbers */
void
idgen_reservation_parse(const char *text, IdgenReservation *reservation)
{
	IdgenSharedCounter *counter = &reservation->counter;
	bool has_birth = false;
	int name_at = 0;

	*reservation = (IdgenReservation){
		.server_id = IDGEN_NONE, .margin = IDGEN_MARGIN_UNSET, .limit = IDGEN_NONE};

	/* The counter comes last, since its name can be any text. */
	for (; *text != '\0'; text += strspn(text, " "))
	{
		sscanf(text, "server=%" SCNd64 "/%" SCNx64, &reservation->server_id,
			   &reservation->incarnation);
		has_birth |= sscanf(text, "birth=%" SCNx64, &reservation->birth) == 1;
		sscanf(text, "ticket=%" SCNx64, &reservation->ticket);
		reservation->is_inherited |= strncmp(text, "inherited ", strlen("inherited ")) == 0;
		sscanf(text, "margin=%" SCNd64, &reservation->margin);
		sscanf(text, "limit=%" SCNd64, &reservation->limit);
		sscanf(text, "counter=%" SCNd64 ",%" SCNd32 ",%" SCNd64 ",%n", &counter->start,
			   &counter->increment, &counter->max_value, &name_at);
		if (name_at > 0)
			break;
		text += strcspn(text, " ");
	}
	if (name_at > 0 && counter->start >= 0 && counter->increment > 0)
		snprintf(counter->name, sizeof(counter->name), "%s", text + name_at);

	/* idgen 0.2.0 wrote its default like a margin that was set. */
	if (reservation->margin < 0 || (!has_birth && reservation->margin == IDGEN_SWITCHOVER_MARGIN))
		reservation->margin = IDGEN_MARGIN_UNSET;
}
/* NOLINTEND(cert-err34-c) */

void
idgen_reservation_format(const IdgenReservation *reservation, char text[IDGEN_RESERVATION_SIZE])
{
	const IdgenSharedCounter *counter = &reservation->counter;
	int length = snprintf(text, IDGEN_RESERVATION_SIZE,
						  "server=%" PRId64 "/%016" PRIx64 " birth=%" PRIx64 " ticket=%" PRIx64
						  " %smargin=%" PRId64 " limit=%" PRId64,
						  reservation->server_id, reservation->incarnation, reservation->birth,
						  reservation->ticket, reservation->is_inherited ? "inherited " : "",
						  reservation->margin, reservation->limit);

	if (counter->name[0] != '\0')
		snprintf(text + length, IDGEN_RESERVATION_SIZE - (size_t) length,
				 " counter=%" PRId64 ",%" PRId32 ",%" PRId64 ",%s", counter->start,
				 counter->increment, counter->max_value, counter->name);
}

bool
idgen_reservation_is_from(const IdgenReservation *reservation, const IdgenSharedCounter *counter)
{
	return reservation->limit != IDGEN_NONE && idgen_counters_equal(&reservation->counter, counter);
}
