/*
 * prefetch.c
 *		The queue of reservations to make ahead of time, and the workers that serve it.
 *
 * A worker serves one database.  It leaves when it has been idle for a moment,
 * since DROP DATABASE and CREATE DATABASE ... TEMPLATE wait only five seconds
 * for it, and sooner when another database is waiting for its place.
 */
#include "postgres/counter/prefetch.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/latch.h"

#include "postgres/shmem/shmem.h"
#include "postgres/shmem/settings.h"

#define QUEUE_SIZE 256
#define IDLE_US 800000
#define TURN_US 200000            /* how long a busy worker may keep another database waiting */
#define LAUNCH_TIMEOUT_US 2000000 /* after which a worker that has not reported is given up */
#define LAUNCH_RETRY_US 50000
#define STALE_US 1000000

typedef struct Place
{
	Oid database; /* InvalidOid if the place is free */
	uint32 ticket;
	int64 launched_us;
	Latch *latch; /* NULL until the worker has started */
	bool leaving;
} Place;

typedef struct Queue
{
	LWLock lock;
	uint32 tickets;
	int64 launch_after_us;
	Place places[IDGEN_MAX_WORKERS];
	int length;
	IdgenRequest requests[QUEUE_SIZE]; /* in no order */
} Queue;

static Queue *queue;

/* In a worker. */
static Place *own_place;
static int64 idle_since_us;

static int64
lock_queue(void)
{
	if (queue == NULL)
		queue = idgen_shmem_area(IDGEN_AREA_PREFETCH, sizeof(Queue), NULL);
	LWLockAcquire(&queue->lock, LW_EXCLUSIVE);
	return idgen_system_monotonic_us();
}

static Place *
place_of(Oid database)
{
	for (int i = 0; i < IDGEN_MAX_WORKERS; i++)
		if (queue->places[i].database == database && !queue->places[i].leaving)
			return &queue->places[i];
	return NULL;
}

/* The oldest request of a database; with InvalidOid, of any database that has no worker. */
static IdgenRequest *
oldest_request(Oid database)
{
	IdgenRequest *oldest = NULL;

	for (IdgenRequest *request = queue->requests; request < queue->requests + queue->length;
		 request++)
		if ((oldest == NULL || request->asked_us < oldest->asked_us) &&
			(OidIsValid(database) ? request->database == database : !place_of(request->database)))
			oldest = request;
	return oldest;
}

static void
drop_requests(Oid database, int64 before_us)
{
	for (int i = queue->length - 1; i >= 0; i--)
		if (queue->requests[i].database == database && queue->requests[i].asked_us < before_us)
			queue->requests[i] = queue->requests[--queue->length];
}

static bool
launch(Place *place, Oid database, int64 now_us)
{
	if (!idgen_launch("idgen prefetch", "idgen_worker_main", true, UInt32GetDatum(++queue->tickets),
					  NULL))
	{
		queue->launch_after_us = now_us + LAUNCH_RETRY_US;
		return false;
	}
	*place = (Place){.database = database, .ticket = queue->tickets, .launched_us = now_us};
	return true;
}

/* Starts workers for the databases that are waiting, or has those that run make room. */
static void
dispatch(int max_workers, int64 now_us)
{
	IdgenRequest *waiting;
	int running = 0;

	for (Place *place = queue->places; place < queue->places + IDGEN_MAX_WORKERS; place++)
	{
		if (place->latch == NULL && now_us - place->launched_us > LAUNCH_TIMEOUT_US)
			place->database = InvalidOid;
		running += OidIsValid(place->database);
	}
	for (; (waiting = oldest_request(InvalidOid)) != NULL; running++)
		if (running >= max_workers || now_us < queue->launch_after_us ||
			!launch(place_of(InvalidOid), waiting->database, now_us))
			break;
	if (waiting != NULL)
		for (Place *place = queue->places; place < queue->places + IDGEN_MAX_WORKERS; place++)
			if (place->latch != NULL)
				SetLatch(place->latch);
}

void
idgen_prefetch_ask(Oid sequence, const char *tag)
{
	int max_workers = idgen_settings()->max_workers;
	Latch *latch = NULL;
	int64 now_us;
	Place *place;
	int i = 0;

	if (max_workers == 0 || IsBinaryUpgrade || !IsUnderPostmaster)
		return;
	now_us = lock_queue();
	while (i < queue->length &&
		   (queue->requests[i].sequence != sequence || queue->requests[i].database != MyDatabaseId))
		i++;
	if (i == queue->length && i < QUEUE_SIZE)
	{
		IdgenRequest *request = &queue->requests[queue->length++];

		request->database = MyDatabaseId;
		request->sequence = sequence;
		request->asked_us = now_us;
		strlcpy(request->tag, tag, sizeof(request->tag));
	}
	place = place_of(MyDatabaseId);
	if (place != NULL && place->latch != NULL)
		latch = place->latch;
	else
		dispatch(max_workers, now_us);
	LWLockRelease(&queue->lock);
	if (latch != NULL)
		SetLatch(latch);
}

static void
give_up_place(int code, Datum max_workers)
{
	int64 now_us;

	LWLockReleaseAll();
	now_us = lock_queue();

	/* Otherwise a database that has been dropped would have workers started for ever. */
	if (code != 0)
		drop_requests(own_place->database, PG_INT64_MAX);
	*own_place = (Place){0};
	dispatch(DatumGetInt32(max_workers), now_us);
	LWLockRelease(&queue->lock);
}

Oid
idgen_prefetch_begin(Datum ticket)
{
	int max_workers = idgen_settings()->max_workers;

	idle_since_us = lock_queue();
	for (Place *place = queue->places; place < queue->places + IDGEN_MAX_WORKERS; place++)
		if (OidIsValid(place->database) && place->ticket == DatumGetUInt32(ticket))
		{
			before_shmem_exit(give_up_place, Int32GetDatum(max_workers));
			own_place = place;
			place->latch = MyLatch;
			place->launched_us = idle_since_us;
		}
	LWLockRelease(&queue->lock);
	return own_place ? own_place->database : InvalidOid;
}

bool
idgen_prefetch_next(IdgenRequest *request)
{
	static bool has_served;

	for (;;)
	{
		int64 now_us = lock_queue();
		IdgenRequest *own = oldest_request(MyDatabaseId);
		bool others_wait = oldest_request(InvalidOid) != NULL;
		bool leaving = own == NULL
						   ? others_wait || now_us - idle_since_us >= IDLE_US
						   : others_wait && has_served && now_us - own_place->launched_us > TURN_US;

		own_place->leaving = leaving;
		if (own != NULL && !leaving)
		{
			*request = *own;
			*own = queue->requests[--queue->length];
			idle_since_us = now_us;
			has_served = true;
		}
		LWLockRelease(&queue->lock);
		if (leaving || own != NULL)
			return !leaving;

		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 (idle_since_us + IDLE_US - now_us) / 1000 + 1,
						 idgen_wait_event(IDGEN_WAIT_WORKER_IDLE));
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

void
idgen_prefetch_drop_stale(void)
{
	drop_requests(MyDatabaseId, lock_queue() - STALE_US);
	LWLockRelease(&queue->lock);
}
