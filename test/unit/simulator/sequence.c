/*
 * sequence.c
 *		An ordinary sequence under setval, RESTART, plain nextval, crashes and clean stops.
 *
 * Setting the sequence begins a new era.  Statements that begin in an era get
 * values of that era alone, and none twice, whoever draws them.
 */
#include <string.h>

#include "core/nextval.h"
#include "simulator/disk.h"
#include "simulator/ledger.h"
#include "simulator/scenarios.h"

#define CALLERS 3
#define FAULTS 40

/* The disk's limit is the sequence's value; it has yet to be issued if the version is this one. */
static Disk disk;
static int64_t uncalled_version;
static int64_t increment;

static IdgenSegment segment;
static IdgenSharedNumbering numbering;
static IdgenStopped stopped;
static struct
{
	IdgenStopped stopped;
	IdgenNumbering numbering;
} stop_file;

static struct
{
	Ledger ledger;
	int64_t first;
	int64_t issued;
	bool may_have_gaps;
} era;
static int busy;

typedef struct Reservation
{
	IdgenStore disk;
	IdgenTagRules rules;
	int64_t version; /* as it was read */
	bool is_worker;
} Reservation;

static int64_t
now_us(void)
{
	return world.now_us + SECOND;
}

static const IdgenHost host = {.monotonic_us = now_us};

static IdgenSequenceState
state_now(void)
{
	return (IdgenSequenceState){disk.written.limit, disk.written.version != uncalled_version,
								disk.written.version, increment, INT64_MAX};
}

static bool
store_lock(void *context)
{
	return ((Reservation *) context)->disk.lock(&disk);
}

static void
store_unlock(void *context)
{
	((Reservation *) context)->disk.unlock(&disk);
}

static bool
store_read(void *context, IdgenStored *stored)
{
	Reservation *reservation = context;
	IdgenSequenceState state = state_now();

	reservation->version = state.version;
	return idgen_nextval_read(&segment, &numbering, &stopped, &state, &reservation->rules,
							  stored) ||
		   !reservation->is_worker;
}

/* Users do not take the lock, so the write compares first. */
static bool
store_write(void *context, IdgenStored *stored)
{
	IdgenNumbering copy;

	(void) idgen_numbering_get(&numbering, &copy);
	if (disk.written.version != ((Reservation *) context)->version)
		return false;
	disk.written = (IdgenStored){.limit = idgen_numbering_value(&copy, stored->limit),
								 .version = ++disk.writes};
	stored->version = disk.written.version;
	return true;
}

static bool
store_sync(void *context)
{
	return ((Reservation *) context)->disk.sync(&disk);
}

static IdgenStore
open_store(Reservation *reservation, bool is_worker)
{
	IdgenStore store = {reservation, store_lock,   store_read,      store_write,
						store_sync,  store_unlock, .allocate = NULL};

	*reservation = (Reservation){.disk = disk_store(&disk), .is_worker = is_worker};
	if (stopped.is_valid)
		(void) idgen_segment_resume(&segment, &store, &stopped);
	return store;
}

static void
record(int64_t era_number, int64_t value)
{
	if (era_number != era.ledger.number)
		return;
	if (value < era.first || (value - era.first) % increment != 0)
		violation("%" PRId64 " is no value of a sequence that was set to give %" PRId64, value,
				  era.first);
	ledger_add_unordered(&era.ledger, value);
	era.ledger.highest = era.issued++ == 0 ? value : idgen_max(era.ledger.highest, value);
	counts[COUNT_SEQUENCE_VALUES]++;
}

static void
run_statement(void)
{
	int64_t era_number = era.ledger.number;
	IdgenSequenceState state = state_now();
	bool usable = idgen_nextval_is_current(&segment, &numbering, &state);
	IdgenWindow window = {0};
	IdgenNumbering own = {0};
	Reservation reservation;
	IdgenStore store;

	for (int64_t rows = any_scale(40); rows > 0; rows--)
	{
		IdgenSegmentDraw draw = {0};

		if (!idgen_segment_try(&segment, &window, &draw.id))
		{
			usable = usable && idgen_segment_draw(&segment, &window, &draw);
			while (!usable || !idgen_nextval_numbering_of(&numbering, draw.id, &own))
			{
				window = (IdgenWindow){0};
				store = open_store(&reservation, false);
				if (idgen_segment_stall(&segment, &store, &reservation.rules, &host, &draw) !=
					IDGEN_OK)
					return;
				usable = true;
			}
		}
		record(era_number, idgen_numbering_value(&own, draw.id));
		if (draw.prefetch_due)
		{
			store = open_store(&reservation, true);
			(void) idgen_segment_prefetch(&segment, &store, &reservation.rules, &host);
		}
	}
}

static void
run_caller(void *argument)
{
	(void) argument;
	for (;; sleep_us(any_scale(4) * world.tempo_us))
	{
		busy++;
		run_statement();
		busy--;
	}
}

/* The file is never removed, as if each start were from a snapshot of the disk. */
static void
boot(bool loses_power)
{
	kill_machine(&segment);
	disk_crash(&disk, loses_power);
	busy = 0;
	idgen_segment_init(&segment);
	stopped = stop_file.stopped;
	idgen_numbering_set(&numbering, &stop_file.numbering);
	for (int i = 0; i < CALLERS; i++)
		spawn(run_caller, NULL, &segment);
}

/* Callers go on for a moment after the record is made, unless none was drawing. */
static void
stop_and_start(void)
{
	IdgenStopped left;

	while (disk.holder != NULL)
		sleep_us(50);
	disk_lock(&disk);
	left = stopped;
	stopped.is_valid = false;
	idgen_segment_stop(&segment, &left);
	(void) idgen_numbering_get(&numbering, &stop_file.numbering);
	stop_file.stopped = left;
	disk_release(&disk, this_process());
	if (busy > 0)
	{
		era.may_have_gaps = true;
		pause_about(world.tempo_us);
	}
	else if (!era.may_have_gaps && era.issued > 0)
	{
		counts[COUNT_GAP_CHECKS]++;
		if (era.ledger.highest != era.first + (era.issued - 1) * increment)
			violation("clean stops have left a gap below %" PRId64, era.ledger.highest);
	}
	counts[COUNT_CLEAN_STOPS]++;
	disk.durable = disk.written;
	boot(false);
}

static void
set_sequence(int64_t value, bool is_called)
{
	disk_overwrite(&disk, value);
	uncalled_version = is_called ? 0 : disk.written.version;
	era.ledger = ledger_open("a sequence's values");
	era.first = value + (is_called ? increment : 0);
	era.issued = 0;
	era.may_have_gaps = busy > 0;
}

static void
inflict_fault(int kind)
{
	IdgenSequenceState state = state_now();

	counts[COUNT_CHANGES] += kind < 2;
	if (kind == 0)
		set_sequence(one_in(2) ? state.value : below(300) - 100, one_in(2));
	else if (kind == 1)
	{
		disk_overwrite(&disk, state.value + (state.is_called ? increment : 0));
		record(era.ledger.number, disk.written.limit);
		era.may_have_gaps = true;
	}
	else if (kind == 2)
	{
		counts[COUNT_CRASHES]++;
		era.may_have_gaps = true;
		boot(one_in(2));
	}
	else
		stop_and_start();
}

void
simulate_sequence(void)
{
	uint64_t allowed = random_bits();
	int64_t issued;

	world.tempo_us = MS;
	ledger_forget_all();
	disk = disk_new("the sequence", (DiskFaults){.failed = (int) ANY_OF(0, 0, 20)}, true);
	increment = ANY_OF(1, 1, 7);
	memset(&stop_file, 0, sizeof(stop_file));
	busy = 0;
	set_sequence(1, false);
	boot(false);
	for (int i = 0; i < FAULTS; i++)
	{
		int kind = (int) below(4);

		sleep_us(any_scale(8 * world.tempo_us));
		era.may_have_gaps |= disk.faults.failed != 0;
		if (allowed >> kind & 1)
			inflict_fault(kind);
	}

	world.healed = true;
	issued = era.issued;
	for (int64_t until_us = world.now_us + 20 * SECOND; era.issued == issued; sleep_us(10 * MS))
		if (world.now_us > until_us)
			violation("no value comes once the faults have healed");
}
