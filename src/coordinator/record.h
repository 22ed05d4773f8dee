/*
 * record.h
 *		The text of a coordinator's records: "v1 name=number name=number ...".
 */
#ifndef IDGEN_RECORD_H
#define IDGEN_RECORD_H

#include "coordinator/backend.h"

/* A list of fields ends with a NULL name. */
typedef struct IdgenField
{
	const char *name;
	int64_t *value;
} IdgenField;

extern void idgen_fields_format(const IdgenField *fields, char text[IDGEN_RECORD_TEXT_SIZE]);

/* False unless the text is of this format version and has exactly these fields. */
extern bool idgen_fields_parse(const IdgenField *fields, const char *text);

/* Gets a record and, if it exists, its fields. */
extern bool idgen_record_get(const IdgenBackend *backend, const char *key, IdgenRecord *record,
							 const IdgenField *fields, IdgenProblem *problem);

/* Swaps in a record made of the fields and the number. */
extern bool idgen_record_swap(const IdgenBackend *backend, const char *key,
							  const IdgenRecord *found, const IdgenField *fields, int64_t number,
							  bool *swapped, IdgenProblem *problem);

/* Each lost swap is another server's progress, but a call must end. */
#define IDGEN_SWAP_TRIES 200

extern bool idgen_record_contended(const char *key, IdgenProblem *problem);

#endif
