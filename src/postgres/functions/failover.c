/*
 * failover.c
 *		The SQL functions that show the failover margin, and carry a skip along.
 */
#include "postgres/compat.h"

#include "access/xlog.h"

#include "postgres/failover/records.h"
#include "postgres/failover/timeline.h"
#include "postgres/failover/watch.h"
#include "postgres/functions/row.h"
#include "postgres/shared/settings.h"
#include "postgres/workers/stop.h"

PG_FUNCTION_INFO_V1(idgen_pg_failover_status);
Datum
idgen_pg_failover_status(PG_FUNCTION_ARGS)
{
	IdgenFailoverSettings settings = *idgen_failover_settings();
	IdgenReplica slowest;
	bool has_standbys;
	IdgenWorst worst = {0};
	IdgenRow row = {0};

	idgen_check_may_read("idgen_status");
	has_standbys = !RecoveryInProgress() && idgen_slowest_replica(&slowest);
	if (has_standbys)
	{
		idgen_stop_load();
		worst = idgen_watch_worst(slowest.position);
	}
	idgen_row_put(&row, true, Int64GetDatum(idgen_timeline()));
	idgen_row_put(&row, has_standbys && settings.margin > 0, Float8GetDatum(worst.used));
	idgen_row_put(&row, true, Int64GetDatum(idgen_watch_overruns()));
	idgen_row_put_text(&row, has_standbys ? slowest.name : NULL);
	idgen_row_put(&row, OidIsValid(worst.database), ObjectIdGetDatum(worst.database));
	idgen_row_put(&row, OidIsValid(worst.sequence), ObjectIdGetDatum(worst.sequence));
	idgen_row_put(&row, true, Int32GetDatum(settings.margin));
	idgen_row_put(&row, true, BoolGetDatum(settings.on_standby_lag == IDGEN_LAG_WAIT));
	idgen_row_put(&row, true, Int32GetDatum(settings.nodes));
	return idgen_row_finish(fcinfo, &row);
}

PG_FUNCTION_INFO_V1(idgen_pg_settle_counters);
Datum
idgen_pg_settle_counters(PG_FUNCTION_ARGS)
{
	if (!RecoveryInProgress())
	{
		idgen_counters_settle();
		idgen_margin_record();
	}
	else if (idgen_counters_owed().timelines > 0)
		ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				errmsg("this database's counters have yet to skip past a failover"),
				errhint("Run this on the primary."));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(idgen_pg_skip_due);
Datum
idgen_pg_skip_due(PG_FUNCTION_ARGS)
{
	IdgenOwed owed = idgen_counters_owed();
	IdgenRow row = {0};

	idgen_row_put(&row, true, Int32GetDatum(owed.margin));
	idgen_row_put(&row, true, Int32GetDatum(owed.timelines));
	return idgen_row_finish(fcinfo, &row);
}
