/*
 * records.c
 *		What a database records for the standby that may succeed its primary.
 *
 * Each record is a sequence: it follows the WAL in order with the reservations,
 * and can be written in any transaction.  Dumps leave them out.
 */
#include "postgres/failover/records.h"

#include "access/xlog.h"
#include "common/hashfn.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "postgres/failover/replicas.h"
#include "postgres/session/objects.h"
#include "postgres/shared/settings.h"
#include "postgres/stores/page.h"

/* The fields of idgen_private.counters_settled, from the lowest bit. */
#define CLUSTER_MASK ((INT64CONST(1) << 24) - 1)
#define TIMELINE_SHIFT 24
#define TIMELINE_MASK ((INT64CONST(1) << 30) - 1)
#define DUMPS_SHIFT 54
#define HAD_STANDBYS (INT64CONST(1) << 62)

/* idgen_private.failover_margin has the margin in its low half, and the earlier one above. */
#define EARLIER_SHIFT 32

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

IdgenSettled
idgen_settled_read(Oid sequence)
{
	IdgenPage page = idgen_page_glance(sequence);

	if (!page.is_called)
		return (IdgenSettled){.timeline = 1};
	return (IdgenSettled){.elsewhere = (page.value & CLUSTER_MASK) != this_cluster(),
						  .had_standbys = (page.value & HAD_STANDBYS) != 0,
						  .timeline = (TimeLineID) (page.value >> TIMELINE_SHIFT & TIMELINE_MASK),
						  .dumps = (int) ((page.value >> DUMPS_SHIFT) % IDGEN_DUMPS_COUNTED),
						  .lsn = page.lsn};
}

void
idgen_settled_write(Oid sequence, const IdgenSettled *settled)
{
	idgen_page_set(sequence, this_cluster() |
								 (settled->timeline & TIMELINE_MASK) << TIMELINE_SHIFT |
								 (int64) (settled->dumps % IDGEN_DUMPS_COUNTED) << DUMPS_SHIFT |
								 (settled->had_standbys ? HAD_STANDBYS : 0));
}

static IdgenMarginRecord
margin_in(const IdgenPage *page)
{
	int32 own = idgen_failover_settings()->margin;

	if (!page->is_called)
		return (IdgenMarginRecord){own, own, 0};
	return (IdgenMarginRecord){(int32) (page->value & PG_INT32_MAX),
							   (int32) (page->value >> EARLIER_SHIFT), page->lsn};
}

static IdgenMarginRecord
read_margin(const char *name)
{
	Oid sequence = find(name);
	IdgenPage page = OidIsValid(sequence) ? idgen_page_glance(sequence) : (IdgenPage){0};

	return margin_in(&page);
}

IdgenMarginRecord
idgen_margin_read(void)
{
	return read_margin("failover_margin");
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
		int32 margin = idgen_failover_settings()->margin;
		IdgenPage page = idgen_page_read(sequence);
		IdgenMarginRecord old = margin_in(&page);
		int64 earlier = old.margin;
		IdgenReplica slowest;

		if (page.is_called && old.margin == margin)
			break;
		if (idgen_slowest_replica(&slowest) && slowest.position < old.lsn)
			earlier = Min(earlier, old.earlier);
		if (idgen_page_swap(sequence, &page, earlier << EARLIER_SHIFT | margin))
			break;
	}
	UnlockRelationOid(sequence, RowExclusiveLock);
}

int32
idgen_margin_inherited(void)
{
	return read_margin("inherited_margin").margin;
}

void
idgen_margin_inherit(int32 margin)
{
	Oid sequence = find("inherited_margin");
	IdgenPage page = idgen_page_glance(sequence);

	idgen_page_set(sequence, page.is_called ? Max(margin_in(&page).margin, margin) : margin);
}
