/*
 * address.h
 *		Cuts up the part of a URL after "://", in place.
 */
#ifndef IDGEN_ADDRESS_H
#define IDGEN_ADDRESS_H

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Ends a text at its first separator, and returns what follows that, or NULL. */
static inline char *
idgen_cut(char *text, char separator)
{
	char *at = strchr(text, separator);

	if (at != NULL)
		*at++ = '\0';
	return at;
}

/* Replaces each %XX with its byte.  Takes NULL too. */
static inline char *
idgen_unescape(char *text)
{
	for (char *at = text; at != NULL && (at = strchr(at, '%')) != NULL; at++)
		if (isxdigit((unsigned char) at[1]) && isxdigit((unsigned char) at[2]))
		{
			*at = (char) strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
			memmove(at + 1, at + 3, strlen(at + 3) + 1);
		}
	return text;
}

/* Cuts "user@" off an address, and returns the user or NULL. */
static inline char *
idgen_cut_user(char **address)
{
	char *user = *address;
	char *end = user + strcspn(user, "@/?");

	if (*end != '@')
		return NULL;
	*end = '\0';
	*address = end + 1;
	return user;
}

/* Returns -1 unless the text is a number from 0 to `max`. */
static inline int
idgen_read_number(const char *text, int max)
{
	size_t digits = strspn(text, "0123456789");
	long number = strtol(text, NULL, 10);

	return digits > 0 && digits < 10 && text[digits] == '\0' && number <= max ? (int) number : -1;
}

typedef struct IdgenEndpoint
{
	const char *host;
	int port;
} IdgenEndpoint;

/* Reads "host", "host:port", "[IPv6]" or "[IPv6]:port". */
static inline bool
idgen_read_endpoint(char *text, int default_port, IdgenEndpoint *endpoint)
{
	bool in_brackets = text[0] == '[';
	char *rest = in_brackets ? idgen_cut(text, ']') : text;
	const char *port;

	if (rest == NULL || (in_brackets && rest[0] != '\0' && rest[0] != ':'))
		return false;
	port = idgen_cut(rest, ':');
	endpoint->host = text + in_brackets;
	endpoint->port =
		port != NULL && port[0] != '\0' ? idgen_read_number(port, UINT16_MAX) : default_port;
	return endpoint->host[0] != '\0' && strchr(endpoint->host, ',') == NULL && endpoint->port > 0;
}

/* Takes the next "name=value" off a list joined by "&", which may be NULL. */
static inline bool
idgen_next_option(char **options, char **name, const char **value)
{
	if (*options == NULL || **options == '\0')
		return false;
	*name = *options;
	*options = idgen_cut(*name, '&');
	*value = idgen_unescape(idgen_cut(*name, '='));
	if (*value == NULL)
		*value = "";
	return true;
}

#endif
