/*
 * typeid.c
 *		TypeIDs of specification 0.3: a prefix that names a type, an underscore, and a UUID.
 */
#include "core/typeid.h"

#include <string.h>

#define SUFFIX_LENGTH IDGEN_BASE32_UUID_LENGTH

static bool
is_upper(char c)
{
	return c >= 'A' && c <= 'Z';
}

const char *
idgen_typeid_check_prefix(const char *prefix, size_t length)
{
	for (size_t i = 0; i < length; i++)
	{
		if (i == IDGEN_TYPEID_MAX_PREFIX)
			return "the prefix has more than 63 characters";
		if ((prefix[i] < 'a' || prefix[i] > 'z') && prefix[i] != '_')
			return is_upper(prefix[i]) ? "the prefix has a capital letter"
				   : prefix[i] == ' '  ? "the prefix has a space"
									   : "the prefix has a character other than a to z and _";
	}
	if (length > 0 && (prefix[0] == '_' || prefix[length - 1] == '_'))
		return "the prefix begins or ends with an underscore";
	return NULL;
}

void
idgen_typeid_encode(const char *prefix, size_t prefix_length,
					const unsigned char uuid[IDGEN_UUID_SIZE], char *text)
{
	if (prefix_length > 0)
	{
		memcpy(text, prefix, prefix_length);
		text += prefix_length;
		*text++ = '_';
	}
	idgen_base32_encode_uuid(uuid, IDGEN_BASE32_LOWER, text);
}

static const char *
check_suffix(const char *suffix, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (suffix[i] == '\0' || strchr(IDGEN_BASE32_LOWER, suffix[i]) == NULL)
			return is_upper(suffix[i]) ? "it has a capital letter"
				   : suffix[i] == ' '
					   ? "it has a space"
					   : "its suffix has a character other than digits and a to z except i, l, o "
						 "and u";
	return length == SUFFIX_LENGTH ? NULL : "its suffix does not have 26 characters";
}

const char *
idgen_typeid_decode(const char *text, size_t length, const char *prefix, size_t prefix_length,
					unsigned char uuid[IDGEN_UUID_SIZE])
{
	size_t suffix = length - SUFFIX_LENGTH;
	size_t own_prefix;
	bool is_read;
	const char *problem;

	if (length > IDGEN_TYPEID_MAX_LENGTH)
		return "it has more than 90 characters";

	/* The suffix is looked for, and checked apart, only to say what is wrong with it. */
	is_read = length >= SUFFIX_LENGTH && (suffix == 0 || text[suffix - 1] == '_') &&
			  idgen_base32_decode_lower(text + suffix, uuid);
	if (!is_read)
		for (suffix = length; suffix > 0 && text[suffix - 1] != '_';)
			suffix--;
	if (suffix == 1)
		return "it begins with an underscore";
	own_prefix = suffix > 0 ? suffix - 1 : 0;

	problem = idgen_typeid_check_prefix(text, own_prefix);
	if (problem == NULL && !is_read)
		problem = check_suffix(text + suffix, length - suffix);
	if (problem != NULL)
		return problem;
	if (prefix != NULL && (prefix_length != own_prefix || memcmp(prefix, text, own_prefix) != 0))
		return "its prefix is not the expected one";
	return is_read ? NULL : idgen_base32_decode_uuid(text + suffix, SUFFIX_LENGTH, uuid);
}
