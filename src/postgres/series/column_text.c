/*
 * column_text.c
 *		Reading a column of any type as the text of a number or a scope.
 */
#include "postgres/series/column_text.h"

#include "access/htup_details.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "postgres/base/base.h"

void
idgen_column_text_init(IdgenColumnText *reader, TupleDesc columns, int column,
					   MemoryContext context)
{
	bool is_varlena;
	Oid function;

	getTypeOutputInfo(getBaseType(TupleDescAttr(columns, column - 1)->atttypid), &function,
					  &is_varlena);
	fmgr_info_cxt(function, &reader->output, context);
	reader->column = column;
}

char *
idgen_column_text(IdgenColumnText *reader, HeapTuple row, TupleDesc columns)
{
	bool null;
	Datum value = idgen_column_value(row, reader->column, columns, &null);
	char *result = null ? NULL : OutputFunctionCall(&reader->output, value);

	if (result != NULL && reader->output.fn_oid == F_BPCHAROUT)
		result[bpchartruelen(result, (int) strlen(result))] = '\0';
	return result;
}

bool
idgen_column_is_blank(TupleDesc columns, int column, Datum value)
{
	Form_pg_attribute attribute = TupleDescAttr(columns, column - 1);
	text *written;

	if (attribute->attlen != -1 || !OidIsValid(attribute->attcollation))
		return false;
	written = DatumGetTextPP(value);
	return bpchartruelen(VARDATA_ANY(written), (int) VARSIZE_ANY_EXHDR(written)) == 0;
}
