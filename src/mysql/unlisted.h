/*
 * unlisted.h
 *		A release of the server that the tests have not run on, unless whoever builds idgen has.
 */
#ifndef IDGEN_UNLISTED_H
#define IDGEN_UNLISTED_H

#include <stdbool.h>
#include <string.h>

/* Ends the message that refuses a release.  It takes the first two numbers of the version. */
#define IDGEN_UNLISTED_ADVICE(known)                                                               \
	"the server has the symbols that idgen looks for, but idgen was tested only on " known         \
	"; install a release of idgen that supports this one, or test and build it with"               \
	" UNLISTED=%lu.%lu, as docs/install.md describes"

/* Whether "make UNLISTED=11.4" named the series of this version. */
static inline bool
idgen_is_unlisted_release(const char *version)
{
#ifdef IDGEN_UNLISTED
	return strncmp(version, IDGEN_UNLISTED ".", strlen(IDGEN_UNLISTED ".")) == 0;
#else
	return false;
#endif
}

#endif
