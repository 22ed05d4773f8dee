/*
 * autoinc.h
 *		Between autoinc.c and each server's autoinc.c, which finds its storage engines.
 */
#ifndef IDGEN_MYSQL_AUTOINC_H
#define IDGEN_MYSQL_AUTOINC_H

#include "mysql/adopted.h"

/* The server's own temporary tables are opened with this flag, and are never adopted. */
#define IDGEN_OPEN_TEMPORARY 4

typedef void (*IdgenMethod)(void);

/* The start of the servers' class `handler`: one open instance of a table. */
typedef struct IdgenHandler
{
	const IdgenMethod *methods;
	void *share;
	void *table;
} IdgenHandler;

/* A C++ symbol holds its function's signature, so one that has changed is not found. */
typedef struct IdgenAutoincServer
{
	/* The table of virtual methods of any one storage engine, and six of its entries. */
	const char *engine_class;
	const char *open;
	const char *close;
	const char *reset;
	const char *table_flags;
	const char *get_auto_increment;
	const char *write_row;

	const char *val_int; /* Field_longlong's */

	/* What becomes each engine's `open`.  It calls the engine's own, and idgen_autoinc_opened. */
	IdgenMethod open_table;

	void *(*find_field)(void *table, const char *name);

	/* Is this thread applying another server's changes? */
	bool (*is_applying)(void);

	/* The number of the running kind of statement, or -1 in a thread without a session. */
	int (*command)(void);

	/* Is binlog_format STATEMENT for the session, and not just for this kind of statement? */
	bool (*logs_statements)(void);

	/* Decodes the name of a database's directory. */
	void (*read_name)(const char *directory, char *name, size_t size);
} IdgenAutoincServer;

/* Each server's: hooks its storage engines.  It runs no SQL, and may be called again. */
extern void idgen_autoinc_start(void);

/* These fail by leaving the reason for idgen_autoinc_problem. */
extern bool idgen_autoinc_find(void *pointer, const char *symbol);
extern bool idgen_autoinc_prepare(const IdgenAutoincServer *server);

/* From now on, the handlers that have these methods are opened through open_table. */
extern bool idgen_autoinc_hook(const IdgenMethod *methods);

/* The same for a class whose table the server exports.  One that it lacks is passed over. */
extern bool idgen_autoinc_hook_exported(const char *symbol);

/* If the hooks could not be set, keeps a server that has adopted tables from starting. */
extern void idgen_autoinc_insist(void);

/* The engine's own `open`. */
extern IdgenMethod idgen_autoinc_engine_open(const IdgenHandler *handler);

/*
 * Takes over a handler that has just been opened, for the column and the note that its
 * definition has.  Returns the server's number of an error, and has then closed the handler.
 */
extern int idgen_autoinc_opened(IdgenHandler *handler, const char *path,
								const IdgenAdopted *adopted);

#endif
