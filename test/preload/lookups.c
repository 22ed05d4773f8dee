/*
 * lookups.c
 *		Preloaded into a server, adds a byte to the file IDGEN_LOOKUPS for each lookup of a host.
 */

#include <dlfcn.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>

int
getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
			struct addrinfo **pai)
{
	__typeof__(getaddrinfo) *real;
	const char *path = getenv("IDGEN_LOOKUPS");
	FILE *file = path != NULL ? fopen(path, "ae") : NULL;

	if (file != NULL)
	{
		(void) fputc('.', file);
		(void) fclose(file);
	}
	*(void **) &real = dlsym(RTLD_NEXT, "getaddrinfo");
	return real(name, service, req, pai);
}
