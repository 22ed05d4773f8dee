/*
 * uuid.h
 *		UUIDs of versions 4 and 7 (RFC 9562).
 */
#ifndef IDGEN_UUID_H
#define IDGEN_UUID_H

#include "core/clock.h"

#define IDGEN_UUID_SIZE 16
#define IDGEN_UUID_MAX_MS ((INT64_C(1) << 48) - 1)

/*
 * Private to one process or thread; zero it to begin.  It holds random bytes
 * that are not yet used, so a process that has drawn from it must not fork.
 */
typedef struct IdgenUuidSession
{
	int64_t stamp;
	int64_t floor; /* the word's least value at that stamp; 0 to read the clock again */
	size_t left;
	unsigned char pool[8192];
} IdgenUuidSession;

/* What version 7 shares with the whole server.  The word starts at zero. */
typedef struct IdgenUuidSource
{
	IdgenWord *word;
	IdgenClock *clock;
	const IdgenHost *host;
	int64_t max_clock_jump_ms;
} IdgenUuidSource;

/* These two fail only when the host has no random bytes.  For the stamp, see host.h. */
extern bool idgen_uuid_draw_v4(IdgenUuidSession *session, const IdgenHost *host,
							   unsigned char uuid[IDGEN_UUID_SIZE]);
extern bool idgen_uuid_draw_v7(IdgenUuidSession *session, const IdgenUuidSource *source,
							   int64_t stamp, unsigned char uuid[IDGEN_UUID_SIZE]);

/* The Unix time of a version 7 UUID; false for any other. */
extern bool idgen_uuid_read_time(const unsigned char uuid[IDGEN_UUID_SIZE], int64_t *unix_ms);

/* The smallest version 7 UUID of an instant, clamped to the years that one can hold. */
extern void idgen_uuid_write_floor(int64_t unix_ms, unsigned char uuid[IDGEN_UUID_SIZE]);

#endif
