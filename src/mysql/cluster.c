/*
 * cluster.c
 *		This server as a member of Galera or of Group Replication.
 *
 * A cluster certifies each write, so its members reserve from the tags' rows directly, and sign
 * them with one name.  The invariant is core/jump.c's, with the cluster as the incarnation: a
 * name is used only by the cluster that chose it, and a copy chooses another, so its tags jump.
 *
 * idgen.cluster_member has the name in the row of the member '', and a row with a node id for
 * each member.  A server knows that the name is its cluster's if a present member's row has
 * it.  After a stop of the whole cluster only the last member knows, from a file that it keeps
 * only while it is alone: any other may lack reservations.  A minority that is forced to go on
 * is a copy too, since the majority may be running.
 *
 * A node id passes on only when its holder has left.  A holder that is cut off can extend no
 * mark, since a visit comes first, and the next holder starts above all marks.
 */
#include "mysql/cluster.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/node.h"
#include "mysql/cluster_view.h"
#include "mysql/incarnation.h"
#include "mysql/snowflakes.h"
#include "mysql/tags.h"
#include "mysql/work.h"

#define ER_NO_SUCH_TABLE 1146

#define NAME_FILE "idgen.cluster"
#define WATCH_US 1000000

/* So long a member that knows no name waits for another, which may. */
#define PATIENCE_US (3 * WATCH_US)

/* A member that has not looked for so long may have been cut off, with a commit that waited. */
#define ABSENCE_US (5 * WATCH_US)

/* What a visit reads from the table. */
typedef struct Roll
{
	int64_t name;   /* 0 if the table is empty */
	int64_t beat;   /* rises while IDs are reserved, so that a restore shows */
	int64_t notice; /* changes when all members must give up their batches */
	int64_t named;  /* present members that have a row with that name */
	int64_t listed; /* those of them whose node id fits the layout */
	int64_t node;   /* this server's, or IDGEN_NODE_UNSET */
	int64_t stamp;  /* when the trigger of idgen.leaf_alloc was created, as a dump does; or 0 */
} Roll;

static IdgenAtomic name;
static IdgenAtomic notice;
static IdgenAtomic node_plus_one;
static IdgenAtomic is_outside; /* it belongs to a group, and has yet to join it or has left it */

/* Held for a whole visit, and guards the rest. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Roll seen;
static int64_t signed_over; /* the name that this server has last handed its own rows to */
static int64_t doubting_since_us;
static int32_t claimed = IDGEN_NODE_UNSET; /* the set node id that this server has last entered */
static bool was_alone;
static IdgenView last_view; /* the last with a majority */
static int64_t last_view_us;
static bool was_cut_off;    /* since then */
static int64_t forced_name; /* the name that the cluster had when a minority was forced to go on */
static bool has_reserved;   /* since it last raised the beat */

static IdgenAtomic is_watching;

uint64_t
idgen_cluster_name(void)
{
	return (uint64_t) idgen_load(&name);
}

uint64_t
idgen_cluster_signature(void)
{
	uint64_t cluster = idgen_cluster_name();

	return cluster != 0 ? cluster : idgen_incarnation_id();
}

int32_t
idgen_cluster_node(void)
{
	return (int32_t) idgen_load(&node_plus_one) - 1;
}

int64_t
idgen_cluster_era(void)
{
	return idgen_load(&name) ^ idgen_load(&notice);
}

static void
pause_a_while(void)
{
	nanosleep(&(struct timespec){WATCH_US / 1000000, 0}, NULL);
}

/* The file is not synced: without it the tags at worst jump. */
static void
remember(const Roll *roll)
{
	FILE *file = fopen(NAME_FILE, "we");

	if (file == NULL)
		return;
	(void) fprintf(file, "%016" PRIx64 " %016" PRIx64 " %" PRId64 "\n", idgen_incarnation_id(),
				   roll->name, roll->beat);
	(void) fclose(file);
}

/* A state transfer keeps the file, and can replace the table with an older one. */
static bool
is_remembered(const Roll *roll)
{
	FILE *file = fopen(NAME_FILE, "re");
	char expected[40];
	char found[80] = "";
	int length;

	if (file == NULL)
		return false;
	length = snprintf(expected, sizeof(expected), "%016" PRIx64 " %016" PRIx64 " ",
					  idgen_incarnation_id(), roll->name);
	if (fgets(found, sizeof(found), file) == NULL)
		found[0] = '\0';
	(void) fclose(file);
	return strncmp(found, expected, (size_t) length) == 0 &&
		   strtoll(found + length, NULL, 10) <= roll->beat;
}

/*
 * At the end of the process.  Galera knows whether this member was the last, even if the
 * others left too shortly before for a visit to see that.  It says the same of a forced minority.
 */
__attribute__((destructor)) static void
remember_if_last(void)
{
	bool is_sure = idgen_cluster_name() != 0 && seen.name != forced_name && !was_cut_off;
	FILE *file = is_sure ? fopen("grastate.dat", "re") : NULL;
	char line[100];

	if (file == NULL)
		return;
	while (fgets(line, sizeof(line), file) != NULL)
		if (strcmp(line, "safe_to_bootstrap: 1\n") == 0)
			remember(&seen);
	(void) fclose(file);
}

static int64_t
max_node(void)
{
	const IdgenConfig *config = idgen_config();

	return config->layout_error.code == 0 ? idgen_layout_max_node(&config->rules.layout)
										  : INT32_MAX;
}

static bool
read_roll(const IdgenView *view, Roll *roll, IdgenQuery *query)
{
	int64_t fields[6] = {0, 0, 0, 0, 0, IDGEN_NODE_UNSET};

	if (!idgen_query_allow_all(query) ||
		!idgen_query(query,
					 "SELECT CONCAT_WS(' ', c.cluster, c.beat, c.notice, COUNT(m.`member`),"
					 " COUNT(IF(IFNULL(m.node_id, 0) <= %" PRId64 ", m.`member`, NULL)),"
					 " IFNULL(MAX(IF(m.`member` = '%s' AND m.node_id <= %" PRId64
					 ", m.node_id, NULL)), -1))"
					 " FROM idgen.cluster_member c LEFT JOIN idgen.cluster_member m"
					 " ON m.cluster = c.cluster AND m.`member` IN (%s)"
					 " WHERE c.`member` = '' GROUP BY c.cluster, c.beat, c.notice",
					 max_node(), view->self, max_node(), view->quoted) ||
		(query->reply.rows > 0 && !idgen_query_integers(query, 6, fields)))
		return false;
	*roll = (Roll){fields[0], fields[1], fields[2], fields[3], fields[4], fields[5], 0};
	return idgen_query(query, "SET SESSION time_zone = '+00:00'") &&
		   idgen_query(query,
					   "SELECT CONCAT(IFNULL(MAX(ROUND(UNIX_TIMESTAMP(created) * 100)), 0))"
					   " FROM information_schema.triggers WHERE event_object_schema = 'idgen'"
					   " AND event_object_table = 'leaf_alloc'"
					   " AND trigger_name = 'name_incarnation'") &&
		   idgen_query_integers(query, 1, &roll->stamp);
}

/* After a write.  The stamp stays, so that the next visit still finds any change of it. */
static bool
read_again(const IdgenView *view, Roll *roll, IdgenQuery *query)
{
	int64_t stamp = roll->stamp;

	idgen_query_end(query);
	if (!read_roll(view, roll, query))
		return false;
	roll->stamp = stamp;
	return true;
}

static bool
get_random(int64_t *value, IdgenQuery *query)
{
	uint64_t bits;

	if (!idgen_host.random(&bits, sizeof(bits)))
		return idgen_check_status(IDGEN_NO_RANDOMNESS, query->error);
	*value = (int64_t) (bits >> 2) + 1;
	return true;
}

/* Begins a transaction that conflicts with any other of its kind.  Fails if the name has changed.
 */
static bool
begin_change(int64_t cluster, IdgenQuery *query)
{
	if (!idgen_query_begin(query) || !idgen_query_allow_all(query) ||
		!idgen_query(query, "INSERT INTO idgen.cluster_member (`member`, cluster) VALUES ('', 0)"
							" ON DUPLICATE KEY UPDATE beat = beat + 1") ||
		!idgen_query(
			query, "SELECT 1 FROM idgen.cluster_member WHERE `member` = '' AND cluster = %" PRId64,
			cluster))
		return false;
	return query->reply.rows > 0 ||
		   idgen_fail(query->error, IDGEN_ER_TIMEOUT, "another member has named the cluster");
}

/*
 * Writes a member's row, with a free node id if there is one.  That is the first from a random
 * place in the lower half, since servers outside a cluster draw theirs from the upper half.
 */
static bool
enrol(const char *member, int64_t cluster, IdgenQuery *query)
{
	int64_t ids = max_node() + 1;
	int64_t first = 0;

	if (!get_random(&first, query))
		return false;
	first %= (ids + 1) / 2;
	if (!idgen_query(query,
					 "SELECT CONCAT(id) FROM (SELECT %" PRId64 " AS id UNION ALL"
					 " SELECT (node_id + 1) %% %" PRId64 " FROM idgen.cluster_member) AS candidate"
					 " WHERE id IS NOT NULL AND id NOT IN"
					 " (SELECT node_id FROM idgen.cluster_member WHERE node_id IS NOT NULL)"
					 " ORDER BY id < %" PRId64 ", id LIMIT 1",
					 first, ids, first))
		return false;
	return idgen_query(query,
					   "REPLACE INTO idgen.cluster_member (`member`, cluster, node_id)"
					   " VALUES ('%s', %" PRId64 ", %s)",
					   member, cluster, query->reply.rows > 0 ? query->reply.value : "NULL");
}

/* Gives every present member a row, as those that are read-only cannot.  Drops the others'. */
static bool
enrol_all(const IdgenView *view, int64_t cluster, IdgenQuery *query)
{
	if (!idgen_query(
			query,
			"DELETE FROM idgen.cluster_member WHERE `member` <> '' AND (`member` NOT IN (%s)"
			" OR cluster <> %" PRId64 " OR node_id IS NULL OR node_id > %" PRId64 ")",
			view->quoted, cluster, max_node()))
		return false;
	for (int i = 0; i < view->size; i++)
		if (!idgen_query(query, "SELECT 1 FROM idgen.cluster_member WHERE `member` = '%s'",
						 view->members[i]) ||
			(query->reply.rows == 0 && !enrol(view->members[i], cluster, query)))
			return false;
	return true;
}

static bool
choose_name(const IdgenView *view, const Roll *roll, IdgenQuery *query)
{
	int64_t chosen = 0;

	if (!get_random(&chosen, query) || !begin_change(roll->name, query) ||
		!idgen_query(query,
					 "UPDATE idgen.cluster_member SET cluster = %" PRId64 " WHERE `member` = ''",
					 chosen) ||
		!enrol_all(view, chosen, query) || !idgen_query_commit(query))
		return false;
	if (roll->name != 0)
		idgen_warn("each tag that is not shared jumps before its next ID, because this cluster"
				   " was started or restored from a copy, or forced to go on without its majority");
	return true;
}

/* An id that is set is obeyed, so this removes the row of a member that was given it. */
static bool
claim_set_node(const IdgenView *view, int64_t cluster, int32_t node, IdgenQuery *query)
{
	return idgen_query(query,
					   "REPLACE INTO idgen.cluster_member (`member`, cluster, node_id)"
					   " VALUES ('%s', %" PRId64 ", %d)",
					   view->self, cluster, node);
}

/* The rows that this server wrote on its own become the cluster's, so that they need not jump. */
static bool
sign_over(int64_t cluster, IdgenQuery *query)
{
	const IdgenTableName table = idgen_config()->leaf_table;
	uint64_t own = idgen_incarnation_id();

	/* A table of Leaf's may lack the column. */
	if (!idgen_query(query,
					 "SELECT 1 FROM `%s`.`%s` WHERE last_reservation LIKE '%%/%016" PRIx64
					 "%%' LIMIT 1",
					 table.database, table.table, own))
		return query->error->code != IDGEN_ER_TIMEOUT;
	return query->reply.rows == 0 ||
		   (idgen_query_begin(query) &&
			idgen_query(query,
						"UPDATE `%s`.`%s` SET last_reservation = REPLACE(last_reservation,"
						" '/%016" PRIx64 "', '/%016" PRIx64 "')"
						" WHERE last_reservation LIKE '%%/%016" PRIx64 "%%'",
						table.database, table.table, own, cluster, own) &&
			idgen_query_commit(query));
}

static void
discard_batches(void)
{
	for (int i = 0; i < IDGEN_CACHE_BUCKETS; i++)
		for (IdgenEntry *entry = idgen_tags.buckets[i]; entry != NULL; entry = entry->next)
			idgen_segment_discard(&((IdgenTag *) entry)->state.segment);
}

/* `roll` is NULL for a server that is no member, or does not know its cluster's name. */
static void
publish(const Roll *roll)
{
	int64_t node = roll != NULL ? roll->node : IDGEN_NODE_UNSET;

	idgen_store(&name, roll != NULL ? roll->name : 0);
	if (node != idgen_cluster_node())
	{
		idgen_store(&node_plus_one, node + 1);
		idgen_snowflakes_expire();
	}
	if (roll == NULL)
		return;
	idgen_store(&notice, roll->notice);
	if (seen.name != 0 && (roll->name != seen.name || roll->notice != seen.notice))
		discard_batches();
	seen = *roll;
	doubting_since_us = 0;
}

/* Has a member that does not know the name waited long enough for one that does? */
static bool
has_waited(const IdgenView *view)
{
	int64_t now_us = idgen_system_monotonic_us();

	if (doubting_since_us == 0)
		doubting_since_us = now_us;
	return view->size == 1 || now_us - doubting_since_us > PATIENCE_US;
}

/* Writes what the table lacks, and then reads it again. */
static bool
keep_roll(const IdgenView *view, bool is_for_draw, Roll *roll, IdgenQuery *query)
{
	int32_t set_node = idgen_config()->node;

	/* Only once, or members that are set to one id would take it from each other for ever. */
	bool must_claim = set_node != IDGEN_NODE_UNSET && set_node != roll->node &&
					  (roll->name != seen.name || set_node != claimed);

	if (signed_over != roll->name && !sign_over(roll->name, query))
		return false;
	signed_over = roll->name;
	if ((must_claim || roll->listed < view->size || (view->size == 1 && !was_alone) ||
		 (has_reserved && !is_for_draw)) &&
		!(begin_change(roll->name, query) &&
		  (!must_claim || claim_set_node(view, roll->name, set_node, query)) &&
		  enrol_all(view, roll->name, query) && idgen_query_commit(query) &&
		  read_again(view, roll, query)))
		return false;
	claimed = set_node;
	has_reserved = is_for_draw;
	return true;
}

/* A member that is read-only reads no marks otherwise. */
static bool
pass_last_holder(int64_t node, IdgenQuery *query)
{
	int64_t mark;

	if (!idgen_query(query,
					 "SELECT CONCAT(mark) FROM idgen.snowflake_mark"
					 " WHERE node_id = %" PRId64 " AND layout = %" PRId64,
					 node, idgen_layout_fingerprint(&idgen_config()->rules.layout)) ||
		(query->reply.rows > 0 && !idgen_query_integers(query, 1, &mark)))
		return false;
	if (query->reply.rows > 0)
		idgen_snowflake_raise(&idgen_snowflakes, mark);
	return true;
}

/*
 * Under the mutex.  Only a draw renames a copy: until then the cluster may be a replica of
 * another, whose table it must leave alone.
 */
static bool
visit(const IdgenView *view, bool is_for_draw, IdgenQuery *query)
{
	bool went_back;
	Roll roll;

	/* Until the install script has run, the server counts as one on its own. */
	if (!read_roll(view, &roll, query))
		return query->reply.code == ER_NO_SUCH_TABLE && seen.name == 0;
	went_back = roll.name == seen.name &&
				(roll.beat < seen.beat || (seen.stamp != 0 && roll.stamp != seen.stamp) ||
				 (forced_name != 0 && roll.name == forced_name));
	if (roll.name == 0 || went_back || (roll.named == 0 && !is_remembered(&roll)))
	{
		bool is_sure = roll.name == 0 || went_back || has_waited(view);

		publish(NULL);

		/* A table that has become empty is being loaded, and a row of ours would fail that. */
		if (!view->is_writable || !(is_for_draw || went_back || (roll.name == 0 && seen.name == 0)))
			return true;
		if (!is_sure)
		{
			pause_a_while();
			return idgen_fail(query->error, IDGEN_ER_TIMEOUT, "no member knows the cluster yet");
		}
		if (!choose_name(view, &roll, query) || !read_again(view, &roll, query))
			return false;
	}
	if ((view->is_writable && !keep_roll(view, is_for_draw, &roll, query)) ||
		(roll.node != idgen_cluster_node() && !pass_last_holder(roll.node, query)))
		return false;
	if (view->size > 1)
		unlink(NAME_FILE);
	else if (!was_alone || roll.name != seen.name || roll.beat != seen.beat)
		remember(&roll);
	was_alone = view->size == 1;
	publish(&roll);
	return true;
}

static bool
look(IdgenView *view, IdgenQuery *query)
{
	bool succeeded = idgen_view_read(view, query);
	int64_t now_us = idgen_system_monotonic_us();

	was_cut_off |= view->is_cut_off || now_us - last_view_us > ABSENCE_US;
	if (succeeded && view->is_member)
	{
		if (was_cut_off && idgen_view_is_minority_of(view, &last_view))
			forced_name = seen.name;
		was_cut_off = false;
		last_view = *view;
		last_view_us = now_us;
	}
	return succeeded;
}

static bool
look_and_visit(IdgenView *view, bool is_for_draw, IdgenQuery *query)
{
	bool succeeded;

	pthread_mutex_lock(&mutex);
	succeeded = look(view, query) && (!view->is_member || visit(view, is_for_draw, query));

	/* While a write of the visit waited, nobody could look. */
	was_cut_off |= view->is_member && idgen_system_monotonic_us() - last_view_us > WATCH_US;
	if (succeeded)
		idgen_store(&is_outside, view->is_outside);
	if (succeeded && !view->is_member)
		publish(NULL);

	/* The session has more privileges than a worker's, and may be in a transaction. */
	if (view->is_possible)
		idgen_query_end(query);
	pthread_mutex_unlock(&mutex);
	return succeeded;
}

/* A failure needs no report here: the next draw meets it too. */
static void *
watch(void *unused)
{
	for (bool is_possible = true; is_possible && idgen_config()->installed;)
	{
		IdgenError error;
		IdgenQuery query = {.error = &error};
		IdgenView view;

		if (idgen_view_can_be_read() && idgen_incarnation_require(&error) &&
			look_and_visit(&view, false, &query))
			is_possible = view.is_possible;
		idgen_query_end(&query);
		if (is_possible)
			pause_a_while();
	}
	idgen_store(&is_watching, false);
	return unused;
}

void
idgen_cluster_start(void)
{
	if (idgen_cas(&is_watching, false, true) && !idgen_work_spawn(watch, NULL))
		idgen_store(&is_watching, false);
}

bool
idgen_cluster_visit(IdgenQuery *query)
{
	IdgenView view;

	if (!look_and_visit(&view, true, query))
		return false;
	if (view.is_possible)
		idgen_cluster_start();
	return true;
}

bool
idgen_cluster_visit_if_slow(int64_t began_us, IdgenQuery *query)
{
	if (idgen_cluster_name() == 0 || idgen_system_monotonic_us() - began_us < WATCH_US)
		return true;

	/* The session that wrote may not read the view. */
	idgen_query_end(query);
	return idgen_cluster_visit(query);
}

/* A member that is read-only must wait for another to write its row. */
bool
idgen_cluster_require_node(IdgenQuery *query)
{
	int64_t until_us = idgen_system_monotonic_us() + PATIENCE_US;

	/* A random id could be that of a member. */
	if (idgen_load(&is_outside))
		return idgen_fail(
			query->error, IDGEN_ER_REFUSED,
			"this member is cut off from its group, or is still joining, and so has no"
			" node id; draw on another");
	while (idgen_cluster_name() != 0 && idgen_cluster_node() == IDGEN_NODE_UNSET)
	{
		if (idgen_system_monotonic_us() > until_us)
			return idgen_fail(query->error, IDGEN_ER_REFUSED,
							  "the cluster has given this member no node id; its layout needs one"
							  " for each member, and idgen must run on a member that can write");
		pause_a_while();
		if (!idgen_cluster_visit(query))
			return false;
	}
	return true;
}

static bool
give_notice(IdgenJob *job, IdgenQuery *query)
{
	return idgen_query_begin(query) &&
		   idgen_query(query, "UPDATE idgen.cluster_member SET notice = notice + 1"
							  " WHERE `member` = ''") &&
		   idgen_query_commit(query);
}

bool
idgen_cluster_void_batches(IdgenError *error)
{
	IdgenJob job = {IDGEN_LANE_RESERVE, give_notice, "tell the other members", .subject = NULL};
	int64_t until_us;

	if (idgen_cluster_name() == 0)
		return true;
	if (!idgen_work_call(&job, idgen_work_deadline(), error))
		return false;
	until_us = idgen_system_monotonic_us() + 2 * WATCH_US;
	for (int64_t left_us; (left_us = until_us - idgen_system_monotonic_us()) > 0;)
		if (!idgen_work_nap(left_us, error))
			return false;
	return true;
}
