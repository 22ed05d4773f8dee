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
#include "access/xlog.h"
#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "utils/timestamp.h"

#include "coordinator/link.h"
#include "core/margin.h"
#include "core/snowflake.h"
#include "postgres/failover/timeline.h"
#include "postgres/session/wait.h"
#include "postgres/shared/blocks.h"
#include "postgres/shared/configfiles.h"
#include "postgres/shared/launch.h"
#include "postgres/shared/setting_order.h"

typedef struct Published
{
	LWLock lock;
	IdgenAtomic generation; /* 0 until the first publication */
	IdgenSettings settings;
} Published;

/* Under the lock and the generation of the block above. */
typedef struct PublishedFailover
{
	LWLock lock;
	bool is_set;
	IdgenFailoverSettings settings;
} PublishedFailover;

typedef struct AllSettings
{
	IdgenSettings main;
	IdgenFailoverSettings failover;
} AllSettings;

#define FAILOVER_FORMAT 1
#define WORKER_TIMEOUT_US 5000000
#define LAUNCH_TIMEOUT_US 200000

PGDLLEXPORT void idgen_settings_worker_main(Datum argument);

static Published *published;
static PublishedFailover *published_failover;
static AllSettings current;

/* What PostgreSQL has assigned in this process. */
static IdgenSettings assigned;
static IdgenFailoverSettings assigned_failover = {.margin = IDGEN_SWITCHOVER_MARGIN};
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
static bool had_placeholder; /* the setting being defined had a value already */
static bool from_server;     /* the value last checked came from the files or the command line */

static const struct config_enum_entry rollback_policies[] = {
	{"continue", IDGEN_ROLLBACK_CONTINUE, false},
	{"wait", IDGEN_ROLLBACK_WAIT, false},
	{"error", IDGEN_ROLLBACK_ERROR, false},
	{NULL, 0, false}};

static const struct config_enum_entry lag_policies[] = {
	{"warn", IDGEN_LAG_WARN, false}, {"wait", IDGEN_LAG_WAIT, false}, {NULL, 0, false}};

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

/* Returns the name to define the setting under. */
static const char *
begin_definition(const char *name)
{
	from_server = false;
	had_placeholder = GetConfigOption(name, true, false) != NULL;
	return had_placeholder ? name : idgen_setting_first_name(name);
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

	if (!had_placeholder)
		idgen_setting_rename(name);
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
	define_int("idgen.failover_margin", "Sets how many IDs each counter skips on a new timeline.",
			   &assigned_failover.margin, IDGEN_SWITCHOVER_MARGIN, 0, INT_MAX, 0);

	define_enum("idgen.on_clock_rollback", "Sets what snowflakes do when the clock goes back.",
				&assigned.on_clock_rollback, rollback_policies);
	define_enum("idgen.on_standby_lag",
				"Sets what a counter does before it outruns a standby's margin.",
				&assigned_failover.on_standby_lag, lag_policies);

	assigned.synchronous_reserve = true;
	DefineCustomBoolVariable(
		begin_definition(name), "Makes reservations wait for the synchronous standbys.", NULL,
		&assigned.synchronous_reserve, true, PGC_SIGHUP, 0, check_bool, NULL, NULL);
	end_definition(name);

	MarkGUCPrefixReserved("idgen");
	is_defined = true;
}

/* A standby has no timeline of its own, and issues no snowflakes under a range. */
static void
pick_node(AllSettings *all)
{
	if (all->failover.nodes > 0 && all->main.node_problem[0] == '\0')
		all->main.node = all->failover.first_node +
						 (RecoveryInProgress() ? 0 : idgen_timeline_node(all->failover.nodes));
}

static void
read_assigned(AllSettings *all)
{
	IdgenSettings *settings = &all->main;
	char problem[IDGEN_LAYOUT_TEXT_SIZE];

	memcpy(settings, &assigned, sizeof(assigned));
	all->failover = assigned_failover;
	settings->node = IDGEN_NODE_UNSET;
	if (!idgen_layout_parse(layout, &settings->layout, problem))
		strlcpy(settings->layout_problem, problem, sizeof(problem));
	else if (!idgen_node_parse_range(node_id, datacenter_id, worker_id, &settings->layout,
									 &settings->node, &all->failover.nodes, problem))
		strlcpy(settings->node_problem, problem, sizeof(problem));
	strlcpy(settings->coordinator, coordinator + strspn(coordinator, " \t"), MAXPGPATH);
	strlcpy(settings->coordinator_password_file, coordinator_password_file, MAXPGPATH);
	all->failover.first_node = settings->node;
	pick_node(all);
}

static void
publish(const AllSettings *all)
{
	LWLockAcquire(&published->lock, LW_EXCLUSIVE);
	published->settings = all->main;
	published_failover->settings = all->failover;
	published_failover->is_set = true;
	idgen_add(&published->generation, 1);
	LWLockRelease(&published->lock);
}

static bool
is_published(const AllSettings *all)
{
	bool same;

	LWLockAcquire(&published->lock, LW_SHARED);
	/* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c): zeroed */
	same = memcmp(&published->settings, &all->main, sizeof(all->main)) == 0 &&
		   memcmp(&published_failover->settings, &all->failover, sizeof(all->failover)) == 0;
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
	AllSettings own;

	read_assigned(&own);
	if (!files_unreadable && is_published(&own))
		return;
	if ((inherited || !await_publication()) && !files_unreadable)
		publish(&own);
}

static void
attach(void)
{
	if (published != NULL)
		return;
	published_failover = idgen_block_attach_format("failover settings", FAILOVER_FORMAT,
												   sizeof(PublishedFailover), NULL);
	published = idgen_block_attach("idgen settings", sizeof(Published), NULL);
}

void
idgen_settings_worker_main(Datum argument)
{
	AllSettings own;

	attach();
	read_assigned(&own);
	publish(&own);
}

const IdgenSettings *
idgen_settings(void)
{
	static int64 generation;
	static bool picked_in_recovery;

	attach();

	/* A process with a reload to come, or with its leader's settings, may be out of date. */
	if (unpublished && !ConfigReloadPending && !IsParallelWorker())
	{
		bring_up_to_date();
		unpublished = false;
	}

	if (idgen_load(&published->generation) != generation ||
		(picked_in_recovery && !RecoveryInProgress()))
	{
		int64 copied;

		generation = -1;
		LWLockAcquire(&published->lock, LW_SHARED);
		current.main = published->settings;
		current.failover =
			published_failover->is_set ? published_failover->settings : assigned_failover;
		copied = idgen_load(&published->generation);
		LWLockRelease(&published->lock);
		picked_in_recovery = current.failover.nodes > 0 && RecoveryInProgress();
		pick_node(&current);
		generation = copied;
	}
	else if (generation == 0)
	{
		if (files_unreadable)
			ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
					errmsg("could not read idgen's settings from the configuration files"),
					errhint("Correct the errors that pg_file_settings shows, and reconnect."));
		read_assigned(&current);
	}
	return &current.main;
}

const IdgenFailoverSettings *
idgen_failover_settings(void)
{
	(void) idgen_settings();
	return &current.failover;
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
