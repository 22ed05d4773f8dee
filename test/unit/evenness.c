/*
 * Snowflakes fall evenly into id % N, however they are drawn.
 */
#include <math.h>

#include "rig.h"

#define MAX_IDS 400000

typedef struct Load
{
	const char *name;
	const char *layout;
	int64_t gap_ns;        /* between draws, on average */
	int64_t per_statement; /* draws */
	int64_t pause_us;      /* between statements, on average */
	int tables;            /* that draw in turn; the last one's IDs are counted */
	int32_t shards;        /* if not 0, the first table draws for the last of this many shards */
	int64_t behind_ms;     /* the clock is set back by this */
	int count;
} Load;

static const Load loads[] = {
	{"one every few ms", "twitter", 0, 1, 5000, 1, 0, 0, 50000},
	{"two tables in turn, every few ms", "twitter", 0, 1, 3000, 2, 0, 0, 50000},
	{"two tables in turn, in one statement", "twitter", 1000, 2, 5000, 2, 0, 0, 50000},
	{"one a statement, 100 a ms", "twitter", 0, 1, 10, 1, 0, 0, MAX_IDS},
	{"in bulk, 30 a ms", "js53", 33000, MAX_IDS, 0, 1, 0, 0, MAX_IDS},
	{"one a statement, 30 a ms", "js53", 0, 1, 33, 1, 0, 0, MAX_IDS},
	{"in bulk, 500 a ms", "twitter", 2000, MAX_IDS, 0, 1, 0, 0, MAX_IDS},
	{"in bulk, 150 a ms", "instagram", 6600, MAX_IDS, 0, 1, 0, 0, MAX_IDS},
	{"ahead of the clock, every few ms", "twitter", 0, 1, 3000, 1, 0, DAY_MS / 2, 50000},
	{"ahead of the clock, two tables in turn", "twitter", 0, 1, 3000, 2, 0, DAY_MS / 2, 50000},
	{"ahead of the clock, four tables in turn", "twitter", 1000, 4, 3000, 4, 0, DAY_MS / 2, 50000},
	{"at full rate", "js53", 20, MAX_IDS, 0, 1, 0, 0, MAX_IDS},
	{"at full rate, two tables in turn", "js53", 20, MAX_IDS, 0, 2, 0, 0, MAX_IDS},
	{"after each draw for one of 16 shards", "twitter", 1000, MAX_IDS, 0, 2, 16, 0, 100000},
	{"after each draw for one of 1024 shards", "twitter", 1000, MAX_IDS, 0, 2, 1024, 0, 100000},
};

static int64_t ids[MAX_IDS];

static void
draw_all(Server *server, const Load *load)
{
	int draws = 0;

	server_draw(server);
	rig_set_clock(rig_wall_ms() - load->behind_ms);
	for (int i = 0; i < load->count; i++)
		for (int table = 0; table < load->tables; table++)
		{
			if (draws++ % load->per_statement == 0)
			{
				server->statement++;
				rig.monotonic_ns += rig_below(2000 * load->pause_us + 1);
			}
			rig.monotonic_ns += rig_below(2 * load->gap_ns + 1);
			if (table == 0 && load->shards > 0)
				server_draw_for(server, load->shards - 1, load->shards);
			else
				ids[i] = server_draw(server);
		}
}

/*
 * The share of IDs that would have to move to make the buckets level.  Sorted
 * into at most 16 runs of buckets, so that chance hides little.
 */
static double
misplaced(int count, int buckets, int *fullest)
{
	static int held[1024];
	double excess[16] = {0};
	double total = 0;

	memset(held, 0, sizeof(held));
	for (int i = 0; i < count; i++)
		if (ids[i] < 0)
			return 1;
		else
			held[ids[i] % buckets]++;
	*fullest = 0;
	for (int i = 0; i < buckets; i++)
	{
		excess[i * 16 / buckets] += (double) held[i] / count - 1.0 / buckets;
		*fullest = held[i] > *fullest ? held[i] : *fullest;
	}
	for (int i = 0; i < 16; i++)
		total += fabs(excess[i]) / 2;
	return total;
}

static void
buckets_are_level(const Load *load)
{
	static const int divisors[] = {2, 3, 10, 16, 100, 256, 1000, 1024};
	static Server server;
	double worst = 0;
	bool has_spike = false;

	server_create(&server, load->layout, RIG_START_MS);
	draw_all(&server, load);
	for (int i = 0; i < LENGTH(divisors); i++)
	{
		double mean = (double) load->count / divisors[i];
		int fullest = 0;

		if (divisors[i] > idgen_snowflake_max_shards(&server.rules.layout))
			break;
		worst = fmax(worst, misplaced(load->count, divisors[i], &fullest));
		has_spike |= fullest > mean * 1.08 + 5 * sqrt(mean);
	}
	TAP_OK(worst < 0.02 && !has_spike, "%s, %s: %.2f%% are misplaced%s", load->layout, load->name,
		   worst * 100, has_spike ? ", and one bucket stands out" : "");
}

int
main(void)
{
	for (int i = 0; i < LENGTH(loads); i++)
		buckets_are_level(&loads[i]);
	return tap_done();
}
