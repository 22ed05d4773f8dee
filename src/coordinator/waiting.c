/*
 * waiting.c
 *		Decides how long a caller waits for a lease or for the coordinator, and why it then fails.
 */
#include "coordinator/waiting.h"

#include <string.h>

/*
 * In an outage older than IDGEN_OUTAGE_WAIT_US a call waits only for one quick
 * try, since callers queue behind a tag's lock and their waits add up.
 */
#define SHORT_WAIT_US 500000

bool
idgen_keeper_has_lease(const IdgenKeeperStatus *status, const IdgenLayout *layout, int32_t wanted)
{
	return status->held && status->wanted == wanted &&
		   memcmp(&status->layout, layout, sizeof(IdgenLayout)) == 0;
}

IdgenLeaseAnswer
idgen_wait_answer(IdgenFleetWait *wait, const IdgenKeeperStatus *status,
				  const IdgenKeeperSettings *settings, int64_t now_us)
{
	const IdgenLease *lease = &status->lease;
	const IdgenLease *spent = wait->spent;
	IdgenFleetStatus outcome = status->problem.status;
	bool answered = status->answered >= wait->request && status->settings_id == settings->id;

	/*
	 * Even an unchanged lease is worth a try once the keeper has stepped it.  One that has
	 * already run out is not: the caller would fail with it, and start the wait afresh.
	 */
	if (idgen_keeper_has_lease(status, &settings->layout, settings->wanted) &&
		now_us < lease->deadline_us &&
		(spent == NULL || lease->term != spent->term || lease->deadline_us != spent->deadline_us ||
		 (answered && outcome == IDGEN_FLEET_OK)))
		return IDGEN_LEASE_GRANTED;
	if (!answered || outcome == IDGEN_FLEET_OK || idgen_problem_may_pass(&status->problem))
		return IDGEN_LEASE_PENDING;
	wait->problem = status->problem;
	return IDGEN_LEASE_REFUSED;
}

bool
idgen_wait_has_time(IdgenFleetWait *wait, const IdgenKeeperStatus *status, uint64_t settings_id,
					int64_t now_us)
{
	bool is_current = status->settings_id == settings_id;
	bool in_outage = is_current && status->failing_since_us != 0;
	int64_t deadline_us = wait->deadline_us;

	if (in_outage)
		deadline_us =
			idgen_min(deadline_us, idgen_max(status->failing_since_us + IDGEN_OUTAGE_WAIT_US,
											 wait->began_us + SHORT_WAIT_US));
	if (now_us < deadline_us)
		return true;

	if (wait->problem.status != IDGEN_FLEET_OK)
		return false;
	if (is_current && status->problem.status != IDGEN_FLEET_OK && (in_outage || wait->is_for_lease))
		wait->problem = status->problem;
	else
		idgen_problem(&wait->problem, IDGEN_FLEET_UNREACHABLE,
					  "The coordinator did not answer in time.");
	return false;
}
