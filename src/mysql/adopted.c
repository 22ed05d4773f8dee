/*
 * adopted.c
 *		The keys of an adopted AUTO_INCREMENT column.
 *
 * The invariant: every key of a run that the server is given is one that the
 * generator has issued to this request alone.  The server counts through the run
 * in strides of its own, so a run is cut from that many consecutive IDs.
 */
#include "mysql/adopted.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "mysql/functions.h"
#include "mysql/privileges.h"
#include "mysql/raising.h"
#include "mysql/snowflakes.h"
#include "mysql/text.h"
#include "mysql/work.h"

/* A statement that cannot tell how many rows it has leaves its last run partly unused. */
#define LONGEST_PARTIAL_RUN 256

#define RETRY_US 1000000

/* The key that the proof expects.  The table's own counter never stands at it. */
#define PROOF_KEY INT64_C(4242424242)

IdgenAtomic idgen_adopted_proven;

static _Thread_local bool is_proving;
static _Thread_local int64_t key_in_proof;

static bool
parse_tag(const char *word, char name[IDGEN_NAME_SIZE])
{
	size_t length;

	if (word[0] != '%')
		return snprintf(name, IDGEN_NAME_SIZE, "%s", word) < IDGEN_NAME_SIZE;
	length = idgen_hex_parse(word + 1, (unsigned char *) name, IDGEN_NAME_SIZE - 1);
	name[length] = '\0';
	return length > 0;
}

bool
idgen_adopted_parse(const char *text, size_t length, IdgenAdopted *adopted)
{
	const char *start = memmem(text, length, IDGEN_NOTE_START, strlen(IDGEN_NOTE_START));
	const char *end = start == NULL ? NULL : memchr(start, ']', (size_t) (text + length - start));
	char words[1200];
	char tag[sizeof(words)];

	if (end == NULL)
		return false;
	start += strlen(IDGEN_NOTE_START);
	snprintf(words, sizeof(words), "%.*s", (int) (end - start), start);
	if (strcmp(words, "snowflake") == 0)
		adopted->kind = IDGEN_ADOPTED_SNOWFLAKE;
	else if (strcmp(words, "proof") == 0)
		adopted->kind = IDGEN_ADOPTED_PROOF;
	else if (sscanf(words, "segment %s", tag) < 1 || !parse_tag(tag, adopted->tag_name))
		adopted->tag_name[0] = '\0'; /* a damaged note names no tag, so that inserts fail */
	return true;
}

/* The insert is rolled back when the worker's session ends. */
static bool
insert_proof(IdgenJob *job, IdgenQuery *query)
{
	int64_t stored = 0;
	bool has_run;

	is_proving = true;
	key_in_proof = 0;
	has_run = idgen_query_begin_local(query) &&
			  idgen_query(query, "SET auto_increment_increment = 1, auto_increment_offset = 1") &&
			  idgen_query(query, "INSERT INTO idgen.proof VALUES ()") &&
			  idgen_query(query, "SELECT CONCAT(MAX(id)) FROM idgen.proof") &&
			  idgen_query_integers(query, 1, &stored);
	is_proving = false;
	if (has_run && (stored != PROOF_KEY || key_in_proof != PROOF_KEY))
		return idgen_fail(query->error, IDGEN_ER_REFUSED,
						  "this server did not ask idgen for a key of idgen.proof; drop that table"
						  " and run the install script, and if that does not help, install a"
						  " release of idgen that supports this server");
	return has_run;
}

bool
idgen_adopted_prove(IdgenError *error)
{
	if (idgen_load(&idgen_adopted_proven))
		return true;
	if (idgen_autoinc_problem(error) || !idgen_config_require(idgen_config(), NULL, error) ||
		!idgen_work_call(&(IdgenJob){IDGEN_LANE_READ, insert_proof, "insert into idgen.proof",
									 .subject = &idgen_adopted_proven},
						 idgen_work_deadline(), error))
		return false;
	idgen_store(&idgen_adopted_proven, true);
	return true;
}

/* The job's name is the tag, and its text the database.  Its value becomes the answer. */
static bool
read_adoption(IdgenJob *job, IdgenQuery *query)
{
	char tag[IDGEN_HEX_SIZE];
	char database[IDGEN_HEX_SIZE];

	idgen_query_hex(job->name, tag);
	idgen_query_hex(job->text, database);
	if (!idgen_query(
			query,
			"SELECT 1 FROM idgen.adoption WHERE tag = _utf8mb4 X'%s' AND db = _utf8mb4 X'%s'", tag,
			database))
		return false;
	job->value = query->reply.rows > 0;
	return true;
}

/* Brings is_listed up to date.  A "yes" lasts until idgen_refresh(), and a "no" for a second. */
static bool
read_listing(IdgenAdopted *adopted, IdgenError *error)
{
	IdgenJob job;
	int64_t now_us;

	if (adopted->asked_us > idgen_cache_expired_us() &&
		(adopted->is_listed || adopted->asked_us > idgen_system_monotonic_us() - RETRY_US))
		return true;
	now_us = idgen_system_monotonic_us();
	job = (IdgenJob){IDGEN_LANE_READ, read_adoption, "read the adoptions of tag", .subject = NULL};
	memcpy(job.name, adopted->tag_name, sizeof(adopted->tag_name));
	memcpy(job.text, adopted->database, sizeof(adopted->database));
	if (!idgen_work_call(&job, idgen_work_deadline(), error))
		return false;
	adopted->is_listed = job.value;
	adopted->asked_us = now_us;
	return true;
}

/*
 * In a database that is not listed, the account's own right lets it draw.  It does not
 * let a given key raise the tag: an administrator may be restoring a stranger's table.
 */
static bool
check_right(IdgenAdopted *adopted, bool is_drawing, IdgenError *error)
{
	if (!idgen_config()->require_privileges)
		return true;
	if (!read_listing(adopted, error))
		return false;
	return adopted->is_listed ||
		   (is_drawing && idgen_privileges_require(IDGEN_PRIVILEGE_DRAW, adopted->tag_name,
												   strlen(adopted->tag_name), error)) ||
		   idgen_fail(error, IDGEN_ER_DENIED,
					  "no table of this database was adopted to tag \"%.150s\" on this server; call"
					  " idgen.adopt_sql as an account that may draw from the tag",
					  adopted->tag_name);
}

static bool
find_tag(IdgenAdopted *adopted, bool is_drawing, IdgenError *error)
{
	size_t length = strlen(adopted->tag_name);
	IdgenEntry *entry;

	if (length == 0)
		return idgen_fail(error, IDGEN_ER_REFUSED,
						  "idgen's note in this table is damaged; call idgen.adopt_sql again");
	if (!check_right(adopted, is_drawing, error))
		return false;
	entry = idgen_cache_get(&idgen_tags, adopted->tag_name, length, error);
	if (entry != NULL)
		adopted->tag = (IdgenTag *) entry;
	return entry != NULL;
}

void
idgen_adopted_pass(IdgenAdopted *adopted, int64_t key)
{
	int64_t began_us = idgen_system_monotonic_us();
	IdgenError error;

	if (adopted->kind == IDGEN_ADOPTED_PROOF)
		key_in_proof = key;
	if (adopted->kind != IDGEN_ADOPTED_SEGMENT || began_us < adopted->retry_us ||
		(idgen_config_require(idgen_config(), NULL, &error) && find_tag(adopted, false, &error) &&
		 idgen_raising_pass(adopted->tag, key, &error)))
		return;

	/* A dump may load the table before its tag.  Trying must take little of that time. */
	adopted->retry_us = began_us + RETRY_US + 10 * (idgen_system_monotonic_us() - began_us);
}

/* The most snowflakes that one tick is sure to have in a row: 4,000 of 4,096. */
static int64_t
longest_snowflake_run(const IdgenLayout *layout)
{
	return idgen_max((idgen_layout_max_sequence(layout) + 1) * 125 / 128, 1);
}

/* One draw checks the tick's mark and lease.  The fast path then takes the run as one stride. */
static bool
draw_snowflakes(IdgenSnowflakeSession *session, int64_t count, IdgenBatch *run, IdgenError *error)
{
	for (;;)
	{
		IdgenSnowflakeCall call = {.stamp = idgen_system_stamp(), .shards = 1};
		IdgenSnowflakeSession striding;

		if (!idgen_snowflakes_draw(session, &call, error))
			return false;
		*run = (IdgenBatch){call.id, call.id, (int32_t) session->unit};
		striding = *session;
		striding.unit *= (uint64_t) count;
		striding.skip_below = 0;
		if (count == 1 || idgen_snowflake_try(&idgen_snowflakes, &striding, call.stamp, &run->last))
		{
			run->first = run->last - (count - 1) * run->increment;
			return true;
		}
		idgen_snowflake_raise(&idgen_snowflakes, (int64_t) (session->base | ~session->keep));
		if (idgen_server_is_killed())
			return idgen_fail(error, IDGEN_ER_INTERRUPTED, "the statement was killed");
	}
}

/* How a generator's next IDs lie: how far apart, and how many can be had without leaving a gap. */
typedef struct Outlook
{
	int64_t increment;
	int64_t at_hand;
	int64_t most; /* in one run */
} Outlook;

static Outlook
look_ahead(const IdgenAdopted *adopted)
{
	const IdgenLayout *layout = &idgen_config()->rules.layout;
	Outlook outlook = {1, 1, INT32_MAX};
	int64_t lowest = INT64_MAX;
	IdgenBatch batch;

	if (adopted->kind == IDGEN_ADOPTED_SNOWFLAKE)
		return (Outlook){INT64_C(1) << idgen_layout_sequence_shift(layout),
						 longest_snowflake_run(layout) / 16,
						 idgen_min(longest_snowflake_run(layout), INT32_MAX)};
	for (int slot = 0; slot < 2; slot++)
		if (idgen_segment_unissued(&adopted->tag->state.segment, slot, &batch) &&
			batch.first < lowest)
		{
			lowest = batch.first;
			outlook.increment = batch.increment;
			outlook.at_hand = (batch.last - batch.first) / batch.increment + 1;
		}
	return outlook;
}

static bool
fail_stride(int64_t increment, int64_t id, IdgenError *error)
{
	char offset[64] = "";

	if (id != IDGEN_NONE)
		snprintf(offset, sizeof(offset), " and auto_increment_offset = %" PRId64,
				 (id - 1) % increment + 1);
	return idgen_fail(error, IDGEN_ER_REFUSED,
					  "this table's IDs are %" PRId64 " apart, and the server would count other"
					  " keys; set auto_increment_increment = %" PRId64 "%s, or leave it at 1 and"
					  " insert one row at a time",
					  increment, increment, offset);
}

/* Settles how many keys there will be, and how many consecutive IDs hold them. */
static bool
plan(IdgenKeys *keys, Outlook outlook, int64_t *ids, IdgenError *error)
{
	bool fits = keys->stride % outlook.increment == 0;
	int64_t ids_per_key = fits ? keys->stride / outlook.increment : 1;

	if (!keys->is_whole)
		keys->count = !fits ? 1
							: idgen_min(idgen_min(keys->count, LONGEST_PARTIAL_RUN),
										idgen_max(outlook.at_hand / ids_per_key, 1));
	if (!fits && (keys->count > 1 || keys->stride > 1))
		return fail_stride(outlook.increment, IDGEN_NONE, error);
	*ids = keys->count * ids_per_key;
	return *ids <= outlook.most ||
		   idgen_fail(error, IDGEN_ER_OUT_OF_RANGE,
					  "the keys of one INSERT ... VALUES must be consecutive, and this table's"
					  " generator has at most %" PRId64 " in a row; insert fewer rows at a time",
					  outlook.most / ids_per_key);
}

static bool
draw_keys(IdgenAdopted *adopted, IdgenKeys *keys, IdgenError *error)
{
	Outlook outlook = look_ahead(adopted);

	for (;;)
	{
		IdgenBatch run;
		int64_t ids = 0;
		int64_t lead;

		if (!plan(keys, outlook, &ids, error) ||
			!(adopted->kind == IDGEN_ADOPTED_SEGMENT
				  ? idgen_tag_draw_run(adopted->tag, (int32_t) ids, &run, error)
				  : draw_snowflakes(&adopted->snowflakes, ids, &run, error)))
			return false;
		if (run.increment != outlook.increment && (ids > 1 || keys->stride > 1))
		{
			outlook.increment = run.increment;
			continue;
		}

		lead = (keys->stride + (keys->offset - run.first) % keys->stride) % keys->stride;
		if (lead % run.increment != 0)
			return fail_stride(run.increment, run.first, error);
		keys->first = run.first + lead;
		if (keys->first + (keys->count - 1) * keys->stride > adopted->largest)
			return idgen_fail(error, IDGEN_ER_OUT_OF_RANGE,
							  "the next key does not fit column \"%.150s\"; make it a BIGINT",
							  adopted->column);

		/* The server reads 0 as "no key", and miscounts far below the offset. */
		if (keys->first > 0 && (keys->stride == 1 || keys->first > keys->offset - keys->stride))
			break;
	}

	/* Of several keys, only the server knows which is the last that a row gets. */
	return idgen_function_remember_key(
		adopted->kind == IDGEN_ADOPTED_SEGMENT ? (IdgenEntry *) adopted->tag : NULL,
		keys->count == 1 ? keys->first : IDGEN_NONE, error);
}

bool
idgen_adopted_draw(IdgenAdopted *adopted, IdgenKeys *keys, IdgenError *error)
{
	const IdgenConfig *config = idgen_config();

	if (adopted->kind == IDGEN_ADOPTED_PROOF)
	{
		keys->first = PROOF_KEY;
		keys->count = 1;
		return is_proving ||
			   idgen_fail(error, IDGEN_ER_REFUSED, "only idgen inserts into this table");
	}
	if (adopted->kind == IDGEN_ADOPTED_SNOWFLAKE)
		return idgen_config_require(config, &config->snowflake_error, error) &&
			   idgen_adopted_prove(error) && draw_keys(adopted, keys, error);

	if (!idgen_config_require(config, NULL, error) || !idgen_adopted_prove(error) ||
		!find_tag(adopted, true, error))
		return false;
	if ((keys->highest <= 0 || idgen_adopted_has_passed(adopted, keys->highest) ||
		 idgen_raising_pass(adopted->tag, keys->highest, error)) &&
		draw_keys(adopted, keys, error))
		return true;
	idgen_add(&adopted->tag->failed_draws, 1);
	return false;
}
