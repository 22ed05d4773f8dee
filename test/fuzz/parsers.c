/*
 * A libFuzzer target for the parsers of layouts and of base32.
 */
#include <stdlib.h>

#include "../unit/parser_properties.h"

extern int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *) data, size);

	if (!layout_text_is_handled(text) || !base32_text_is_handled((const char *) data, size))
		abort();
	free(text);
	return 0;
}
