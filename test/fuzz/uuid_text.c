/*
 * A libFuzzer target for the decoders of ULIDs and TypeIDs.
 */
#include <stdlib.h>

#include "../unit/text_properties.h"

extern int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!ulid_text_is_handled((const char *) data, size) ||
		!typeid_text_is_handled((const char *) data, size))
		abort();
	return 0;
}
