/*
 * select.c
 *		Preloaded ahead of libfaketime, so that background workers see the faked clock too.
 *
 * libfaketime shows the true time for as long as its select() runs.  Up to
 * PostgreSQL 15 the postmaster forks workers from a signal handler that has
 * interrupted that call, and in them it never returns.
 */
#include <stddef.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <unistd.h>

int
select(int nfds, fd_set *readfds, fd_set *writefds, fd_set *exceptfds, struct timeval *timeout)
{
	struct timespec limit = {0};

	if (timeout != NULL)
		limit = (struct timespec){timeout->tv_sec + timeout->tv_usec / 1000000,
								  timeout->tv_usec % 1000000 * 1000};
	return (int) syscall(SYS_pselect6, nfds, readfds, writefds, exceptfds,
						 timeout != NULL ? &limit : NULL, NULL);
}
