/*
 * incarnation.c
 *		Whether this server's data is a copy, and since when.
 *
 * The first process that asks compares the data directory with its incarnation file
 * (core/incarnation.c), and the timeline with the one in that file.  It does so
 * before the server's first ID, and keeps what it finds in the file.
 *
 * A new timeline is a copy too, unless it began with a planned switchover: the old
 * primary's last record is its shutdown, and the promotion followed within minutes.
 */
#include "postgres/store/store.h"

#include <fcntl.h>
#include <unistd.h>

#include "access/timeline.h"
#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xloginsert.h"
#include "access/xlogreader.h"
#include "catalog/pg_control.h"
#include "storage/fd.h"
#include "utils/timestamp.h"

#include "core/platform.h"

#define SWITCHOVER_SECONDS 300
#define LAUNCH_RETRY_US 1000000

/* The server may log changed settings before it logs the end of its recovery. */
#define RECORDS_BEFORE_END 4

/* What the file keeps for us. */
enum
{
	NOTE_TIMELINE, /* as the server last ran as a primary, and these flags: */
	NOTE_COPIED_AT,
	NOTE_REASON,
	NOTE_KNOWN_AT,
	NOTE_POSITION /* of the WAL, when the file was written */
};
#define WAS_STANDBY (UINT64CONST(1) << 32)

typedef struct State
{
	LWLock lock;
	IdgenAtomic role;       /* in which it was looked at: 0 not yet, or one of the two below */
	IdgenAtomic has_worker; /* that will see the server stop */
	IdgenAtomic launch_after_us;
	bool is_noted_as_stopped;
	IdgenIncarnation incarnation;
} State;

#define AS_STANDBY 1
#define AS_PRIMARY 2

/* What the WAL tells of how a timeline began. */
typedef struct Promotion
{
	TimestampTz time; /* 0 unless it was a promotion whose WAL is still there */
	bool was_planned;
} Promotion;

static State *state;

/* The server's own reader raises an error for WAL that has been removed. */
static int
read_wal_page(XLogReaderState *reader, XLogRecPtr page, int needed, XLogRecPtr record, char *bytes)
{
	char path[MAXPGPATH];
	XLogSegNo segment;
	ssize_t length;
	int file;

	XLByteToSeg(page, segment, wal_segment_size);
	XLogFilePath(
		path, tliOfPointInHistory((segment + 1) * wal_segment_size - 1, idgen_timeline_history()),
		segment, wal_segment_size);
	file = OpenTransientFile(path, O_RDONLY | PG_BINARY);
	if (file < 0)
		return -1;
	length = pread(file, bytes, XLOG_BLCKSZ, (off_t) XLogSegmentOffset(page, wal_segment_size));
	CloseTransientFile(file);
	return length == XLOG_BLCKSZ ? XLOG_BLCKSZ : -1;
}

static bool
is_record(XLogReaderState *reader, uint8 kind)
{
	return XLogRecGetRmid(reader) == RM_XLOG_ID &&
		   (XLogRecGetInfo(reader) & ~XLR_INFO_MASK) == kind;
}

static Promotion
read_promotion(XLogRecPtr begin)
{
	XLogReaderState *reader =
		XLogReaderAllocate(wal_segment_size, NULL, XL_ROUTINE(.page_read = read_wal_page), NULL);
	XLogRecPtr previous = InvalidXLogRecPtr;
	Promotion promotion = {0};
	char *problem;

	if (reader == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));

	/* A timeline may begin with a page, whose header comes before its first record. */
	if (begin % XLOG_BLCKSZ == 0)
		begin += XLogSegmentOffset(begin, wal_segment_size) == 0 ? SizeOfXLogLongPHD
																 : SizeOfXLogShortPHD;
	XLogBeginRead(reader, begin);
	for (int i = 0;
		 i < RECORDS_BEFORE_END && promotion.time == 0 && XLogReadRecord(reader, &problem); i++)
	{
		if (i == 0)
			previous = XLogRecGetPrev(reader);
		if (is_record(reader, XLOG_END_OF_RECOVERY))
			promotion.time = ((xl_end_of_recovery *) XLogRecGetData(reader))->end_time;
	}
	if (promotion.time != 0)
	{
		XLogBeginRead(reader, previous);
		promotion.was_planned =
			XLogReadRecord(reader, &problem) != NULL &&
			is_record(reader, XLOG_CHECKPOINT_SHUTDOWN) &&
			llabs(timestamptz_to_time_t(promotion.time) -
				  ((CheckPoint *) XLogRecGetData(reader))->time) <= SWITCHOVER_SECONDS;
	}
	XLogReaderFree(reader);
	return promotion;
}

/* A promotion writes its history file first.  In a copy of the promoted server, that is newer. */
static bool
was_promoted_here(TimestampTz time)
{
	char path[MAXPGPATH];
	int64 born_us;
	int file;

	TLHistoryFilePath(path, idgen_timeline());
	file = OpenTransientFile(path, O_RDONLY | PG_BINARY);
	if (file < 0)
		return false;
	born_us = idgen_file_birth_ns(file) / 1000;
	CloseTransientFile(file);
	return born_us != 0 ? time_t_to_timestamptz(0) + born_us <= time : PgStartTime <= time;
}

/* Where the last unplanned change of timeline after `known` was; 0 if all were planned. */
static XLogRecPtr
last_unplanned(TimeLineID known, XLogRecPtr now)
{
	ListCell *cell;

	foreach (cell, idgen_timeline_history())
	{
		const TimeLineHistoryEntry *timeline = lfirst(cell);
		Promotion promotion;

		if (timeline->tli <= Max(known, 1))
			break;
		promotion = read_promotion(timeline->begin);

		/* With no file, an earlier release may have drawn here ever since the timeline began. */
		if (timeline->tli == idgen_timeline() && !was_promoted_here(promotion.time))
			return known == 0 ? timeline->begin : now;
		if (!promotion.was_planned)
			return timeline->begin;
	}
	return InvalidXLogRecPtr;
}

/* A position above every page's LSN so far, which a crash cannot take back. */
static XLogRecPtr
durable_position(void)
{
	char nothing = 0;
	XLogRecPtr position;

	XLogBeginInsert();
	XLogRegisterData(&nothing, sizeof(nothing));
	position = XLogInsert(RM_XLOG_ID, XLOG_NOOP);
	XLogFlush(position);
	return position;
}

static void
look_as_primary(IdgenStart start, uint64 *notes)
{
	TimeLineID known = (TimeLineID) notes[NOTE_TIMELINE];
	XLogRecPtr now = durable_position();
	XLogRecPtr copied_at = InvalidXLogRecPtr;
	IdgenCopyReason reason = IDGEN_COPY_BY_RECOVERY;

	if (start == IDGEN_FIRST_START)
		notes[NOTE_KNOWN_AT] = now;
	if (start == IDGEN_FIRST_START ||
		(start != IDGEN_REBOOTED && notes[NOTE_TIMELINE] != 0 && Max(known, 1) < idgen_timeline()))
		copied_at = last_unplanned(start == IDGEN_FIRST_START ? 0 : Max(known, 1), now);
	else if (start != IDGEN_RESTARTED || notes[NOTE_TIMELINE] != idgen_timeline() ||
			 now < notes[NOTE_POSITION])
	{
		copied_at = now;
		reason = start == IDGEN_REBOOTED ? IDGEN_COPY_AFTER_REBOOT : IDGEN_COPY_OF_FILES;
	}
	if (copied_at != InvalidXLogRecPtr)
	{
		notes[NOTE_COPIED_AT] = copied_at;
		notes[NOTE_REASON] = reason;
	}

	/* A rewind or a recovery may have left the origin's later WAL behind. */
	notes[NOTE_COPIED_AT] = Min(notes[NOTE_COPIED_AT], now);
	notes[NOTE_KNOWN_AT] = Min(notes[NOTE_KNOWN_AT], now);
	notes[NOTE_TIMELINE] = idgen_timeline();
	notes[NOTE_POSITION] = now;
}

/* The node id in this database's mark, which is that of the last primary that drew here. */
static int32
origin_node(const IdgenLayout *layout)
{
	int64 mark = OidIsValid(MyDatabaseId) ? idgen_page_glance(idgen_objects()->mark).value : -1;

	return mark < 0 ? IDGEN_NODE_UNSET : idgen_layout_node_of(layout, mark);
}

static void
write_file(const IdgenIncarnation *incarnation, bool is_stopping)
{
	if (!idgen_incarnation_write(".", incarnation, is_stopping))
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not write file \"%s\": %m", IDGEN_INCARNATION_FILE),
				errhint("No ID can be issued until the file can be replaced. Check the data "
						"directory's free space and permissions."));
}

static void
look(int role)
{
	IdgenSettings settings = *idgen_settings();
	const IdgenLayout *layout = settings.layout_problem[0] == '\0' ? &settings.layout : NULL;
	int32 taken = IDGEN_NODE_UNSET;
	IdgenIncarnation incarnation;
	IdgenStart start;

	/* The mark is read only for a new node id, and cannot be under our lock. */
	if (layout != NULL && idgen_incarnation_read(".", &incarnation) != IDGEN_RESTARTED)
		taken = origin_node(layout);
	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	if (idgen_load(&state->role) < role)
	{
		start = idgen_incarnation_read(".", &incarnation);
		if (start != IDGEN_RESTARTED &&
			!idgen_incarnation_renew(&incarnation, &idgen_host, layout, taken))
			idgen_check_status(IDGEN_NO_RANDOMNESS, NULL);
		if (role == AS_PRIMARY)
			look_as_primary(start, incarnation.notes);
		else
			incarnation.notes[NOTE_TIMELINE] |= WAS_STANDBY;
		write_file(&incarnation, IsBinaryUpgrade);
		state->incarnation = incarnation;
		idgen_store(&state->role, role);
		idgen_launch_stop_worker();
	}
	LWLockRelease(&state->lock);
}

static void
attach(void)
{
	if (state == NULL)
		state = idgen_shmem_area(IDGEN_AREA_INCARNATION, sizeof(State), NULL);
}

IdgenIncarnation
idgen_incarnation(void)
{
	static IdgenIncarnation incarnation;
	static int known_role;
	int role = known_role == AS_PRIMARY || !RecoveryInProgress() ? AS_PRIMARY : AS_STANDBY;

	if (known_role != role)
	{
		attach();
		if (idgen_load(&state->role) < role)
			look(role);
		LWLockAcquire(&state->lock, LW_SHARED);
		incarnation = state->incarnation;
		LWLockRelease(&state->lock);
		known_role = role;
	}
	return incarnation;
}

IdgenLineage
idgen_lineage(void)
{
	IdgenIncarnation incarnation = idgen_incarnation();
	XLogRecPtr timeline_began =
		((TimeLineHistoryEntry *) linitial(idgen_timeline_history()))->begin;

	Assert(!RecoveryInProgress());
	return (IdgenLineage){.copied_at = incarnation.notes[NOTE_COPIED_AT],
						  .reason = (IdgenCopyReason) incarnation.notes[NOTE_REASON],
						  .began_at = Max(incarnation.notes[NOTE_COPIED_AT], timeline_began),
						  .known_at = incarnation.notes[NOTE_KNOWN_AT]};
}

int32
idgen_node_id(const IdgenSettings *settings)
{
	if (settings->node != IDGEN_NODE_UNSET)
		return settings->node;
	return idgen_node_of_draw(&settings->layout, idgen_incarnation().node_draw);
}

void
idgen_launch_stop_worker(void)
{
	int64 now_us = idgen_system_monotonic_us();
	int64 launch_after_us;

	attach();
	launch_after_us = idgen_load(&state->launch_after_us);
	if (!idgen_load(&state->has_worker) && now_us >= launch_after_us &&
		idgen_cas(&state->launch_after_us, launch_after_us, now_us + LAUNCH_RETRY_US))
		(void) idgen_launch("idgen shutdown", "idgen_stop_worker_main", false, 0, NULL);
}

bool
idgen_note_stop_worker(bool runs)
{
	attach();
	return idgen_cas(&state->has_worker, !runs, runs);
}

void
idgen_incarnation_note(bool is_stopping)
{
	attach();
	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	if (idgen_load(&state->role) != 0 && state->is_noted_as_stopped != is_stopping)
	{
		write_file(&state->incarnation, is_stopping);
		state->is_noted_as_stopped = is_stopping;
	}
	LWLockRelease(&state->lock);
}

void
idgen_incarnation_found(void)
{
	IdgenIncarnation incarnation;

	if (idgen_incarnation_read(".", &incarnation) == IDGEN_FIRST_START &&
		idgen_incarnation_renew(&incarnation, &idgen_host, NULL, IDGEN_NODE_UNSET))
	{
		incarnation.notes[NOTE_TIMELINE] = 1;
		(void) idgen_incarnation_write(".", &incarnation, true);
	}
}
