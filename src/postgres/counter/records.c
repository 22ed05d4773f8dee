/*
 * records.c
 *		What a database records about its jumps, and for the standby that may succeed it.
 *
 * Each record is a sequence: it follows the WAL in order with the reservations,
 * and can be written in any transaction.  Dumps leave them out.
 */
#include "postgres/counter/jump.h"

#include "access/xlog.h"
#include "common/hashfn.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

/* The fields of idgen_private.counters_settled, from the lowest bit. */
#define CLUSTER_MASK ((INT64CONST(1) << 24) - 1)
#define TIMELINE_SHIFT 24
#define TIMELINE_MASK ((INT64CONST(1) << 30) - 1)
#define DUMPS_SHIFT 54
#define HAD_STANDBYS (INT64CONST(1) << 62)

#define DUMPS_MASK 255

/* The fields of idgen_private.settled_at.  The position is above them. */
#define CAUSE_MASK 7
#define OWED_SHIFT 3
#define IS_UNDER_WAY (1 << 6)
#define HAS_ORIGIN (1 << 7)
#define IS_SUBSCRIBED (1 << 8)
#define POSITION_SHIFT 9

/*
 * idgen_private.failover_margin has the margin in its low half, and the earlier one above.
 * 0.2.0 wrote its default there, so that number stands for "unset" unless it has this flag.
 */
#define EARLIER_SHIFT 32
#define MARGIN_IS_SET (INT64CONST(1) << 31)

static Oid
find(const char *name)
{
	return get_relname_relid(name, idgen_objects()->schema);
}

static int64
this_cluster(void)
{
	uint64 identifier = GetSystemIdentifier();

	return hash_bytes((const unsigned char *) &identifier, sizeof(identifier)) & CLUSTER_MASK;
}

Oid
idgen_settled_sequence(void)
{
	return find("counters_settled");
}

/* A record that the SQL objects lack reads as one that was never written. */
static IdgenPage
read_record(const char *name)
{
	Oid sequence = find(name);

	return OidIsValid(sequence) ? idgen_page_glance(sequence) : (IdgenPage){0};
}

IdgenSettled
idgen_settled_read(void)
{
	IdgenPage where = read_record("counters_settled");
	IdgenPage when = read_record("settled_at");

	if (!where.is_called)
		return (IdgenSettled){.timeline = idgen_timeline()};
	return (IdgenSettled){.elsewhere = (where.value & CLUSTER_MASK) != this_cluster(),
						  .had_standbys = (where.value & HAD_STANDBYS) != 0,
						  .timeline = (TimeLineID) (where.value >> TIMELINE_SHIFT & TIMELINE_MASK),
						  .dumps = (int) (where.value >> DUMPS_SHIFT & DUMPS_MASK),
						  .is_complete = when.is_called,
						  .position = (XLogRecPtr) when.value >> POSITION_SHIFT << 3,
						  .cause = (IdgenCause) (when.value & CAUSE_MASK),
						  .owed = (IdgenCause) (when.value >> OWED_SHIFT & CAUSE_MASK),
						  .is_under_way = (when.value & IS_UNDER_WAY) != 0,
						  .has_origin = (when.value & HAS_ORIGIN) != 0,
						  .is_subscribed = (when.value & IS_SUBSCRIBED) != 0,
						  .lsn = when.lsn};
}

/* The position goes first: a crash in between then only repeats a jump. */
void
idgen_settled_write(const IdgenSettled *settled)
{
	Oid when = find("settled_at");
	int64 cluster = settled->elsewhere ? ~this_cluster() & CLUSTER_MASK : this_cluster();

	/* Records of the WAL are aligned, so the position's lowest bits are not stored. */
	if (OidIsValid(when))
		idgen_page_set(when, (int64) (settled->position >> 3 << POSITION_SHIFT) | settled->cause |
								 settled->owed << OWED_SHIFT |
								 (settled->is_under_way ? IS_UNDER_WAY : 0) |
								 (settled->has_origin ? HAS_ORIGIN : 0) |
								 (settled->is_subscribed ? IS_SUBSCRIBED : 0));
	idgen_page_set(idgen_settled_sequence(),
				   cluster | (settled->timeline & TIMELINE_MASK) << TIMELINE_SHIFT |
					   (int64) DUMPS_MASK << DUMPS_SHIFT |
					   (settled->had_standbys ? HAD_STANDBYS : 0));
}

static int64
encode_margin(int32 margin)
{
	if (margin == IDGEN_MARGIN_UNSET)
		return IDGEN_SWITCHOVER_MARGIN;
	return margin == IDGEN_SWITCHOVER_MARGIN ? margin | MARGIN_IS_SET : margin;
}

static IdgenMarginRecord
margin_in(const IdgenPage *page)
{
	int32 own = idgen_settings()->margin;
	int32 margin = (int32) (page->value & PG_INT32_MAX);

	if (!page->is_called)
		return (IdgenMarginRecord){own, own == IDGEN_MARGIN_UNSET ? PG_INT32_MAX : own, 0};
	if (margin == IDGEN_SWITCHOVER_MARGIN && !(page->value & MARGIN_IS_SET))
		margin = IDGEN_MARGIN_UNSET;
	return (IdgenMarginRecord){margin, (int32) (page->value >> EARLIER_SHIFT), page->lsn};
}

IdgenMarginRecord
idgen_margin_read(void)
{
	IdgenPage page = read_record("failover_margin");

	return margin_in(&page);
}

void
idgen_margin_record(void)
{
	Oid sequence = find("failover_margin");

	if (!OidIsValid(sequence))
		return;
	LockRelationOid(sequence, RowExclusiveLock);
	for (;;)
	{
		int32 margin = idgen_settings()->margin;
		IdgenPage page = idgen_page_read(sequence);
		IdgenMarginRecord old = margin_in(&page);
		int64 earlier = old.margin == IDGEN_MARGIN_UNSET ? PG_INT32_MAX : old.margin;
		IdgenReplica slowest;

		if (page.is_called && old.margin == margin)
			break;
		if (idgen_slowest_replica(&slowest) && slowest.position < old.lsn)
			earlier = Min(earlier, old.earlier);
		if (idgen_page_swap(sequence, &page, earlier << EARLIER_SHIFT | encode_margin(margin)))
			break;
	}
	UnlockRelationOid(sequence, RowExclusiveLock);
}

int32
idgen_margin_of_last_jump(void)
{
	IdgenPage page = read_record("inherited_margin");

	return margin_in(&page).margin;
}

int32
idgen_margin_inherited(void)
{
	int32 margin = idgen_margin_of_last_jump();

	return margin == IDGEN_MARGIN_UNSET ? IDGEN_SWITCHOVER_MARGIN : margin;
}

/* A counter that comes to light late may have missed several jumps, so the largest is kept. */
void
idgen_margin_inherit(int32 margin)
{
	IdgenPage page = read_record("inherited_margin");
	int32 earlier = page.is_called ? margin_in(&page).margin : 0;
	bool is_unset = margin == IDGEN_MARGIN_UNSET || earlier == IDGEN_MARGIN_UNSET;

	idgen_page_set(find("inherited_margin"),
				   encode_margin(is_unset ? IDGEN_MARGIN_UNSET : Max(earlier, margin)));
}
