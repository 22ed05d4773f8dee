/*
 * raising.h
 *		Keeps a tag from issuing a key that was given by hand.
 */
#ifndef IDGEN_MYSQL_RAISING_H
#define IDGEN_MYSQL_RAISING_H

#include "mysql/tags.h"

/* The tag will not issue this key from now on.  It checks no privilege. */
extern bool idgen_raising_pass(IdgenTag *tag, int64_t key, IdgenError *error);

#endif
