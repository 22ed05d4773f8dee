/*
 * work.h
 *		Background threads, which do all that touches a table or a disk.
 *
 * A caller cannot run SQL apart from its own transaction, so it hands a job to
 * a worker, and either goes on or waits for a bounded time.
 */
#ifndef IDGEN_MYSQL_WORK_H
#define IDGEN_MYSQL_WORK_H

#include <pthread.h>

#include "core/segment.h"
#include "mysql/query.h"

/* Each lane has its own threads, so that a locked tag holds up neither snowflakes nor reads. */
typedef enum IdgenLane
{
	IDGEN_LANE_READ,
	IDGEN_LANE_MARK,
	IDGEN_LANE_RESERVE,
	IDGEN_LANE_SHARED, /* whatever may wait for the coordinator */
	IDGEN_LANES
} IdgenLane;

/* Copied to the worker and back, so that a caller can leave at any time. */
typedef struct IdgenJob
{
	IdgenLane lane;
	bool (*run)(struct IdgenJob *job, IdgenQuery *query);
	const char *action; /* follows "could not" in a message, and is followed by the name */
	char name[IDGEN_NAME_SIZE];
	void *subject;    /* jobs of one lane with the same subject never run at once */
	int64_t value;    /* an argument or a result */
	IdgenBatch range; /* a result */
	char text[4 * IDGEN_MESSAGE_SIZE]; /* a result */
} IdgenJob;

/* Queues the job unless one with the same function and subject is queued.  A failure goes to the
 * log. */
extern void idgen_work_post(const IdgenJob *job);

/* Runs the job, again and again while it meets locks, until the deadline. */
extern bool idgen_work_call(IdgenJob *job, int64_t deadline_us, IdgenError *error);

/* The monotonic time at which a wait that begins now must end. */
extern int64_t idgen_work_deadline(void);

/* Sleeps for at most so long.  Fails if the caller's statement has been killed. */
extern bool idgen_work_nap(int64_t duration_us, IdgenError *error);

/* Prepares a condition for idgen_work_wait, which needs one on the monotonic clock. */
extern void idgen_work_init_condition(pthread_cond_t *condition);

/* Waits for a signal.  False once the monotonic clock has reached `until_us`. */
extern bool idgen_work_wait(pthread_cond_t *condition, pthread_mutex_t *held, int64_t until_us);

/* Starts a thread that nobody joins. */
extern bool idgen_work_spawn(void *(*run)(void *), void *argument);

/* Why a job last failed that no caller waited for; empty if none has. */
extern void idgen_work_last_error(char message[IDGEN_MESSAGE_SIZE]);

#endif
