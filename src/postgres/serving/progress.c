/*
 * progress.c
 *		When long work, such as adopting a schema or a full check, says how far it is.
 */
#include "postgres/serving/serving.h"

#include "utils/timestamp.h"

#define INTERVAL_MS 5000

bool
idgen_progress_is_due(TimestampTz *shown_at)
{
	TimestampTz now = GetCurrentTimestamp();

	if (!TimestampDifferenceExceeds(Max(*shown_at, GetCurrentStatementStartTimestamp()), now,
									INTERVAL_MS))
		return false;
	*shown_at = now;
	return true;
}
