/*
 * subscriptions.c
 *		What a logical subscription means for counters.
 *
 * A subscriber is a copy of its publisher, so creating a subscription makes a jump due.
 *
 * From PostgreSQL 19, creating or refreshing such a subscription lists its
 * sequences as pending, and a worker later overwrites each with the publisher's
 * value, even a lower one.  That worker loads no library and fires no trigger.
 * So an event trigger does its job for idgen's sequences, in the transaction
 * that lists them: it raises each counter to the publisher's and marks it as
 * done.  The worker never sees one of them pending.
 *
 * Only tags' sequences are copied.  The others describe this server: the
 * snowflake mark, for one, holds the node id that its standbys must not have.
 */
#include "postgres/base/compat.h"

#include "commands/event_trigger.h"

#include "postgres/citus/citus.h"
#include "postgres/counter/jump.h"

#ifdef IDGEN_SUBSCRIPTIONS_COPY_SEQUENCES

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "catalog/pg_subscription.h"
#include "catalog/pg_subscription_rel.h"
#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "replication/walreceiver.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/tuplestore.h"

/* How the name of a tag's sequence begins. */
#define TAG_PREFIX "tag_"

/* The sequences of idgen that this command has listed as pending, and their subscription. */
static List *
find_pending(Oid *subscription)
{
	Oid schema = idgen_objects()->schema;
	Relation table = table_open(SubscriptionRelRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(table, InvalidOid, false, NULL, 0, NULL);
	List *sequences = NIL;
	HeapTuple row;

	while ((row = systable_getnext(scan)) != NULL)
	{
		Form_pg_subscription_rel listed = (Form_pg_subscription_rel) GETSTRUCT(row);

		if (listed->srsubstate == SUBREL_STATE_INIT &&
			TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data)) &&
			get_rel_relkind(listed->srrelid) == RELKIND_SEQUENCE &&
			get_rel_namespace(listed->srrelid) == schema)
		{
			*subscription = listed->srsubid;
			sequences = lappend_oid(sequences, listed->srrelid);
		}
	}
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	return sequences;
}

/* Sessions treat this write like a restore's: they give up their batches and go on above it. */
static void
raise_limit(Oid sequence, int64 limit)
{
	IdgenPage page;

	idgen_sequence_lock(sequence, RowExclusiveLock, false);
	idgen_reservation_lock(sequence, false);
	do
		page = idgen_page_read(sequence);
	while (limit > page.value && !idgen_page_swap(sequence, &page, limit));
	idgen_reservation_unlock(sequence);
}

/* Returns why the counter could not be copied, or NULL. */
static char *
copy_counter(WalReceiverConn *publisher, Oid owner, Oid sequence)
{
	const char *name = quote_qualified_identifier(IDGEN_SCHEMA, get_rel_name(sequence));
	WalRcvExecResult *result;
	TupleTableSlot *row;
	bool null = true;
	Datum limit = 0;

	if (pg_class_aclcheck(sequence, owner, ACL_UPDATE) != ACLCHECK_OK)
		return psprintf("The subscription's owner may not update %s.", name);
	result =
		walrcv_exec(publisher, psprintf("SELECT last_value FROM %s", name), 1, (Oid[]){INT8OID});
	if (result->status != WALRCV_OK_TUPLES)
		return psprintf("Could not read %s there: %s", name, result->err);

	row = MakeSingleTupleTableSlot(result->tupledesc, &TTSOpsMinimalTuple);
	if (tuplestore_gettupleslot(result->tuplestore, true, false, row))
		limit = slot_getattr(row, 1, &null);
	if (!null)
		raise_limit(sequence, DatumGetInt64(limit));
	ExecDropSingleTupleTableSlot(row);
	walrcv_clear_result(result);
	return null ? psprintf("%s has no value there.", name) : NULL;
}

/* Returns the first reason why a counter could not be copied, or NULL. */
static char *
copy_counters(Subscription *subscription, const List *sequences)
{
	char *volatile problem = NULL;
	WalReceiverConn *publisher;
	char *refusal;

	load_file("libpqwalreceiver", false);
	publisher = walrcv_connect(SubscriptionConninfo(subscription), true, true,
							   subscription->passwordrequired && !subscription->ownersuperuser,
							   subscription->name, &refusal);
	if (publisher == NULL)
		return psprintf("Could not connect: %s", refusal);
	PG_TRY();
	{
		for (int i = 0; i < list_length(sequences); i++)
		{
			char *reason = copy_counter(publisher, subscription->owner, list_nth_oid(sequences, i));

			if (problem == NULL)
				problem = reason;
		}
	}
	PG_FINALLY();
	{
		walrcv_disconnect(publisher);
	}
	PG_END_TRY();
	return problem;
}

static void
take_over_pending(const EventTriggerData *trigger)
{
	Oid subscription = InvalidOid;
	List *pending = find_pending(&subscription);
	List *counters = NIL;
	const char *problem;

	foreach_oid(sequence, pending)
	{
		UpdateSubscriptionRelState(subscription, sequence, SUBREL_STATE_READY, InvalidXLogRecPtr,
								   false);
		if (strncmp(get_rel_name(sequence), TAG_PREFIX, strlen(TAG_PREFIX)) == 0)
			counters = lappend_oid(counters, sequence);
	}
	problem = counters ? copy_counters(GetSubscription(subscription, false), counters) : NULL;

	/* An error in CREATE SUBSCRIPTION would leave its new slot behind on the publisher. */
	if (problem != NULL)
		ereport(IsA(trigger->parsetree, CreateSubscriptionStmt) ? WARNING : ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("could not copy all of idgen's counters from the publisher"),
				errdetail("%s", problem),
				errhint("Correct that, and run ALTER SUBSCRIPTION ... REFRESH SEQUENCES. If a tag "
						"was dropped on the publisher, run REFRESH PUBLICATION first."));
}

#endif

PG_FUNCTION_INFO_V1(idgen_pg_subscription_changed);
Datum
idgen_pg_subscription_changed(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("this function can only be called as an event trigger"));
	if (IsA(((EventTriggerData *) fcinfo->context)->parsetree, CreateSubscriptionStmt) &&
		idgen_objects()->is_updated &&
		!idgen_citus_moves_shard(((EventTriggerData *) fcinfo->context)->parsetree))
		idgen_jump_owe(IDGEN_CAUSE_SUBSCRIPTION);
#ifdef IDGEN_SUBSCRIPTIONS_COPY_SEQUENCES
	take_over_pending((EventTriggerData *) fcinfo->context);
#endif
	PG_RETURN_VOID();
}
