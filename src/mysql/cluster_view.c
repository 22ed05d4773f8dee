/*
 * cluster_view.c
 *		What Galera or Group Replication says of its members.
 */
#include "mysql/cluster_view.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "mysql/cluster.h"

/* SELECT_VIEW gives: has it a majority, may it write, and its own name. */
#ifdef IDGEN_MARIADB

#include "mysql/mariadb/galera.h"

/*
 * Galera names each run of each member anew.  No statement that locks what it reads may name
 * this table: a commit waits for the next view to be stored there, which would wait for the lock.
 */
#define SELECT_MEMBERS "SELECT node_uuid FROM mysql.wsrep_cluster_members"

#define SELECT_VIEW                                                                                \
	"SELECT CONCAT_WS(' ', MAX(variable_name = 'wsrep_ready' AND variable_value = 'ON'),"          \
	" NOT @@global.read_only,"                                                                     \
	" MAX(IF(variable_name = 'wsrep_gcomm_uuid', LOWER(variable_value), '')))"                     \
	" FROM information_schema.global_status WHERE variable_name LIKE 'wsrep%%'"                    \
	" HAVING @@global.wsrep_on"

typedef int StartedFlag;

static bool
find_software(IdgenView *view, IdgenQuery *query)
{
	view->is_possible = idgen_galera_is_loaded();
	return true;
}

bool
idgen_view_enter(IdgenQuery *query)
{
	if (!idgen_galera_is_loaded() || query->is_replicated)
		return true;
	if (!idgen_galera_prepare(query))
		return false;
	idgen_query_end(query);
	query->is_replicated = true;
	return idgen_query(query, "SET SESSION wsrep_sync_wait = 7");
}

#else

/* A view's id begins with the time at which the group was bootstrapped. */
#define NAME_OF(uuid)                                                                              \
	"CONCAT(" uuid ", '/', (SELECT SUBSTRING_INDEX(MAX(view_id), ':', 1)"                          \
	" FROM performance_schema.replication_group_member_stats))"

#define SELECT_MEMBERS                                                                             \
	"SELECT " NAME_OF("member_id") " FROM performance_schema.replication_group_members"

#define SELECT_VIEW                                                                                \
	"SELECT CONCAT_WS(' ', 2 * SUM(member_state <> 'UNREACHABLE') > COUNT(*),"                     \
	" NOT @@global.read_only, " NAME_OF(                                                           \
		"@@server_uuid") ")"                                                                       \
						 " FROM performance_schema.replication_group_members"                      \
						 " HAVING SUM(member_id = @@server_uuid AND member_state = 'ONLINE') > 0"

typedef bool StartedFlag;

/*
 * A group certifies any session, and a write that rests on a stale row fails.  A member that
 * only tried again would hold up its own applier, and could stay behind for ever.
 */
bool
idgen_view_enter(IdgenQuery *query)
{
	return idgen_cluster_name() == 0 ||
		   idgen_query(query, "SET SESSION group_replication_consistency = 'BEFORE'");
}

static bool
find_software(IdgenView *view, IdgenQuery *query)
{
	if (!idgen_query(query, "SELECT CONCAT(@@global.read_only AND variable_value <> '')"
							" FROM performance_schema.global_variables"
							" WHERE variable_name = 'group_replication_group_name'"))
		return false;
	view->is_possible = query->reply.rows > 0;
	view->is_outside = view->is_possible && query->reply.value[0] == '1';
	return true;
}

#endif

bool
idgen_view_can_be_read(void)
{
	const volatile StartedFlag *has_started = dlsym(RTLD_DEFAULT, "mysqld_server_started");
	const volatile bool *is_stopping = dlsym(RTLD_DEFAULT, "abort_loop"); /* MariaDB's */

	return (has_started == NULL || *has_started) && (is_stopping == NULL || !*is_stopping);
}

static bool
list_members(IdgenView *view, IdgenQuery *query)
{
	bool has_self = false;
	IdgenList list;

	if (!idgen_query_list(query, &list, SELECT_MEMBERS))
		return false;
	for (const char *member = NULL;
		 (member = idgen_list_next(&list, member)) != NULL && view->size < IDGEN_MAX_MEMBERS;)
	{
		size_t length = strlen(view->quoted);

		snprintf(view->quoted + length, sizeof(view->quoted) - length, "%s'%.63s'",
				 length > 0 ? "," : "", member);
		snprintf(view->members[view->size++], IDGEN_MEMBER_SIZE, "%s", member);
		has_self |= strcmp(member, view->self) == 0;
	}
	free(list.texts);
	return has_self ||
		   idgen_fail(query->error, IDGEN_ER_REFUSED,
					  "this member is still joining its cluster, or that has more than %d members",
					  IDGEN_MAX_MEMBERS);
}

bool
idgen_view_is_minority_of(const IdgenView *view, const IdgenView *earlier)
{
	int kept = 0;

	for (int i = 0; i < earlier->size; i++)
		kept += strstr(view->quoted, earlier->members[i]) != NULL;
	return 2 * kept <= earlier->size && strstr(earlier->quoted, view->self) != NULL;
}

bool
idgen_view_refuse(IdgenQuery *query)
{
	return idgen_fail(query->error, IDGEN_ER_REFUSED,
					  "this member is cut off from its cluster's majority, or is still joining;"
					  " draw on another");
}

bool
idgen_view_read(IdgenView *view, IdgenQuery *query)
{
	*view = (IdgenView){0};
	if (!find_software(view, query) ||
		(view->is_possible && !(idgen_query_allow_all(query) && idgen_query(query, SELECT_VIEW))))
		return false;
	if (!view->is_possible || query->reply.rows == 0)
		return true;
	view->is_cut_off = query->reply.value[0] != '1';
	if (view->is_cut_off)
		return idgen_view_refuse(query);
	view->is_member = true;
	view->is_outside = false;
	view->is_writable = query->reply.value[2] == '1';
	snprintf(view->self, sizeof(view->self), "%s", strrchr(query->reply.value, ' ') + 1);
	return list_members(view, query);
}
