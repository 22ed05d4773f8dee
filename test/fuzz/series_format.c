/*
 * A libFuzzer target for the formats of series.
 */
#include <stdlib.h>

#include "../unit/series_properties.h"

extern int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint64_t state = size;

	if (!format_text_is_handled((const char *) data, size, &state))
		abort();
	return 0;
}
