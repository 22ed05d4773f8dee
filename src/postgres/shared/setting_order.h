/*
 * setting_order.h
 *		Defining a setting without making PostgreSQL sort all its others again.
 */
#ifndef IDGEN_SETTING_ORDER_H
#define IDGEN_SETTING_ORDER_H

#include "postgres/compat.h"

/* The name under which to define a setting that has no placeholder. */
extern const char *idgen_setting_first_name(const char *name);

/* Call this straight after that definition.  The name is not copied. */
extern void idgen_setting_rename(const char *name);

#endif
