/*
 * node.c
 *		A node id as the settings give it.
 */
#include "core/node.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HALF_BITS 5
#define BLANKS " \t\r\n"

static bool
is_blank(const char *text)
{
	return text == NULL || text[strspn(text, BLANKS)] == '\0';
}

static bool
parse_number(const char *name, const char *text, int64_t max, int32_t *number, char *problem)
{
	char *end;
	long long value;

	*number = IDGEN_NODE_UNSET;
	if (is_blank(text))
		return true;
	value = strtoll(text, &end, 10);
	if (end == text || end[strspn(end, BLANKS)] != '\0' || value < 0 || value > max)
	{
		snprintf(problem, IDGEN_LAYOUT_TEXT_SIZE,
				 "%s must be a whole number from 0 to %" PRId64 ", not \"%.40s\"", name, max, text);

		/* Only ASCII is valid in every encoding, wherever it is cut. */
		for (char *c = problem; *c != '\0'; c++)
			if (*c < ' ' || *c > '~')
				*c = '?';
		return false;
	}
	*number = (int32_t) value;
	return true;
}

static bool
refuse(char *problem, const char *text)
{
	snprintf(problem, IDGEN_LAYOUT_TEXT_SIZE, "%s", text);
	return false;
}

bool
idgen_node_parse(const char *node_id, const char *datacenter_id, const char *worker_id,
				 const IdgenLayout *layout, int32_t *node, char problem[IDGEN_LAYOUT_TEXT_SIZE])
{
	int64_t max_node = idgen_layout_max_node(layout);
	int32_t datacenter;
	int32_t worker;

	if (!parse_number("node_id", node_id, max_node < INT32_MAX ? max_node : INT32_MAX, node,
					  problem) ||
		!parse_number("datacenter_id", datacenter_id, (1 << HALF_BITS) - 1, &datacenter, problem) ||
		!parse_number("worker_id", worker_id, (1 << HALF_BITS) - 1, &worker, problem))
		return false;
	if (datacenter == IDGEN_NODE_UNSET && worker == IDGEN_NODE_UNSET)
		return true;
	if (datacenter == IDGEN_NODE_UNSET)
		return refuse(problem, "datacenter_id must be set when worker_id is");
	if (worker == IDGEN_NODE_UNSET)
		return refuse(problem, "worker_id must be set when datacenter_id is");
	if (layout->node_bits != 2 * HALF_BITS)
		return refuse(problem, "datacenter_id and worker_id need a layout whose node has 10 bits");
	if (*node != IDGEN_NODE_UNSET && *node != (datacenter << HALF_BITS | worker))
		return refuse(problem, "node_id disagrees with datacenter_id and worker_id");
	*node = datacenter << HALF_BITS | worker;
	return true;
}

bool
idgen_node_parse_range(const char *node_id, const char *datacenter_id, const char *worker_id,
					   const IdgenLayout *layout, int32_t *node, int32_t *count,
					   char problem[IDGEN_LAYOUT_TEXT_SIZE])
{
	const char *digits = node_id + strspn(node_id, BLANKS);
	const char *dash = digits + strspn(digits, "0123456789");
	char first[IDGEN_LAYOUT_TEXT_SIZE];
	int32_t last;

	*count = 0;
	dash += strspn(dash, BLANKS);
	if (dash == digits || *dash != '-')
		return idgen_node_parse(node_id, datacenter_id, worker_id, layout, node, problem);

	snprintf(first, sizeof(first), "%.*s", (int) (dash - digits), digits);
	if (!idgen_node_parse(first, NULL, NULL, layout, node, problem) ||
		!idgen_node_parse(dash + 1, NULL, NULL, layout, &last, problem))
		return false;
	if (last < *node)
		return refuse(
			problem, "node_id must give a range from its lowest id to its highest, as in \"8-11\"");
	if (!is_blank(datacenter_id) || !is_blank(worker_id))
		return refuse(problem, "node_id cannot be a range when datacenter_id or worker_id is set");
	*count = last - *node < INT32_MAX ? last - *node + 1 : INT32_MAX;
	return true;
}

int32_t
idgen_node_of_timeline(int32_t count, uint32_t timeline, int32_t parent)
{
	int32_t place = (int32_t) ((timeline - 1) % (uint32_t) count);

	return place == parent ? (place + 1) % count : place;
}

int32_t
idgen_node_of_draw(const IdgenLayout *layout, uint64_t draw)
{
	int64_t ids = idgen_layout_max_node(layout) < INT32_MAX ? idgen_layout_max_node(layout) + 1
															: (int64_t) INT32_MAX + 1;

	/* With one bit, the upper half would leave a copy no other id. */
	return (int32_t) (ids <= 2 ? draw % ids : ids / 2 + draw % (ids / 2));
}
