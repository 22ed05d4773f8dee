/*
 * setting_order.c
 *		Defining a setting without making PostgreSQL sort all its others again.
 *
 * Before version 16, PostgreSQL appends each new setting to an array and sorts
 * the array.  For all of ours, that costs half as much as the connection which
 * loads the library.  The sort returns early if the array is in order, so we
 * define a setting under a name that sorts last, and then rename and move it.
 */
#include "postgres/shared/setting_order.h"

#include "utils/guc_tables.h"

#ifdef IDGEN_SETTINGS_IN_ARRAY

#define LAST_NAME "~idgen"

/* Exactly the server's order, for a name of ours, which is in lower case. */
static bool
sorts_before(const char *other, const char *name)
{
	for (; *other != '\0' && *name != '\0'; other++, name++)
		if ((char) pg_ascii_tolower(*other) != *name)
			return (char) pg_ascii_tolower(*other) < *name;
	return *name != '\0';
}

const char *
idgen_setting_first_name(const char *name)
{
	return LAST_NAME;
}

void
idgen_setting_rename(const char *name)
{
	struct config_generic **settings = get_guc_variables();
	struct config_generic *setting;
	int from = GetNumConfigOptions() - 1;
	int low = 0;
	int high;

	while (strcmp(settings[from]->name, LAST_NAME) != 0)
		from--;
	for (high = from; low < high;)
	{
		int middle = (low + high) / 2;

		if (sorts_before(settings[middle]->name, name))
			low = middle + 1;
		else
			high = middle;
	}
	setting = settings[from];
	setting->name = name;
	memmove(&settings[low + 1], &settings[low], (from - low) * sizeof(struct config_generic *));
	settings[low] = setting;

	/* Fails if the server cannot find it there. */
	(void) GetConfigOptionFlags(name, false);
}

#else

const char *
idgen_setting_first_name(const char *name)
{
	return name;
}

void
idgen_setting_rename(const char *name)
{
}

#endif
