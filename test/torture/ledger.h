/*
 * ledger.h
 *		The record of every ID that a client was given, kept outside the database.
 *
 * A ledger is two files.  NAME.ids holds the IDs as the server sent them,
 * big-endian and all of one width.  NAME.calls holds a LedgerCall for each
 * statement, written after its IDs, so a client that is ended leaves it whole.
 */
#ifndef IDGEN_LEDGER_H
#define IDGEN_LEDGER_H

#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>

/* The scope of IDs whose order is not promised. */
#define LEDGER_UNORDERED 0

typedef struct LedgerCall
{
	int64_t sent_ns; /* on the machine's monotonic clock, which no fault touches */
	int64_t received_ns;
	int64_t scope; /* calls of one scope must rise */
	int64_t count;
} LedgerCall;

/* Exit status 2 is trouble with the tools, and 1 a finding. */
static inline int
ledger_open(const char *name, const char *suffix, int flags)
{
	char path[PATH_MAX];
	int file;

	snprintf(path, sizeof(path), "%s.%s", name, suffix);
	file = open(path, flags, 0666);
	if (file < 0)
		err(2, "could not open \"%s\"", path);
	return file;
}

#endif
