/*
 * A server of one thread for the core's unit tests: a scripted clock, and stores in memory.
 */
#ifndef IDGEN_RIG_H
#define IDGEN_RIG_H

#include "common.h"
#include "core/mark.h"
#include "tap.h"

#define RIG_START_MS INT64_C(1790000000000) /* in September 2026 */
#define RIG_STAMP_MS 4                      /* a kernel's usual tick */

static struct
{
	int64_t monotonic_ns;
	int64_t offset_ms;
	uint64_t random;
	bool random_fails;
	int reports[2]; /* by IdgenClockEvent */
	int64_t reported_ms;
} rig = {.monotonic_ns = 1000000000, .offset_ms = RIG_START_MS, .random = 1};

static inline int64_t
rig_monotonic_us(void)
{
	return rig.monotonic_ns / 1000;
}

static inline int64_t
rig_wall_ms(void)
{
	return rig.offset_ms + rig.monotonic_ns / 1000000;
}

static inline void
rig_set_clock(int64_t wall_ms)
{
	rig.offset_ms += wall_ms - rig_wall_ms();
}

static inline void
rig_pass_ms(int64_t ms)
{
	rig.monotonic_ns += ms * 1000000;
}

static inline int64_t
rig_below(int64_t bound)
{
	rig.random ^= rig.random << 13;
	rig.random ^= rig.random >> 7;
	rig.random ^= rig.random << 17;
	return (int64_t) ((rig.random >> 8) % (uint64_t) bound);
}

static inline bool
rig_random(void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((unsigned char *) bytes)[i] = (unsigned char) rig_below(256);
	return !rig.random_fails;
}

static inline void
rig_report(IdgenClockEvent event, int64_t by_ms)
{
	rig.reports[event]++;
	rig.reported_ms = by_ms;
}

static const IdgenHost rig_host = {rig_wall_ms, rig_monotonic_us, rig_random, rig_report};

typedef struct Disk
{
	IdgenStore store;
	IdgenStored written;
	IdgenStored durable;
	bool locked;
	int syncs;
	int64_t sync_ms;
	int fail_in; /* the operation that fails, counting from 1; 0 for none */
} Disk;

static inline bool
disk_works(Disk *disk)
{
	return disk->fail_in == 0 || --disk->fail_in > 0;
}

static inline bool
disk_lock(void *context)
{
	Disk *disk = context;

	if (disk->locked)
		abort();
	disk->locked = disk_works(disk);
	return disk->locked;
}

static inline bool
disk_read(void *context, IdgenStored *stored)
{
	*stored = ((Disk *) context)->written;
	return disk_works(context);
}

static inline bool
disk_write(void *context, IdgenStored *stored)
{
	Disk *disk = context;

	if (!disk_works(disk))
		return false;
	stored->version = disk->written.version + 1;
	disk->written = *stored;
	return true;
}

static inline bool
disk_sync(void *context)
{
	Disk *disk = context;

	if (!disk_works(disk))
		return false;
	rig_pass_ms(disk->sync_ms);
	disk->durable = disk->written;
	disk->syncs++;
	return true;
}

static inline void
disk_unlock(void *context)
{
	((Disk *) context)->locked = false;
}

static inline void
disk_init(Disk *disk)
{
	*disk = (Disk){.store = {disk, disk_lock, disk_read, disk_write, disk_sync, disk_unlock},
				   .written.limit = IDGEN_NONE,
				   .durable.limit = IDGEN_NONE};
}

/* As a restore does, behind the server's back. */
static inline void
disk_overwrite(Disk *disk, int64_t limit)
{
	disk->written.limit = limit;
	disk->written.version++;
	disk->durable = disk->written;
}

/* Two marks, as PostgreSQL has: the server's and the database's. */
typedef struct Server
{
	IdgenSnowflake snowflake;
	IdgenSnowflakeRules rules;
	IdgenSnowflakeSession session;
	IdgenMark marks[2];
	Disk disks[2];
	int64_t statement; /* raise it to begin another */
	int64_t oversleep_us;
	bool has_no_worker;
} Server;

/* After a loss of power. */
static inline void
server_restart(Server *server)
{
	idgen_snowflake_init(&server->snowflake, rig_wall_ms(), rig_monotonic_us());
	server->session = (IdgenSnowflakeSession){0};
	for (int i = 0; i < 2; i++)
	{
		idgen_mark_init(&server->marks[i]);
		server->disks[i].written = server->disks[i].durable;
	}
}

/* With the default settings, as node 5. */
static inline void
server_create(Server *server, const char *layout, int64_t wall_ms)
{
	*server = (Server){.rules = {&rig_host, layout_of(layout), idgen_lease_forever(5),
								 IDGEN_ROLLBACK_CONTINUE, 1000, DAY_MS, 1000}};
	rig_set_clock(wall_ms);
	disk_init(&server->disks[0]);
	disk_init(&server->disks[1]);
	server_restart(server);
}

static inline IdgenStatus
server_extend(Server *server, int mark)
{
	return idgen_mark_extend(&server->marks[mark], &server->disks[mark].store, &server->snowflake,
							 &server->rules);
}

/* Returns the ID, or the status negated.  A call that does not end gives its last status. */
static inline int64_t
server_draw_for(Server *server, int32_t shard, int32_t shards)
{
	IdgenMark *marks[] = {&server->marks[0], &server->marks[1]};
	int64_t stamp = rig_wall_ms() / RIG_STAMP_MS + server->statement * DAY_MS;
	IdgenSnowflakeCall call;
	IdgenStatus status = IDGEN_OK;
	int64_t id;

	if (shards == 1 && shard == 0 &&
		idgen_snowflake_try(&server->snowflake, &server->session, stamp, &id))
		return id;
	call = (IdgenSnowflakeCall){.stamp = stamp, .shard = shard, .shards = shards};
	for (int tries = 0; tries < 1000; tries++)
	{
		status = idgen_snowflake_draw(&server->snowflake, &server->session, &server->rules, marks,
									  2, &call);
		if (status == IDGEN_WAIT)
			rig.monotonic_ns += (call.wait_us + server->oversleep_us) * 1000;
		else if (status != IDGEN_NEED_MARK)
			break;
		else
		{
			IdgenStatus extended = server_extend(server, call.mark);

			if (extended != IDGEN_OK)
				return -(int64_t) extended;
		}
	}
	if (status != IDGEN_OK)
		return -(int64_t) status;
	for (int i = 0; i < 2 && call.mark_due && !server->has_no_worker; i++)
		server_extend(server, i);
	return call.id;
}

static inline int64_t
server_draw(Server *server)
{
	return server_draw_for(server, 0, 1);
}

static inline int64_t
server_time_of(const Server *server, int64_t id)
{
	return idgen_layout_time_of(&server->rules.layout,
								idgen_layout_tick_of(&server->rules.layout, id));
}

/* Draws `count` IDs, `gap_ns` apart.  Returns the last, or 0 unless each exceeded the one before.
 */
static inline int64_t
server_draw_above(Server *server, int64_t last, int count, int64_t gap_ns)
{
	for (int i = 0; i < count; i++)
	{
		int64_t id = server_draw(server);

		if (id <= last)
			return 0;
		last = id;
		rig.monotonic_ns += gap_ns;
	}
	return last;
}

#endif
