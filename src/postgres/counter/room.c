/*
 * room.c
 *		Where a counter's room ends: the largest ID that all it fills can hold.
 *
 * That is read from the catalogs alone, so that no lock on a user's table can hold
 * up a jump.  One pass finds the narrowest place of every counter: the columns whose
 * defaults or triggers draw from it, and the foreign keys that lead to those.
 */
#include "postgres/counter/jump.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "postgres/citus/citus.h"

#define ROOM_LASTS_US 60000000
#define ANY_DIGITS 1000

/* The columns of idgen_private.mask_key. */
#define MASK_BITS 3
#define MASK_DIGITS 4

/* What a place holds: every integer up to `end`, and all text of this many digits. */
typedef struct Capacity
{
	int64 end;
	int digits;
} Capacity;

typedef struct Column
{
	Oid table;
	int32 number;
} Column;

typedef struct Referenced
{
	Column column;
	List *by; /* the columns of foreign keys */
	bool is_being_read;
} Referenced;

/* A counter's name in the pass: a kind's letter, and a tag, a series or a sequence's OID. */
#define KEY_SIZE (IDGEN_TAG_SIZE + 1)

typedef struct Room
{
	char key[KEY_SIZE];
	Capacity capacity;
} Room;

bool (*idgen_series_shape_hook)(const char *tag, IdgenJumpRules *rules, IdgenSeriesShape *shape);

static const Capacity unlimited = {PG_INT64_MAX, ANY_DIGITS};

static MemoryContext context;
static uint64 read_at; /* idgen_relation_changes at the pass; 0 unless it was completed */
static HTAB *referenced;
static HTAB *rooms;

static Capacity
of_digits(int digits)
{
	int64 end = 0;

	for (int i = 0; i < digits && end < PG_INT64_MAX; i++)
		end = end < PG_INT64_MAX / 10 ? end * 10 + 9 : PG_INT64_MAX;
	return (Capacity){end, digits};
}

static Capacity
narrower(Capacity a, Capacity b)
{
	return (Capacity){Min(a.end, b.end), Min(a.digits, b.digits)};
}

static Capacity
of_type(Oid type, int32 modifier)
{
	switch (getBaseTypeAndTypmod(type, &modifier))
	{
		case INT2OID:
			return (Capacity){PG_INT16_MAX, 4};
		case INT4OID:
			return (Capacity){PG_INT32_MAX, 9};
		case INT8OID:
			return (Capacity){PG_INT64_MAX, 18};
		case OIDOID:
			return (Capacity){PG_UINT32_MAX, 9};
		case FLOAT4OID:
			return (Capacity){1 << 24, 7};
		case NUMERICOID: /* its precision less its scale, which has 11 bits and a sign */
			modifier -= VARHDRSZ;
			return modifier < 0
					   ? unlimited
					   : of_digits((modifier >> 16) - (((modifier & 0x7ff) ^ 1024) - 1024));
		case BPCHAROID:
		case VARCHAROID:
			return modifier < VARHDRSZ ? unlimited : of_digits(modifier - VARHDRSZ);
		default:
			return unlimited;
	}
}

/* What a column holds, and every column that a foreign key leads to it from. */
static Capacity
of_column(Column column)
{
	Referenced *keys = hash_search(referenced, &column, HASH_FIND, NULL);
	Capacity capacity = unlimited;
	ListCell *cell;
	Oid collation;
	int32 modifier;
	Oid type;

	check_stack_depth();
	if (OidIsValid(get_atttype(column.table, (AttrNumber) column.number)))
	{
		get_atttypetypmodcoll(column.table, (AttrNumber) column.number, &type, &modifier,
							  &collation);
		capacity = of_type(type, modifier);
	}
	if (keys == NULL || keys->is_being_read)
		return capacity;
	keys->is_being_read = true;
	foreach (cell, keys->by)
		capacity = narrower(capacity, of_column(*(Column *) lfirst(cell)));
	keys->is_being_read = false;
	return capacity;
}

static void
narrow_room(char kind, const char *name, Capacity capacity)
{
	char key[KEY_SIZE];
	bool found;
	Room *room;

	snprintf(key, sizeof(key), "%c%s", kind, name);
	room = hash_search(rooms, key, HASH_ENTER, &found);
	room->capacity = found ? narrower(room->capacity, capacity) : capacity;
}

static Capacity
room_of(char kind, const char *name)
{
	Room *room = hash_search(rooms, psprintf("%c%s", kind, name), HASH_FIND, NULL);

	return room != NULL ? room->capacity : unlimited;
}

static bool
is_own_function(Oid function, const char *name)
{
	return get_func_namespace(function) == idgen_objects()->api_schema &&
		   strcmp(get_func_name(function), name) == 0;
}

/* An argument as text if it is a constant, or NULL. */
static char *
constant_text(Node *argument)
{
	Const *constant = (Const *) strip_implicit_coercions(argument);

	if (!IsA(constant, Const) || constant->constisnull)
		return NULL;
	if (constant->consttype == REGCLASSOID || constant->consttype == INT4OID)
		return psprintf("%u", DatumGetObjectId(constant->constvalue));
	return IsBinaryCoercible(constant->consttype, TEXTOID)
			   ? TextDatumGetCString(constant->constvalue)
			   : NULL;
}

/* Narrows the room of each counter in an expression whose result must fit `outer`. */
static bool
find_counters(Node *node, void *outer)
{
	Capacity capacity = *(Capacity *) outer;
	const char *text;
	ListCell *cell;

	if (node == NULL)
		return false;
	if (IsA(node, OpExpr) && strcmp(get_opname(((OpExpr *) node)->opno), "||") == 0)
		foreach (cell, ((OpExpr *) node)->args)
			if (capacity.digits < ANY_DIGITS && (text = constant_text(lfirst(cell))) != NULL)
				capacity = of_digits(capacity.digits - pg_mbstrlen(text));
	if (IsA(node, FuncExpr) && ((FuncExpr *) node)->args != NIL)
	{
		FuncExpr *call = (FuncExpr *) node;

		/* A cast would fail on a larger ID, and lpad would cut it short. */
		capacity = narrower(capacity, of_type(call->funcresulttype, exprTypmod(node)));
		if ((call->funcid == F_LPAD_TEXT_INT4 || call->funcid == F_LPAD_TEXT_INT4_TEXT) &&
			(text = constant_text(lsecond(call->args))) != NULL)
			capacity = narrower(capacity, of_digits((int) Min(strtol(text, NULL, 10), ANY_DIGITS)));

		text = constant_text(linitial(call->args));
		if (text != NULL && exprType(linitial(call->args)) == REGCLASSOID)
			narrow_room('q', text, capacity);
		else if (text != NULL && get_func_namespace(call->funcid) == idgen_objects()->api_schema)
			narrow_room(is_own_function(call->funcid, "idgen_number") ? 's' : 't', text, capacity);
	}
	return expression_tree_walker(node, find_counters, &capacity);
}

static void
read_foreign_key(HeapTuple row, TupleDesc columns)
{
	Form_pg_constraint constraint = (Form_pg_constraint) GETSTRUCT(row);
	AttrNumber from[INDEX_MAX_KEYS];
	AttrNumber to[INDEX_MAX_KEYS];
	int count = 0;

	if (constraint->contype == CONSTRAINT_FOREIGN)
		idgen_foreign_key_columns(row, &count, from, to);
	for (int i = 0; i < count; i++)
	{
		Column *column = palloc(sizeof(Column));
		bool found;
		Referenced *keys =
			hash_search(referenced, &(Column){constraint->confrelid, to[i]}, HASH_ENTER, &found);

		*column = (Column){constraint->conrelid, from[i]};
		keys->by = lappend(found ? keys->by : NIL, column);
		keys->is_being_read = false;
	}
}

static void
read_expression(HeapTuple row, TupleDesc columns, int number, Capacity capacity)
{
	bool null;
	Datum tree = idgen_column_value(row, number, columns, &null);

	if (!null)
		find_counters(stringToNode(TextDatumGetCString(tree)), &capacity);
}

static void
read_default(HeapTuple row, TupleDesc columns)
{
	Form_pg_attrdef column = (Form_pg_attrdef) GETSTRUCT(row);

	read_expression(row, columns, Anum_pg_attrdef_adbin,
					of_column((Column){column->adrelid, column->adnum}));
}

static void
read_domain(HeapTuple row, TupleDesc columns)
{
	Form_pg_type type = (Form_pg_type) GETSTRUCT(row);

	if (type->typtype == TYPTYPE_DOMAIN)
		read_expression(row, columns, Anum_pg_type_typdefaultbin,
						of_type(type->typbasetype, type->typtypmod));
}

/* The first two arguments of idgen_set_number are a column and a series. */
static void
read_trigger(HeapTuple row, TupleDesc columns)
{
	Form_pg_trigger trigger = (Form_pg_trigger) GETSTRUCT(row);
	const char *column;
	bool null;

	if (trigger->tgnargs < 2 || !is_own_function(trigger->tgfoid, "idgen_set_number"))
		return;
	column = VARDATA_ANY(
		DatumGetByteaPP(idgen_column_value(row, Anum_pg_trigger_tgargs, columns, &null)));
	narrow_room('s', column + strlen(column) + 1,
				of_column((Column){trigger->tgrelid, get_attnum(trigger->tgrelid, column)}));
}

static void
read_catalog(Oid catalog, void (*read_row)(HeapTuple row, TupleDesc columns))
{
	Relation table = table_open(catalog, AccessShareLock);
	SysScanDesc scan = systable_beginscan(table, InvalidOid, false, NULL, 0, NULL);
	HeapTuple row;

	while ((row = systable_getnext(scan)) != NULL)
		read_row(row, RelationGetDescr(table));
	systable_endscan(scan);
	table_close(table, AccessShareLock);
}

static void
read_rooms(void)
{
	uint64 changes = idgen_relation_changes;
	MemoryContext caller;

	if (read_at == changes)
		return;
	read_at = 0;
	if (context == NULL)
		context = AllocSetContextCreate(TopMemoryContext, "idgen rooms", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(context);
	caller = MemoryContextSwitchTo(context);
	referenced = hash_create(
		"idgen foreign keys", 64,
		&(HASHCTL){.keysize = sizeof(Column), .entrysize = sizeof(Referenced), .hcxt = context},
		HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	rooms = hash_create("idgen rooms", 64,
						&(HASHCTL){.keysize = KEY_SIZE, .entrysize = sizeof(Room), .hcxt = context},
						HASH_ELEM | HASH_STRINGS | HASH_CONTEXT);
	read_catalog(ConstraintRelationId, read_foreign_key);
	read_catalog(AttrDefaultRelationId, read_default);
	read_catalog(TypeRelationId, read_domain);
	read_catalog(TriggerRelationId, read_trigger);
	MemoryContextSwitchTo(caller);
	read_at = changes;
}

/* Masks are applied in queries, so any key whose domain still holds the counter may be its. */
static int64
end_of_masks(int64 limit)
{
	Relation table =
		table_open(get_relname_relid("mask_key", idgen_objects()->schema), AccessShareLock);
	SysScanDesc scan = systable_beginscan(table, InvalidOid, false, SnapshotSelf, 0, NULL);
	int64 lowest = PG_INT64_MAX;
	HeapTuple row;

	while ((row = systable_getnext(scan)) != NULL)
	{
		bool has_digits;
		bool null;
		int bits =
			DatumGetInt32(idgen_column_value(row, MASK_BITS, RelationGetDescr(table), &has_digits));
		int digits =
			DatumGetInt32(idgen_column_value(row, MASK_DIGITS, RelationGetDescr(table), &null));
		int64 end = has_digits ? of_digits(digits).end : PG_INT64_MAX >> (63 - bits);

		if (end > limit)
			lowest = Min(lowest, end);
	}
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	return lowest;
}

/* The end of a counter's IDs, or of a series' numbers in each period. */
static int64
find_end(const IdgenCounter *counter, const IdgenSeriesShape *series, int64 limit)
{
	Capacity capacity;
	Column owner;
	int64 masks;

	(void) idgen_span();
	read_rooms();
	if (series != NULL)
	{
		capacity = room_of('s', series->name);
		return series->other_chars == 0 ? capacity.end
										: of_digits(capacity.digits - series->other_chars).end;
	}
	capacity =
		narrower(room_of('t', counter->name), room_of('q', psprintf("%u", counter->sequence)));
	if (counter->name_length == 0 &&
		(sequenceIsOwned(counter->sequence, DEPENDENCY_INTERNAL, &owner.table, &owner.number) ||
		 sequenceIsOwned(counter->sequence, DEPENDENCY_AUTO, &owner.table, &owner.number)))
		capacity = narrower(capacity, of_column(owner));
	masks = Min(end_of_masks(limit), idgen_citus_range_end(limit));
	return capacity.end > limit ? Min(capacity.end, masks) : masks;
}

bool
idgen_counter_position(IdgenCounter *counter, const IdgenPage *page, int64 margin, bool is_exact,
					   IdgenPosition *position)
{
	IdgenJumpRules *rules = &position->rules;
	IdgenEntry *entry = is_exact ? NULL : idgen_counter_entry(counter);
	int64 now_us = idgen_system_monotonic_us();
	IdgenSeriesShape shape = {0};
	bool is_series;
	int64 end;

	*position = counter->kind->position(counter, page, margin);
	is_series = idgen_series_shape_hook(counter->name, rules, &shape);
	if (shape.is_gapless)
		return false;
	if (entry != NULL && entry->room_read_us != 0 && now_us - entry->room_read_us < ROOM_LASTS_US)
		end = entry->room_end;
	else
	{
		end =
			find_end(counter, is_series ? &shape : NULL, idgen_jump_start(rules, position->limit));
		if (entry != NULL)
		{
			entry->room_end = end;
			entry->room_read_us = now_us;
		}
	}
	idgen_jump_narrow(rules, position->limit, end);
	return true;
}
