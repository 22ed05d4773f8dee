/*
 * settings.h
 *		The server's settings, the same in every session.
 */
#ifndef IDGEN_SETTINGS_H
#define IDGEN_SETTINGS_H

#include "postgres/base/base.h"

#include "core/node.h"

#define IDGEN_MAX_WORKERS 64

typedef enum IdgenLagPolicy
{
	IDGEN_LAG_WARN,
	IDGEN_LAG_WAIT
} IdgenLagPolicy;

typedef struct IdgenSettings
{
	IdgenLayout layout;
	int32 node; /* IDGEN_NODE_UNSET, or fits the layout */
	int32 first_node;
	int32 nodes; /* 0 unless idgen.node_id is a range */

	/* Empty unless the setting is malformed.  A bad layout leaves the node id unread. */
	char layout_problem[IDGEN_LAYOUT_TEXT_SIZE];
	char node_problem[IDGEN_LAYOUT_TEXT_SIZE];

	int on_clock_rollback; /* an IdgenRollbackPolicy */
	int max_clock_wait_ms;
	int max_clock_jump_s;
	int max_drift_ms;
	bool synchronous_reserve;
	int margin;
	int on_standby_lag; /* an IdgenLagPolicy */
	int max_workers;
	int lease_ttl_ms;
	int debug_reserve_delay_ms;
	char coordinator[MAXPGPATH]; /* empty if unset, or one of the two texts below */
	char coordinator_password_file[MAXPGPATH];
} IdgenSettings;

/* What stands in for a coordinator's address that cannot be kept. */
#define IDGEN_COORDINATOR_HAD_PASSWORD "(hidden: holds a password)"
#define IDGEN_COORDINATOR_TOO_LONG "(too long)"

/* options.c: the values that PostgreSQL has assigned in this process. */

typedef struct IdgenOptionsState
{
	bool unpublished;      /* one has been assigned since they were last compared */
	bool has_read_files;   /* so they may differ from the postmaster's */
	bool files_unreadable; /* so they may be wrong */
} IdgenOptionsState;

extern IdgenOptionsState idgen_options;

extern void idgen_settings_define(void);
extern void idgen_options_read(IdgenSettings *settings);

/* settings.c: the values in force. */

/* Cheap.  The next call may change what the result points to. */
extern const IdgenSettings *idgen_settings(void);

/* These two fail if the layout is malformed, and the second also if the node id is. */
extern const IdgenLayout *idgen_server_layout(void);
extern const IdgenSettings *idgen_snowflake_settings(void);

#endif
