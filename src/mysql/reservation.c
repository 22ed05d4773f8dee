/*
 * reservation.c
 *		The column last_reservation: who last reserved from a tag's row, and on what terms.
 */
#include "mysql/reservation.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mysql/settings.h"

/* In the data directory, which is where both servers work. */
#define TOKEN_FILE "idgen.server"

void
idgen_reservation_parse(const char *text, IdgenReservation *reservation)
{
	IdgenSharedCounter *counter = &reservation->counter;
	int name_at = 0;

	*reservation = (IdgenReservation){.margin = IDGEN_NONE, .limit = IDGEN_NONE};
	/* NOLINTNEXTLINE(cert-err34-c): a worker wrote these numbers */
	sscanf(text,
		   "server=%39s margin=%" SCNd64 " limit=%" SCNd64 " counter=%" SCNd64 ",%" SCNd32
		   ",%" SCNd64 ",%n",
		   reservation->server, &reservation->margin, &reservation->limit, &counter->start,
		   &counter->increment, &counter->max_value, &name_at);
	if (name_at > 0 && counter->start >= 0 && counter->increment > 0)
		snprintf(counter->name, sizeof(counter->name), "%s", text + name_at);
}

void
idgen_reservation_format(const IdgenReservation *reservation, char text[IDGEN_RESERVATION_SIZE])
{
	const IdgenSharedCounter *counter = &reservation->counter;
	int length =
		snprintf(text, IDGEN_RESERVATION_SIZE, "server=%s margin=%" PRId64 " limit=%" PRId64,
				 reservation->server, reservation->margin, reservation->limit);

	if (counter->name[0] != '\0')
		snprintf(text + length, IDGEN_RESERVATION_SIZE - (size_t) length,
				 " counter=%" PRId64 ",%" PRId32 ",%" PRId64 ",%s", counter->start,
				 counter->increment, counter->max_value, counter->name);
}

/*
 * A server_id is not enough to name a server.  A former primary that is rebuilt
 * from a replica keeps its id, but has lost the reservations that the replica
 * never got.  So the name includes random bytes from a file, mixed with the
 * file's inode number, which differs in a copy.  Losing the file only costs a gap.
 */
static bool
read_token(uint64_t *token, IdgenError *error)
{
	int file = open(TOKEN_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0640);
	struct stat status;
	uint64_t bytes = 0;
	bool found = file >= 0 && fstat(file, &status) == 0 &&
				 (pread(file, &bytes, sizeof(bytes), 0) == sizeof(bytes) ||
				  (idgen_host.random(&bytes, sizeof(bytes)) &&
				   pwrite(file, &bytes, sizeof(bytes), 0) == sizeof(bytes) && fsync(file) == 0));

	if (found)
		*token = bytes ^ status.st_ino;
	else
		idgen_fail(error, IDGEN_ER_FAILED,
				   "could not write " TOKEN_FILE " in the data directory: %s", strerror(errno));
	if (file >= 0)
		close(file);
	return found;
}

bool
idgen_reservation_name_server(int64_t server_id, char name[IDGEN_SERVER_NAME_SIZE],
							  IdgenError *error)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	static uint64_t token;
	bool found;

	pthread_mutex_lock(&mutex);
	found = token != 0 || read_token(&token, error);
	snprintf(name, IDGEN_SERVER_NAME_SIZE, "%" PRId64 "/%016" PRIx64, server_id, token);
	pthread_mutex_unlock(&mutex);
	return found;
}

bool
idgen_reservation_is_by(const IdgenReservation *reservation, const char *name)
{
	size_t id_length = strcspn(name, "/");

	return strcmp(reservation->server, name) == 0 ||
		   (strlen(reservation->server) == id_length &&
			strncmp(reservation->server, name, id_length) == 0);
}

bool
idgen_reservation_is_from(const IdgenReservation *reservation, const IdgenSharedCounter *counter)
{
	return reservation->limit != IDGEN_NONE && idgen_counters_equal(&reservation->counter, counter);
}
