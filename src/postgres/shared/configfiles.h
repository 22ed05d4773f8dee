/*
 * configfiles.h
 *		What the server's own configuration says, whatever a session has set.
 */
#ifndef IDGEN_CONFIGFILES_H
#define IDGEN_CONFIGFILES_H

#include "postgres/compat.h"

/* Sets *value to NULL if the setting is absent.  False if the files cannot be read. */
extern bool idgen_configfiles_lookup(const char *name, char **value, GucSource *source);

#endif
