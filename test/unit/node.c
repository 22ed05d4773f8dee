/*
 * Node ids as the settings give them.
 */
#include "rig.h"

#include "core/node.h"

typedef struct Case
{
	const char *layout;
	const char *node_id;
	const char *datacenter_id;
	const char *worker_id;
	int32_t node;
	const char *problem; /* how it begins */
} Case;

static const Case cases[] = {
	{"twitter", NULL, NULL, NULL, IDGEN_NODE_UNSET, NULL},
	{"twitter", "", " ", "\t", IDGEN_NODE_UNSET, NULL},
	{"twitter", "0", "", "", 0, NULL},
	{"twitter", " 1023\n", "", "", 1023, NULL},
	{"twitter", "010", "", "", 10, NULL},
	{"twitter", "", "11", "26", 378, NULL},
	{"twitter", "378", "11", "26", 378, NULL},
	{"sonyflake", "65535", "", "", 65535, NULL},
	{"twitter", "1024", "", "", 0, "node_id must be a whole number from 0 to 1023"},
	{"js53", "16", "", "", 0, "node_id must be a whole number from 0 to 15"},
	{"twitter", "-1", "", "", 0, "node_id must be"},
	{"twitter", "1.5", "", "", 0, "node_id must be"},
	{"twitter", "0x10", "", "", 0, "node_id must be"},
	{"twitter", "1 2", "", "", 0, "node_id must be"},
	{"twitter", "one", "", "", 0, "node_id must be"},
	{"twitter", "4294967297", "", "", 0, "node_id must be"},
	{"twitter", "18446744073709551617", "", "", 0, "node_id must be"},
	{"twitter", "", "32", "0", 0, "datacenter_id must be a whole number from 0 to 31"},
	{"twitter", "", "0", "32", 0, "worker_id must be a whole number from 0 to 31"},
	{"twitter", "", "1", "", 0, "worker_id must be set"},
	{"twitter", "", "", "1", 0, "datacenter_id must be set"},
	{"twitter", "377", "11", "26", 0, "node_id disagrees"},
	{"instagram", "", "1", "1", 0, "datacenter_id and worker_id need"},
};

int
main(void)
{
	for (int i = 0; i < LENGTH(cases); i++)
	{
		const Case *c = &cases[i];
		IdgenLayout layout = layout_of(c->layout);
		char problem[IDGEN_LAYOUT_TEXT_SIZE] = "";
		int32_t node = 0;
		bool parsed =
			idgen_node_parse(c->node_id, c->datacenter_id, c->worker_id, &layout, &node, problem);

		if (c->problem == NULL)
			TAP_OK(parsed && node == c->node, "settings %d give node %d", i, c->node);
		else
			TAP_OK(!parsed && strncmp(problem, c->problem, strlen(c->problem)) == 0,
				   "settings %d are refused: %s", i, problem);
	}
	TAP_OK(idgen_node_of_timeline(4, 1, IDGEN_NODE_UNSET) == 0 &&
			   idgen_node_of_timeline(4, 2, 0) == 1 && idgen_node_of_timeline(4, 5, 3) == 0,
		   "timelines take a range's ids in turn");
	TAP_INT(idgen_node_of_timeline(4, 5, 0), 1, "but never that of the timeline they came from");
	return tap_done();
}
