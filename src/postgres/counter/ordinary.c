/*
 * ordinary.c
 *		Ordinary sequences as counters.  core/nextval.c turns their values into IDs.
 */
#include "postgres/counter/counter.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "catalog/pg_class.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_sequence.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "postgres/counter/served.h"

/* How far ahead plain draws keep a replaced file, so that few of them have to. */
#define KEPT_AHEAD 1024

static bool
read_definition(Oid sequence, FormData_pg_sequence *definition)
{
	HeapTuple row = SearchSysCache1(SEQRELID, ObjectIdGetDatum(sequence));

	if (!HeapTupleIsValid(row))
		return false;
	definition->seqincrement = ((Form_pg_sequence) GETSTRUCT(row))->seqincrement;
	definition->seqmax = ((Form_pg_sequence) GETSTRUCT(row))->seqmax;
	definition->seqcycle = ((Form_pg_sequence) GETSTRUCT(row))->seqcycle;
	ReleaseSysCache(row);
	return true;
}

/* Our own sequences are left out, since their entries in shared memory mean other things. */
bool
idgen_ordinary_is_batched(Oid sequence)
{
	Oid own_schema = idgen_objects()->schema;
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(sequence));
	FormData_pg_sequence definition;
	bool may_be;

	if (!HeapTupleIsValid(row))
		return false;
	may_be = ((Form_pg_class) GETSTRUCT(row))->relpersistence == RELPERSISTENCE_PERMANENT &&
			 ((Form_pg_class) GETSTRUCT(row))->relnamespace != own_schema;
	ReleaseSysCache(row);
	return may_be && read_definition(sequence, &definition) && definition.seqincrement > 0 &&
		   !definition.seqcycle;
}

int64
idgen_ordinary_version(const IdgenPage *page)
{
	return (int64) (page->lsn + ((uint64) page->file << 32));
}

IdgenSequenceState
idgen_ordinary_state(Oid sequence, const IdgenPage *page)
{
	FormData_pg_sequence definition;

	if (!read_definition(sequence, &definition))
		elog(ERROR, "cache lookup failed for sequence %u", sequence);
	return (IdgenSequenceState){.value = page->value,
								.is_called = page->is_called,
								.version = idgen_ordinary_version(page),
								.increment = definition.seqincrement,
								.max_value = definition.seqmax};
}

/* Scans every version of a catalog's row that this transaction has replaced. */
static List *
replaced_rows(Oid catalog, Oid index, Oid object)
{
	Relation table = table_open(catalog, AccessShareLock);
	List *rows = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(object));
	scan = systable_beginscan(table, index, true, SnapshotAny, 1, &key);
	while ((row = systable_getnext(scan)) != NULL)
		if (!(row->t_data->t_infomask & HEAP_XMAX_INVALID) &&
			!HEAP_XMAX_IS_LOCKED_ONLY(row->t_data->t_infomask) &&
			TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetUpdateXid(row->t_data)))
			rows = lappend(rows, heap_copytuple(row));
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	return rows;
}

/*
 * ALTER SEQUENCE and TRUNCATE give a sequence a new file, and a rollback or a crash brings
 * the old one back.  So each file that this transaction has replaced is raised as well, by
 * the increment and up to the maximum that it had.
 */
static void
raise_replaced_files(Relation relation, int64 value)
{
	FormData_pg_sequence definition = {0};
	ListCell *cell;

	(void) read_definition(RelationGetRelid(relation), &definition);
	foreach (cell,
			 replaced_rows(SequenceRelationId, SequenceRelidIndexId, RelationGetRelid(relation)))
		if (!TransactionIdIsCurrentTransactionId(
				HeapTupleHeaderGetXmin(((HeapTuple) lfirst(cell))->t_data)))
			memcpy(&definition, GETSTRUCT((HeapTuple) lfirst(cell)), sizeof(definition));
	if (definition.seqincrement <= 0)
		return;

	foreach (cell, replaced_rows(RelationRelationId, ClassOidIndexId, RelationGetRelid(relation)))
	{
		Form_pg_class old = (Form_pg_class) GETSTRUCT((HeapTuple) lfirst(cell));

		if (old->relfilenode != idgen_relation_file_number(relation) &&
			old->relpersistence == RELPERSISTENCE_PERMANENT)
			idgen_page_raise_in_file(relation, old->relfilenode, definition.seqincrement,
									 definition.seqmax, value);
	}
}

static void
keep_values(Oid sequence, int64 value)
{
	Relation relation = relation_open(sequence, NoLock);

	if (idgen_relation_has_new_file(relation))
		raise_replaced_files(relation, value);
	relation_close(relation, NoLock);
}

void
idgen_ordinary_keep(IdgenCounter *counter, int64 value)
{
	IdgenPage page = idgen_page_read(counter->sequence);
	int64 ahead = value + Min(KEPT_AHEAD, PG_INT64_MAX - Max(value, 0));

	if (counter->kept_for_file == page.file && value <= counter->kept_up_to)
		return;
	keep_values(counter->sequence, ahead);
	counter->kept_for_file = page.file;
	counter->kept_up_to = ahead;
}

/* As nextval does. */
static void
report_denied(const IdgenCounter *counter)
{
	aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_SEQUENCE, get_rel_name(counter->sequence));
}

static char *
describe(const IdgenCounter *counter)
{
	return psprintf("sequence \"%s\"", get_rel_name(counter->sequence));
}

static bool
is_current(IdgenCounter *counter, bool reread)
{
	if (reread)
		counter->state = idgen_ordinary_state(counter->sequence, &counter->page);
	return idgen_nextval_is_current(&counter->entry->segment, &counter->entry->numbering,
									&counter->state);
}

static bool
read_limit(IdgenCounter *counter, const IdgenPage *page, IdgenStored *stored)
{
	IdgenSequenceState state = idgen_ordinary_state(counter->sequence, page);
	IdgenEntry *entry = counter->entry;

	return idgen_nextval_read(&entry->segment, &entry->numbering, &entry->stopped, &state,
							  &counter->rules, stored);
}

static int64
prepare_write(IdgenCounter *counter, int64 limit)
{
	IdgenNumbering numbering;
	int64 value;

	(void) idgen_numbering_get(&counter->entry->numbering, &numbering);
	value = idgen_numbering_value(&numbering, limit);
	keep_values(counter->sequence, value);
	return value;
}

static IdgenPosition
position_of(const IdgenCounter *counter, const IdgenPage *page, int64 margin)
{
	IdgenSequenceState state = idgen_ordinary_state(counter->sequence, page);

	return (IdgenPosition){idgen_nextval_limit(&state), idgen_nextval_jump_rules(&state, margin)};
}

static const IdgenCounterKind sequence_kind = {
	ACL_USAGE | ACL_UPDATE, report_denied,          describe,   is_current, read_limit,
	prepare_write,          idgen_ordinary_version, position_of};

IdgenCounter *
idgen_sequence_recall(Oid sequence)
{
	static HTAB *sequences;
	struct Known
	{
		Oid sequence;
		IdgenCounter *counter;
	} * known;
	bool found;

	if (sequences == NULL)
	{
		HASHCTL sizes = {.keysize = sizeof(Oid), .entrysize = sizeof(struct Known)};

		sequences = hash_create("idgen sequences", 16, &sizes, HASH_ELEM | HASH_BLOBS);
	}
	known = hash_search(sequences, &sequence, HASH_ENTER, &found);
	if (!found)
		known->counter = NULL;
	if (known->counter == NULL)
	{
		known->counter = MemoryContextAllocZero(TopMemoryContext, sizeof(IdgenCounter) + 1);
		known->counter->kind = &sequence_kind;
		known->counter->sequence = sequence;
	}
	return known->counter;
}

/* Both indexes of pg_depend begin with a catalog and an object in it. */
static SysScanDesc
scan_dependencies(Relation depend, bool of_it, Oid catalog, Oid object)
{
	ScanKeyData keys[2];

	ScanKeyInit(&keys[0], of_it ? Anum_pg_depend_classid : Anum_pg_depend_refclassid,
				BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(catalog));
	ScanKeyInit(&keys[1], of_it ? Anum_pg_depend_objid : Anum_pg_depend_refobjid,
				BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(object));
	return systable_beginscan(depend, of_it ? DependDependerIndexId : DependReferenceIndexId, true,
							  NULL, lengthof(keys), keys);
}

List *
idgen_ordinary_in_defaults(void)
{
	Oid function =
		GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("idgen_nextval"),
						PointerGetDatum(buildoidvector((Oid[]){REGCLASSOID}, 1)),
						ObjectIdGetDatum(idgen_objects()->api_schema));
	Relation depend = table_open(DependRelationId, AccessShareLock);
	SysScanDesc users = scan_dependencies(depend, false, ProcedureRelationId, function);
	List *sequences = idgen_served_sequences();
	HeapTuple row;

	while ((row = systable_getnext(users)) != NULL)
	{
		Form_pg_depend user = (Form_pg_depend) GETSTRUCT(row);
		SysScanDesc used = scan_dependencies(depend, true, user->classid, user->objid);

		while ((row = systable_getnext(used)) != NULL)
		{
			Form_pg_depend link = (Form_pg_depend) GETSTRUCT(row);

			if (link->refclassid == RelationRelationId &&
				get_rel_relkind(link->refobjid) == RELKIND_SEQUENCE)
				sequences = lappend_oid(sequences, link->refobjid);
		}
		systable_endscan(used);
	}
	systable_endscan(users);
	table_close(depend, AccessShareLock);
	list_sort(sequences, list_oid_cmp);
	list_deduplicate_oid(sequences);
	return sequences;
}
