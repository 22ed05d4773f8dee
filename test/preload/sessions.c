/*
 * sessions.c
 *		Preloaded into MySQL, to pause a thread before it changes the list of sessions.
 *
 * Other threads then begin and end their sessions in between, as they can on a loaded machine.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <time.h>

#define LONGEST_PAUSE_NS 20000000

int
pthread_rwlock_wrlock(pthread_rwlock_t *rwlock)
{
	static const char prefix[] = "_ZN18rwlock_scoped_lockC";
	static __thread const void *known_caller;
	static __thread int is_the_list;
	int (*next)(pthread_rwlock_t *);
	const void *caller = __builtin_return_address(0);

	if (caller != known_caller)
	{
		Dl_info info;

		known_caller = caller;
		is_the_list = dladdr(caller, &info) != 0 && info.dli_sname != NULL &&
					  strncmp(info.dli_sname, prefix, sizeof(prefix) - 1) == 0;
	}
	if (is_the_list)
	{
		struct timespec now;

		clock_gettime(CLOCK_MONOTONIC, &now);
		nanosleep(&(struct timespec){0, now.tv_nsec % 1000 * (LONGEST_PAUSE_NS / 1000)}, NULL);
	}
	*(void **) &next = dlsym(RTLD_NEXT, "pthread_rwlock_wrlock");
	return next(rwlock);
}
