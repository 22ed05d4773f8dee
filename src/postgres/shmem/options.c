/*
 * options.c
 *		Defining the settings, and reading what PostgreSQL has assigned in this process.
 *
 * The node id, the layout and the coordinator are plain strings to PostgreSQL.  It
 * would replace a value that a check refused with the default, and a server must
 * fail rather than issue IDs under another node id than was meant.
 */
#include "postgres/shmem/settings.h"

#include <limits.h>

#include "common/string.h"
#include "lib/stringinfo.h"
#include "storage/fd.h"

#include "coordinator/link.h"
#include "core/jump.h"
#include "core/snowflake.h"

/* What PostgreSQL has assigned in this process. */
static IdgenSettings assigned;
static char *node_id;
static char *datacenter_id;
static char *worker_id;
static char *layout;
static char *coordinator;
static char *coordinator_password_file;

IdgenOptionsState idgen_options;

static bool is_defined;
static bool had_placeholder; /* the setting being defined had a value already */
static bool from_server;     /* the value last checked came from the files or the command line */

static const struct config_enum_entry rollback_policies[] = {
	{"continue", IDGEN_ROLLBACK_CONTINUE, false},
	{"wait", IDGEN_ROLLBACK_WAIT, false},
	{"error", IDGEN_ROLLBACK_ERROR, false},
	{NULL, 0, false}};

static const struct config_enum_entry lag_policies[] = {
	{"warn", IDGEN_LAG_WARN, false}, {"wait", IDGEN_LAG_WAIT, false}, {NULL, 0, false}};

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

/* Sets *value to NULL if the setting is absent.  False if the files cannot be read. */
static bool
lookup_in_configuration(const char *name, char **value, GucSource *source)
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

/* Every setting's check hook calls this, and accepts the value. */
static bool
note_value(GucSource source)
{
	from_server |= source == PGC_S_FILE || source == PGC_S_ARGV;
	idgen_options.has_read_files |= is_defined && IsUnderPostmaster;
	idgen_options.unpublished = true;
	return true;
}

/* NOLINTBEGIN(readability-non-const-parameter): PostgreSQL fixes these signatures */
static bool
check_bool(bool *value, void **extra, GucSource source)
{
	return note_value(source);
}

static bool
check_int(int *value, void **extra, GucSource source)
{
	return note_value(source);
}
/* NOLINTEND(readability-non-const-parameter) */

static bool
check_string(char **value, void **extra, GucSource source)
{
	return note_value(source);
}

/* Keeps a password out of pg_settings and the log. */
static bool
check_coordinator(char **value, void **extra, GucSource source)
{
	const char *stand_in = NULL;

	if (idgen_link_url_has_password(*value))
		stand_in = IDGEN_COORDINATOR_HAD_PASSWORD;
	else if (strlen(*value) >= sizeof(assigned.coordinator))
		stand_in = IDGEN_COORDINATOR_TOO_LONG;
	if (stand_in != NULL)
	{
		guc_free(*value);
		*value = guc_strdup(LOG, stand_in);
	}
	return note_value(source) && *value != NULL;
}

/* Notes whether a value awaits the setting, and returns its name. */
static const char *
begin_definition(const char *name)
{
	from_server = false;
	had_placeholder = GetConfigOption(name, true, false) != NULL;
	return name;
}

/*
 * Until the library loads, a connection option or a role can overwrite the
 * placeholder.  PostgreSQL then rightly refuses that value, but it has lost the
 * server's by then, so we look it up again.  It keeps its source, since a
 * reload resets whatever claims to come from the files and is not in them.
 */
static void
end_definition(const char *name)
{
	GucSource source;
	char *value;

	if (!had_placeholder || from_server)
		return;
	idgen_options.has_read_files = true;
	if (!lookup_in_configuration(name, &value, &source))
		idgen_options.files_unreadable = true;
	else if (value != NULL) /* SAVE, since this may be a parallel query */
		set_config_option(name, value, PGC_SIGHUP, source, GUC_ACTION_SAVE, true, LOG, false);
}

static void
define_string(const char *name, const char *purpose, char **value, const char *initial, int flags,
			  GucStringCheckHook check)
{
	DefineCustomStringVariable(begin_definition(name), purpose, NULL, value, initial, PGC_SIGHUP,
							   flags, check, NULL, NULL);
	end_definition(name);
}

static void
define_int(const char *name, const char *purpose, int *value, int initial, int min, int max,
		   int flags)
{
	DefineCustomIntVariable(begin_definition(name), purpose, NULL, value, initial, min, max,
							PGC_SIGHUP, flags, check_int, NULL, NULL);
	end_definition(name);
}

/* The first choice is the default. */
static void
define_enum(const char *name, const char *purpose, int *value,
			const struct config_enum_entry *choices)
{
	DefineCustomEnumVariable(begin_definition(name), purpose, NULL, value, choices[0].val, choices,
							 PGC_SIGHUP, 0, check_int, NULL, NULL);
	end_definition(name);
}

void
idgen_settings_define(void)
{
	const char *name = "idgen.synchronous_reserve";

	define_string("idgen.node_id", "Sets the node id in this server's snowflakes.", &node_id, "", 0,
				  check_string);
	define_string("idgen.datacenter_id", "Sets the high five bits of the node id.", &datacenter_id,
				  "", 0, check_string);
	define_string("idgen.worker_id", "Sets the low five bits of the node id.", &worker_id, "", 0,
				  check_string);
	define_string("idgen.layout", "Sets the epoch and the fields of snowflakes.", &layout,
				  "twitter", 0, check_string);
	define_string("idgen.coordinator", "Sets where node ids are leased and counters are shared.",
				  &coordinator, "", GUC_SUPERUSER_ONLY, check_coordinator);
	define_string("idgen.coordinator_password_file",
				  "Sets the file that holds the coordinator's password.",
				  &coordinator_password_file, "", GUC_SUPERUSER_ONLY, check_string);

	define_int("idgen.max_clock_wait", "Sets how long a call may wait for a clock that went back.",
			   &assigned.max_clock_wait_ms, 1000, 0, INT_MAX, GUC_UNIT_MS);
	define_int("idgen.max_clock_jump",
			   "Sets the largest forward step of the clock that is believed.",
			   &assigned.max_clock_jump_s, 24 * 60 * 60, 1, INT_MAX, GUC_UNIT_S);
	define_int("idgen.max_drift", "Sets how far a burst of snowflakes may run ahead of the clock.",
			   &assigned.max_drift_ms, 1000, 0, INT_MAX, GUC_UNIT_MS);
	define_int("idgen.max_workers", "Sets the number of prefetch workers that may run at a time.",
			   &assigned.max_workers, 2, 0, IDGEN_MAX_WORKERS, 0);
	define_int("idgen.lease_ttl", "Sets how long a lease of a node id lasts unless it is renewed.",
			   &assigned.lease_ttl_ms, 60 * 1000, 1000, INT_MAX, GUC_UNIT_MS);
	define_int("idgen.debug_reserve_delay", "Slows each reservation down, for tests.",
			   &assigned.debug_reserve_delay_ms, 0, 0, INT_MAX, GUC_UNIT_MS | GUC_NOT_IN_SAMPLE);
	define_int("idgen.failover_margin",
			   "Fixes how many IDs each counter jumps on a copy; -1 leaves that to its room.",
			   &assigned.margin, IDGEN_MARGIN_UNSET, IDGEN_MARGIN_UNSET, INT_MAX, 0);

	define_enum("idgen.on_clock_rollback", "Sets what snowflakes do when the clock goes back.",
				&assigned.on_clock_rollback, rollback_policies);
	define_enum("idgen.on_standby_lag",
				"Sets what a counter does before it outruns a standby's margin.",
				&assigned.on_standby_lag, lag_policies);

	assigned.synchronous_reserve = true;
	DefineCustomBoolVariable(
		begin_definition(name), "Makes reservations wait for the synchronous standbys.", NULL,
		&assigned.synchronous_reserve, true, PGC_SIGHUP, 0, check_bool, NULL, NULL);
	end_definition(name);

	MarkGUCPrefixReserved("idgen");
	is_defined = true;
}

void
idgen_options_read(IdgenSettings *settings)
{
	char problem[IDGEN_LAYOUT_TEXT_SIZE];

	/* With the padding, since published settings are compared as bytes. */
	memcpy(settings, &assigned, sizeof(assigned));
	settings->node = IDGEN_NODE_UNSET;
	if (!idgen_layout_parse(layout, &settings->layout, problem))
		strlcpy(settings->layout_problem, problem, sizeof(settings->layout_problem));
	else if (!idgen_node_parse_range(node_id, datacenter_id, worker_id, &settings->layout,
									 &settings->node, &settings->nodes, problem))
		strlcpy(settings->node_problem, problem, sizeof(settings->node_problem));
	strlcpy(settings->coordinator, coordinator + strspn(coordinator, " \t"), MAXPGPATH);
	strlcpy(settings->coordinator_password_file, coordinator_password_file, MAXPGPATH);
	settings->first_node = settings->node;
}
