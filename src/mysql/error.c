/*
 * error.c
 *		A failure, on its way from a worker or a check to the statement that it ends.
 */
#include "mysql/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "mysql/server.h"

bool
idgen_fail(IdgenError *error, IdgenErrorCode code, const char *format, ...)
{
	va_list arguments;

	error->code = code;
	va_start(arguments, format);
	vsnprintf(error->message, sizeof(error->message), format, arguments);
	va_end(arguments);
	return false;
}

bool
idgen_fail_memory(IdgenError *error)
{
	return idgen_fail(error, IDGEN_ER_FAILED, "out of memory");
}

bool
idgen_check_status(IdgenStatus status, IdgenError *error)
{
	const char *message = idgen_status_message(status);

	switch (status)
	{
		case IDGEN_OK:
			return true;
		case IDGEN_STORE_FAILED:
			return false;
		case IDGEN_CLOCK_ROLLED_BACK:
			return idgen_fail(
				error, IDGEN_ER_REFUSED,
				"%s; correct it, or set " IDGEN_SETTING "on_clock_rollback to 'continue'", message);
		case IDGEN_BEFORE_EPOCH:
		case IDGEN_LAYOUT_ENDED:
			return idgen_fail(error, IDGEN_ER_OUT_OF_RANGE,
							  "%s; check the clock and " IDGEN_SETTING "layout", message);
		case IDGEN_LAYOUT_BEHIND:
			return idgen_fail(error, IDGEN_ER_REFUSED,
							  "%s; set " IDGEN_SETTING "layout back to the one that issued them",
							  message);
		case IDGEN_BAD_SHARDS:
			return idgen_fail(error, IDGEN_ER_BAD_ARGUMENT, "%s", message);
		default:
			return idgen_fail(error, IDGEN_ER_FAILED, "%s", message);
	}
}

void
idgen_warn(const char *format, ...)
{
	char message[2 * IDGEN_MESSAGE_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	idgen_server_warn(message);
}
