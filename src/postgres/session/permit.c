/*
 * permit.c
 *		A privilege on a sequence that a session need not look up again.
 *
 * The server answers from its caches of the sequence, of roles and their members,
 * and of the database, whose owner is a member of pg_database_owner.  A permit
 * lasts until the messages that empty those caches arrive, so it is as fresh.
 */
#include "postgres/session/permit.h"

#include "utils/inval.h"
#include "utils/syscache.h"

#include "postgres/session/scope.h"

static uint64 role_changes;

static void
on_role_change(Datum argument, IdgenCacheId cache, uint32 hash)
{
	role_changes++;
}

bool
idgen_permit_check(IdgenPermit *permit, Oid sequence, AclMode mode)
{
	static bool listening;
	IdgenPermit wanted = {sequence, GetUserId(), idgen_relation_changes + role_changes};

	if (permit->sequence == sequence && permit->user == wanted.user &&
		permit->changes == wanted.changes)
		return true;
	if (!listening)
	{
		(void) idgen_scope();
		CacheRegisterSyscacheCallback(AUTHOID, on_role_change, 0);
		CacheRegisterSyscacheCallback(AUTHMEMROLEMEM, on_role_change, 0);
		CacheRegisterSyscacheCallback(DATABASEOID, on_role_change, 0);
		listening = true;
	}
	if (pg_class_aclcheck(sequence, wanted.user, mode) != ACLCHECK_OK)
		return false;
	*permit = wanted;
	return true;
}
