/*
 * settings.c
 *		The server's settings, the same in every session.
 *
 * A session reads the configuration files only between statements.  So that a
 * long statement does not go on under an old node id, the settings are published
 * in shared memory, and everybody uses those.
 *
 * Only the postmaster's values are published, so that only a reload changes
 * them.  A process has those until it reads the files itself, which an idle
 * session may do long after the reload, when they have been edited again.  If it
 * then finds other values, it has a new worker publish what that has inherited.
 *
 * The node id, the layout and the coordinator are plain strings to PostgreSQL:
 * it would replace a value that a check refused with the default, and a server
 * must fail rather than issue IDs as node 0.
 */
#include "postgres/shared/settings.h"

#include <limits.h>

#include "access/parallel.h"
#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "utils/timestamp.h"

#include "coordinator/link.h"
#include "core/snowflake.h"
#include "postgres/session/wait.h"
#include "postgres/shared/blocks.h"
#include "postgres/shared/configfiles.h"
#include "postgres/shared/launch.h"

typedef struct Published
{
	LWLock lock;
	IdgenAtomic generation; /* 0 until the first publication */
	IdgenSettings settings;
} Published;

#define WORKER_TIMEOUT_US 5000000
#define LAUNCH_TIMEOUT_US 200000

PGDLLEXPORT void idgen_settings_worker_main(Datum argument);

static Published *published;

/* What PostgreSQL has assigned in this process. */
static IdgenSettings assigned;
static char *node_id;
static char *datacenter_id;
static char *worker_id;
static char *layout;
static char *coordinator;
static char *coordinator_password_file;

static bool unpublished;
static bool is_defined;
static bool has_read_files; /* since the library was loaded, or to load it */
static bool files_unreadable;
static bool from_server; /* the value last checked came from the files or the command line */

static const struct config_enum_entry rollback_policies[] = {
	{"continue", IDGEN_ROLLBACK_CONTINUE, false},
	{"wait", IDGEN_ROLLBACK_WAIT, false},
	{"error", IDGEN_ROLLBACK_ERROR, false},
	{NULL, 0, false}};

static bool
note_value(GucSource source)
{
	from_server |= source == PGC_S_FILE || source == PGC_S_ARGV;
	has_read_files |= is_defined && IsUnderPostmaster;
	unpublished = true;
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

/* Returns whether the setting has a value already, as a placeholder. */
static bool
begin_definition(const char *name)
{
	from_server = false;
	return GetConfigOption(name, true, false) != NULL;
}

/*
 * Until the library loads, a connection option or a role can overwrite the
 * placeholder.  PostgreSQL then rightly refuses that value, but it has lost the
 * server's by then, so we look it up again.  It keeps its source, since a
 * reload resets whatever claims to come from the files and is not in them.
 */
static void
end_definition(const char *name, bool had_placeholder)
{
	GucSource source;
	char *value;

	if (!had_placeholder || from_server)
		return;
	has_read_files = true;
	if (!idgen_configfiles_lookup(name, &value, &source))
		files_unreadable = true;
	else if (value != NULL) /* SAVE, since this may be a parallel query */
		set_config_option(name, value, PGC_SIGHUP, source, GUC_ACTION_SAVE, true, LOG, false);
}

static void
define_string(const char *name, const char *purpose, char **value, const char *initial, int flags,
			  GucStringCheckHook check)
{
	bool had_placeholder = begin_definition(name);

	DefineCustomStringVariable(name, purpose, NULL, value, initial, PGC_SIGHUP, flags, check, NULL,
							   NULL);
	end_definition(name, had_placeholder);
}

static void
define_int(const char *name, const char *purpose, int *value, int initial, int min, int max,
		   int flags)
{
	bool had_placeholder = begin_definition(name);

	DefineCustomIntVariable(name, purpose, NULL, value, initial, min, max, PGC_SIGHUP, flags,
							check_int, NULL, NULL);
	end_definition(name, had_placeholder);
}

void
idgen_settings_define(void)
{
	const char *name;
	bool had_placeholder;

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

	name = "idgen.on_clock_rollback";
	had_placeholder = begin_definition(name);
	DefineCustomEnumVariable(name, "Sets what snowflakes do when the clock goes back.", NULL,
							 &assigned.on_clock_rollback, IDGEN_ROLLBACK_CONTINUE,
							 rollback_policies, PGC_SIGHUP, 0, check_int, NULL, NULL);
	end_definition(name, had_placeholder);

	name = "idgen.synchronous_reserve";
	had_placeholder = begin_definition(name);
	assigned.synchronous_reserve = true;
	DefineCustomBoolVariable(name, "Makes reservations wait for the synchronous standbys.", NULL,
							 &assigned.synchronous_reserve, true, PGC_SIGHUP, 0, check_bool, NULL,
							 NULL);
	end_definition(name, had_placeholder);

	MarkGUCPrefixReserved("idgen");
	is_defined = true;
}

static void
read_assigned(IdgenSettings *settings)
{
	char problem[IDGEN_LAYOUT_TEXT_SIZE];

	memcpy(settings, &assigned, sizeof(assigned));
	settings->node = IDGEN_NODE_UNSET;
	if (!idgen_layout_parse(layout, &settings->layout, problem))
		strlcpy(settings->layout_problem, problem, sizeof(problem));
	else if (!idgen_node_parse(node_id, datacenter_id, worker_id, &settings->layout,
							   &settings->node, problem))
		strlcpy(settings->node_problem, problem, sizeof(problem));
	strlcpy(settings->coordinator, coordinator + strspn(coordinator, " \t"), MAXPGPATH);
	strlcpy(settings->coordinator_password_file, coordinator_password_file, MAXPGPATH);
}

static void
publish(const IdgenSettings *settings)
{
	LWLockAcquire(&published->lock, LW_EXCLUSIVE);
	published->settings = *settings;
	idgen_add(&published->generation, 1);
	LWLockRelease(&published->lock);
}

static bool
is_published(const IdgenSettings *settings)
{
	bool same;

	LWLockAcquire(&published->lock, LW_SHARED);
	/* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c): zeroed */
	same = memcmp(&published->settings, settings, sizeof(*settings)) == 0;
	LWLockRelease(&published->lock);
	return same;
}

/* Returns whether a worker, ours or another session's, has published the settings. */
static bool
await_publication(void)
{
	int64 generation = idgen_load(&published->generation);
	int64 began_us = idgen_system_monotonic_us();
	bool launched = false;

	while (idgen_load(&published->generation) == generation)
	{
		launched = launched ||
				   idgen_launch("idgen settings", "idgen_settings_worker_main", false, 0, NULL);
		if (idgen_system_monotonic_us() - began_us >
			(launched ? WORKER_TIMEOUT_US : LAUNCH_TIMEOUT_US))
			return false;
		idgen_sleep(IDGEN_WAIT_SETTINGS, 1000);
	}
	return true;
}

/* Without a worker the files must do, or a reload would never take effect. */
static void
bring_up_to_date(void)
{
	bool inherited = !IsUnderPostmaster || (!has_read_files && PgReloadTime < MyStartTimestamp);
	IdgenSettings own;

	read_assigned(&own);
	if (!files_unreadable && is_published(&own))
		return;
	if ((inherited || !await_publication()) && !files_unreadable)
		publish(&own);
}

static void
attach(void)
{
	if (published == NULL)
		published = idgen_block_attach("idgen settings", sizeof(Published), NULL);
}

void
idgen_settings_worker_main(Datum argument)
{
	IdgenSettings own;

	attach();
	read_assigned(&own);
	publish(&own);
}

const IdgenSettings *
idgen_settings(void)
{
	static IdgenSettings current;
	static int64 generation;

	attach();

	/* A process with a reload to come, or with its leader's settings, may be out of date. */
	if (unpublished && !ConfigReloadPending && !IsParallelWorker())
	{
		bring_up_to_date();
		unpublished = false;
	}

	if (idgen_load(&published->generation) != generation)
	{
		LWLockAcquire(&published->lock, LW_SHARED);
		current = published->settings;
		generation = idgen_load(&published->generation);
		LWLockRelease(&published->lock);
	}
	else if (generation == 0)
	{
		if (files_unreadable)
			ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
					errmsg("could not read idgen's settings from the configuration files"),
					errhint("Correct the errors that pg_file_settings shows, and reconnect."));
		read_assigned(&current);
	}
	return &current;
}

const IdgenLayout *
idgen_server_layout(void)
{
	const IdgenSettings *settings = idgen_settings();

	if (settings->layout_problem[0] != '\0')
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid idgen.layout: %s", settings->layout_problem),
				errhint("Correct idgen.layout in the server's configuration, and reload it."));
	return &settings->layout;
}

const IdgenSettings *
idgen_snowflake_settings(void)
{
	const IdgenSettings *settings = idgen_settings();

	if (settings->layout_problem[0] != '\0')
		idgen_server_layout();
	if (settings->node_problem[0] != '\0')
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("idgen.%s", settings->node_problem),
				errhint("Correct the node id in the server's configuration, and reload it."));
	return settings;
}
