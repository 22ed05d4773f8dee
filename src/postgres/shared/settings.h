/*
 * settings.h
 *		The server's settings, the same in every session.
 */
#ifndef IDGEN_SETTINGS_H
#define IDGEN_SETTINGS_H

#include "postgres/compat.h"

#include "core/node.h"

#define IDGEN_MAX_WORKERS 64

typedef struct IdgenSettings
{
	IdgenLayout layout;
	int32 node; /* IDGEN_NODE_UNSET, or fits the layout */

	/* Empty unless the setting is malformed.  A bad layout leaves the node id unread. */
	char layout_problem[IDGEN_LAYOUT_TEXT_SIZE];
	char node_problem[IDGEN_LAYOUT_TEXT_SIZE];

	int on_clock_rollback; /* an IdgenRollbackPolicy */
	int max_clock_wait_ms;
	int max_clock_jump_s;
	int max_drift_ms;
	bool synchronous_reserve;
	int max_workers;
	int lease_ttl_ms;
	int debug_reserve_delay_ms;
	char coordinator[MAXPGPATH]; /* empty if unset, or one of the two texts below */
	char coordinator_password_file[MAXPGPATH];
} IdgenSettings;

typedef enum IdgenLagPolicy
{
	IDGEN_LAG_WARN,
	IDGEN_LAG_WAIT
} IdgenLagPolicy;

/* Apart from the rest, whose layout sessions of 0.1.0 share. */
typedef struct IdgenFailoverSettings
{
	int margin;
	int on_standby_lag; /* an IdgenLagPolicy */
	int32 first_node;
	int32 nodes; /* 0 unless idgen.node_id is a range */
} IdgenFailoverSettings;

/* What stands in for a coordinator's address that cannot be kept. */
#define IDGEN_COORDINATOR_HAD_PASSWORD "(hidden: holds a password)"
#define IDGEN_COORDINATOR_TOO_LONG "(too long)"

extern void idgen_settings_define(void);

/* Cheap.  The next call may change what the result points to. */
extern const IdgenSettings *idgen_settings(void);
extern const IdgenFailoverSettings *idgen_failover_settings(void);

/* These two fail if the layout is malformed, and the second also if the node id is. */
extern const IdgenLayout *idgen_server_layout(void);
extern const IdgenSettings *idgen_snowflake_settings(void);

#endif
