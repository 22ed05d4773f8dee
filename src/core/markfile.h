/*
 * markfile.h
 *		The contents of the file that holds a server's mark.
 */
#ifndef IDGEN_MARKFILE_H
#define IDGEN_MARKFILE_H

#include <stddef.h>

#include "core/store.h"

#define IDGEN_MARKFILE_NAME "idgen.mark"
#define IDGEN_MARKFILE_SIZE 128

/* Returns the length. */
extern size_t idgen_markfile_format(const IdgenStored *stored, char text[IDGEN_MARKFILE_SIZE]);

/* False if the text, which must end in a NUL, is not exactly what format wrote. */
extern bool idgen_markfile_parse(const char *text, IdgenStored *stored);

#endif
