/*
 * Small things that the unit tests and the simulator both need.
 */
#ifndef IDGEN_TEST_COMMON_H
#define IDGEN_TEST_COMMON_H

#include <stdio.h>
#include <stdlib.h>

#include "core/layout.h"

#define DAY_MS INT64_C(86400000)
#define LENGTH(array) ((int) (sizeof(array) / sizeof((array)[0])))

static inline IdgenLayout
layout_of(const char *text)
{
	char problem[IDGEN_LAYOUT_TEXT_SIZE];
	IdgenLayout layout;

	if (!idgen_layout_parse(text, &layout, problem))
	{
		fprintf(stderr, "%s\n", problem);
		abort();
	}
	return layout;
}

/* The time and the counter of a version 7 UUID, which order it, as one number. */
static inline int64_t
uuid_rank(const unsigned char *uuid)
{
	int64_t rank = 0;

	for (int i = 0; i < 6; i++)
		rank = rank << 8 | uuid[i];
	return rank << 16 | (uuid[6] & 0xf) << 12 | uuid[7] << 4 | (uuid[8] >> 2 & 0xf);
}

#endif
