/*
 * ordinary.c
 *		The sequences that idgen_nextval serves, as the catalogs have them.
 */
#include "postgres/session/ordinary.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_class.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_sequence.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "postgres/session/objects.h"

static bool
read_definition(Oid sequence, FormData_pg_sequence *definition)
{
	HeapTuple row = SearchSysCache1(SEQRELID, ObjectIdGetDatum(sequence));

	if (!HeapTupleIsValid(row))
		return false;
	definition->seqincrement = ((Form_pg_sequence) GETSTRUCT(row))->seqincrement;
	definition->seqstart = ((Form_pg_sequence) GETSTRUCT(row))->seqstart;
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

bool
idgen_ordinary_is_untouched(Oid sequence, const IdgenPage *page)
{
	FormData_pg_sequence definition;

	return !page->is_called && page->file == sequence && read_definition(sequence, &definition) &&
		   page->value == definition.seqstart;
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
	List *sequences = NIL;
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
