/*
 * engine.h
 *		What an adapter registers besides functions and settings: a start, a stop, and the status.
 */
#ifndef IDGEN_MYSQL_ENGINE_H
#define IDGEN_MYSQL_ENGINE_H

#include "mysql/error.h"

/* Once idgen_variables is filled in.  It runs no SQL, so the server may still be starting. */
extern void idgen_engine_start(void);

/* From now on calls fail.  Jobs under way end by themselves. */
extern void idgen_engine_stop(void);

#define IDGEN_STATUS_VARIABLES(X)                                                                  \
	X(node_id)                                                                                     \
	X(node_source)                                                                                 \
	X(layout)                                                                                      \
	X(layout_ends_at)                                                                              \
	X(ahead_by)                                                                                    \
	X(clock_rollbacks)                                                                             \
	X(clock_jumps)                                                                                 \
	X(lease_expires_at)                                                                            \
	X(coordinator_error)                                                                           \
	X(prefetches)                                                                                  \
	X(stalls)                                                                                      \
	X(stall_time)                                                                                  \
	X(safe_lag)                                                                                    \
	X(last_error)                                                                                  \
	X(failed_draws)                                                                                \
	X(setting_error)                                                                               \
	X(incarnation)                                                                                 \
	X(version)

/* Each writes its value as text; one that is unknown stays empty, so the text must start so. */
#define IDGEN_DECLARE_STATUS(name) extern void idgen_show_##name(char text[IDGEN_MESSAGE_SIZE]);
IDGEN_STATUS_VARIABLES(IDGEN_DECLARE_STATUS)

#endif
