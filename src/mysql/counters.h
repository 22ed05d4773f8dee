/*
 * counters.h
 *		Workers' calls to the coordinator, for shared tags and the health check.
 *
 * They have a connection of their own, so that they never delay the lease.
 */
#ifndef IDGEN_MYSQL_COUNTERS_H
#define IDGEN_MYSQL_COUNTERS_H

#include "coordinator/counter.h"
#include "coordinator/link.h"
#include "mysql/error.h"

/* A counter's name, and the settings that all the tags that share it must have. */
typedef struct IdgenSharedCounter
{
	char name[IDGEN_COUNTER_NAME_SIZE];
	int64_t start;
	int32_t increment;
	int64_t max_value;
	int32_t max_step; /* may differ; it tells how small a jump is too small */
} IdgenSharedCounter;

extern bool idgen_counters_equal(const IdgenSharedCounter *one, const IdgenSharedCounter *other);

/*
 * Fills in the call's name and rules, and makes it.  It waits out a short outage.
 * A call that needs the tag's room fails as IdgenCounterCall says.
 */
extern bool idgen_counters_call(const IdgenSharedCounter *counter, IdgenCounterCall *call,
								IdgenError *error);

/* What the health check finds at the coordinator. */
extern bool idgen_counters_inspect(IdgenFindings *findings, IdgenError *error);

/* Once the settings are withdrawn: closes the connection. */
extern void idgen_counters_stop(void);

#endif
