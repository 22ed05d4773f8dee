/*
 * markfile.c
 *		The contents of the file that holds a server's mark.
 *
 * Format 1 is one line: "idgen 1", the mark, its layout's fingerprint, and the
 * complement of their exclusive or, which any damage to one of them upsets.
 */
#include "core/markfile.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HEADER "idgen 1 "

size_t
idgen_markfile_format(const IdgenStored *stored, char text[IDGEN_MARKFILE_SIZE])
{
	return (size_t) snprintf(text, IDGEN_MARKFILE_SIZE,
							 HEADER "%" PRId64 " %" PRId64 " %016" PRIx64 "\n", stored->limit,
							 stored->layout, ~(uint64_t) (stored->limit ^ stored->layout));
}

bool
idgen_markfile_parse(const char *text, IdgenStored *stored)
{
	char expected[IDGEN_MARKFILE_SIZE];
	char *rest;

	if (strncmp(text, HEADER, strlen(HEADER)) != 0)
		return false;
	stored->limit = strtoll(text + strlen(HEADER), &rest, 10);
	stored->layout = strtoll(rest, NULL, 10);
	stored->version = 0;
	idgen_markfile_format(stored, expected);
	return strcmp(text, expected) == 0;
}
