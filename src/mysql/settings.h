/*
 * settings.h
 *		The system variables, and what the engine makes of them.
 */
#ifndef IDGEN_MYSQL_SETTINGS_H
#define IDGEN_MYSQL_SETTINGS_H

#include <limits.h>

#include "core/margin.h"
#include "core/snowflake.h"
#include "mysql/query.h"

/* Room for any setting that is text. */
#define IDGEN_SETTING_SIZE 1024

/*
 * X(name, default, min, max, comment).  The servers silently clamp a number to
 * its range.  A wrong node id must fail and not become another id, so node ids
 * are given the whole range here, and are checked when they are published.
 */
#define IDGEN_NUMBER_SETTINGS(X)                                                                   \
	X(node_id, -1, LLONG_MIN, LLONG_MAX, "This server's node id in snowflakes; -1 is unset")       \
	X(datacenter_id, -1, LLONG_MIN, LLONG_MAX, "The high 5 bits of the node id; -1 is unset")      \
	X(worker_id, -1, LLONG_MIN, LLONG_MAX, "The low 5 bits of the node id; -1 is unset")           \
	X(max_clock_wait, 1000, 0, INT_MAX, "Milliseconds to wait for a clock that went back")         \
	X(max_clock_jump, 86400000, 1000, 1LL << 50,                                                   \
	  "A forward step of the clock of more milliseconds is ignored")                               \
	X(max_drift, 1000, 0, INT_MAX, "Milliseconds that a burst may borrow from the future")         \
	X(max_wait, 10000, 100, INT_MAX,                                                               \
	  "Milliseconds that a call waits for a reservation or a lease")                               \
	X(max_workers, 2, 1, 64, "Threads that reserve batches at a time")                             \
	X(failover_margin, IDGEN_MARGIN_UNSET, IDGEN_MARGIN_UNSET, LLONG_MAX,                          \
	  "IDs that a tag jumps on a copy; -1 is a random 1 to 2% of its room")                        \
	X(lease_ttl, 60000, 1000, INT_MAX,                                                             \
	  "Milliseconds that snowflakes go on with the coordinator out of reach")

/* X(name, comment).  Each is on by default. */
#define IDGEN_FLAG_SETTINGS(X)                                                                     \
	X(require_privileges, "Whether drawing from tags, masking and unmasking need a grant")

/* X(name, default, comment).  SET GLOBAL first calls idgen_settings_check_<name>. */
#define IDGEN_TEXT_SETTINGS(X)                                                                     \
	X(layout, "twitter", "The layout of snowflakes: a preset, or spelled out")                     \
	X(on_clock_rollback, "continue", "When the clock goes back: continue, wait or error")          \
	X(leaf_table, "idgen.leaf_alloc", "The table that holds the tags, as database.table")

/* X(name, default, comment).  Text that only a restart can change. */
#define IDGEN_FIXED_SETTINGS(X)                                                                    \
	X(coordinator, "",                                                                             \
	  "The URL of the coordinator, which leases node ids and keeps shared counters")               \
	X(coordinator_password_file, "", "The file that holds the coordinator's password")

/* The server writes these, under its own lock, and then calls idgen_settings_publish. */
typedef struct IdgenVariables
{
#define IDGEN_NUMBER_FIELD(name, ...) long long name;
#define IDGEN_FLAG_FIELD(name, ...) char name;
#define IDGEN_TEXT_FIELD(name, ...) char *name;
	IDGEN_NUMBER_SETTINGS(IDGEN_NUMBER_FIELD)
	IDGEN_FLAG_SETTINGS(IDGEN_FLAG_FIELD)
	IDGEN_TEXT_SETTINGS(IDGEN_TEXT_FIELD)
	IDGEN_FIXED_SETTINGS(IDGEN_TEXT_FIELD)
} IdgenVariables;

extern IdgenVariables idgen_variables;

typedef struct IdgenTableName
{
	char database[IDGEN_NAME_SIZE / 2];
	char table[IDGEN_NAME_SIZE / 2];
} IdgenTableName;

typedef struct IdgenConfig
{
	bool installed;
	int64_t published_us;
	IdgenSnowflakeRules rules; /* without the lease; see idgen_snowflakes_find_rules */
	int32_t node;              /* as set, or IDGEN_NODE_UNSET */
	IdgenTableName leaf_table;
	int64_t max_wait_ms;
	int64_t lease_ttl_ms;
	int64_t failover_margin;
	bool require_privileges;
	int max_workers;
	char coordinator[IDGEN_SETTING_SIZE];
	char password_file[IDGEN_SETTING_SIZE];

	/* A bad value in an option file fails what depends on it.  A code of 0 is no error. */
	IdgenError layout_error;
	IdgenError snowflake_error;
	IdgenError leaf_table_error;
} IdgenConfig;

extern const IdgenHost idgen_host;

/* May SET give the setting this value, which may be NULL? */
#define IDGEN_DECLARE_CHECK(name, ...)                                                             \
	extern bool idgen_settings_check_##name(const char *value, IdgenError *error);
IDGEN_TEXT_SETTINGS(IDGEN_DECLARE_CHECK)

extern void idgen_settings_publish(void);
extern void idgen_settings_withdraw(void);

/* This thread's copy of the settings.  Calling this again may overwrite the copy. */
extern const IdgenConfig *idgen_config(void);

/* Fails unless idgen is running.  `problem` is NULL, or one of the errors in the config. */
extern bool idgen_config_require(const IdgenConfig *config, const IdgenError *problem,
								 IdgenError *error);

#endif
