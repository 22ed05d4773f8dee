/*
 * uuid.c
 *		UUIDs of versions 4 and 7 (RFC 9562).
 *
 * Version 7 is 48 bits of Unix ms, a counter of 16 bits and 58 random bits.
 * The time and the counter are one word that each draw raises, which orders
 * UUIDs across sessions.  The random bits make them unique, so nothing is kept
 * on disk.
 */
#include "core/uuid.h"

#include <string.h>

#include "core/bytes.h"

#define COUNTER_BITS 16
#define VARIANT (UINT64_C(2) << 62)

static inline bool
have_random(IdgenUuidSession *session, const IdgenHost *host, size_t size)
{
	if (session->left < size)
	{
		if (!host->random(session->pool, sizeof(session->pool)))
			return false;
		session->left = sizeof(session->pool);
	}
	return true;
}

static inline void
put_big_endian(unsigned char *bytes, uint64_t value)
{
	value = idgen_big_endian(value);
	memcpy(bytes, &value, sizeof(value));
}

/* The version splits the counter after its 12th bit. */
static inline void
write_v7(uint64_t word, uint64_t random, unsigned char uuid[IDGEN_UUID_SIZE])
{
	put_big_endian(uuid, (word & ~UINT64_C(0xffff)) | 0x7000 | (word >> 4 & 0xfff));
	put_big_endian(uuid + 8, VARIANT | (word & 0xf) << 58 | random >> 6);
}

bool
idgen_uuid_draw_v4(IdgenUuidSession *session, const IdgenHost *host,
				   unsigned char uuid[IDGEN_UUID_SIZE])
{
	const unsigned char *random;

	if (!have_random(session, host, IDGEN_UUID_SIZE))
		return false;
	session->left -= IDGEN_UUID_SIZE;
	random = session->pool + session->left;
	memcpy(uuid, random, IDGEN_UUID_SIZE);
	uuid[6] = (random[6] & 0x0f) | 0x40;
	uuid[8] = (random[8] & 0x3f) | 0x80;
	return true;
}

/* For a session that has random bytes and a floor. */
static inline void
take_v7(IdgenUuidSession *session, IdgenWord *word, unsigned char uuid[IDGEN_UUID_SIZE])
{
	int64_t floor = session->floor;
	uint64_t random;
	int64_t last;
	int64_t next;

	do
	{
		last = idgen_load(&word->last);
		next = idgen_max(last + 1, floor);
	} while (!idgen_cas(&word->last, last, next));
	session->left -= sizeof(random);
	memcpy(&random, session->pool + session->left, sizeof(random));
	write_v7((uint64_t) next, random, uuid);
}

/* Apart, so that the usual draw calls nothing and needs no stack frame. */
static __attribute__((noinline)) bool
refresh_and_take_v7(IdgenUuidSession *session, const IdgenUuidSource *source, int64_t stamp,
					unsigned char uuid[IDGEN_UUID_SIZE])
{
	if (!have_random(session, source->host, sizeof(uint64_t)))
		return false;
	if (stamp != session->stamp || session->floor == 0)
	{
		IdgenTime now = idgen_clock_read(source->clock, source->host, source->max_clock_jump_ms);

		session->floor = idgen_min(idgen_max(now.ms, 0), IDGEN_UUID_MAX_MS / 4) << COUNTER_BITS;
		session->stamp = stamp;
	}
	take_v7(session, source->word, uuid);
	return true;
}

bool
idgen_uuid_draw_v7(IdgenUuidSession *session, const IdgenUuidSource *source, int64_t stamp,
				   unsigned char uuid[IDGEN_UUID_SIZE])
{
	if (session->left < sizeof(uint64_t) || stamp != session->stamp || session->floor == 0)
		return refresh_and_take_v7(session, source, stamp, uuid);
	take_v7(session, source->word, uuid);
	return true;
}

bool
idgen_uuid_read_time(const unsigned char uuid[IDGEN_UUID_SIZE], int64_t *unix_ms)
{
	uint64_t first_half;

	if (uuid[6] >> 4 != 7 || uuid[8] >> 6 != 2)
		return false;
	memcpy(&first_half, uuid, sizeof(first_half));
	*unix_ms = (int64_t) (idgen_big_endian(first_half) >> COUNTER_BITS);
	return true;
}

void
idgen_uuid_write_floor(int64_t unix_ms, unsigned char uuid[IDGEN_UUID_SIZE])
{
	write_v7((uint64_t) idgen_min(idgen_max(unix_ms, 0), IDGEN_UUID_MAX_MS) << COUNTER_BITS, 0,
			 uuid);
}
