/*
 * record.c
 *		The text of a coordinator's records: "v1 name=number name=number ...".
 */
#include "coordinator/record.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define FORMAT_VERSION "v1"

void
idgen_fields_format(const IdgenField *fields, char text[IDGEN_RECORD_TEXT_SIZE])
{
	int length = snprintf(text, IDGEN_RECORD_TEXT_SIZE, FORMAT_VERSION);

	for (; fields->name != NULL && length < IDGEN_RECORD_TEXT_SIZE; fields++)
		length += snprintf(text + length, (size_t) (IDGEN_RECORD_TEXT_SIZE - length),
						   " %s=%" PRId64, fields->name, *fields->value);
}

bool
idgen_fields_parse(const IdgenField *fields, const char *text)
{
	char again[IDGEN_RECORD_TEXT_SIZE];
	const char *at = text;

	for (const IdgenField *field = fields; field->name != NULL; field++)
	{
		at = strchr(at, '=');
		if (at == NULL)
			return false;
		*field->value = strtoll(++at, NULL, 10);
	}

	/* This checks the version, the names and the numbers' range all at once. */
	idgen_fields_format(fields, again);
	return strcmp(text, again) == 0;
}

bool
idgen_record_get(const IdgenBackend *backend, const char *key, IdgenRecord *record,
				 const IdgenField *fields, IdgenProblem *problem)
{
	*record = (IdgenRecord){0};
	if (!backend->get(backend->context, key, record, problem))
		return false;
	if (record->exists && !idgen_fields_parse(fields, record->text))
		return idgen_problem(problem, IDGEN_FLEET_BAD_RECORD,
							 "Record \"%.200s\" is not in format " FORMAT_VERSION ".", key);
	return true;
}

bool
idgen_record_swap(const IdgenBackend *backend, const char *key, const IdgenRecord *found,
				  const IdgenField *fields, int64_t number, bool *swapped, IdgenProblem *problem)
{
	IdgenRecord next = {.exists = true, .number = number};

	idgen_fields_format(fields, next.text);
	return backend->swap(backend->context, key, found, &next, swapped, problem);
}

bool
idgen_record_contended(const char *key, IdgenProblem *problem)
{
	return idgen_problem(problem, IDGEN_FLEET_UNREACHABLE,
						 "Other servers changed record \"%.200s\" %d times in a row.", key,
						 IDGEN_SWAP_TRIES);
}
