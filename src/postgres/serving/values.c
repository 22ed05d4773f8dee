/*
 * values.c
 *		A session's currval and lastval, where they are newer than the server's.
 */
#include "postgres/serving/serving.h"

#include "catalog/pg_authid.h"
#include "commands/sequence.h"
#include "utils/fmgrprotos.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/syscache.h"

IdgenLast idgen_last;

static HTAB *sequences;

/* The sequences of the COPY statements that are running, or that have failed since the last look.
 */
static List *copied;
static int copies_running;

/* What is known of calls of the server's functions that we cannot see. */
static struct
{
	bool in_transaction;
	bool reads_in_transaction;
	bool reads_in_session; /* a constraint or a trigger's condition will read again */
} unseen;

static void
decide_care(void)
{
	idgen_last.needs_care = copied != NIL || idgen_must_draw_plainly();
}

IdgenKnown *
idgen_known(Oid sequence)
{
	static IdgenKnown *known; /* the last that was asked for; no entry ever moves */
	bool found;

	if (known != NULL && known->sequence == sequence)
		return known;
	if (sequences == NULL)
	{
		HASHCTL sizes = {.keysize = sizeof(Oid), .entrysize = sizeof(IdgenKnown)};

		sequences = hash_create("idgen currval", 16, &sizes, HASH_ELEM | HASH_BLOBS);
	}
	known = hash_search(sequences, &sequence, HASH_ENTER, &found);
	if (!found)
		*known = (IdgenKnown){.sequence = sequence};
	return known;
}

void
idgen_known_refresh(IdgenKnown *known)
{
	uint64 changes = idgen_relation_changes;

	if (known->relation_changes == changes)
		return;

	/* The first span starts the counting of changes. */
	(void) idgen_span();
	known->is_stand_in = idgen_is_stand_in(known->sequence);
	known->is_served = idgen_is_served(known->sequence);
	known->relation_changes = changes;
}

/* Returns whether any value was ours. */
static bool
forget_ours(void)
{
	bool had_any = false;
	HASH_SEQ_STATUS scan;
	IdgenKnown *known;

	idgen_last.ours = NULL;
	idgen_last.has_idgen_value = false;
	if (sequences == NULL)
		return false;
	hash_seq_init(&scan, sequences);
	while ((known = hash_seq_search(&scan)) != NULL)
	{
		had_any |= known->is_ours;
		known->is_ours = false;
	}
	return had_any;
}

static void
make_server_forget(void)
{
	HASH_SEQ_STATUS scan;
	IdgenKnown *known;

	ResetSequenceCaches();
	if (sequences == NULL)
		return;
	hash_seq_init(&scan, sequences);
	while ((known = hash_seq_search(&scan)) != NULL)
		known->server_has_value = false;
}

void
idgen_forget_values(void)
{
	(void) forget_ours();
	make_server_forget();
	unseen.reads_in_session = false;
	decide_care();
}

int64
idgen_note_plain_draw(IdgenKnown *known, int64 value, bool is_idgens)
{
	known->is_ours = false;
	idgen_last.ours = NULL;
	if (is_idgens)
	{
		idgen_last.has_idgen_value = true;
		idgen_last.idgen_value = value;
	}
	return value;
}

int64
idgen_note_draw(IdgenKnown *known, int64 value)
{
	idgen_catch_up();
	if (unseen.reads_in_transaction)
		make_server_forget();
	return idgen_note_draw_quickly(known, value);
}

bool
idgen_must_draw_plainly(void)
{
	return unseen.in_transaction || unseen.reads_in_session;
}

static void
on_transaction_event(XactEvent event, void *argument)
{
	if (!unseen.in_transaction ||
		(event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE))
		return;
	unseen.in_transaction = false;
	unseen.reads_in_transaction = false;
	decide_care();
}

static void
expect_unseen_calls(bool reads)
{
	static bool listening;

	if (!listening)
		RegisterXactCallback(on_transaction_event, NULL);
	listening = true;
	unseen.in_transaction = true;
	unseen.reads_in_transaction |= reads;
	decide_care();
}

void
idgen_expect_stale_reader(void)
{
	expect_unseen_calls(true);
}

void
idgen_leave_to_server(void)
{
	idgen_catch_up();
	if (forget_ours())
		make_server_forget();
}

void
idgen_yield_to_server(bool it_reads)
{
	idgen_leave_to_server();
	unseen.reads_in_session |= it_reads;
	expect_unseen_calls(it_reads);
}

/* An identity column needs no right on its sequence, so this asks as a superuser. */
static void
ask_server(IdgenKnown *known)
{
	int security;
	Oid user;

	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, security | SECURITY_LOCAL_USERID_CHANGE);
	known->server_value =
		DatumGetInt64(DirectFunctionCall1(currval_oid, ObjectIdGetDatum(known->sequence)));
	known->server_has_value = true;
	SetUserIdAndSecContext(user, security);
}

/* The server says that it has no currval only by an error. */
static void
ask_server_carefully(IdgenKnown *known)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		ask_server(known);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
		CurrentResourceOwner = owner;
		if (error->sqlerrcode != ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE)
			ReThrowError(error);
		FreeErrorData(error);
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
}

/* Returns whether the server's currval has changed since the last call. */
static bool
server_has_drawn(IdgenKnown *known)
{
	IdgenKnown before = *known;

	if (!SearchSysCacheExists1(SEQRELID, ObjectIdGetDatum(known->sequence)))
		return false;
	if (known->server_has_value)
		ask_server(known);
	else
		ask_server_carefully(known);
	return known->server_has_value != before.server_has_value ||
		   known->server_value != before.server_value;
}

void
idgen_catch_up(void)
{
	ListCell *cell;

	if (likely(copied == NIL) || IsInParallelMode())
		return;
	foreach (cell, copied)
	{
		IdgenKnown *known = lfirst(cell);

		if (server_has_drawn(known))
			(void) idgen_note_plain_draw(known, known->server_value, known->is_served);
	}
	if (copies_running == 0)
	{
		list_free(copied);
		copied = NIL;
		decide_care();
	}
}

/* Could the next draw give the server's present currval again, and so pass unnoticed? */
static bool
may_repeat(const IdgenKnown *known)
{
	IdgenPage page;

	if (!idgen_ordinary_is_batched(known->sequence))
		return true;
	page = idgen_page_glance(known->sequence);
	return !page.is_called || page.value < known->server_value;
}

void
idgen_copy_begins(List *oids)
{
	ListCell *cell;

	idgen_catch_up();
	foreach (cell, oids)
	{
		IdgenKnown *known = idgen_known(lfirst_oid(cell));
		MemoryContext caller;

		idgen_known_refresh(known);
		(void) server_has_drawn(known);
		if (known->server_has_value && may_repeat(known))
			(void) idgen_note_plain_draw(known, known->server_value, known->is_served);
		caller = MemoryContextSwitchTo(TopMemoryContext);
		copied = list_append_unique_ptr(copied, known);
		MemoryContextSwitchTo(caller);
	}
	copies_running++;
	decide_care();
}

void
idgen_copy_ends(void)
{
	Assert(copies_running > 0);
	copies_running--;
}
