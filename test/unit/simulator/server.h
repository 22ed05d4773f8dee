/*
 * server.h
 *		A database server around the shipped core: its clocks, disks, memory and processes.
 */
#ifndef IDGEN_SERVER_H
#define IDGEN_SERVER_H

#include "coordinator/lease.h"
#include "core/mark.h"
#include "core/segment.h"
#include "core/uuid.h"
#include "simulator/disk.h"
#include "simulator/ledger.h"

#define DATABASES 2
#define FILE_MARK DATABASES /* its place after the databases' own marks */
#define MAX_CALLERS 4

typedef enum Generator
{
	SNOWFLAKES,
	SEGMENTS,
	UUIDS,
	GENERATORS
} Generator;

typedef struct Server Server;

typedef struct Caller
{
	Server *server;
	Process *process; /* NULL once it is done */
	int database;
	Generator drawing;         /* in the statement under way; GENERATORS between statements */
	int successes[GENERATORS]; /* statements, since the faults healed */
	int64_t statement;
	int64_t statement_began_ms;
	IdgenSnowflakeRules rules; /* the settings as the statement found them */
	IdgenSnowflakeSession snowflakes;
	IdgenWindow window;
	IdgenUuidSession uuids;
} Caller;

/* What a server has beyond that when it is one of a fleet. */
typedef struct Membership
{
	IdgenLeaseMemory saved;
	Process *process;
	int64_t ttl_ms;
	int64_t last_holder;
	int32_t wanted;
	bool held; /* as published, with the lease in the server's rules */
	bool stopping;
	int64_t cut_off_until_us;
} Membership;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): grouped by what a crash loses */
struct Server
{
	int number;
	int64_t wall_offset_us;
	int64_t monotonic_offset_us;
	int64_t frozen_wall_ms; /* 0 while the clock runs */
	Disk mark_disks[DATABASES + 1];
	Disk tag_disk;

	IdgenSnowflakeRules rules;
	IdgenTagRules tag;
	bool tag_has_other_writers;
	int caller_count;
	bool (*operate)(Caller *caller); /* may do something else in place of a statement */
	Membership *membership;          /* NULL for a server on its own */

	/* Lost in a crash. */
	bool is_up;
	IdgenSnowflake snowflake;
	IdgenMark marks[DATABASES + 1];
	IdgenSegment segment;
	IdgenWord uuid_word;
	Process *worker;
	bool marks_due[DATABASES];
	bool prefetch_due;
	bool prefetching;

	/* What the checks know. */
	Ledger snowflakes;
	Ledger database_snowflakes[DATABASES];
	Ledger segments;
	Ledger uuids;
	int boots;
	bool time_is_disturbed; /* by a wrong clock or an operator, so that IDs may be far from it */
	bool layout_has_changed;
	int64_t limit_at_boot;
	int64_t segments_since_boot;
	int gaps_excused; /* by an operator or a kill, since the boot */

	Caller callers[MAX_CALLERS];
};

/* Its clocks are those of the running process's machine. */
extern const IdgenHost server_host;

extern int64_t server_wall_ms(const Server *server);
extern int64_t server_monotonic_us(const Server *server);

/* With random settings and faults of the disks, and not yet running. */
extern void server_create(Server *server, int number, IdgenLayout layout);
extern void server_boot(Server *server);
extern void server_crash(Server *server, bool loses_power);

/* Kills one process at whatever point it has reached, and starts another. */
extern void server_kill_one(Server *server);

/* Returns false if some caller has not got through enough statements by then. */
extern bool server_await_progress(Server *server, int64_t deadline_us);

extern IdgenStore server_tag_store(Server *server);
extern IdgenStatus server_extend(Server *server, int mark, const IdgenSnowflakeRules *rules);

/* caller.c */
extern void caller_start(Caller *caller, Server *server);

/* fleet.c, for servers with a membership */
extern void fleet_record_snowflake(const Server *server, const IdgenLease *lease, int64_t id);
extern int64_t fleet_highest_segment(void);
extern void fleet_record_segment(int64_t before, int64_t id);

#endif
