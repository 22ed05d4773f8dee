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
 */
#include "postgres/shmem/settings.h"

#include "access/parallel.h"
#include "access/xlog.h"
#include "postmaster/interrupt.h"
#include "utils/timestamp.h"

#include "postgres/shmem/shmem.h"

#define WORKER_TIMEOUT_US 5000000
#define LAUNCH_TIMEOUT_US 200000

typedef struct Published
{
	LWLock lock;
	IdgenAtomic generation; /* 0 until the first publication */
	IdgenSettings settings;
} Published;

PGDLLEXPORT void idgen_settings_worker_main(Datum argument);

static Published *published;

static void
attach(void)
{
	if (published == NULL)
		published = idgen_shmem_area(IDGEN_AREA_SETTINGS, sizeof(Published), NULL);
}

static void
publish(const IdgenSettings *settings)
{
	LWLockAcquire(&published->lock, LW_EXCLUSIVE);
	memcpy(&published->settings, settings, sizeof(*settings));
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

/*
 * Sees that the postmaster's values are published.  If this process has read the
 * files itself and no worker can be had, its values must do, or a reload would
 * never take effect.
 */
static void
bring_up_to_date(void)
{
	bool inherited =
		!IsUnderPostmaster || (!idgen_options.has_read_files && PgReloadTime < MyStartTimestamp);
	IdgenSettings own;

	idgen_options_read(&own);
	if (!idgen_options.files_unreadable && is_published(&own))
		return;
	if ((inherited || !await_publication()) && !idgen_options.files_unreadable)
		publish(&own);
}

void
idgen_settings_worker_main(Datum argument)
{
	IdgenSettings own;

	attach();
	idgen_options_read(&own);
	publish(&own);
}

/* Picks this timeline's node id from a range.  A standby issues no snowflakes under one. */
static void
pick_node(IdgenSettings *settings)
{
	if (settings->nodes > 0 && settings->node_problem[0] == '\0' && !RecoveryInProgress())
		settings->node = settings->first_node + idgen_timeline_node(settings->nodes);
}

const IdgenSettings *
idgen_settings(void)
{
	static IdgenSettings current;
	static int64 generation;
	static bool picked_in_recovery;

	attach();

	/* A process with a reload to come, or with its leader's settings, may be out of date. */
	if (idgen_options.unpublished && !ConfigReloadPending && !IsParallelWorker())
	{
		bring_up_to_date();
		idgen_options.unpublished = false;
	}

	if (idgen_load(&published->generation) != generation ||
		(picked_in_recovery && !RecoveryInProgress()))
	{
		int64 copied;

		/* If picking the node id fails, the next call starts again. */
		generation = -1;
		LWLockAcquire(&published->lock, LW_SHARED);
		current = published->settings;
		copied = idgen_load(&published->generation);
		LWLockRelease(&published->lock);
		picked_in_recovery = current.nodes > 0 && RecoveryInProgress();
		pick_node(&current);
		generation = copied;
	}
	else if (generation == 0)
	{
		if (idgen_options.files_unreadable)
			ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
					errmsg("could not read idgen's settings from the configuration files"),
					errhint("Correct the errors that pg_file_settings shows, and reconnect."));
		idgen_options_read(&current);
		pick_node(&current);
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
