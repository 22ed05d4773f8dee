/*
 * inspecting.c
 *		The functions through which idgen.segments and idgen.health_check() read the engine's state.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "mysql/engine.h"
#include "mysql/functions.h"
#include "mysql/privileges.h"
#include "mysql/sharing.h"

#define FIELD_SIZE 32

char *
idgen_function_return_text(IdgenCall *call, const char *text, unsigned long *length, char *is_null)
{
	IdgenError error;

	free(call->text);
	call->text = strdup(text);
	if (call->text == NULL)
	{
		idgen_fail_memory(&error);
		return idgen_function_raise_text(&error, is_null);
	}
	*length = idgen_text_whole_length(text, strlen(text));
	*is_null = *length == 0;
	return *is_null ? NULL : call->text;
}

static bool
show_status(const char *name, char text[IDGEN_MESSAGE_SIZE], IdgenError *error)
{
#define LIST_STATUS(name) {#name, idgen_show_##name},
	static const struct
	{
		const char *name;
		void (*show)(char text[IDGEN_MESSAGE_SIZE]);
	} variables[] = {IDGEN_STATUS_VARIABLES(LIST_STATUS)};

	for (size_t i = 0; i < sizeof(variables) / sizeof(variables[0]); i++)
		if (strcasecmp(name, variables[i].name) == 0)
		{
			variables[i].show(text);
			return true;
		}
	return idgen_fail(error, IDGEN_ER_BAD_ARGUMENT,
					  "there is no status \"%s\"; give its name without a prefix, as in 'node_id'",
					  name);
}

IDGEN_MESSAGE_FUNCTION(status)
{
	char text[IDGEN_MESSAGE_SIZE] = "";
	char name[FIELD_SIZE];
	IdgenError error;

	if (idgen_function_has_null(args, is_null))
		return NULL;
	if (!idgen_argument_text(args, 0, name, sizeof(name), &error) ||
		!show_status(name, text, &error))
		return idgen_function_raise_text(&error, is_null);
	return idgen_function_return_text(udf->call, text, length, is_null);
}

/* Returns whether the field is one of those that idgen.segments shows. */
static bool
show_figure(const IdgenTag *tag, const char *field, char text[IDGEN_MESSAGE_SIZE])
{
	const IdgenSegment *segment = &tag->state.segment;
	const struct
	{
		const char *name;
		int64_t value;
	} figures[] = {{"current_step", idgen_load(&segment->step)},
				   {"cached", idgen_segment_cached(segment)},
				   {"prefetches", idgen_load(&segment->prefetches)},
				   {"stalls", idgen_load(&tag->stalls)},
				   {"stall_microseconds", idgen_load(&tag->stall_us)},
				   {"safe_lag", idgen_safe_lag_ms(&tag->state.safe_lag)},
				   {"failed_draws", idgen_load(&tag->failed_draws)}};

	for (size_t i = 0; i < sizeof(figures) / sizeof(figures[0]); i++)
		if (strcmp(field, figures[i].name) == 0)
			return figures[i].value == IDGEN_NONE ||
				   snprintf(text, IDGEN_MESSAGE_SIZE, "%" PRId64, figures[i].value) > 0;
	if (strcmp(field, "last_error") != 0)
		return false;
	idgen_tag_last_error(tag, text);
	return true;
}

/* Writes what is left of each batch in memory, as JSON: [[first, last], [first, last]]. */
static void
show_batches(const IdgenTag *tag, char text[IDGEN_MESSAGE_SIZE])
{
	IdgenBatch batches[2];
	IdgenError ignored;

	/* Reading the row again drops batches that the next draw would not use. */
	idgen_cache_get(&idgen_tags, tag->entry.name, tag->entry.length, &ignored);
	for (int slot = 0; slot < 2; slot++)
		if (!idgen_segment_unissued(&tag->state.segment, slot, &batches[slot]))
			batches[slot] = (IdgenBatch){.first = 1, .last = 0};
	snprintf(text, IDGEN_MESSAGE_SIZE, "[[%" PRId64 ", %" PRId64 "], [%" PRId64 ", %" PRId64 "]]",
			 batches[0].first, batches[0].last, batches[1].first, batches[1].last);
}

/* The job's text is the name of a column, and then its value; empty if there is no such tag. */
static bool
read_column(IdgenJob *job, IdgenQuery *query)
{
	bool is_max_value = strcmp(job->text, "max_value") == 0;
	bool is_shared_as = strcmp(job->text, "shared_as") == 0;
	IdgenTagRow row;

	job->text[0] = '\0';
	if (!idgen_tagrow_open(&row, job->name, query) || !idgen_tagrow_read(&row))
		return query->error->code == IDGEN_ER_NOT_FOUND;
	if (is_shared_as)
		snprintf(job->text, sizeof(job->text), "%s", row.counter.name);
	else
		snprintf(job->text, sizeof(job->text), "%" PRId64,
				 is_max_value ? row.counter.max_value : row.counter.increment);
	return true;
}

/*
 * A tag's figures tell how fast its owner draws, so they need a grant.  But the view
 * calls us as its reader, who may have only SELECT on it.  So it passes the row's
 * last_reservation, which holds a random ticket that the view does not show.
 */
static bool
may_see_figures(const IdgenTag *tag, const IdgenUdfArgs *args)
{
	uint64_t ticket = (uint64_t) idgen_load(&tag->state.ticket);
	char text[IDGEN_RESERVATION_SIZE];
	IdgenReservation reservation = {0};
	IdgenError ignored;

	if (args->count > 2 && args->values[2] != NULL &&
		idgen_argument_text(args, 2, text, sizeof(text), &ignored))
		idgen_reservation_parse(text, &reservation);
	return ticket == 0 || ticket == reservation.ticket ||
		   idgen_privileges_require(IDGEN_PRIVILEGE_DRAW, tag->entry.name, tag->entry.length,
									&ignored);
}

/* Leaves the text in the job, which has the tag's name. */
static bool
show_field(IdgenJob *job, const char *field, const IdgenUdfArgs *args, IdgenError *error)
{
	static const IdgenTag unused;
	const IdgenTag *tag = (IdgenTag *) idgen_cache_find(&idgen_tags, job->name, strlen(job->name));

	if (show_figure(tag != NULL && may_see_figures(tag, args) ? tag : &unused, field, job->text))
		return true;
	if (strcmp(field, "max_value") == 0 || strcmp(field, "increment") == 0 ||
		strcmp(field, "shared_as") == 0)
	{
		job->lane = IDGEN_LANE_READ;
		job->run = read_column;
		job->action = "read tag";
		snprintf(job->text, sizeof(job->text), "%s", field);
		return idgen_privileges_require(IDGEN_PRIVILEGE_DRAW, job->name, strlen(job->name),
										error) &&
			   idgen_work_call(job, idgen_work_deadline(), error);
	}
	if (strcmp(field, "batches") != 0 && strcmp(field, "counter") != 0 &&
		strcmp(field, "jump") != 0)
		return idgen_fail(error, IDGEN_ER_BAD_ARGUMENT,
						  "a tag has no status \"%s\"; see the view idgen.segments", field);
	if (!idgen_privileges_require(IDGEN_PRIVILEGE_ADMIN, NULL, 0, error))
		return false;
	if (strcmp(field, "counter") == 0)
		return idgen_work_call(job, idgen_work_deadline(), error);

	/* Measuring the room can take long on a large server, and no draw waits for this. */
	if (strcmp(field, "jump") == 0)
	{
		job->lane = IDGEN_LANE_RESERVE;
		job->run = idgen_copies_inspect;
		job->action = "assess tag";
		return idgen_work_call(job, INT64_MAX, error);
	}
	if (tag != NULL)
		show_batches(tag, job->text);
	return true;
}

IDGEN_MESSAGE_FUNCTION(tag_status)
{
	IdgenJob job = {IDGEN_LANE_SHARED, idgen_sharing_verify, "check the counter of tag",
					.subject = NULL};
	char field[FIELD_SIZE];
	IdgenError error;

	*is_null = args->values[0] == NULL || args->values[1] == NULL;
	if (*is_null)
		return NULL;
	memcpy(job.name, args->values[0],
		   (size_t) idgen_min((int64_t) args->lengths[0], IDGEN_NAME_SIZE - 1));
	if (!idgen_argument_text(args, 1, field, sizeof(field), &error) ||
		!show_field(&job, field, args, &error))
		return idgen_function_raise_text(&error, is_null);
	return idgen_function_return_text(udf->call, job.text, length, is_null);
}

/* Writes a line for each finding: a code of the health check, and the problem. */
static bool
inspect_coordinator(IdgenJob *job, IdgenQuery *query)
{
	IdgenFindings findings;
	IdgenError problem;

	if (!idgen_counters_inspect(&findings, &problem))
		return snprintf(job->text, sizeof(job->text), "coordinator_error %s\n", problem.message) >
			   0;
	for (int i = 0; i < findings.count; i++)
		snprintf(strchr(job->text, '\0'), sizeof(job->text) - strlen(job->text), "%s %s; %s\n",
				 findings.items[i].code, findings.items[i].problem, findings.items[i].fix);
	return true;
}

IDGEN_MESSAGE_FUNCTION(coordinator_risks)
{
	IdgenJob job = {IDGEN_LANE_SHARED, inspect_coordinator, "inspect the coordinator",
					.subject = NULL};
	IdgenError error;

	if (!idgen_privileges_require(IDGEN_PRIVILEGE_ADMIN, NULL, 0, &error) ||
		(idgen_config()->coordinator[0] != '\0' &&
		 !idgen_work_call(&job, idgen_work_deadline(), &error)))
		return idgen_function_raise_text(&error, is_null);
	return idgen_function_return_text(udf->call, job.text, length, is_null);
}
