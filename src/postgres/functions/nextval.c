/*
 * nextval.c
 *		The SQL functions that draw from an ordinary sequence.
 */
#include "postgres/compat.h"

#include "commands/sequence.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"

#include "postgres/session/counter.h"
#include "postgres/session/discard.h"
#include "postgres/session/errors.h"
#include "postgres/session/ordinary.h"
#include "postgres/session/permit.h"
#include "postgres/session/scope.h"
#include "postgres/stores/locks.h"
#include "postgres/workers/prefetch.h"
#include "postgres/workers/stop.h"

#define LOGGED_BY_NEXTVAL 33

/* What a session knows of a sequence.  Like PostgreSQL's own, it is kept until the session ends. */
typedef struct Known
{
	Oid sequence;
	uint64 scope;   /* in which it was locked and checked; 0 if it is plain nextval */
	IdgenPage page; /* as it was last seen */
	IdgenEntry *entry;
	IdgenWindow window;
	IdgenNumbering numbering;
	IdgenPermit permit;
	IdgenEntryRef ref;
	IdgenAnnex *annex;
	IdgenSequenceState state; /* of that page */
	uint64 relation_changes;  /* at which it was last found to be batched */
} Known;

static int64 last_value;
static uint64 last_discards; /* as idgen_discards was at the last draw */

static Known *
recall(Oid sequence)
{
	static HTAB *sequences;
	Known *known;
	bool found;

	if (sequences == NULL)
	{
		HASHCTL sizes = {.keysize = sizeof(Oid), .entrysize = sizeof(Known)};

		sequences = hash_create("idgen sequences", 16, &sizes, HASH_ELEM | HASH_BLOBS);
	}
	known = hash_search(sequences, &sequence, HASH_ENTER, &found);
	if (!found)
		*known = (Known){.sequence = sequence};
	return known;
}

/* As nextval checks. */
static void
check_may_draw(Known *known)
{
	if (!idgen_permit_check(&known->permit, known->sequence, ACL_USAGE | ACL_UPDATE))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_SEQUENCE, get_rel_name(known->sequence));
	PreventCommandIfReadOnly("idgen_nextval()");
	PreventCommandIfParallelMode("idgen_nextval()");
}

/*
 * Plain nextval stays above our batches, so they can last until the statement ends.
 * It logs a fixed number of values at a time, which tells its writes from setval's.
 */
static bool
follows_by_nextval(const IdgenPage *before, const IdgenPage *after, int64 increment)
{
	uint64 moved = ((uint64) after->value - (uint64) before->value) / (uint64) increment;

	return after->ahead > 0 && moved + after->ahead == (uint64) before->ahead + LOGGED_BY_NEXTVAL;
}

static void
remember_page(Known *known, const IdgenPage *page)
{
	known->state = idgen_ordinary_state(known->sequence, page);
	known->page = *page;
}

/* Returns whether the batches in memory may be used. */
static bool
look_at_page(Known *known, bool within_scope)
{
	if (known->relation_changes != idgen_relation_changes || !idgen_page_is_unchanged(&known->page))
	{
		IdgenPage page = idgen_page_read(known->sequence);
		bool by_nextval =
			within_scope && follows_by_nextval(&known->page, &page, known->state.increment);

		remember_page(known, &page);
		if (by_nextval)
			return true;
	}
	return idgen_nextval_is_current(&known->entry->segment, &known->annex->numbering,
									&known->state);
}

static void __attribute__((noreturn)) report_end(const Known *known)
{
	ereport(ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
			errmsg("sequence \"%s\" has reached its maximum value, %lld",
				   get_rel_name(known->sequence), (long long) known->state.max_value),
			errhint("If its columns can hold larger values, raise that with ALTER SEQUENCE."));
}

static int64
take(Known *known, bool usable)
{
	IdgenSegmentDraw result;

	if (usable && idgen_segment_try(&known->entry->segment, &known->window, &result.id))
		return result.id;
	usable = usable && idgen_segment_draw(&known->entry->segment, &known->window, &result);
	while (!usable ||
		   !idgen_nextval_numbering_of(&known->annex->numbering, result.id, &known->numbering))
	{
		IdgenCounter counter;
		IdgenStatus status;

		known->window = (IdgenWindow){0};
		idgen_counter_of_sequence(&counter, known->entry, false);
		status = idgen_counter_stall(&counter, &result);
		if (status == IDGEN_RANGE_ENDED)
			report_end(known);
		idgen_check_status(status, NULL);
		remember_page(known, &counter.sequence.page);
		usable = true;
	}
	if (result.prefetch_due)
		idgen_prefetch_ask(known->sequence, NULL);
	return result.id;
}

static pg_noinline int64
draw(FmgrInfo *site, Oid sequence)
{
	Known *known = recall(sequence);
	bool within_scope;
	uint64 changes;
	uint64 scope;
	int64 id;

	/* The statements of one query string or function start together, but have their own call sites.
	 */
	if (site->fn_extra == NULL)
		idgen_scope_end();
	site->fn_extra = known;
	within_scope = known->scope != 0 && idgen_scope_allows_draws(known->scope);
	scope = idgen_scope();
	known->scope = 0;
	if (!within_scope)
		idgen_sequence_lock(sequence, RowExclusiveLock, false);
	changes = idgen_relation_changes;
	if (!within_scope)
	{
		if (known->relation_changes != changes && !idgen_ordinary_is_batched(sequence))
			return nextval_internal(sequence, true);
		check_may_draw(known);
		idgen_stop_attend();
		known->entry = idgen_entry_get(&known->ref, sequence, false);
		known->annex = idgen_entry_annex(known->entry);
		known->window = (IdgenWindow){0};
	}
	id = take(known, (within_scope && !idgen_page_may_differ(&known->page)) ||
						 look_at_page(known, within_scope));
	known->scope = scope;
	known->relation_changes = changes;
	return idgen_numbering_value(&known->numbering, id);
}

/* A function's loop can call setval between two draws of one scope, so each looks at the page. */
PG_FUNCTION_INFO_V1(idgen_pg_nextval);
Datum
idgen_pg_nextval(PG_FUNCTION_ARGS)
{
	Known *known = fcinfo->flinfo->fn_extra;
	int64 id;

	if (likely(known != NULL && known->sequence == PG_GETARG_OID(0) &&
			   idgen_scope_allows_draws(known->scope) && !idgen_page_may_differ(&known->page) &&
			   idgen_segment_try(&known->entry->segment, &known->window, &id)))
		PG_RETURN_INT64(last_value = idgen_numbering_value(&known->numbering, id));
	last_value = draw(fcinfo->flinfo, PG_GETARG_OID(0));
	last_discards = idgen_discards;
	PG_RETURN_INT64(last_value);
}

PG_FUNCTION_INFO_V1(idgen_pg_lastval);
Datum
idgen_pg_lastval(PG_FUNCTION_ARGS)
{
	if (last_discards != idgen_discards)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this session has not drawn from a sequence with idgen_nextval() yet"),
				errhint("Call idgen_nextval() first, or use INSERT ... RETURNING."));
	PG_RETURN_INT64(last_value);
}
