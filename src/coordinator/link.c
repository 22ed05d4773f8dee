/*
 * link.c
 *		A real coordinator as a back end: loads its driver, connects, and connects again.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for dladdr and strcasestr */
#endif

#include "coordinator/link.h"

#include <ctype.h>
#include <dlfcn.h>
#include <limits.h>
#include <strings.h>
#include <sys/random.h>
#include <unistd.h>

#include "coordinator/counter.h"
#include "coordinator/driver.h"
#include "coordinator/fleet.h"
#include "coordinator/witness.h"
#include "core/host.h"

#define POLL_SLICE_MS 50
#define QUICK_FAILURE_MS 1000
#define PASSWORD_SIZE 65536
#define SPACES " \t\r\n"
#define UTF8_MARK "\xEF\xBB\xBF"

typedef struct Kind
{
	const char *scheme;
	const char *module;
	const char *package;
} Kind;

static const Kind kinds[] = {
	{"postgresql://", "idgen_postgresql.so", "libpq-dev"},
	{"postgres://", "idgen_postgresql.so", "libpq-dev"},
	{"mysql://", "idgen_mysql.so", "libmariadb-dev"},
	{"mariadb://", "idgen_mysql.so", "libmariadb-dev"},
	{"redis://", "idgen_redis.so", "libhiredis-dev"},
	{"rediss://", "idgen_redis.so", "libhiredis-dev"},
	{"redis+sentinel://", "idgen_redis.so", "libhiredis-dev"},
	{"rediss+sentinel://", "idgen_redis.so", "libhiredis-dev"},
	{"zookeeper://", "idgen_zookeeper.so", "libzookeeper-mt-dev"},
};

struct IdgenLink
{
	IdgenWaiter waiter; /* first, so that it leads back to the link */
	IdgenBackend backend;
	char *url;
	char *password_file;
	bool (*interrupted)(void);

	const Kind *kind;
	const IdgenDriver *driver;
	IdgenPrimary described; /* as the link's user last saw it */
	IdgenCounterCache cache;
	void *connection;
	int64_t deadline_us;
	bool may_retry;
	const char *password_oddity; /* NULL, or why the password may not be the one that was meant */
};

bool
idgen_link_url_has_password(const char *url)
{
	const char *scheme_end = strstr(url, "://");
	const char *colon = strchr(scheme_end != NULL ? scheme_end + 1 : url, ':');

	/* Broader than any URL grammar, since a password that breaks the grammar is a secret too. */
	for (const char *at = url; (at = strcasestr(at, "password")) != NULL;)
	{
		at += strlen("password");
		if (at[strspn(at, SPACES)] == '=')
			return true;
	}
	return colon != NULL && strchr(colon, '@') != NULL;
}

static const Kind *
find_kind(const char *url, IdgenProblem *problem)
{
	url += strspn(url, SPACES);
	if (idgen_link_url_has_password(url))
	{
		idgen_problem(problem, IDGEN_FLEET_BAD_SETTING, "The coordinator's URL holds a password.");
		return NULL;
	}
	for (size_t i = 0; i < sizeof(kinds) / sizeof(kinds[0]); i++)
		if (strncasecmp(url, kinds[i].scheme, strlen(kinds[i].scheme)) == 0 &&
			strlen(url) < IDGEN_URL_SIZE)
			return &kinds[i];
	idgen_problem(problem, IDGEN_FLEET_BAD_SETTING,
				  "The coordinator's URL is of no known kind, or is longer than %d bytes.",
				  IDGEN_URL_SIZE - 1);
	return NULL;
}

/* A driver is never unloaded: its client library may not survive that. */
static bool
load_driver(IdgenLink *link, IdgenProblem *problem)
{
	const Kind *kind = find_kind(link->url, problem);
	char path[PATH_MAX];
	const char *slash;
	Dl_info self;
	void *module;

	if (kind == NULL)
		return false;
	if (dladdr(kinds, &self) == 0 || (slash = strrchr(self.dli_fname, '/')) == NULL)
		return idgen_problem(problem, IDGEN_FLEET_NOT_BUILT,
							 "Could not find the directory of idgen's library.");
	(void) snprintf(path, sizeof(path), "%.*s/%s", (int) (slash - self.dli_fname), self.dli_fname,
					kind->module);
	link->kind = kind;
	module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	link->driver = module != NULL ? dlsym(module, IDGEN_DRIVER_SYMBOL) : NULL;
	return link->driver != NULL ||
		   idgen_problem(problem, IDGEN_FLEET_NOT_BUILT,
						 "Module %s needs package %s, and could not be loaded: %s.", kind->module,
						 kind->package, dlerror());
}

/* Spaces and quotes can belong to a password, so they are kept, and named if it is refused. */
static const char *
find_oddity(const char *password, size_t length)
{
	if (strchr(SPACES, password[0]) != NULL || strchr(SPACES, password[length - 1]) != NULL)
		return "begins or ends with white space, which counts";
	if (length > 1 && strchr("\"'", password[0]) != NULL && password[length - 1] == password[0])
		return "is in quotes, which count";
	return NULL;
}

/* The first line of the password file, without a byte-order mark. */
static bool
read_password(IdgenLink *link, char password[PASSWORD_SIZE], IdgenProblem *problem)
{
	FILE *file = fopen(link->password_file, "re");
	size_t length;

	if (file == NULL)
		return idgen_problem(problem, IDGEN_FLEET_BAD_SETTING,
							 "Could not open the coordinator's password file: %s.",
							 strerror(errno));
	if (fgets(password, PASSWORD_SIZE, file) == NULL)
		password[0] = '\0';
	(void) fclose(file);
	length = strcspn(password, "\r\n");
	password[length] = '\0';
	if (length == PASSWORD_SIZE - 1)
		return idgen_problem(problem, IDGEN_FLEET_BAD_SETTING,
							 "The coordinator's password is longer than %d bytes.",
							 PASSWORD_SIZE - 2);
	if (strncmp(password, "\xFF\xFE", 2) == 0 || strncmp(password, "\xFE\xFF", 2) == 0)
		return idgen_problem(problem, IDGEN_FLEET_BAD_SETTING,
							 "The coordinator's password file is in UTF-16, and must be in UTF-8.");
	if (strncmp(password, UTF8_MARK, strlen(UTF8_MARK)) == 0)
	{
		length -= strlen(UTF8_MARK);
		memmove(password, password + strlen(UTF8_MARK), length + 1);
	}
	if (length == 0)
		return idgen_problem(problem, IDGEN_FLEET_BAD_SETTING,
							 "The first line of the coordinator's password file is empty.");
	link->password_oddity = find_oddity(password, length);
	return true;
}

static void
disconnect(IdgenLink *link)
{
	if (link->connection != NULL)
		link->driver->close(link->connection);
	free(link->connection);
	link->connection = NULL;
}

/* `password` is room for it, or NULL if there is no password file. */
static bool
open_connection(IdgenLink *link, char *password, IdgenProblem *problem)
{
	char address[IDGEN_URL_SIZE];

	if (password != NULL && !read_password(link, password, problem))
		return false;
	(void) snprintf(address, sizeof(address), "%s", strstr(link->url, "://") + strlen("://"));
	for (size_t end = strlen(address); end > 0 && isspace((unsigned char) address[end - 1]); end--)
		address[end - 1] = '\0';
	link->connection = calloc(1, link->driver->size);
	if (link->connection == NULL)
		return idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "Out of memory.");
	if (link->driver->set_scheme != NULL)
		link->driver->set_scheme(link->connection, link->kind->scheme);
	return link->driver->open(link->connection, address, password, &link->waiter, problem);
}

/* A new connection must not carry on a call that began at another primary. */
static bool
is_same_primary(IdgenLink *link, IdgenProblem *problem)
{
	IdgenPrimary primary;

	if (link->described.process == 0)
		return true;
	return link->driver->backend.describe(link->connection, &primary, problem) &&
		   ((primary.process == link->described.process &&
			 primary.history == link->described.history) ||
			idgen_fail_other_primary(problem));
}

static bool
connect_if_needed(IdgenLink *link, IdgenProblem *problem)
{
	char *password = NULL;
	bool ok;

	if (link->connection != NULL)
		return true;
	if (link->driver == NULL)
		load_driver(link, problem);
	if (link->driver == NULL)
		return false;
	if (link->password_file[0] != '\0' && (password = malloc(PASSWORD_SIZE)) == NULL)
		return idgen_problem(problem, IDGEN_FLEET_UNREACHABLE, "Out of memory.");
	ok = open_connection(link, password, problem);
	free(password);
	return ok && is_same_primary(link, problem);
}

static bool
wait_for(IdgenWaiter *waiter, int fd, short events, IdgenProblem *problem)
{
	IdgenLink *link = (IdgenLink *) waiter;
	struct pollfd watched = {.fd = fd, .events = events};

	/* A frozen process may wake past its deadline: it then looks once more before giving up. */
	for (;;)
	{
		bool late = idgen_system_monotonic_us() >= link->deadline_us;

		if (poll(&watched, 1, late ? 0 : POLL_SLICE_MS) > 0)
			return true;
		if (late || (link->interrupted != NULL && link->interrupted()))
		{
			link->may_retry = false;
			return idgen_problem(problem, IDGEN_FLEET_UNREACHABLE,
								 late
									 ? "The coordinator did not answer within %d ms."
									 : "A wait of up to %d ms for the coordinator was interrupted.",
								 IDGEN_LINK_TIMEOUT_MS);
		}
	}
}

static void
begin(IdgenLink *link)
{
	link->deadline_us = idgen_system_monotonic_us() + (int64_t) IDGEN_LINK_TIMEOUT_MS * 1000;
	link->may_retry = link->connection != NULL;
}

/*
 * A connection that was idle may have died long ago, so a quick failure on one gets
 * a second try.  If the first was carried out after all, a swap finds no match and
 * an addition leaves a gap.  A slow failure gets none: the swap that found no
 * match would be made again, and its caller would never hear of the failure.
 */
static bool
try_again(IdgenLink *link, bool ok, IdgenProblem *problem)
{
	int64_t left_ms = (link->deadline_us - idgen_system_monotonic_us()) / 1000;
	bool again = !ok && link->may_retry && IDGEN_LINK_TIMEOUT_MS - left_ms < QUICK_FAILURE_MS;

	link->may_retry = false;
	if (!ok)
		disconnect(link);
	if (again)
		*problem = (IdgenProblem){0};
	else if (!ok && problem->is_refusal && link->password_oddity != NULL)
	{
		size_t length = strlen(problem->detail);

		(void) snprintf(problem->detail + length, sizeof(problem->detail) - length,
						"  The password in the file %s as part of it.", link->password_oddity);
	}
	return again;
}

/* Ends an operation by making `call` on a live connection. */
#define PERFORM(link, problem, call)                                                               \
	for (begin(link);;)                                                                            \
	{                                                                                              \
		bool ok = connect_if_needed(link, problem) && (call);                                      \
		if (!try_again(link, ok, problem))                                                         \
			return ok;                                                                             \
	}

static bool
link_time(void *context, int64_t *now_ms, IdgenProblem *problem)
{
	IdgenLink *link = context;

	PERFORM(link, problem, link->driver->backend.time(link->connection, now_ms, problem));
}

static bool
link_get(void *context, const char *key, IdgenRecord *record, IdgenProblem *problem)
{
	IdgenLink *link = context;

	*record = (IdgenRecord){0};
	PERFORM(link, problem, link->driver->backend.get(link->connection, key, record, problem));
}

static bool
link_swap(void *context, const char *key, const IdgenRecord *found, const IdgenRecord *next,
		  bool *swapped, IdgenProblem *problem)
{
	IdgenLink *link = context;

	PERFORM(link, problem,
			link->driver->backend.swap(link->connection, key, found, next, swapped, problem));
}

static bool
link_add(void *context, const char *key, IdgenAddition *addition, IdgenProblem *problem)
{
	IdgenLink *link = context;

	addition->added = false;
	PERFORM(link, problem,
			link->driver->backend.add == NULL ||
				link->driver->backend.add(link->connection, key, addition, problem));
}

static bool
describe_on_connection(IdgenLink *link, IdgenPrimary *primary, IdgenProblem *problem)
{
	if (link->driver->backend.describe != NULL &&
		!link->driver->backend.describe(link->connection, primary, problem))
		return false;
	idgen_counter_cache_follow(&link->cache, primary);
	link->described = *primary;
	return true;
}

static bool
link_describe(void *context, IdgenPrimary *primary, IdgenProblem *problem)
{
	IdgenLink *link = context;
	IdgenPrimary before = link->described;

	/* Only this operation may connect to a new primary. */
	*primary = link->described = (IdgenPrimary){0};
	for (begin(link);;)
	{
		if (connect_if_needed(link, problem) && describe_on_connection(link, primary, problem))
			return true;
		if (!try_again(link, false, problem))
			break;
	}
	link->described = before;
	return false;
}

static bool
inspect_driver(IdgenLink *link, IdgenFindings *findings, IdgenProblem *problem)
{
	PERFORM(link, problem,
			(findings->count = 0, link->driver->inspect == NULL ||
									  link->driver->inspect(link->connection, findings, problem)));
}

bool
idgen_link_inspect(IdgenLink *link, int64_t ttl_ms, IdgenFindings *findings, IdgenProblem *problem)
{
	IdgenHealth health;
	IdgenFleet fleet;

	if (!idgen_health_read(&link->backend, &health, problem) ||
		!inspect_driver(link, findings, problem) ||
		!idgen_fleet_read(&link->backend, &fleet, problem))
		return false;
	if (fleet.id != 0 && ttl_ms != fleet.ttl)
		idgen_find(findings, "coordinator_ttl_differs",
				   "give all servers the same, and then run SELECT idgen_reopen_fleet() on one",
				   "this server's lease_ttl is %" PRId64 " ms and the fleet's is %" PRId64
				   " ms, so %s",
				   ttl_ms, fleet.ttl,
				   ttl_ms > fleet.ttl ? "its leases are shorter than it asks"
									  : "after a loss it waits longer than it needs to");
	return true;
}

/* FNV-1a. */
static int64_t
hash_url(const char *url)
{
	uint64_t hash = UINT64_C(0xcbf29ce484222325);

	for (; *url != '\0'; url++)
		hash = (hash ^ (unsigned char) *url) * UINT64_C(0x100000001b3);
	return (int64_t) (hash >> 1);
}

static bool
get_random(void *bytes, size_t size)
{
	return getentropy(bytes, size) == 0;
}

IdgenLink *
idgen_link_create(const char *url, const char *password_file, bool (*interrupted)(void))
{
	static const IdgenHost host = {idgen_system_wall_ms, idgen_system_monotonic_us, get_random,
								   NULL};
	static IdgenWitness witness;
	IdgenLink *link = calloc(1, sizeof(*link));

	if (link == NULL)
		return NULL;
	link->waiter.wait = wait_for;
	link->backend = (IdgenBackend){link,          link_time, link_get,     link_swap, link_add,
								   link_describe, &host,     &link->cache, &witness,  0};
	link->backend.place = hash_url(url);

	/* Links that share a token only hold each other up. */
	if (!get_random(&link->waiter.token, sizeof(link->waiter.token)))
		link->waiter.token = getpid();
	link->url = strdup(url);
	link->password_file = strdup(password_file != NULL ? password_file : "");
	link->interrupted = interrupted;
	if (link->url != NULL && link->password_file != NULL)
		return link;
	idgen_link_destroy(link);
	return NULL;
}

void
idgen_link_destroy(IdgenLink *link)
{
	if (link == NULL)
		return;
	disconnect(link);
	free(link->url);
	free(link->password_file);
	free(link);
}

const IdgenBackend *
idgen_link_backend(IdgenLink *link)
{
	return &link->backend;
}
