/*
 * error.h
 *		A failure, on its way from a worker or a check to the statement that it ends.
 */
#ifndef IDGEN_MYSQL_ERROR_H
#define IDGEN_MYSQL_ERROR_H

#include <stdbool.h>

#include "core/status.h"

/* Error numbers that both servers know, and that INSERT IGNORE does not turn into warnings. */
typedef enum IdgenErrorCode
{
	IDGEN_ER_FAILED = 1105,       /* ER_UNKNOWN_ERROR */
	IDGEN_ER_NOT_FOUND = 1176,    /* ER_KEY_DOES_NOT_EXITS */
	IDGEN_ER_TIMEOUT = 1205,      /* ER_LOCK_WAIT_TIMEOUT */
	IDGEN_ER_BAD_ARGUMENT = 1210, /* ER_WRONG_ARGUMENTS */
	IDGEN_ER_DENIED = 1227,       /* ER_SPECIFIC_ACCESS_DENIED_ERROR */
	IDGEN_ER_BAD_SETTING = 1231,  /* ER_WRONG_VALUE_FOR_VAR */
	IDGEN_ER_REFUSED = 1290,      /* ER_OPTION_PREVENTS_STATEMENT */
	IDGEN_ER_INTERRUPTED = 1317,  /* ER_QUERY_INTERRUPTED */
	IDGEN_ER_OUT_OF_RANGE = 1690  /* ER_DATA_OUT_OF_RANGE */
} IdgenErrorCode;

/* The servers cut a message at 512 bytes. */
#define IDGEN_MESSAGE_SIZE 500

typedef struct IdgenError
{
	IdgenErrorCode code;
	char message[IDGEN_MESSAGE_SIZE];
} IdgenError;

/* These fill in the error and return false. */
extern bool idgen_fail(IdgenError *error, IdgenErrorCode code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
extern bool idgen_fail_memory(IdgenError *error);

/* True for IDGEN_OK.  After IDGEN_STORE_FAILED, the store has filled in the error already. */
extern bool idgen_check_status(IdgenStatus status, IdgenError *error);

extern void idgen_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
