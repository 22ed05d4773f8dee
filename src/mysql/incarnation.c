/*
 * incarnation.c
 *		This life of the server's data directory, which ends where the directory is copied.
 *
 * Both servers work in their data directory.  A tool that copies only the server's
 * own files leaves no idgen.incarnation there, which begins a new one just as well.
 */
#include "mysql/incarnation.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/incarnation.h"
#include "core/node.h"
#include "mysql/settings.h"

/* Where idgen 0.2.0 kept the random part of a server's name. */
#define FORMER_FILE "idgen.server"

enum
{
	NOTE_FORMER_NAME,
	NOTE_IS_UPGRADE,
	NOTE_TABLES
};

/* Guards these two. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static IdgenIncarnation current;
static bool is_written;

static IdgenAtomic node_draw; /* a copy that needs no lock */

/* The name in FORMER_FILE: its bytes mixed with its inode, which differs in a copy.  0 if none. */
static uint64_t
read_former_name(void)
{
	int file = open(FORMER_FILE, O_RDONLY | O_CLOEXEC);
	struct stat status;
	uint64_t bytes;
	bool was_read;

	if (file < 0)
		return 0;
	was_read = fstat(file, &status) == 0 && read(file, &bytes, sizeof(bytes)) == sizeof(bytes);
	close(file);
	return was_read ? bytes ^ status.st_ino : 0;
}

/* The settings are not published yet.  A layout that is not valid is reported when they are. */
static bool
renew(IdgenIncarnation *incarnation)
{
	char problem[IDGEN_LAYOUT_TEXT_SIZE];
	IdgenLayout layout;
	bool has_layout = incarnation->id != 0 && idgen_variables.layout != NULL &&
					  idgen_layout_parse(idgen_variables.layout, &layout, problem);

	return idgen_incarnation_renew(incarnation, &idgen_host, has_layout ? &layout : NULL,
								   IDGEN_NODE_UNSET);
}

/* The install script creates this table only after it has signed the rows of an earlier release. */
static bool
has_new_tables(void)
{
	return access("idgen/series.ibd", F_OK) == 0 || access("idgen/series.frm", F_OK) == 0;
}

/* With the mutex. */
static bool
write_current(IdgenError *error)
{
	if (current.id == 0 && !renew(&current))
		return idgen_check_status(IDGEN_NO_RANDOMNESS, error);
	idgen_store(&node_draw, (int64_t) current.node_draw);
	is_written = idgen_incarnation_write(".", &current, false);
	if (!is_written)
		return idgen_fail(error, IDGEN_ER_FAILED,
						  "could not write " IDGEN_INCARNATION_FILE " in the data directory: %s",
						  strerror(errno));
	unlink(FORMER_FILE);
	return true;
}

void
idgen_incarnation_begin(void)
{
	IdgenIncarnation found;
	IdgenStart start = idgen_incarnation_read(".", &found);
	IdgenError error;

	if (start != IDGEN_RESTARTED)
	{
		memset(found.notes, 0, sizeof(found.notes));
		if (!renew(&found))
			found.id = 0;
	}

	if (start == IDGEN_FIRST_START)
	{
		found.notes[NOTE_FORMER_NAME] = read_former_name();
		found.notes[NOTE_IS_UPGRADE] = !has_new_tables();
	}
	else if (start != IDGEN_RESTARTED)
		idgen_warn("each tag that is not shared jumps before its next ID, and a node id that is not"
				   " set is drawn anew, because %s",
				   idgen_start_reason(start));

	pthread_mutex_lock(&mutex);
	current = found;
	if (!write_current(&error))
		idgen_warn("%s", error.message);
	pthread_mutex_unlock(&mutex);
}

/* If this fails, the stop counts as a crash, which is safe. */
void
idgen_incarnation_end(void)
{
	pthread_mutex_lock(&mutex);
	if (is_written)
		(void) idgen_incarnation_write(".", &current, true);
	is_written = false;
	pthread_mutex_unlock(&mutex);
}

bool
idgen_incarnation_require(IdgenError *error)
{
	bool succeeded;

	pthread_mutex_lock(&mutex);
	succeeded =
		is_written || (idgen_config_require(idgen_config(), NULL, error) && write_current(error));
	pthread_mutex_unlock(&mutex);
	return succeeded;
}

/* The node id stays, since the marks' file is still this directory's own. */
bool
idgen_incarnation_note_tables(uint64_t stamp, IdgenError *error)
{
	bool succeeded = true;

	pthread_mutex_lock(&mutex);
	if (stamp != current.notes[NOTE_TABLES])
	{
		IdgenIncarnation next = {.node_draw = current.node_draw};

		if (current.notes[NOTE_TABLES] == 0)
			next = current;
		else if (!renew(&next))
			succeeded = idgen_check_status(IDGEN_NO_RANDOMNESS, error);
		if (succeeded)
		{
			next.node_draw = current.node_draw;
			next.notes[NOTE_TABLES] = stamp;
			next.notes[NOTE_IS_UPGRADE] = false;
			current = next;
			succeeded = write_current(error);
		}
	}
	pthread_mutex_unlock(&mutex);
	return succeeded;
}

static IdgenIncarnation
read_current(void)
{
	IdgenIncarnation copy;

	pthread_mutex_lock(&mutex);
	copy = current;
	pthread_mutex_unlock(&mutex);
	return copy;
}

uint64_t
idgen_incarnation_id(void)
{
	return read_current().id;
}

bool
idgen_incarnation_is_named(uint64_t id)
{
	IdgenIncarnation copy = read_current();

	return id != 0 && (id == copy.id || id == copy.notes[NOTE_FORMER_NAME]);
}

bool
idgen_incarnation_is_upgrade(void)
{
	return read_current().notes[NOTE_IS_UPGRADE] != 0 && !has_new_tables();
}

uint64_t
idgen_incarnation_node_draw(void)
{
	return (uint64_t) idgen_load(&node_draw);
}

bool
idgen_incarnation_set_node_draw(uint64_t draw, IdgenError *error)
{
	bool succeeded;

	pthread_mutex_lock(&mutex);
	current.node_draw = draw;
	succeeded = write_current(error);
	pthread_mutex_unlock(&mutex);
	return succeeded;
}
