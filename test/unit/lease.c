/*
 * Leases over a failover of the coordinator that loses a grant, played event by event.
 */
#include "coordinator/lease.h"
#include "coordinator/witness.h"
#include "rig.h"

#define TTL_MS INT64_C(6000)
#define HOUR_MS INT64_C(3600000)
#define NODE 5

enum
{
	FLEET_RECORD,
	HEALTH_RECORD,
	NODE_RECORD,
	RECORDS
};

typedef struct Instance
{
	IdgenRecord records[RECORDS];
	IdgenPrimary self;
	int64_t clock_offset_ms;
} Instance;

/* A server that asks for NODE. */
typedef struct Member
{
	IdgenLessee lessee;
	IdgenBackend backend;
	IdgenWitness witness;
	IdgenSnowflake snowflake;
	int64_t ahead_ms; /* of its IDs over the true time */
} Member;

static Instance primary;
static Instance replica;
static Member first;
static Member second;
static Member third;

static IdgenRecord *
find(const char *key)
{
	if (strcmp(key, "fleet") == 0)
		return &primary.records[FLEET_RECORD];
	return &primary.records[strcmp(key, "health") == 0 ? HEALTH_RECORD : NODE_RECORD];
}

static bool
backend_time(void *context, int64_t *now_ms, IdgenProblem *problem)
{
	(void) context;
	(void) problem;
	*now_ms = rig_wall_ms() + primary.clock_offset_ms;
	return true;
}

static bool
backend_get(void *context, const char *key, IdgenRecord *record, IdgenProblem *problem)
{
	(void) context;
	(void) problem;
	*record = *find(key);
	return true;
}

static bool
backend_swap(void *context, const char *key, const IdgenRecord *found, const IdgenRecord *next,
			 bool *swapped, IdgenProblem *problem)
{
	(void) context;
	(void) problem;
	*swapped = find(key)->number == found->number;
	if (*swapped)
		*find(key) = *next;
	return true;
}

static bool
backend_describe(void *context, IdgenPrimary *described, IdgenProblem *problem)
{
	(void) context;
	(void) problem;
	*described = primary.self;
	return true;
}

static void
boot(Member *member, int64_t holder)
{
	*member = (Member){.lessee = {.host = &rig_host,
								  .backend = &member->backend,
								  .snowflake = &member->snowflake,
								  .layout = layout_of("twitter"),
								  .wanted = NODE,
								  .ttl_ms = TTL_MS,
								  .holder = holder}};
	member->backend = (IdgenBackend){.time = backend_time,
									 .get = backend_get,
									 .swap = backend_swap,
									 .describe = backend_describe,
									 .witness = &member->witness};
	idgen_snowflake_init(&member->snowflake, rig_wall_ms(), rig_monotonic_us());
}

/* Returns whether the server holds the id afterwards. */
static bool
step(Member *member)
{
	idgen_lessee_step(&member->lessee, rig_wall_ms() + member->ahead_ms);
	return member->lessee.held;
}

/* The replica gets the first server's lease, and no write after it. */
static void
lease_to_first(int64_t ahead_ms)
{
	primary = (Instance){.self = {.process = 1, .history = 1, .replicas = 1}};
	boot(&first, 1);
	boot(&second, 2);
	first.ahead_ms = ahead_ms;
	step(&first);
	rig_pass_ms(IDGEN_FOUNDING_MS);
	if (!step(&first))
		abort();
	replica = primary;
}

static void
fail_over(void)
{
	primary = replica;
	primary.self = (IdgenPrimary){.process = 2, .history = 2, .history_tells = true};
}

/* The first lease runs out, the second server is granted the id, and a failover loses that. */
static void
lose_a_grant(void)
{
	rig_pass_ms(TTL_MS);
	if (!step(&second))
		abort();
	rig_pass_ms(100);
	fail_over();
}

/* Lets a server ask until it has the id.  The second stays cut off, and uses all of its lease. */
static void
check_it_follows_second(Member *member, const char *name)
{
	const IdgenLease *lost = &second.lessee.lease;

	for (int tries = 0; tries < 1000 && !step(member); tries++)
		rig_pass_ms(100);
	TAP_OK(member->lessee.held && rig_monotonic_us() >= lost->deadline_us &&
			   idgen_max(member->lessee.lease.after_ms, rig_wall_ms() + member->ahead_ms) >=
				   lost->until_ms,
		   "%s", name);
}

static void
the_old_holder_comes_back(void)
{
	lease_to_first(0);
	lose_a_grant();
	TAP_OK(!step(&first), "a lease that ran out before a failover is not renewed");
	TAP_INT(first.lessee.problem.status, IDGEN_FLEET_RECOVERING, "its holder is told to wait");
	check_it_follows_second(&first, "and has the id again only after the lease that was lost");

	lease_to_first(0);
	lose_a_grant();
	step(&first);
	TAP_OK(step(&second), "the new holder puts its record back");
	rig_pass_ms(TTL_MS / 2);
	step(&second);
	rig_pass_ms(TTL_MS / 2);
	step(&first);
	TAP_INT(first.lessee.problem.status, IDGEN_FLEET_NODE_HELD, "and the old one is then refused");
}

/* The second server had to start above those IDs, so its own are as far ahead. */
static void
the_old_holder_was_ahead(void)
{
	lease_to_first(HOUR_MS);
	first.ahead_ms = 0;
	lose_a_grant();
	check_it_follows_second(&first, "an old holder whose IDs were ahead starts above a lost lease");
}

static int64_t
paused_monotonic_us(void)
{
	return rig_monotonic_us() - TTL_MS * 1000 * 3 / 4;
}

static void
clocks_hide_the_lapse(void)
{
	IdgenHost paused = rig_host;

	paused.monotonic_us = paused_monotonic_us;
	lease_to_first(0);
	lose_a_grant();
	first.lessee.host = &paused;
	TAP_OK(!step(&first), "a lease that ran out while its machine was paused is not renewed");

	lease_to_first(0);
	lose_a_grant();
	memset(primary.records, 0, sizeof(primary.records));
	first.lessee.host = &paused;
	TAP_OK(!step(&first), "nor is it put back after a loss of all records");

	lease_to_first(0);
	replica.clock_offset_ms = -2 * TTL_MS;
	lose_a_grant();
	TAP_OK(!step(&first), "a lease that ran out is not renewed at a primary whose clock is behind");
}

static void
check_it_leaves_its_mark(const char *name)
{
	int64_t until_ms = first.lessee.lease.until_ms;
	bool gave_up;

	memset(primary.records, 0, sizeof(primary.records));
	gave_up = !step(&first);
	for (int tries = 0; tries < 1000 && !step(&second); tries++)
		rig_pass_ms(100);
	TAP_OK(gave_up && second.lessee.held && second.lessee.lease.after_ms >= until_ms, "%s", name);
}

/* The fleet's floor is no help here: it goes by the earlier clock. */
static void
a_lease_that_was_ahead_is_lost(void)
{
	lease_to_first(HOUR_MS);
	rig_pass_ms(TTL_MS);
	check_it_leaves_its_mark("a lost lease that has run out still tells the next holder its end");

	lease_to_first(HOUR_MS);
	primary.clock_offset_ms = 2 * TTL_MS;
	check_it_leaves_its_mark("and so does one that the new coordinator's clock has ended");
}

/* IDs that are ahead stand nearly still, so their lease's end moves less than its expiry. */
static void
a_mark_keeps_the_reckoning(void)
{
	lease_to_first(HOUR_MS);
	boot(&third, 3);
	replica.clock_offset_ms = -2 * TTL_MS;
	for (int renewals = 0; renewals < 20; renewals++)
	{
		rig_pass_ms(TTL_MS / 2);
		first.ahead_ms -= TTL_MS / 2 - 1;
		step(&first);
	}
	lose_a_grant();
	step(&first);
	check_it_follows_second(&third,
							"the end of an old lease does not hide a later one that was lost");
}

static void
a_mark_is_no_loss(void)
{
	int64_t reports;

	lease_to_first(HOUR_MS);
	memset(primary.records, 0, sizeof(primary.records));
	for (int tries = 0; tries < 1000 && !step(&second); tries++)
		rig_pass_ms(100);
	rig_pass_ms(TTL_MS);

	/* The memory of longer leases keeps the fleet closed, so that the id is not taken at once. */
	first.lessee.memory.ttl_ms = 10 * TTL_MS;
	step(&first);
	reports = primary.records[HEALTH_RECORD].number;
	step(&second);
	TAP_INT(primary.records[HEALTH_RECORD].number, reports,
			"a lapsed holder that finds another's end in its record reports no loss");
}

/* As one does that was stopped while the layout changed. */
static void
a_server_remembers_another_fleet(void)
{
	lease_to_first(0);
	lose_a_grant();
	boot(&third, 3);
	third.lessee.memory = (IdgenLeaseMemory){.fleet = 1, .ttl_ms = TTL_MS};
	check_it_follows_second(&third, "a failover closes the fleet, whoever is the first to see it");
}

/* The server that finds the loss has never heard of the other's longer setting. */
static void
a_longer_lease_is_lost(void)
{
	lease_to_first(0);
	second.lessee.ttl_ms = HOUR_MS;
	lose_a_grant();
	check_it_follows_second(&first, "a lost lease is no longer than the fleet's, whatever was set");

	lease_to_first(0);
	first.lessee.ttl_ms = 10 * TTL_MS;
	idgen_lessee_reopen(&first.lessee, &first.lessee.problem);
	step(&first);
	TAP_INT(first.lessee.lease.deadline_us - rig_monotonic_us(), 10 * TTL_MS * 1000,
			"an operator can make the fleet's lease longer");
}

static void
other_leases_go_on(void)
{
	lease_to_first(0);
	rig_pass_ms(TTL_MS / 2);
	fail_over();
	TAP_OK(step(&first), "a lease that still runs is renewed after a failover");
	rig_pass_ms(3 * TTL_MS);
	TAP_OK(step(&first), "and so is one that runs out later");
}

int
main(void)
{
	the_old_holder_comes_back();
	the_old_holder_was_ahead();
	clocks_hide_the_lapse();
	a_lease_that_was_ahead_is_lost();
	a_mark_keeps_the_reckoning();
	a_mark_is_no_loss();
	a_server_remembers_another_fleet();
	a_longer_lease_is_lost();
	other_leases_go_on();
	return tap_done();
}
