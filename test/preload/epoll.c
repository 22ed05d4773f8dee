/*
 * epoll.c
 *		Preloaded ahead of libfaketime, so that timeouts fire on a clock that is fast.
 *
 * libfaketime shows the true time for as long as its epoll_wait() runs, also to
 * a signal handler.  PostgreSQL's would put off the check for deadlocks by as
 * much as the faked clock is ahead.
 */
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

int
epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout)
{
	return (int) syscall(SYS_epoll_pwait, epfd, events, maxevents, timeout, NULL, 0);
}
