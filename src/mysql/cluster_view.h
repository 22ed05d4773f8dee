/*
 * cluster_view.h
 *		What Galera or Group Replication says of its members.
 */
#ifndef IDGEN_MYSQL_CLUSTER_VIEW_H
#define IDGEN_MYSQL_CLUSTER_VIEW_H

#include "mysql/query.h"

#define IDGEN_MEMBER_SIZE 64
#define IDGEN_MAX_MEMBERS 128

typedef struct IdgenView
{
	bool is_possible; /* the server has the software of a cluster loaded */
	bool is_outside;  /* it is set up for a group, is not in it, and is read-only meanwhile */
	bool is_cut_off;  /* it has no majority */
	bool is_member;   /* the rest is set only then */
	bool is_writable;
	int size;

	/* No name occurs again once the whole cluster has stopped, nor in one started from a copy. */
	char self[IDGEN_MEMBER_SIZE];
	char members[IDGEN_MAX_MEMBERS][IDGEN_MEMBER_SIZE];
	char quoted[IDGEN_MAX_MEMBERS * (IDGEN_MEMBER_SIZE + 3)]; /* all of them, as a list for IN */
} IdgenView;

/* False while the server starts or stops, when a thread of ours must run no SQL. */
extern bool idgen_view_can_be_read(void);

/* Makes the query's next transaction one that the cluster certifies. */
extern bool idgen_view_enter(IdgenQuery *query);

/* Has this member gone on from `earlier`, under the same name, without most of the others? */
extern bool idgen_view_is_minority_of(const IdgenView *view, const IdgenView *earlier);

/* Fails with the error for a member that has no majority. */
extern bool idgen_view_refuse(IdgenQuery *query);

/* Fails on a member that is cut off from the majority.  A member's session gets all privileges. */
extern bool idgen_view_read(IdgenView *view, IdgenQuery *query);

#endif
