/*
 * privileges.h
 *		Who may draw from a tag, reserve its ranges, use a mask key or advance a generator.
 */
#ifndef IDGEN_MYSQL_PRIVILEGES_H
#define IDGEN_MYSQL_PRIVILEGES_H

#include "mysql/server.h"

/* A database's name has at most 64 characters. */
#define IDGEN_GRANT_NAME_SIZE 65

/*
 * Fails unless idgen is running and the caller has the privilege, or the settings waive it.
 * `name` is the tag or the key, and need not end in a NUL.  It is NULL for IDGEN_PRIVILEGE_ADMIN.
 */
extern bool idgen_privileges_require(IdgenPrivilege privilege, const char *name, size_t length,
									 IdgenError *error);

/* The name of the database on which EXECUTE stands for the privilege on this one tag or key. */
extern void idgen_privileges_grant_name(IdgenPrivilege privilege, const char *name, size_t length,
										char database[IDGEN_GRANT_NAME_SIZE]);

#endif
