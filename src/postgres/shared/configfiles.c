/*
 * configfiles.c
 *		What the server's own configuration says, whatever a session has set.
 */
#include "postgres/shared/configfiles.h"

#include "common/string.h"
#include "lib/stringinfo.h"
#include "storage/fd.h"

/* The postmaster records its arguments in this file, each between double quotes. */
#define COMMAND_LINE_FILE "postmaster.opts"

static bool
lookup_in_command_line(const char *name, char **value, GucSource *source)
{
	FILE *file = AllocateFile(COMMAND_LINE_FILE, "r");
	StringInfoData line;
	char *rest;

	if (file == NULL)
		return false;
	initStringInfo(&line);
	pg_get_line_buf(file, &line);
	FreeFile(file);

	for (char *word = strtok_r(line.data, "\"", &rest); word; word = strtok_r(NULL, "\"", &rest))
	{
		char *word_name;
		char *word_value;

		if (strncmp(word, "--", 2) == 0 || strncmp(word, "-c", 2) == 0)
			word += 2;
		ParseLongOption(word, &word_name, &word_value);
		if (word_value != NULL && pg_strcasecmp(word_name, name) == 0)
		{
			*value = word_value;
			*source = PGC_S_ARGV;
		}
	}
	return true;
}

bool
idgen_configfiles_lookup(const char *name, char **value, GucSource *source)
{
	ConfigVariable *head = NULL;
	ConfigVariable *tail = NULL;
	bool readable = ParseConfigFile(ConfigFileName, true, NULL, 0, 0, LOG, &head, &tail) &&
					ParseConfigFile(PG_AUTOCONF_FILENAME, false, NULL, 0, 0, LOG, &head, &tail);

	*value = NULL;
	*source = PGC_S_FILE;
	for (ConfigVariable *item = head; item != NULL; item = item->next)
		if (!item->ignore && pg_strcasecmp(item->name, name) == 0)
			*value = item->value;
	return readable && lookup_in_command_line(name, value, source);
}
